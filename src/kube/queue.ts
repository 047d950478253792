/**
 * A queue of keys, not of events. A key waits once however often it is added, has one worker at a time, and runs
 * once more if it is added while running. A key whose handler throws comes back, later each time.
 */
import { nextSlice } from '../event-loop/turns.js';
import { Fifo } from './fifo.js';
import { backoff } from './waiting.js';

/**
 * In order of priority. `urgent` is for what holds up somebody's request, `live` for what has just changed or come due,
 * and `backfill` for bulk work that nobody is waiting on.
 */
export const LANES = ['urgent', 'live', 'backfill'] as const;
export type Lane = (typeof LANES)[number];

export function perLane<T>(make: () => T): Record<Lane, T> {
  return { urgent: make(), live: make(), backfill: make() };
}

const outranks = (lane: Lane, other: Lane): boolean => LANES.indexOf(lane) < LANES.indexOf(other);

export interface QueueOptions {
  /** Each lane has this many workers of its own, so that a key never waits for those of a lower lane. */
  readonly workers: number;
  /** Asked each time that a key joins the queue, also after a delay. Such a key is urgent, whatever lane was named. */
  readonly isUrgent?: (key: string) => boolean;
  readonly handle: (key: string, lane: Lane) => Promise<void>;
  /** Must not throw. */
  readonly onError: (key: string, error: unknown) => void;
}

const MIN_BACKOFF_MS = 5;
const MAX_BACKOFF_MS = 60_000;
/** Node fires a timer at once if its delay does not fit in 32 bits. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export class WorkQueue {
  private readonly waiting = perLane(() => new Fifo<string>());
  private readonly busy = perLane(() => 0);
  private readonly processing = new Set<string>();
  private readonly runs = new Set<Promise<void>>();
  /** Keys that were added while being processed. */
  private readonly dirty = new Map<string, Lane>();
  private readonly delayed = new Map<string, { readonly dueAt: number; readonly timer: NodeJS.Timeout }>();
  private readonly failures = new Map<string, number>();
  private phase: 'new' | 'started' | 'stopped' = 'new';
  private dispatchScheduled = false;

  constructor(private readonly options: QueueOptions) {}

  /** Adding a key promotes it if it is waiting in a lower lane. The reverse changes nothing. */
  add(key: string, named: Lane): void {
    if (this.phase === 'stopped') return;
    const lane = this.options.isUrgent?.(key) ? 'urgent' : named;
    if (this.processing.has(key)) {
      if (!outranks(this.dirty.get(key) ?? lane, lane)) this.dirty.set(key, lane);
      return;
    }
    const present = LANES.find((each) => this.waiting[each].has(key));
    if (present !== undefined && !outranks(lane, present)) return;
    if (present !== undefined) this.waiting[present].delete(key);
    this.waiting[lane].push(key);
    this.scheduleDispatch();
  }

  /** Adds the key after a delay. If the key already has a timer, only the earlier of the two is kept. */
  addAfter(key: string, ms: number, lane: Lane = 'backfill'): void {
    if (this.phase === 'stopped') return;
    const dueAt = performance.now() + ms;
    const existing = this.delayed.get(key);
    if (existing !== undefined && existing.dueAt <= dueAt) return;
    clearTimeout(existing?.timer);
    const fire = (): void => {
      this.delayed.delete(key);
      this.add(key, lane);
    };
    this.delayed.set(key, { dueAt, timer: setTimeout(fire, Math.min(Math.max(ms, 0), MAX_TIMER_MS)) });
  }

  /** Keys added before this are kept. */
  start(): void {
    if (this.phase !== 'new') return;
    this.phase = 'started';
    this.scheduleDispatch();
  }

  /** Waits for the keys that are being processed and drops the rest. The queue cannot be started again. */
  async stop(): Promise<void> {
    this.phase = 'stopped';
    for (const { timer } of this.delayed.values()) clearTimeout(timer);
    this.delayed.clear();
    await Promise.all(this.runs);
  }

  /** The keys that are waiting for a worker. */
  depth(lane: Lane): number {
    return this.waiting[lane].size;
  }

  /** Nothing is waiting or running, though timers may be set. */
  get idle(): boolean {
    return this.processing.size === 0 && LANES.every((lane) => this.depth(lane) === 0);
  }

  /** Handlers that do no I/O would block the process until the queue is empty, so each round yields first, and lasts one slice of time. */
  private scheduleDispatch(): void {
    if (this.dispatchScheduled || this.phase !== 'started') return;
    this.dispatchScheduled = true;
    void nextSlice('queue').then((isOver) => {
      this.dispatchScheduled = false;
      if (this.phase !== 'started') return;
      this.fill('urgent', this.options.workers, isOver);
      this.fill('live', this.options.workers, isOver);
      this.fill('backfill', this.busy.live > 0 ? 1 : this.options.workers, isOver);
    });
  }

  /** Each lane starts at least one key in a round, so that none can starve another. */
  private fill(lane: Lane, limit: number, isOver: () => boolean): void {
    while (this.busy[lane] < limit) {
      const key = this.waiting[lane].shift();
      if (key === undefined) return;
      this.busy[lane]++;
      this.processing.add(key);
      const run: Promise<void> = this.process(key, lane).then(() => void this.runs.delete(run));
      this.runs.add(run);
      if (isOver()) return this.scheduleDispatch();
    }
  }

  private async process(key: string, lane: Lane): Promise<void> {
    try {
      await this.options.handle(key, lane);
      this.failures.delete(key);
    } catch (error) {
      const failures = this.failures.get(key) ?? 0;
      this.failures.set(key, failures + 1);
      this.addAfter(key, backoff(failures, MIN_BACKOFF_MS, MAX_BACKOFF_MS), lane);
      this.options.onError(key, error);
    } finally {
      this.busy[lane]--;
      this.processing.delete(key);
      const again = this.dirty.get(key);
      this.dirty.delete(key);
      if (again !== undefined) this.add(key, again);
      this.scheduleDispatch();
    }
  }
}
