import fc from 'fast-check';
import { expect, it } from 'vitest';
import { deployment } from '../../../dev/control-plane/builders.js';
import { budgetsSelecting, workloadsSelected } from '../../../src/behaviours/disruption/budgets/selection.js';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import type { Listing } from '../../../src/engine/contract/view.js';
import { selects } from '../../../src/model/selector.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { StaticView } from '../../../src/views/static-view.js';
import { labels, selectors } from '../../support/selectors.js';

const namesIn = (listing: Listing) =>
  listing.state === 'found' && listing.objects.map(({ metadata }) => Number(metadata.name)).sort((a, b) => a - b);

// A small namespace is scanned, and a crowded one goes through the indexes.
it.each([10, 80])('finds the budgets on a pod and the workloads under a budget, among %i', (count) => {
  const application = fc.record({ labels, selector: selectors });
  fc.assert(
    fc.property(fc.array(application, { minLength: count, maxLength: count }), application, (all, wanted) => {
      const objects = all.flatMap(({ labels, selector }, index) => {
        const metadata = { namespace: 'shop', name: String(index) };
        const workload = deployment('shop', metadata.name, { replicas: 1 });
        workload.spec.template.metadata.labels = labels;
        return [workload, { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec: { selector } }];
      });
      const view = new StaticView(objects, BEHAVIOURS, settingsFrom());
      const where = (test: (each: typeof wanted) => boolean) => all.flatMap((each, index) => (test(each) ? index : []));

      expect(namesIn(budgetsSelecting([wanted.labels], 'shop', view))).toEqual(
        where(({ selector }) => selects(selector, wanted.labels)),
      );
      // A Deployment's pods also get a hash, which its template lacks.
      expect(namesIn(workloadsSelected(wanted.selector, ['Deployment'], { namespace: 'shop' }, view))).toEqual(
        where(({ labels }) => selects(wanted.selector, { 'pod-template-hash': '', ...labels })),
      );
    }),
  );
});
