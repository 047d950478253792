import { setImmediate as yieldToEventLoop } from 'node:timers/promises';

/** Admission shares the event loop, and a review takes several turns of it, so no turn may be much longer than this. */
export const SLICE_MS = 4;

let lastTurn: Promise<void> = Promise.resolve();

/**
 * Resolves in a turn of the event loop that no other caller has. Sockets are read between two turns, so however much
 * bulk work is under way, a review waits for only one piece of it.
 */
export function ownTurn(): Promise<void> {
  return (lastTurn = lastTurn.then(() => yieldToEventLoop()));
}

/** Calls `visit` for each item, for a slice of time in each turn. */
export async function forEachInSlices<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  let until = -Infinity;
  for (const item of items) {
    if (performance.now() >= until) {
      await ownTurn();
      until = performance.now() + SLICE_MS;
    }
    visit(item);
  }
}
