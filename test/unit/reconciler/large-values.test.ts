import { expect, it } from 'vitest';
import { mergePatch } from '../../../src/engine/planning/patch.js';
import { Interner } from '../../../src/kube/interner.js';
import { withValueAt } from '../../../src/model/json.js';
import type { KubeObject } from '../../../src/model/objects.js';
import { inFull, OmittedValueError } from '../../../src/model/omitted.js';
import { reasonFor } from '../../../src/reconciler/write-errors.js';
import { rebase } from '../../../src/views/large-values.js';
import { looksTheSame, trim } from '../../../src/views/trim.js';

const INFO = { group: 'a.io', version: 'v1', kind: 'Widget', plural: 'widgets', namespaced: true, managed: true };
const LARGE = 'x'.repeat(100_000);
const widget = (annotations: Record<string, string>, spec = {}): KubeObject => ({
  apiVersion: 'a.io/v1',
  kind: 'Widget',
  metadata: { name: 'web', annotations },
  spec,
});
const cached = (object: KubeObject): KubeObject => trim(object, INFO, [], new Interner());

it('leaves out large texts and lists, and many values of a middle size', () => {
  const many = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`key-${index}`, 'x'.repeat(4000)]));
  const object = cached(widget({ ...many, team: 'shop' }, { script: LARGE, rules: Array(20_000).fill('allow') }));
  expect(JSON.stringify(object).length).toBeLessThan(12_000);
  expect(inFull(object.metadata.annotations?.team)).toBe('shop');
  expect(() => inFull(object.spec)).toThrow(OmittedValueError);
});

it('keeps a selector of any size', () => {
  const selector = { matchExpressions: [{ key: 'app', operator: 'In', values: Array(2000).fill('web') }] };
  expect(cached(widget({ report: LARGE }, { selector })).spec).toEqual({ selector });
});

it('sees a change to a value that it left out', () => {
  const before = cached(widget({ report: `${LARGE}a` }));
  expect(looksTheSame(before, cached(widget({ report: `${LARGE}a` })))).toBe(true);
  expect(looksTheSame(before, cached(widget({ report: `${LARGE}b` })))).toBe(false);
});

it('patches only what the plan changed', () => {
  const full = widget({ report: LARGE, old: LARGE }, { script: LARGE });
  const planned = withValueAt(full, ['metadata', 'annotations'], { report: LARGE, team: 'shop' });
  const before = cached(full);
  expect(mergePatch(before, rebase(before, full, planned))).toEqual({
    metadata: { annotations: { old: null, team: 'shop' } },
  });
});

it('takes a value that could not be read for unknown, and not for an internal error', () => {
  expect(reasonFor(new OmittedValueError('')).severity).toBe('unknown');
});
