import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { found } from '../../../src/engine/contract/view.js';
import type { Lane } from '../../../src/kube/queue.js';
import { RateLimiter } from '../../../src/kube/rate-limiter.js';
import { PacedReads } from '../../../src/reconciler/paced-reads.js';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

it('reads at the rate, an urgent object first, and tells each plan that had to wait', async () => {
  const context = { readLimiter: new RateLimiter(1), signal: new AbortController().signal };
  const [read, waited]: [string[], string[]] = [[], []];
  const start = (name: string, lane: Lane): PacedReads => {
    const pacer = new PacedReads(context, { key: name, lane: () => lane });
    const get = () => (read.push(name), Promise.resolve(found({ apiVersion: 'v1', kind: 'Pod', metadata: { name } })));
    void pacer.read('question', get, () => waited.push(name));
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
