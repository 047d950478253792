import fc from 'fast-check';
import { expect, it } from 'vitest';
import { FEW_ITEMS } from '../../../src/model/label-index.js';
import type { KubeObject } from '../../../src/model/objects.js';
import { selects, type LabelSelector } from '../../../src/model/selector.js';
import { ObjectStore, ownLabelsOf } from '../../../src/model/store.js';
import { labels, selectors } from '../../support/selectors.js';

const step = fc.record({
  action: fc.constantFrom('set', 'set', 'delete', 'query'),
  namespace: fc.constantFrom('small', 'crowded'),
  name: fc.constantFrom('a', 'b', 'c'),
  labels,
  selector: selectors,
});

const selectorOf = ({ spec }: KubeObject) => spec as LabelSelector | undefined;
const namesOf = (objects: Iterable<KubeObject>) => [...objects].map(({ metadata }) => metadata.name).sort();

it('answers as a scan would, whenever an index is first asked for', () => {
  fc.assert(
    fc.property(fc.array(step, { size: 'medium' }), (steps) => {
      const store = new ObjectStore();
      const model = new Map<string, KubeObject>();
      const set = (metadata: KubeObject['metadata'], spec?: LabelSelector) => {
        const object = { apiVersion: 'v1', kind: 'Pod', metadata, spec };
        store.set(object);
        model.set(`${metadata.namespace}/${metadata.name}`, object);
      };
      // The namespace is crowded only while it has two or three more, so it goes in and out of its indexes.
      for (let index = 1; index < FEW_ITEMS; index++) set({ namespace: 'crowded', name: String(index) });

      for (const { action, namespace, name, labels, selector } of steps) {
        if (action === 'set') {
          set({ namespace, name, labels }, selector);
        } else if (action === 'delete') {
          store.delete(namespace, name);
          model.delete(`${namespace}/${name}`);
        } else {
          const all = [...model.values()].filter(({ metadata }) => metadata.namespace === namespace);
          expect(namesOf(store.list(namespace))).toEqual(namesOf(all));
          expect(namesOf(store.list())).toEqual(namesOf(model.values()));

          const isSelected = (object: KubeObject) => selects(selector, object.metadata.labels);
          const labelled = [...store.candidates(namespace, { selector, labelsOf: ownLabelsOf })];
          expect(namesOf(labelled.filter(isSelected))).toEqual(namesOf(all.filter(isSelected)));

          const isSelecting = (object: KubeObject) => !!selectorOf(object) && selects(selectorOf(object)!, labels);
          const selecting = [...store.candidates(namespace, { labelSets: [labels], selectorOf })];
          expect(namesOf(selecting.filter(isSelecting))).toEqual(namesOf(all.filter(isSelecting)));
        }
        expect(store.size).toBe(model.size);
        expect(store.get(namespace, name)).toBe(model.get(`${namespace}/${name}`));
      }
    }),
  );
});
