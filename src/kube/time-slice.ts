import { setImmediate as yieldToEventLoop } from 'node:timers/promises';

/** Admission shares the event loop, and a review takes several turns of it, so no turn may be much longer than this. */
export const SLICE_MS = 4;

/** The process has one event loop, so all loops queue here. A new leader starts two for each kind at once. */
let lastTurn: Promise<void> = Promise.resolve();

/** Calls `visit` for each item, a slice of time at once. Each slice has a turn in which no other of these loops runs. */
export async function forEachInSlices<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  // Even an empty loop takes a turn, or many of them in a row would add up to one long turn.
  let until = await nextSlice();
  for (const item of items) {
    visit(item);
    if (performance.now() >= until) until = await nextSlice();
  }
}

/** Resolves with the time at which the slice ends. */
async function nextSlice(): Promise<number> {
  await (lastTurn = lastTurn.then(() => yieldToEventLoop()));
  return performance.now() + SLICE_MS;
}
