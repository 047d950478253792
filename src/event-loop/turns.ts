/**
 * How work shares the process's one event loop. Sockets are read between two turns of the loop, and a review takes
 * several turns, so each turn must be short. Work that could make one long waits here for a turn.
 */
import { setImmediate } from 'node:timers';

/**
 * How many waiters of each kind of work go on in one turn. Each kind has a line of its own, so that a review never
 * waits behind all the loops of a new leader, or behind hundreds of refused bodies.
 */
const PER_TURN = {
  /** Reviews that arrive together go through each step as a batch, which keeps its code in the processor's caches. */
  'small-review': Infinity,
  'large-review': 1,
  /** One chunk of a body that is read only to be dropped. */
  'refused-body': 1,
  /** The parsing of one large answer from the API server. */
  'large-answer': 1,
  /** One round of a work queue. */
  queue: 1,
  /** One slice of a loop over many objects. */
  loop: 1,
};

export type Work = keyof typeof PER_TURN;

/** How long work that can be divided may run in one turn. */
const SLICE_MS = 4;

const lines = new Map<Work, (() => void)[]>();

/** Resolves in order of arrival, and only once the event loop has read the sockets that are ready. */
export function nextTurn(work: Work): Promise<void> {
  return new Promise((resolve) => {
    const line = lines.get(work);
    if (line !== undefined) return void line.push(resolve);
    lines.set(work, [resolve]);
    setImmediate(release, work);
  });
}

function release(work: Work): void {
  const line = lines.get(work) ?? [];
  for (const resolve of line.splice(0, PER_TURN[work])) resolve();
  if (line.length > 0) setImmediate(release, work);
  else lines.delete(work);
}

/** Waits for a turn, and resolves with a function that tells whether its slice of time is over. */
export async function nextSlice(work: Work): Promise<() => boolean> {
  await nextTurn(work);
  const until = performance.now() + SLICE_MS;
  return () => performance.now() >= until;
}

/** Calls `visit` for each item, a slice of time at once. */
export async function forEachInSlices<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  // Even an empty loop takes a turn, or many of them in a row would add up to one long turn.
  let isOver = await nextSlice('loop');
  for (const item of items) {
    visit(item);
    if (isOver()) isOver = await nextSlice('loop');
  }
}
