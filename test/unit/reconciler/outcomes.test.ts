import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Severity } from '../../../src/engine/contract/findings.js';
import { BLANK_OUTCOME, type Outcome } from '../../../src/reconciler/outcome.js';
import { Outcomes } from '../../../src/reconciler/outcomes.js';

const MATCHED: Outcome = { ...BLANK_OUTCOME, matched: ['policy'] };

function troubled(severity: Severity, by = 'policy'): Outcome {
  return { ...MATCHED, problems: [{ by, severity, reason: severity, message: 'why' }] };
}

function outcomesOf(entries: Record<string, Outcome>): Outcomes {
  const outcomes = new Outcomes();
  for (const [key, outcome] of Object.entries(entries)) outcomes.set(key, outcome);
  return outcomes;
}

describe('Outcomes', () => {
  it("counts a policy's own problems by severity", () => {
    const outcomes = outcomesOf({
      a: troubled('conflict'),
      b: troubled('conflict'),
      c: troubled('blocked'),
      d: troubled('unknown'),
      e: troubled('conflict', 'other'),
      f: { ...troubled('warning'), audited: ['policy'] },
    });
    const firstWait = { object: 'c', reason: 'blocked' };
    expect(outcomes.tally('policy')).toMatchObject({ matched: 6, conflicts: 2, waiting: 2, wouldChange: 1, firstWait });
  });

  it('recounts when objects that share an outcome change or go', () => {
    const outcomes = outcomesOf({ a: troubled('conflict'), b: troubled('conflict') });
    expect(outcomes.tally('policy')).toMatchObject({ matched: 2, conflicts: 2 });
    outcomes.set('a', MATCHED);
    expect(outcomes.tally('policy')).toMatchObject({ matched: 2, conflicts: 1 });
    outcomes.set('a', undefined);
    outcomes.set('b', BLANK_OUTCOME);
    expect(outcomes.tally('policy')).toMatchObject({ matched: 0, conflicts: 0, problems: [] });
    expect(outcomes.where(() => true)).toEqual([]);
  });

  it.each(['abcdefghijkl', 'lkjihgfedcba', 'kblafchdjeig'])('lists the same ten problems in the order %s', (keys) => {
    const outcomes = outcomesOf(Object.fromEntries([...keys].map((key) => [key, troubled('conflict')])));
    expect(outcomes.tally('policy').problems.map(({ object }) => object)).toEqual([...'abcdefghij']);
  });

  it('lists the first ten problems across namespaces, in whatever order they came', () => {
    const keys = ['a', 'a-1', 'b', 'c'].flatMap((namespace) => [...'wxyz'].map((name) => `Pod/${namespace}/${name}`));
    fc.assert(
      fc.property(fc.shuffledSubarray(keys, { minLength: 11 }), (some) => {
        const outcomes = outcomesOf(Object.fromEntries(some.map((key) => [key, troubled('conflict')])));
        expect(outcomes.tally('policy').problems.map(({ object }) => object)).toEqual(some.toSorted().slice(0, 10));
      }),
    );
  });

  it('finds the objects that a policy has edited, or whose plan read an object', () => {
    const outcomes = outcomesOf({
      a: { ...BLANK_OUTCOME, editors: ['policy'] },
      b: { ...BLANK_OUTCOME, reads: ['Namespace/shop'] },
    });
    expect([outcomes.mentioning('policy'), outcomes.mentioning('Namespace/shop')]).toEqual([['a'], ['b']]);
    outcomes.set('b', MATCHED);
    expect([outcomes.mentioning('policy'), outcomes.mentioning('Namespace/shop')]).toEqual([['a', 'b'], []]);
  });

  it('answers, after any series of changes, as a walk over every object would', () => {
    const keys = ['Pod/a/web', 'Pod/a/api', 'Pod/b/web', 'PodTemplate/a/web', 'Node/web', 'Namespace/a', 'Namespace/b'];
    const ids = fc.array(fc.constantFrom('policy', 'other'), { maxLength: 2 });
    const problem = fc.record({
      by: fc.constantFrom('policy', 'other'),
      severity: fc.constantFrom<Severity>('conflict', 'blocked', 'progress'),
      reason: fc.constant('Why'),
      message: fc.constant('why'),
    });
    const lists = { matched: ids, editors: ids, audited: ids, reads: fc.subarray(['Node/web']) };
    const outcome = fc.record({ ...lists, problems: fc.array(problem, { maxLength: 2 }) });
    // A few outcomes go round, so that objects share them.
    const steps = fc.array(fc.tuple(fc.constantFrom(...keys), fc.nat(3)), { maxLength: 40, size: 'max' });

    fc.assert(
      fc.property(fc.array(outcome, { minLength: 3, maxLength: 3 }), steps, (choices, changes) => {
        const outcomes = new Outcomes();
        const all = new Map<string, Outcome>();
        const having = (test: (each: Outcome) => boolean) =>
          [...all.keys()].filter((key) => test(all.get(key)!)).sort();
        const has = (severity: Severity, by?: string) =>
          having(({ problems }) => problems.some((each) => each.severity === severity && each.by === (by ?? each.by)));
        for (const [key, choice] of changes) {
          outcomes.set(key, structuredClone(choices[choice]));
          all.set(key, choices[choice] ?? BLANK_OUTCOME);

          expect(outcomes.get(key) ?? BLANK_OUTCOME).toEqual(all.get(key));
          expect(outcomes.tally('policy')).toMatchObject({
            matched: having(({ matched }) => matched.includes('policy')).length,
            wouldChange: having(({ audited }) => audited.includes('policy')).length,
            conflicts: has('conflict', 'policy').length,
            inProgress: has('progress', 'policy').length,
            waiting: has('blocked', 'policy').length,
          });
          expect(outcomes.tally('policy').firstWait?.object).toBe(has('blocked', 'policy')[0]);
          expect(outcomes.countConflicts()).toBe(has('conflict').length);
          expect(outcomes.mentioning('Node/web').sort()).toEqual(having(({ reads }) => reads.length > 0));
          expect(outcomes.ofKind('Pod').sort()).toEqual(
            keys
              .slice(0, 3)
              .filter((each) => outcomes.get(each))
              .sort(),
          );
          const places = [...new Set([...has('conflict'), ...has('blocked')])].map((each) =>
            each.startsWith('Node/') ? '' : each.split('/')[1],
          );
          const counted = outcomes.countProblems().flatMap(([namespace, , objects]) => Array(objects).fill(namespace));
          expect(counted.sort()).toEqual(places.sort());
        }
      }),
    );
  });
});
