import type { Logger } from 'pino';
import { isConflict, isTransient } from '../kube/errors.js';
import { backoff, onAbort, sleep } from '../kube/waiting.js';
import { messageOf } from '../model/errors.js';

export interface LoopTimings {
  /**
   * The time between steps when nothing wakes the loop. These steps catch what has come due, or what a watch missed.
   */
  readonly resyncMs: number;
  /** How long `start` retries after conflicts and transient errors. */
  readonly startMs: number;
}

export const LOOP_TIMINGS: LoopTimings = { resyncMs: 60_000, startMs: 60_000 };

const MIN_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 10_000;
/** A back-off that is hurried still lasts this long, so that it stays a limit on the rate of steps. */
const HURRIED_BACKOFF_MS = 250;
const BACKOFF_RESET_MS = 3 * MAX_BACKOFF_MS;

export interface StepLoopOptions extends LoopTimings {
  /** Does whatever is due. Returns the milliseconds until more is, or Infinity. */
  readonly step: () => Promise<number>;
  /** How many writes the steps have tried. */
  readonly writes: () => number;
  /** The log's message for a step that fails. */
  readonly failure: string;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

/** Repeats a step whenever it is woken or has work due, until the signal aborts. */
export class StepLoop {
  /** Aborted when there is a reason for another step. */
  private idle = new AbortController();
  /** Aborted when that step should not wait for a long back-off. */
  private patience = new AbortController();
  private recentBackoffs = 0;
  private lastBackoffAt = -Infinity;

  constructor(private readonly options: StepLoopOptions) {}

  /** Resolves once a first step has succeeded. */
  async start(): Promise<void> {
    await this.firstStep();
    onAbort(this.options.signal, () => this.wake());
    void this.follow();
  }

  wake(): void {
    this.idle.abort();
  }

  /** Like `wake`, and also cuts a back-off short. */
  hurry(): void {
    this.patience.abort();
    this.wake();
  }

  private async firstStep(): Promise<void> {
    const { step, startMs, signal } = this.options;
    const deadline = performance.now() + startMs;
    for (;;) {
      try {
        await step();
        return;
      } catch (error) {
        signal.throwIfAborted();
        if (!(isConflict(error) || isTransient(error)) || performance.now() >= deadline) throw error;
        this.report(error);
        await this.backOff();
      }
    }
  }

  private async follow(): Promise<void> {
    const { step, writes, resyncMs, signal } = this.options;
    while (!signal.aborted) {
      this.idle = new AbortController();
      this.patience = new AbortController();
      const writesBefore = writes();
      try {
        const dueMs = await step();
        // Writes back off too, so that a controller that keeps undoing ours cannot draw us into a tight loop.
        if (writes() > writesBefore) await this.backOff();
        else await sleep(Math.min(dueMs, resyncMs), this.idle.signal);
      } catch (error) {
        this.report(error);
        await this.backOff();
      }
    }
  }

  private async backOff(): Promise<void> {
    if (performance.now() - this.lastBackoffAt > BACKOFF_RESET_MS) this.recentBackoffs = 0;
    this.lastBackoffAt = performance.now();
    const { signal } = this.options;
    const ms = backoff(this.recentBackoffs++, MIN_BACKOFF_MS, MAX_BACKOFF_MS);
    await sleep(Math.min(ms, HURRIED_BACKOFF_MS), signal);
    if (ms > HURRIED_BACKOFF_MS) await sleep(ms - HURRIED_BACKOFF_MS, AbortSignal.any([signal, this.patience.signal]));
  }

  private report(error: unknown): void {
    const { log, failure, signal } = this.options;
    if (!signal.aborted) log[isConflict(error) ? 'debug' : 'warn']({ error: messageOf(error) }, failure);
  }
}
