import { setImmediate as yieldToEventLoop } from 'node:timers/promises';

/** Admission shares the event loop, and a review takes several turns of it, so no turn may be much longer than this. */
export const SLICE_MS = 4;

/** Calls `visit` for each item, and lets the event loop run whenever that has taken a slice of time. */
export async function forEachInSlices<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  let until = performance.now() + SLICE_MS;
  for (const item of items) {
    visit(item);
    if (performance.now() < until) continue;
    await yieldToEventLoop();
    until = performance.now() + SLICE_MS;
  }
  // Many short loops in a row would otherwise add up to one long turn.
  await yieldToEventLoop();
}
