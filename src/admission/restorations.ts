/**
 * An operator that resets its object's labels writes again when it sees ours. If we put them back inside each write,
 * the loop never ends, and the reconciler sees nothing wrong. So each replica counts how often it puts edits back for
 * one writer, and then yields. From there on the reconciler meets the fight, counts it, and backs off.
 */
import { isKubelet, type WriteRequest } from '../engine/contract/subject.js';

/** More than a deployment tool makes in a row, and few enough that a fight ends within a few tens of writes. */
const TOLERATED = 8;
/** A periodic resync is no loop, however often it repeats. */
const MAX_GAP_MS = 5000;
/** Longer than the reconciler's longest pause, so that its next attempt does not start the loop again. */
const YIELD_MS = 25 * 3600_000;
const MAX_REMEMBERED = 10_000;

export class Restorations {
  private readonly streaks = new Map<string, { readonly count: number; readonly at: number }>();

  constructor(private readonly now: () => number = () => performance.now()) {}

  shouldYield(request: WriteRequest): boolean {
    const streak = this.streaks.size > 0 ? this.streaks.get(writerKey(request) ?? '') : undefined;
    return streak !== undefined && streak.count >= TOLERATED && this.now() - streak.at < YIELD_MS;
  }

  /** Counts a write that undid an edit of ours. */
  record(request: WriteRequest): void {
    const key = writerKey(request);
    if (key === undefined) return;
    const streak = this.streaks.get(key);
    const continues = streak !== undefined && (this.shouldYield(request) || this.now() - streak.at < MAX_GAP_MS);
    this.streaks.delete(key);
    this.streaks.set(key, { count: continues ? streak.count + 1 : 1, at: this.now() });
    if (this.streaks.size > MAX_REMEMBERED) this.streaks.delete(this.streaks.keys().next().value ?? '');
  }
}

/** Undefined for writers that never loop. kubectl and Helm write once, and a kubelet may not undo what we added. */
function writerKey(request: WriteRequest): string | undefined {
  const { oldObject, fieldManager = '', username } = request;
  if (oldObject === undefined || /^(?:kubectl|helm)\b/.test(fieldManager) || isKubelet(request)) return undefined;
  return `${oldObject.metadata.uid} ${username}`;
}
