import fc from 'fast-check';
import { expect, it } from 'vitest';
import { deployment, pod } from '../../../dev/control-plane/builders.js';
import { budgetQuery, workloadsSelected } from '../../../src/behaviours/disruption/budgets/selection.js';
import { answers, type Query } from '../../../src/engine/contract/view.js';
import type { StringMap } from '../../../src/model/objects.js';
import type { LabelSelector } from '../../../src/model/selector.js';
import { QueryIndex } from '../../../src/reconciler/query-index.js';
import { labels, selectors } from '../../support/selectors.js';

const namespace = 'shop';
const plan = fc.record({
  name: fc.constantFrom('a', 'b'),
  labelSets: fc.array(labels, { maxLength: 2 }),
  selectors: fc.array(selectors, { maxLength: 2 }),
});

/** Each kind of query that a workload makes for its budget. */
function queriesOf(asked: { name: string; labelSets: StringMap[]; selectors: LabelSelector[] }): Query[] {
  const queries: Query[] = [budgetQuery(asked.labelSets, namespace), { kind: 'Secret', namespace, name: asked.name }];
  const view: any = {
    kind: () => undefined,
    find: (query: Query) => queries.push(query) && { state: 'found', objects: [] },
  };
  for (const selector of asked.selectors) {
    queries.push({ kind: 'Pod', namespace, selector });
    workloadsSelected(selector, ['Deployment'], { namespace }, view);
  }
  return queries;
}

it('finds in a crowded namespace exactly the askers that testing each one would find', () => {
  const step = fc.record({ asker: fc.nat(120), plan: fc.option(plan) });
  const round = fc.record({ steps: fc.array(step, { minLength: 100, maxLength: 150 }), labels, selector: selectors });
  fc.assert(
    fc.property(fc.array(round, { minLength: 3, maxLength: 3 }), (rounds) => {
      const index = new QueryIndex();
      const latest = new Map<string, Query[]>();
      for (const { steps, labels, selector } of rounds) {
        for (const { asker, plan } of steps) {
          latest.set(`web-${asker}`, plan ? queriesOf(plan) : []);
          index.set(`web-${asker}`, latest.get(`web-${asker}`)!);
        }
        for (const object of [
          pod(namespace, 'a', { labels }),
          deployment(namespace, 'a', { podLabels: labels }),
          { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: {}, spec: { selector } },
          { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'a' } },
        ]) {
          const expected = [...latest].filter(([, queries]) =>
            queries.some((query) => query.kind === object.kind && answers(query, object)),
          );
          expect(index.askersOf(object.kind, namespace, [object], false).sort()).toEqual(
            expected.map(([key]) => key).sort(),
          );
        }
      }
    }),
    { numRuns: 30 },
  );
});
