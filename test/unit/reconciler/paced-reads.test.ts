import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { ABSENT, found } from '../../../src/engine/contract/view.js';
import type { Lane } from '../../../src/kube/queue.js';
import { RateLimiter } from '../../../src/kube/rate-limiter.js';
import { PacedReads, Postponed } from '../../../src/reconciler/paced-reads.js';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

it('reads at the rate, an urgent object first, and tells each plan that had to wait', async () => {
  const context = { readLimiter: new RateLimiter(1), signal: new AbortController().signal };
  const [read, waited]: [string[], string[]] = [[], []];
  const start = (name: string, lane: Lane): PacedReads => {
    const pacer = new PacedReads(context, { key: name, lane: () => lane }, () => true);
    const get = () => (read.push(name), Promise.resolve(found({ apiVersion: 'v1', kind: 'Pod', metadata: { name } })));
    void pacer.read('question', { isShared: () => false, onWait: () => waited.push(name), start: get });
    return pacer;
  };
  const [first] = [...'abcdef'].map((name) => start(name, 'live'));
  await vi.advanceTimersByTimeAsync(500);
  start('surge', 'urgent');
  await vi.advanceTimersByTimeAsync(1600);
  expect(read).toEqual(['a', 'b', 'surge', 'c']);
  expect(waited).toEqual(['surge', 'c']);
  expect(first?.answerTo('question')).toMatchObject({ object: { metadata: { name: 'a' } } });
});

/** Starts reconciles that each need the same ten objects, at one read a second. */
function readTen(lane: Lane, reconciles: number, mayPostpone = true): unknown[] {
  const context = { readLimiter: new RateLimiter(1), signal: new AbortController().signal };
  const [made, ends] = [new Set<string>(), [] as unknown[]];
  for (let index = 0; index < reconciles; index++) {
    const pacer = new PacedReads(context, { key: String(index), lane: () => lane }, () => mayPostpone);
    const reads = [...'abcdefghij'].map((name) =>
      pacer.read(name, {
        isShared: () => made.has(name),
        onWait: () => {},
        start: () => (made.add(name), Promise.resolve(ABSENT)),
      }),
    );
    Promise.all(reads).then(
      () => ends.push('done'),
      (error: unknown) => ends.push(error),
    );
  }
  return ends;
}

it('spends no token on a read that another plan makes meanwhile', async () => {
  const ends = readTen('backfill', 8);
  await vi.advanceTimersByTimeAsync(18_000);
  expect(ends).toEqual(Array(8).fill('done'));
});

it('frees the worker of a live change that keeps waiting, unless it is urgent or has recorded a plan', async () => {
  const ends = [readTen('live', 1), readTen('urgent', 1), readTen('live', 1, false)];
  await vi.advanceTimersByTimeAsync(10_000);
  expect(ends).toEqual([[expect.any(Postponed)], ['done'], ['done']]);
});
