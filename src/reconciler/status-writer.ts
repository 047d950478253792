import type { PolicyId, StoredPolicy } from '../engine/contract/policy.js';
import { obstaclesOf } from '../engine/planning/review.js';
import { policyKindNamed } from '../engine/policies/registry.js';
import { readyCondition, storedStatus, type PolicyStatus } from '../engine/schema/status.js';
import { ignoring, isTransient } from '../kube/errors.js';
import { WorkQueue } from '../kube/queue.js';
import { targetOf } from '../kube/target.js';
import { backoff } from '../kube/waiting.js';
import { sameJson } from '../model/json.js';
import type { KubeObject } from '../model/objects.js';
import { CachedView } from '../views/cached-view.js';
import { isLoading } from '../views/state.js';
import type { Notice } from './events.js';
import type { LeaderContext } from './leader-context.js';
import { isRolledOut, statusOf, type Progress } from './policy-status.js';
import { FULL_SWEEP } from './sweeps.js';
import { isStale } from './write-errors.js';

/** Under churn, a policy's status is written no more often than this. A new generation does not wait. */
const THROTTLE_MS = 2000;
/** Most rollouts end within this time, and then need no status that says they are under way. */
const PROGRESS_DELAY_MS = 300;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 30_000;
const IDLE_RESYNC_MS = 10_000;
const WORKERS = 2;

/** The last write of a policy's status, and the version that it replaced. */
interface Write {
  readonly at: number;
  readonly over: KubeObject;
  readonly sent: PolicyStatus;
  readonly result: KubeObject;
}

export class StatusWriter {
  private readonly queue: WorkQueue;
  private readonly written = new Map<PolicyId, Write>();
  /**
   * When this leader began each policy's own sweep, or Infinity if it is about to. The counts of a policy with no entry
   * are complete only after the full sweep.
   */
  private readonly sweepBeganAt = new Map<PolicyId, number>();

  /** The backoff of each policy whose status write failed. The periodic resync would bypass the queue's own backoff. */
  private readonly failing = new Map<PolicyId, { readonly count: number; readonly until: number }>();

  private dirtyAt = performance.now();
  private resyncedAt = -Infinity;

  constructor(private readonly context: LeaderContext) {
    this.queue = new WorkQueue({
      workers: WORKERS,
      handle: (id) => this.update(id),
      onError: (id, error) => {
        const count = this.failing.get(id)?.count ?? 0;
        const until = performance.now() + backoff(count, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
        this.failing.set(id, { count: count + 1, until });
        context.failed('cannot write a status', id, error);
      },
    });
  }

  start(): void {
    this.queue.start();
  }

  stop(): Promise<void> {
    return this.queue.stop();
  }

  /**
   * A changed policy has no objects pending until its sweep begins, so it would look rolled out. Hold its status back.
   */
  awaitSweep(id: PolicyId): void {
    this.sweepBeganAt.set(id, Infinity);
  }

  sweepBegan(id: PolicyId): void {
    this.markDirty();
    this.sweepBeganAt.set(id, performance.now());
    this.enqueue(id);
  }

  /**
   * A kind has only now been listed, so earlier sweeps missed its objects. Hold statuses back until the full sweep
   * ends.
   */
  awaitFullSweep(): void {
    for (const [id, beganAt] of this.sweepBeganAt) if (beganAt !== Infinity) this.sweepBeganAt.delete(id);
  }

  enqueue(id: PolicyId): void {
    this.queue.add(id, 'live');
  }

  /** Notes that a status may be out of date, so that the next resync is not skipped. */
  markDirty(): void {
    this.dirtyAt = performance.now();
  }

  /**
   * Enqueues every policy. If nothing has happened lately, this can only find a status that someone else has edited.
   * That is not urgent, so most calls are then skipped.
   */
  resync(): void {
    const now = performance.now();
    const isQuiet = now - this.dirtyAt > THROTTLE_MS && this.failing.size === 0;
    if (isQuiet && now - this.resyncedAt < IDLE_RESYNC_MS) return;
    this.resyncedAt = now;
    for (const { id } of this.context.state.policies.current.all) this.queue.add(id, 'backfill');
  }

  private async update(id: PolicyId): Promise<void> {
    const { state } = this.context;
    const policy = state.policies.get(id);
    const cached = state.policies.stored(id);
    if (policy === undefined || cached === undefined) {
      this.written.delete(id);
      this.failing.delete(id);
      this.sweepBeganAt.delete(id);
      return;
    }
    const progress = this.progressOf(policy);
    if (progress === undefined || performance.now() < (this.failing.get(id)?.until ?? 0)) return;

    const last = this.written.get(id);
    const stored = last?.over === cached ? last.result : cached;
    const previous = storedStatus(stored);
    const status = statusOf(policy, progress, previous, new Date());
    if (sameJson(status, previous)) return;
    // An older release's CRD drops the fields that it does not know, and would drop them again.
    if (sameJson(status, last?.sent) && sameJson(previous, storedStatus(last?.result))) return;
    const wait = skipsThrottle(previous, status) ? 0 : (last?.at ?? -Infinity) + THROTTLE_MS - performance.now();
    if (wait > 0) return this.queue.addAfter(id, wait);

    const result = await this.write(stored, status);
    this.failing.delete(id);
    if (result === undefined) return this.markDirty();
    this.written.set(id, { at: performance.now(), over: cached, sent: status, result });
    const notice = noticeOf(previous, status);
    if (notice !== undefined) this.context.events.record(cached, notice);
  }

  /** Returns the updated policy, or undefined if it was changed or deleted meanwhile. The next resync tries again. */
  private async write(policy: KubeObject, status: PolicyStatus): Promise<KubeObject | undefined> {
    const { client, behaviours, signal } = this.context;
    const resource = policyKindNamed(behaviours, policy.kind);
    if (resource === undefined) return undefined;
    const target = { ...targetOf(policy, resource), subresource: 'status' };
    // A merge patch keeps a field that it does not mention.
    const fields = Object.keys({ ...storedStatus(policy), ...status }) as (keyof PolicyStatus)[];
    const body = {
      metadata: { resourceVersion: policy.metadata.resourceVersion },
      status: Object.fromEntries(fields.map((field) => [field, status[field] ?? null])),
    };
    return client.patch(target, 'merge', body, { signal }).catch(ignoring(isStale));
  }

  /**
   * Returns how far the policy has rolled out. It is undefined while the status should not be written yet: the counts
   * would cover only part of the cluster, or the sweep has only just begun.
   */
  private progressOf(policy: StoredPolicy): Progress | undefined {
    const { state, live, outcomes, sweeps, catchUps } = this.context;
    const reached = policy.valid ? policy.reach.kinds.map((kind) => ({ kind, cache: state.cache(kind) })) : [];
    if (!state.knowsKinds || reached.some(({ cache }) => cache && isLoading(cache))) return undefined;
    const unreached = sweeps.remaining(policy.id);
    const beganAt = this.sweepBeganAt.get(policy.id);
    if (beganAt === undefined && sweeps.remaining(FULL_SWEEP) > 0) return undefined;
    if (beganAt !== undefined && performance.now() - beganAt < (unreached > 0 ? PROGRESS_DELAY_MS : 0))
      return undefined;

    const wasRolledOut = isRolledOut(state.policies.stored(policy.id));
    if (!wasRolledOut && reached.some(({ kind, cache }) => catchUps.has(kind) && !cache?.error)) return undefined;
    const unreadable = reached.flatMap(({ kind, cache }) => {
      // A watch recovers from a transient error by itself, so such an error does not make a rolled-out policy unready.
      const error = cache?.synced && isTransient(cache.error) && wasRolledOut ? undefined : cache?.error;
      return error ? { reason: 'KindUnreadable', message: `${kind} objects cannot be listed: ${error.message}` } : [];
    });
    const obstacles = policy.valid ? obstaclesOf(policy, new CachedView(state, live)) : [];
    return { tally: outcomes.tally(policy.id), unreached, obstacles: [...obstacles, ...unreadable] };
  }
}

/**
 * Someone may be running `kubectl wait` for a new generation or for the end of its rollout. Returns whether the new
 * status reports either, in which case it is not throttled.
 */
function skipsThrottle(previous: PolicyStatus | undefined, status: PolicyStatus): boolean {
  const rolledOut =
    readyCondition(previous)?.reason === 'Progressing' && readyCondition(status)?.reason !== 'Progressing';
  return rolledOut || previous?.observedGeneration !== status.observedGeneration;
}

function noticeOf(previous: PolicyStatus | undefined, status: PolicyStatus): Notice | undefined {
  const [before, after] = [readyCondition(previous), readyCondition(status)];
  if (after === undefined || after.reason === 'Progressing') return undefined;
  if (before?.reason === after.reason && before.observedGeneration === after.observedGeneration) return undefined;
  const message = `generation ${after.observedGeneration}: ${after.message}`;
  return { type: after.status === 'True' ? 'Normal' : 'Warning', reason: after.reason, message };
}
