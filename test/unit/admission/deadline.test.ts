import { pino } from 'pino';
import { expect, it } from 'vitest';
import { configMap } from '../../../dev/control-plane/builders.js';
import { timeoutIn } from '../../../src/admission/deadline.js';
import { createWebhooks } from '../../../src/admission/webhooks.js';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { StaticView } from '../../../src/views/static-view.js';

it.each([
  ['/mutate?timeout=1s', 500],
  ['/mutate?a=b&timeout=20s', 10_000],
  ['/mutate?timeout=999s', 15_000],
  ['/mutate?timeout=0s', 2500],
  ['/mutate?timeout=soon', 2500],
  ['/mutate', 2500],
])('gives the live reads of %s %i ms', async (url, expected) => {
  const deadlines: number[] = [];
  const withView = async (_: unknown, run: any, deadlineMs: number) => {
    deadlines.push(deadlineMs);
    return run(new StaticView([], BEHAVIOURS, settingsFrom()));
  };
  const admit = createWebhooks(
    { self: 'chaperone', behaviours: BEHAVIOURS, withView, allows: async () => true },
    pino(),
  );
  for (const webhook of ['mutate', 'validate'] as const)
    await admit(webhook, { uid: 'a', operation: 'CREATE', object: configMap('shop', 'a') }, timeoutIn(url));
  expect(deadlines).toEqual([expected, expected]);
});
