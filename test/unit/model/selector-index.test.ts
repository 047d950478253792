import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { LabelIndex, MAX_RARE } from '../../../src/model/label-index.js';
import type { StringMap } from '../../../src/model/objects.js';
import { requirementsOf, selects, type LabelSelector, type Requirement } from '../../../src/model/selector.js';
import {
  asLabels,
  conditionsOf,
  patternConditions,
  PodSelectors,
  SelectorIndex,
} from '../../../src/model/selector-index.js';
import { matchesPattern } from '../../../src/model/wildcard.js';
import { labels, labelsOver, selectors, selectorsOver } from '../../support/selectors.js';

const withoutNegations = (selector: LabelSelector): LabelSelector => ({
  matchExpressions: requirementsOf(selector).filter(({ operator }) => ['In', 'Exists'].includes(operator)),
});
const text = (...letters: string[]) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 6 });
const range = (length: number) => Array.from({ length }, (_, index) => index);

describe('SelectorIndex', () => {
  it('gives the selectors whose In and Exists hold, as they come and go', () => {
    const steps = fc.array(fc.tuple(fc.nat(30), fc.option(selectors), labels), { size: 'medium' });
    fc.assert(
      fc.property(steps, (changes) => {
        const index = new SelectorIndex<StringMap, string>();
        const model = new Map<string, LabelSelector>();
        for (const [number, selector, asked] of changes) {
          const item = String(number);
          if (model.has(item)) index.delete(item, conditionsOf(model.get(item), asLabels));
          model.delete(item);
          if (selector) model.set(item, selector);
          if (selector) index.add(item, conditionsOf(selector, asLabels));
          const expected = [...model.keys()].filter((each) => selects(withoutNegations(model.get(each)!), asked));
          expect([...index.candidates(asked)].sort()).toEqual(expected.sort());
        }
      }),
    );
  });

  it('gives the items whose patterns match, and takes labels that are not known to match', () => {
    type Subject = { name: string; known: StringMap | undefined };
    const [nameOf, knownOf] = [({ name }: Subject) => ({ name }), ({ known }: Subject) => known];
    const patterns = fc.option(fc.array(text('a', 'b', '*'), { maxLength: 3 }), { nil: undefined });
    const items = fc.array(fc.record({ patterns, selector: selectors }), { size: 'medium' });
    const subject = fc.record({ name: text('a', 'b'), known: fc.option(labels, { nil: undefined, freq: 2 }) });
    fc.assert(
      fc.property(items, subject, (all, { name, known }) => {
        const index = new SelectorIndex<Subject, object>();
        for (const item of all)
          index.add(item, [
            ...patternConditions('name', item.patterns, nameOf),
            ...conditionsOf(item.selector, knownOf),
          ]);
        const found = index.candidates({ name, known });
        expect(all.map((item) => found.has(item))).toEqual(
          all.map(
            (item) =>
              (item.patterns?.some((pattern) => matchesPattern(pattern, name)) ?? true) &&
              (known === undefined || selects(withoutNegations(item.selector), known)),
          ),
        );
      }),
      { numRuns: 300 },
    );
  });
});

it('finds the selectors of a namespace and those for any namespace, in their order', () => {
  const namespace = fc.constantFrom('shop', 'other', undefined);
  fc.assert(
    fc.property(fc.array(fc.record({ namespace, selector: selectors })), labels, (entries, asked) => {
      const index = new PodSelectors(entries.map((entry, item) => ({ ...entry, item })));
      expect(index.selecting('shop', asked)).toEqual(
        entries.flatMap((entry, item) => (entry.namespace !== 'other' && selects(entry.selector, asked) ? item : [])),
      );
    }),
  );
});

describe('LabelIndex', () => {
  it.each([4, 24])('offers each item that a selector matches once, as items come and go, with %i keys', (count) => {
    const keys = range(count).map((index) => `key-${index}`);
    const step = fc.tuple(fc.nat(30), fc.option(labelsOver(keys)), selectorsOver(keys));
    fc.assert(
      fc.property(fc.array(step, { size: 'medium' }), (steps) => {
        const items = new Map<number, { id: number; has: StringMap }>();
        const index = new LabelIndex(items, ({ has }) => has);
        for (const [id, has, selector] of steps) {
          if (items.has(id)) index.delete(items.get(id)!);
          items.delete(id);
          if (has) index.add(items.set(id, { id, has }).get(id)!);
          const matching = (some: Iterable<{ id: number; has: StringMap }>) =>
            [...some].filter((item) => selects(selector, item.has)).sort((a, b) => a.id - b.id);
          expect(matching(index.candidates(selector))).toEqual(matching(items.values()));
        }
      }),
    );
  });

  it('still finds by a key that has become common since the rare keys were indexed', () => {
    const items = new Set<StringMap>();
    const index = new LabelIndex(items, (item) => item);
    const withKey = (key: string) => [...index.candidates({ matchExpressions: [{ key, operator: 'Exists' }] })];
    const add = (item: StringMap) => (items.add(item), index.add(item));
    for (const number of range(MAX_RARE + 5)) add({ early: '', [`own-${number}`]: '' });
    for (const number of range(50)) expect(withKey(`own-${number}`)).toHaveLength(1);
    for (const number of range(MAX_RARE + 5)) add({ late: String(number) });
    for (const item of [...items].filter((each) => 'own-0' in each || each.late === '0')) {
      items.delete(item);
      index.delete(item);
    }
    expect(['own-0', 'early', 'late'].map((key) => withKey(key).length)).toEqual([0, MAX_RARE + 4, MAX_RARE + 4]);
    add({ early: '', late: '' });
    expect(['early', 'late'].map((key) => withKey(key).length)).toEqual([MAX_RARE + 5, MAX_RARE + 5]);
  });

  it.each<[string, (app: string) => Requirement]>([
    ['In', (app) => ({ key: 'app', operator: 'In', values: [app, ...range(99).map(String)] })],
    ['Exists', (app) => ({ key: app, operator: 'Exists' })],
  ])('looks past a label that all items share to an %s, and reads each item a few times', (_, requirementFor) => {
    const items = range(500).map((index) => ({ tier: 'web', app: `app-${index}`, [`app-${index}`]: 'true' }));
    let reads = 0;
    const index = new LabelIndex(items, (item) => (reads++, item));
    for (const item of items) {
      const selector = { matchLabels: { tier: 'web' }, matchExpressions: [requirementFor(item.app)] };
      expect([...index.candidates(selector)]).toEqual([item]);
    }
    expect(reads).toBeLessThan(20 * items.length);
  });
});
