import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { forEachInSlices, nextTurn, type Work } from '../../src/event-loop/turns.js';

let turn: number;
let counter: NodeJS.Immediate;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['performance'] });
  turn = 0;
  counter = setImmediate(function count() {
    turn++;
    counter = setImmediate(count);
  });
});

afterEach(() => {
  clearImmediate(counter);
  vi.useRealTimers();
});

const turnsOf = (works: Work[]) => Promise.all(works.map((work) => nextTurn(work).then(() => turn)));

it('lets small reviews go together, and large ones one in each turn', async () => {
  const works: Work[] = ['large-review', 'small-review', 'large-review', 'small-review', 'large-review'];
  expect(await turnsOf(works)).toEqual([1, 1, 2, 1, 3]);
});

it.each<Work>(['refused-body', 'large-answer', 'queue', 'loop'])(
  'keeps no review behind a line of %s',
  async (work) => {
    expect(await turnsOf([work, work, work, 'large-review', 'small-review'])).toEqual([1, 2, 3, 1, 1]);
  },
);

it('lets the event loop run between loops that are empty', async () => {
  await forEachInSlices([], () => {});
  await forEachInSlices([], () => {});
  expect(turn).toBe(2);
});

it('gives each turn of the event loop one slice, however many loops run', async () => {
  const visits: string[] = [];
  const takeHalfASlice = (item: string): void => {
    visits.push(`${item}${turn}`);
    vi.advanceTimersByTime(2);
  };
  await Promise.all(['abc', 'def'].map((items) => forEachInSlices(items, takeHalfASlice)));
  expect(visits).toEqual(['a1', 'b1', 'd2', 'e2', 'c3', 'f4']);
});
