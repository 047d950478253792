import type { Logger } from 'pino';
import type { Behaviour } from '../engine/contract/behaviour.js';
import type { KubeClient } from '../kube/client.js';
import { ApiError } from '../kube/errors.js';
import { RateLimiter } from '../kube/rate-limiter.js';
import type { Metrics } from '../metrics/metrics.js';
import { messageOf } from '../model/errors.js';
import type { ObjectKey } from '../model/keys.js';
import type { LiveReader } from '../views/live-reader.js';
import type { ClusterState } from '../views/state.js';
import { CatchUps } from './catch-ups.js';
import { EventRecorder } from './events.js';
import { Fights } from './fights.js';
import { Outcomes } from './outcomes.js';
import { PolicyVerifier } from './policy-verifier.js';
import { RecentWrites } from './recent-writes.js';
import { RestoreGrace } from './restore-grace.js';
import { Sweeps } from './sweeps.js';

export interface ReconcilerOptions {
  readonly client: KubeClient;
  readonly state: ClusterState;
  readonly live: LiveReader;
  readonly metrics: Metrics;
  readonly log: Logger;
  /** Objects a second; 0 is no limit. */
  readonly writeRate: number;
  /** Seconds. */
  readonly restoreGrace: number;
}

/** What the parts of the reconciler share for one term as leader. None of it outlives the term. */
export interface LeaderContext extends ReconcilerOptions {
  readonly behaviours: readonly Behaviour[];
  readonly signal: AbortSignal;
  readonly limiter: RateLimiter;
  /** For reads of what the caches left out. It has the same rate as the writes, and takes none of their tokens. */
  readonly readLimiter: RateLimiter;
  readonly outcomes: Outcomes;
  readonly sweeps: Sweeps;
  readonly catchUps: CatchUps;
  readonly fights: Fights;
  readonly grace: RestoreGrace;
  readonly recent: RecentWrites;
  readonly verifier: PolicyVerifier;
  readonly events: EventRecorder;
  failed(what: string, key: string, error: unknown): void;
}

export function createLeaderContext(
  options: ReconcilerOptions,
  signal: AbortSignal,
  replan: (key: ObjectKey) => void,
): LeaderContext {
  const { client, state, metrics, log } = options;
  return {
    ...options,
    behaviours: state.behaviours,
    signal,
    limiter: new RateLimiter(options.writeRate),
    readLimiter: new RateLimiter(options.writeRate),
    outcomes: new Outcomes(),
    sweeps: new Sweeps(),
    catchUps: new CatchUps(),
    fights: new Fights(),
    grace: new RestoreGrace(options.restoreGrace),
    recent: new RecentWrites(replan),
    verifier: new PolicyVerifier(client, state, signal),
    events: new EventRecorder(client, metrics, log, signal),
    failed(what, key, error) {
      if (signal.aborted) return;
      metrics.reconcileFailed();
      if (error instanceof ApiError) log.warn({ key, status: error.status, error: messageOf(error) }, what);
      else log.error({ key, err: error }, what);
    },
  };
}

/** Drops all that the leader remembers of an object that has gone. */
export function forgetObject({ outcomes, fights, grace }: LeaderContext, key: ObjectKey): undefined {
  outcomes.set(key, undefined);
  outcomes.setQueries(key, []);
  fights.forget(key);
  grace.forget(key);
}
