import { backoff } from '../kube/waiting.js';
import type { ObjectKey } from '../model/keys.js';

/** A person undoes an edit once or twice. More repeats than this suggest that another controller is doing it. */
const TOLERATED_REPEATS = 5;
const MEMORY_MS = 120_000;
const FIRST_PAUSE_MS = 10_000;
const LONGEST_PAUSE_MS = 600_000;
/** Each round of a fight over a pod template restarts the pods twice, so it is tried again only once a day. */
const TOLERATED_RESTARTS = 2;
const RESTART_PAUSE_MS = 24 * 3600_000;

interface RepeatedWrite {
  readonly write: string;
  readonly repeats: number;
  readonly resumeAt: number;
}

/**
 * Another controller may undo our write each time we make it, and the two would then loop forever. This counts the
 * repeats of one write to an object, and pauses for longer after each.
 */
export class Fights {
  private readonly lastWrites = new Map<ObjectKey, RepeatedWrite>();

  constructor(private readonly now: () => number = () => performance.now()) {}

  /** Returns how many milliseconds to delay this write, or 0 if it can go ahead. `write` is a plan's fingerprint. */
  pauseFor(key: ObjectKey, write: string): number {
    const last = this.lastWrites.get(key);
    return last?.write === write ? Math.max(0, last.resumeAt - this.now()) : 0;
  }

  wrote(key: ObjectKey, write: string, restartsPods = false): void {
    const now = this.now();
    const last = this.lastWrites.get(key);
    const repeats = last?.write === write && now < last.resumeAt + MEMORY_MS ? last.repeats + 1 : 0;
    const pause =
      repeats < TOLERATED_REPEATS ? 0 : backoff(repeats - TOLERATED_REPEATS, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    const resumeAt = now + (restartsPods && repeats >= TOLERATED_RESTARTS ? RESTART_PAUSE_MS : pause);
    this.lastWrites.set(key, { write, repeats, resumeAt });
  }

  forget(key: ObjectKey): void {
    this.lastWrites.delete(key);
  }

  forgetOld(): void {
    const now = this.now();
    for (const [key, { resumeAt }] of this.lastWrites) if (now >= resumeAt + MEMORY_MS) this.lastWrites.delete(key);
  }
}
