import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ObjectStore } from '../../../src/model/store.js';
import type { KubeObject } from '../../../src/model/objects.js';

const step = fc.record({
  action: fc.constantFrom('set', 'set', 'delete', 'query'),
  namespace: fc.constantFrom('one', 'two'),
  name: fc.constantFrom('a', 'b', 'c'),
  key: fc.constantFrom('app', 'constructor'),
  value: fc.constantFrom('', 'web'),
});

it('answers as a scan would, whenever an index is first asked for', () => {
  fc.assert(
    fc.property(fc.array(step, { size: 'medium' }), (steps) => {
      const store = new ObjectStore();
      const model = new Map<string, KubeObject>();
      for (const { action, namespace, name, key, value } of steps) {
        const object = { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name, labels: { [key]: value } } };
        if (action === 'set') {
          store.set(object);
          model.set(`${namespace}/${name}`, object);
        } else if (action === 'delete') {
          store.delete(namespace, name);
          model.delete(`${namespace}/${name}`);
        } else {
          for (const scope of [namespace, undefined]) {
            const all = [...model.values()].filter(({ metadata }) => !scope || metadata.namespace === scope);
            const labelled = all.filter(({ metadata }) => metadata.labels?.[key] === value);
            expect(new Set(store.list(scope))).toEqual(new Set(all));
            expect(store.withLabel(scope, key, value)).toEqual(new Set(labelled));
          }
        }
        expect(store.size).toBe(model.size);
        expect(store.get(namespace, name)).toBe(model.get(`${namespace}/${name}`));
      }
    }),
  );
});
