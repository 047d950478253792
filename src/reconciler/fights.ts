import type { ObjectKey } from '../model/keys.js';

/** A person who undoes an edit does it once or twice. */
const TOLERATED_REPEATS = 5;
const MEMORY_MS = 120_000;
const FIRST_PAUSE_MS = 10_000;
const LONGEST_PAUSE_MS = 600_000;

interface Bout {
  readonly write: string;
  readonly repeats: number;
  readonly resumeAt: number;
}

/** Notices that something keeps undoing one and the same write, and makes us pause for longer each time. */
export class Fights {
  private readonly bouts = new Map<ObjectKey, Bout>();

  constructor(private readonly now: () => number = () => performance.now()) {}

  /** How long to hold this write back. */
  pauseFor(key: ObjectKey, write: string): number {
    const bout = this.bouts.get(key);
    return bout?.write === write ? Math.max(0, bout.resumeAt - this.now()) : 0;
  }

  wrote(key: ObjectKey, write: string): void {
    const now = this.now();
    const last = this.bouts.get(key);
    const repeats = last?.write === write && now < last.resumeAt + MEMORY_MS ? last.repeats + 1 : 0;
    const pause =
      repeats < TOLERATED_REPEATS ? 0 : Math.min(FIRST_PAUSE_MS * 2 ** (repeats - TOLERATED_REPEATS), LONGEST_PAUSE_MS);
    this.bouts.set(key, { write, repeats, resumeAt: now + pause });
  }

  forget(key: ObjectKey): void {
    this.bouts.delete(key);
  }

  forgetOld(): void {
    const now = this.now();
    for (const [key, { resumeAt }] of this.bouts) if (now >= resumeAt + MEMORY_MS) this.bouts.delete(key);
  }
}
