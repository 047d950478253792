/** The reasons why a report is incomplete that lie in its objects. */
import { controllerChain } from '../../engine/contract/lookups.js';
import { exemptionOf } from '../../engine/planning/subject.js';
import { apiVersionFaults } from '../../engine/policies/api-version.js';
import { policyIdOf } from '../../engine/contract/policy.js';
import { formatFault } from '../../model/faults.js';
import { sameJson } from '../../model/json.js';
import { keyOfObject, nameOf, type ObjectKey } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { unplaced } from '../check/not-judged.js';
import type { World } from '../simulate/world.js';

const MAX_NAMED = 3;

/** One sentence, however many objects there are. */
function about(names: readonly string[], sentence: (list: string) => string): string[] {
  const distinct = [...new Set(names)].sort();
  const more = distinct.length > MAX_NAMED ? ` and ${distinct.length - MAX_NAMED} more` : '';
  return distinct.length === 0 ? [] : [sentence(distinct.slice(0, MAX_NAMED).join(', ') + more)];
}

export function undecided(objects: readonly ObjectKey[]): string[] {
  return about(objects, (list) => `something that decides the result could not be read for ${list}`);
}

/** What keeps manifests from being judged as a cluster would judge them. */
export function manifestGaps(world: World): string[] {
  const replaced = world.manifests.filter(({ object, created }) => {
    const last = world.inputs.get(keyOfObject(created));
    return object.metadata.uid === undefined && !sameJson(object, last?.object);
  });
  return [
    ...world.policies.flatMap(({ object }) =>
      apiVersionFaults(object).map((fault) => `${policyIdOf(object)} is invalid: ${formatFault(fault)}`),
    ),
    ...about(
      unplaced(world).map(({ object }) => object),
      (list) => `no namespace is given for ${list}, and it decides the result; pass -n, or set metadata.namespace`,
    ),
    ...about(
      replaced.map(({ created }) => keyOfObject(created)),
      (list) => `only the last of several manifests was judged for ${list}; report on one overlay at a time`,
    ),
  ];
}

/** In a cluster, a pod whose controller is absent is about to go. In files, the controller was more likely left out. */
export function missingControllers({ subjects, view }: World, namespace: string | undefined): string[] {
  const missing = subjects.flatMap(({ created }) => {
    if (kindOf(created) !== 'Pod' || exemptionOf(created, 'Pod', view.settings) !== undefined) return [];
    if (namespace !== undefined && created.metadata.namespace !== namespace) return [];
    const { broken } = controllerChain(created, view);
    return broken ? nameOf(broken.reference) : [];
  });
  return about(missing, (list) => `the input has pods of ${list}, but not those controllers`);
}

export function missingNamespaces(names: readonly string[]): string[] {
  return about(names, (list) => `a policy reads the labels of Namespaces, and the input lacks that of ${list}`);
}
