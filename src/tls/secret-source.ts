import { isConflict, isTransient } from '../kube/errors.js';
import { backoff, sleep } from '../kube/waiting.js';
import { messageOf } from '../model/errors.js';
import { Rotation } from './rotation.js';
import type { CertificateSource, KeyPair } from './source.js';
import { TrustStore, type Installation } from './trust-store.js';

export interface SecretTimings {
  /** The wait for every API server to notice a new `caBundle`. It takes them milliseconds. */
  readonly settleMs: number;
  /** The wait for every replica to change to a new pair, even one that is cut off for a while. */
  readonly overlapMs: number;
  /** The time between checks when nothing changes. They find a certificate due for renewal, and what a watch missed. */
  readonly resyncMs: number;
  /** How long `start` retries after conflicts and transient errors. */
  readonly startMs: number;
}

const DEFAULT_TIMINGS: SecretTimings = { settleMs: 5000, overlapMs: 3_600_000, resyncMs: 60_000, startMs: 60_000 };

const MIN_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 10_000;
const BACKOFF_RESET_MS = 3 * MAX_BACKOFF_MS;

export interface SecretSourceOptions extends Installation {
  readonly now?: () => Date;
  readonly timings?: Partial<SecretTimings>;
}

/** Self-managed certificates: issued into a Secret, injected as `caBundle`, and rotated. Every replica runs one. */
export class SecretSource implements CertificateSource {
  private readonly stopping = new AbortController();
  private readonly store: TrustStore;
  private readonly timings: SecretTimings;
  /** Aborted when there is a reason for another step. */
  private idle = new AbortController();
  private recentBackoffs = 0;
  private lastBackoffAt = -Infinity;

  constructor(private readonly options: SecretSourceOptions) {
    this.store = new TrustStore({ ...options, signal: this.stopping.signal });
    this.timings = { ...DEFAULT_TIMINGS, ...options.timings };
  }

  async start(onPair: (pair: KeyPair) => void): Promise<void> {
    const rotation = new Rotation({
      ...this.options,
      ...this.timings,
      store: this.store,
      now: this.options.now ?? (() => new Date()),
      onPair: (pair) => {
        this.stopping.signal.throwIfAborted();
        onPair(pair);
      },
    });
    await this.firstStep(rotation);
    this.store.watch(() => this.idle.abort());
    void this.follow(rotation);
  }

  stop(): void {
    this.stopping.abort(new Error('the certificate source was stopped'));
    this.idle.abort();
  }

  private async firstStep(rotation: Rotation): Promise<void> {
    const deadline = performance.now() + this.timings.startMs;
    for (;;) {
      try {
        await rotation.step();
        return;
      } catch (error) {
        this.stopping.signal.throwIfAborted();
        if (!(isConflict(error) || isTransient(error)) || performance.now() >= deadline) throw error;
        this.report(error);
        await this.backOff();
      }
    }
  }

  private async follow(rotation: Rotation): Promise<void> {
    while (!this.stopping.signal.aborted) {
      this.idle = new AbortController();
      const writes = this.store.writes;
      try {
        const dueMs = await rotation.step();
        // Writes back off too, so that a controller that keeps undoing ours cannot draw us into a tight loop.
        if (this.store.writes > writes) await this.backOff();
        else await sleep(Math.min(dueMs, this.timings.resyncMs), this.idle.signal);
      } catch (error) {
        this.report(error);
        await this.backOff();
      }
    }
  }

  private backOff(): Promise<void> {
    if (performance.now() - this.lastBackoffAt > BACKOFF_RESET_MS) this.recentBackoffs = 0;
    this.lastBackoffAt = performance.now();
    return sleep(backoff(this.recentBackoffs++, MIN_BACKOFF_MS, MAX_BACKOFF_MS), this.stopping.signal);
  }

  private report(error: unknown): void {
    if (this.stopping.signal.aborted) return;
    this.options.log[isConflict(error) ? 'debug' : 'warn']({ error: messageOf(error) }, 'certificate check failed');
  }
}
