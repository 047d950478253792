import { expect, it } from 'vitest';
import { forEachInSlices, SLICE_MS } from '../../../src/kube/time-slice.js';

it('lets the event loop run between loops that are empty', async () => {
  let hasRun = false;
  setImmediate(() => (hasRun = true));
  await forEachInSlices([], () => {});
  expect(hasRun).toBe(true);
});

it('gives each turn of the event loop one slice, however many loops run', async () => {
  let turn = 0;
  let timer = setImmediate(function count() {
    turn++;
    timer = setImmediate(count);
  });
  const visits: { item: string; turn: number }[] = [];
  const takeASlice = (item: string): void => {
    visits.push({ item, turn });
    for (const until = performance.now() + SLICE_MS; performance.now() <= until;);
  };
  await Promise.all(['ab', 'cd', 'ef'].map((items) => forEachInSlices(items, takeASlice)));
  clearImmediate(timer);

  expect(visits.map(({ item }) => item).join('')).toBe('acebdf');
  expect(new Set(visits.map((visit) => visit.turn)).size).toBe(6);
});
