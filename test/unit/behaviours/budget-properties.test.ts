import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { unlisted } from '../../../src/engine/contract/view.js';
import { planObject } from '../../../src/engine/planning/plan.js';
import { BUDGET_SEED, budgetCases, evictionsAllowed, overrideOf } from '../../support/budget-cases.js';
import { planAmong, policy, reasonsOf, viewOf, workload } from '../../support/planning.js';

const RUNS = { seed: BUDGET_SEED, numRuns: 2000 };

function planned({ kind, replicas, field, amount, byAnnotation, allowBlocking }: any) {
  const spec = { match: { kinds: [kind] }, minReplicas: 1, allowBlocking, ...(!byAnnotation && { [field]: amount }) };
  const rule = (mode: string) => policy('ClusterDisruptionPolicy', 'budget', { ...spec, mode });
  const web = workload(kind, 'web', byAnnotation ? { annotations: overrideOf(field, amount) } : {}, replicas);
  const plan = planAmong(web, rule('Enforce'));
  return { rule, plan, budget: plan.companions[0]!.desired as any };
}

describe('for any replica count and budget', () => {
  it('a healthy workload can lose a pod unless allowBlocking is set, and only a blocking budget is changed', () => {
    const seen = new Set<string>();
    fc.assert(
      fc.property(budgetCases(500), (given) => {
        const { plan, budget } = planned(given);
        const asked = { [given.field]: given.amount };
        const blocking = evictionsAllowed(asked, given.replicas) === 0;
        seen.add(`${blocking} ${given.allowBlocking}`);
        if (blocking && !given.allowBlocking) {
          expect(evictionsAllowed(budget.spec, given.replicas)).toBe(1);
          expect(reasonsOf(plan)).toEqual(['BudgetLoosened']);
        } else {
          const { minAvailable, maxUnavailable } = budget.spec;
          expect({ minAvailable, maxUnavailable }).toEqual(asked);
          expect(reasonsOf(plan)).toEqual(blocking ? ['BlockingBudget'] : []);
          expect(plan.skips.map(({ severity }) => severity)).toEqual(blocking ? ['note'] : []);
        }
      }),
      RUNS,
    );
    expect(seen.size).toBe(4);
  });

  it.each(['enforced', 'paused', 'unable to list pods'])('it still can after scaling, when %s', (state) => {
    fc.assert(
      fc.property(budgetCases(500), fc.integer({ min: 1, max: 12 }), (given, replicas) => {
        const { rule, plan, budget } = planned({ ...given, allowBlocking: false });
        const view = viewOf(rule(state === 'paused' ? 'Paused' : 'Enforce'), budget);
        const find = view.find.bind(view);
        if (state === 'unable to list pods')
          Object.assign(view, { find: (query: any) => (query.kind === 'Pod' ? unlisted('Pod') : find(query)) });
        const scaled = { ...plan.object, spec: { ...(plan.object.spec as object), replicas } };
        const { desired } = planObject(scaled, view).companions[0]!;
        expect(evictionsAllowed(desired!.spec, replicas)).toBeGreaterThan(0);
      }),
      RUNS,
    );
  });
});
