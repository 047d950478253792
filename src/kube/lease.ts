/**
 * Leader election on a Lease. Expiry is judged by how long this process has seen the Lease unchanged, so clocks
 * need not agree. It does not guarantee a single leader: a process that was paused can still write after its
 * successor has started, so a leader's writes must be safe even then.
 */
import type { V1LeaseSpec } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { messageOf } from '../model/errors.js';
import { resourceOf } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import type { CallOptions, KubeClient } from './client.js';
import { isConflict } from './errors.js';
import type { Target } from './target.js';
import { sleep, unlessAborted } from './waiting.js';

export interface LeaseTimings {
  /** How long the others wait for a silent leader. */
  readonly durationMs: number;
  /** How long a leader goes on without a renewal. The rest of the duration is its time to stop. */
  readonly renewDeadlineMs: number;
  readonly retryMs: number;
}

export interface ElectionOptions {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly name: string;
  /** Unique to this process. */
  readonly identity: string;
  readonly log: Logger;
  readonly signal: AbortSignal;
  readonly onStarted: () => void;
  /** Called once after each `onStarted`. */
  readonly onStopped: () => Promise<void> | void;
  readonly timings?: Partial<LeaseTimings>;
}

/** The model has dates where raw JSON has strings. */
type LeaseSpec = Omit<V1LeaseSpec, 'acquireTime' | 'renewTime'> & { acquireTime?: string; renewTime?: string };

export const LEASES = resourceOf('Lease');

/** The values of Kubernetes' own controllers. */
const DEFAULT_TIMINGS: LeaseTimings = { durationMs: 15_000, renewDeadlineMs: 10_000, retryMs: 2000 };

/**
 * Campaigns until the signal aborts, and again after each loss. On abort, the Lease is released once `onStopped` has
 * finished, so that a successor starts at once. Rejects only if a callback throws.
 */
export async function runElection(options: ElectionOptions): Promise<void> {
  await new Candidate(options).run();
}

class Candidate {
  private readonly timings: LeaseTimings;
  private readonly target: Target;
  private readonly log: Logger;
  private observed = { record: '', at: 0 };
  /** When our last successful write was sent. Other candidates see it later, so our deadline comes before theirs. */
  private renewedAt = 0;
  /** A write that gets no answer may still be applied, so this is set before the write is sent. */
  private mayHold = false;
  private lastFailure: string | undefined;

  constructor(private readonly options: ElectionOptions) {
    const { namespace, name, identity } = options;
    this.timings = { ...DEFAULT_TIMINGS, ...options.timings };
    this.target = { resource: LEASES, namespace, name };
    this.log = options.log.child({ lease: `${namespace}/${name}`, identity });
  }

  async run(): Promise<void> {
    const { signal } = this.options;
    try {
      while (!signal.aborted) {
        const outcome = await this.tryAcquireOrRenew(signal, performance.now() + this.timings.renewDeadlineMs);
        if (outcome === 'held' && !signal.aborted) await this.lead();
        await sleep(this.timings.retryMs * (1 + Math.random() / 5), signal);
      }
    } finally {
      if (this.mayHold) await this.release();
    }
  }

  private async lead(): Promise<void> {
    const { signal, onStarted, onStopped } = this.options;
    // No other candidate may start while `onStopped` is still at work, so renewal goes on after the abort.
    const stopped = new AbortController();
    const renewing = this.renewUntilLost(stopped.signal);
    try {
      this.log.info('started leading');
      onStarted();
      await unlessAborted(renewing, signal).catch(() => {});
      this.log[signal.aborted ? 'info' : 'warn']('stopped leading');
      await onStopped();
    } finally {
      stopped.abort();
      await renewing;
    }
  }

  private async renewUntilLost(signal: AbortSignal): Promise<void> {
    for (;;) {
      const deadline = this.renewedAt + this.timings.renewDeadlineMs;
      await sleep(Math.max(0, Math.min(this.timings.retryMs, deadline - performance.now())), signal);
      if (signal.aborted || performance.now() >= deadline) return;
      if ((await this.tryAcquireOrRenew(signal, deadline)) === 'taken') return;
    }
  }

  private async tryAcquireOrRenew(signal: AbortSignal, deadline: number): Promise<'held' | 'taken' | 'unknown'> {
    // A request can hang, so each gets at most half of the renew deadline, which leaves time for a retry.
    const callOptions = (): CallOptions => ({
      signal,
      timeoutMs: Math.max(1, Math.min(this.timings.renewDeadlineMs / 2, deadline - performance.now())),
    });
    try {
      const lease = await this.options.client.get(this.target, callOptions());
      this.mayHold = lease === undefined || !this.heldByOther(specOf(lease));
      if (this.mayHold) await this.writeLease(lease, callOptions());
      this.lastFailure = undefined;
      return this.mayHold ? 'held' : 'taken';
    } catch (error) {
      const failure = messageOf(error);
      if (!signal.aborted && !isConflict(error) && failure !== this.lastFailure) {
        this.log.warn({ error: failure }, 'cannot claim the lease');
      }
      this.lastFailure = failure;
      return 'unknown';
    }
  }

  private heldByOther({ holderIdentity, renewTime, leaseDurationSeconds }: LeaseSpec): boolean {
    const record = `${holderIdentity} ${renewTime}`;
    if (record !== this.observed.record) this.observed = { record, at: performance.now() };
    if (!holderIdentity || holderIdentity === this.options.identity) return false;
    const durationMs = leaseDurationSeconds === undefined ? this.timings.durationMs : leaseDurationSeconds * 1000;
    return performance.now() < this.observed.at + durationMs;
  }

  /** The write carries the resourceVersion, so of two candidates that read the same Lease only the first succeeds. */
  private async writeLease(lease: KubeObject | undefined, callOptions: CallOptions): Promise<void> {
    const { client, namespace, name, identity } = this.options;
    const sentAt = performance.now();
    const previous = specOf(lease);
    const now = microTime(new Date());
    const spec: LeaseSpec = {
      ...previous,
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(this.timings.durationMs / 1000),
      renewTime: now,
      ...(previous.holderIdentity !== identity && {
        acquireTime: now,
        leaseTransitions: lease === undefined ? 0 : (previous.leaseTransitions ?? 0) + 1,
      }),
    };
    const fresh = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { namespace, name } };
    if (lease === undefined) await client.create(this.target, { ...fresh, spec }, callOptions);
    else await client.update(this.target, { ...lease, spec }, callOptions);
    this.renewedAt = sentAt;
  }

  private async release(retries = 1): Promise<void> {
    const { client, identity } = this.options;
    const callOptions = { timeoutMs: this.timings.renewDeadlineMs / 5 };
    try {
      const lease = await client.get(this.target, callOptions);
      if (specOf(lease).holderIdentity !== identity) return;
      const spec = { ...specOf(lease), holderIdentity: '', leaseDurationSeconds: 1, renewTime: microTime(new Date()) };
      await client.update(this.target, { ...lease, spec }, callOptions);
    } catch (error) {
      // A renewal that was cut off can land between the read and the write.
      if (isConflict(error) && retries > 0) return this.release(retries - 1);
      this.log.warn({ error: messageOf(error) }, 'cannot release the lease');
    }
  }
}

function specOf(lease: KubeObject | undefined): LeaseSpec {
  return lease?.spec ?? {};
}

/** The API server insists on six fractional digits. */
function microTime(date: Date): string {
  return date.toISOString().replace('Z', '000Z');
}
