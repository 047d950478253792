/** What a synthetic API server serves: the built-in kinds and Chaperone's policies. */
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import { policyKindsOf } from '../../src/engine/policies/registry.js';
import { BUILT_IN_RESOURCES } from '../../src/model/kinds.js';
import type { ApiResource } from '../../src/model/objects.js';

export const RESOURCES = [...BUILT_IN_RESOURCES, ...policyKindsOf(BEHAVIOURS)];

/** The answer at `/api`, or else at `/apis`. */
export function discovery(isCore: boolean, resources: readonly ApiResource[] = RESOURCES): object {
  const served = resources.filter(({ group }) => (group === '') === isCore);
  const items = served.map(({ group, version, kind, plural, namespaced }) => {
    const resource = { resource: plural, responseKind: { kind }, scope: namespaced ? 'Namespaced' : 'Cluster' };
    return {
      metadata: { name: group },
      versions: [{ version, resources: [{ ...resource, verbs: ['list', 'patch'] }] }],
    };
  });
  return { items };
}
