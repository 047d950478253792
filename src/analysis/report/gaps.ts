/** The reasons why a report is incomplete that come from its objects. */
import { controllerChain } from '../../engine/contract/lookups.js';
import { exemptionOf } from '../../engine/planning/subject.js';
import { apiVersionFaults } from '../../engine/policies/api-version.js';
import { policyIdOf } from '../../engine/contract/policy.js';
import { isMadeByWorkload } from '../../model/children.js';
import { formatFault } from '../../model/faults.js';
import { sameJson } from '../../model/json.js';
import { keyOfObject, nameOf, namespaceOf, type ObjectKey } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { nameSome } from '../../model/lists.js';
import type { KubeObject } from '../../model/objects.js';
import { unplaced } from '../check/not-judged.js';
import type { World } from '../simulate/world.js';

/** One sentence, however many objects there are. */
function about(names: readonly string[], sentence: (list: string) => string): string[] {
  const distinct = [...new Set(names)].sort();
  return distinct.length === 0 ? [] : [sentence(nameSome(distinct))];
}

export function undecided(objects: readonly ObjectKey[]): string[] {
  return about(objects, (list) => `something that decides the result could not be read for ${list}`);
}

/** What keeps manifests from being judged as a cluster would judge them. */
export function manifestGaps(world: World): string[] {
  const replaced = world.manifests.filter(({ object, created }) =>
    isLost(object, world.inputs.get(keyOfObject(created))?.object ?? object),
  );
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
      (list) => `only the last of several manifests was judged for ${list}; report on one overlay or cluster at a time`,
    ),
  ];
}

/**
 * Whether `object` goes unjudged because `last` replaces it. It does not count if a manifest replaces a stored object,
 * as `kubectl apply` would, or if two dumps have the same object and differ only in fields that are not judged.
 */
function isLost(object: KubeObject, last: KubeObject): boolean {
  if (object.metadata.uid === undefined) return !sameJson(object, last);
  const judged = ({ metadata: { uid, labels = {}, annotations = {} }, spec = {} }: KubeObject): unknown => [
    uid,
    labels,
    annotations,
    spec,
  ];
  return last.metadata.uid !== undefined && !sameJson(judged(object), judged(last));
}

/**
 * Pods are judged on their top-level workload, so a pod, ReplicaSet or Job whose controller is absent goes unjudged. In
 * a cluster, such an object is about to be deleted. In files, the controller was more likely left out.
 */
export function missingControllers({ subjects, view }: World, namespace: string | undefined): string[] {
  const missing = subjects.flatMap(({ created }) => {
    const { namespace: own = '', deletionTimestamp } = created.metadata;
    const needsController =
      kindOf(created) === 'Pod'
        ? exemptionOf(created, 'Pod', view.settings) === undefined
        : isMadeByWorkload(created) && !deletionTimestamp && !view.settings.excludedNamespaces.has(own);
    if (!needsController || own !== (namespace ?? own)) return [];
    const { broken } = controllerChain(created, view);
    return broken ? nameOf(broken.reference) : [];
  });
  return about(missing, (list) => `the input has pods, ReplicaSets or Jobs of ${list}, but not those controllers`);
}

/** With a cluster, a mistyped namespace is an error. With files, the only sign of one is that it has no objects. */
export function missingObjects({ subjects, view }: World, namespace: string | undefined): string[] {
  if (subjects.length === 0) return ['the input holds no objects besides policies'];
  if (namespace === undefined || view.settings.excludedNamespaces.has(namespace)) return [];
  const hasAny = subjects.some(({ created }) => namespaceOf(created) === namespace);
  return hasAny ? [] : [`the input holds no objects in the namespace ${namespace}`];
}

export function missingNamespaces(names: readonly string[]): string[] {
  return about(names, (list) => `a policy reads the labels of Namespaces, and the input lacks that of ${list}`);
}
