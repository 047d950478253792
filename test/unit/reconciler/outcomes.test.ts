import { describe, expect, it } from 'vitest';
import type { Severity } from '../../../src/engine/contract/findings.js';
import { BLANK_OUTCOME, Outcomes, type Outcome } from '../../../src/reconciler/outcomes.js';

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

  it('finds the objects that a policy has edited, or whose plan read an object', () => {
    const outcomes = outcomesOf({
      a: { ...BLANK_OUTCOME, editors: ['policy'] },
      b: { ...BLANK_OUTCOME, reads: ['Namespace/shop'] },
    });
    expect([outcomes.mentioning('policy'), outcomes.mentioning('Namespace/shop')]).toEqual([['a'], ['b']]);
    outcomes.set('b', MATCHED);
    expect([outcomes.mentioning('policy'), outcomes.mentioning('Namespace/shop')]).toEqual([['a', 'b'], []]);
  });
});
