/** Labels and selectors over so few keys and values that they often match. */
import fc from 'fast-check';
import type { LabelSelector, Requirement } from '../../src/model/selector.js';

const value = fc.constantFrom('', '1', '*');

export function labelsOver(keys: readonly string[]): fc.Arbitrary<Record<string, string>> {
  return fc.dictionary(fc.constantFrom(...keys), value, { noNullPrototype: true });
}

/** `In` may have no value, or the same value twice. */
export function selectorsOver(keys: readonly string[]): fc.Arbitrary<LabelSelector> {
  const requirement: fc.Arbitrary<Requirement> = fc.record({
    key: fc.constantFrom(...keys),
    operator: fc.constantFrom('In', 'In', 'Exists', 'NotIn', 'DoesNotExist'),
    values: fc.array(value, { maxLength: 3 }),
  });
  const matchLabels = fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 2 });
  return fc.record({ matchLabels, matchExpressions: fc.array(requirement, { maxLength: 3 }) }, { requiredKeys: [] });
}

const KEYS = ['a', 'b', 'constructor', 'pod-template-hash'];

export const labels = labelsOver(KEYS);
export const selectors = selectorsOver(KEYS);
