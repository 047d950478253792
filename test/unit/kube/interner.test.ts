import { expect, it } from 'vitest';
import { Interner } from '../../../src/kube/interner.js';

it('shares equal values and keeps different ones apart', () => {
  const interner = new Interner();
  const labels = interner.json({ a: 'b', c: 'd' });
  expect(interner.json({ a: 'b', c: 'd' })).toBe(labels);
  expect(interner.json({ a: 'b","c":"d' })).toEqual({ a: 'b","c":"d' });
  expect(interner.json([{ uid: '1' }])).toBe(interner.json([{ uid: '1' }]));
  expect(interner.text('[{"uid":"1"}]')).toBe('[{"uid":"1"}]');
  expect(interner.json(undefined)).toBeUndefined();
});

it('forgets what goes unused and keeps what is in use', () => {
  const interner = new Interner(1000);
  const [busy, idle] = [interner.json({ app: 'busy' }), interner.json({ app: 'idle' })];
  for (let count = 0; count < 100; count++) {
    interner.json({ app: String(count) });
    expect(interner.json({ app: 'busy' })).toBe(busy);
  }
  expect(interner.json({ app: 'idle' })).not.toBe(idle);
});
