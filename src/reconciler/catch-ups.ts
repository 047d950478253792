import type { KindId } from '../model/kinds.js';

/** A resumed watch first sends the changes that it missed. Nothing marks their end, so they are given this long. */
const CATCH_UP_MS = 1000;

/** The kinds whose watch has just resumed, so that their cache may still lack what it missed. */
export class CatchUps {
  private readonly timers = new Map<KindId, NodeJS.Timeout>();

  begin(kind: KindId, onEnd: () => void): void {
    clearTimeout(this.timers.get(kind));
    const end = (): void => {
      this.timers.delete(kind);
      onEnd();
    };
    this.timers.set(kind, setTimeout(end, CATCH_UP_MS).unref());
  }

  has(kind: KindId): boolean {
    return this.timers.has(kind);
  }
}
