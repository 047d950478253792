/** What a check has looked at. A finding that is absent is fixed only if the check would have found it. */
import { budgetSelectorOf, PDB_KIND } from '../../drain/budget.js';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { isPolicy, policyIdOf } from '../../engine/contract/policy.js';
import { behaviourOf, policyKindNamed } from '../../engine/policies/registry.js';
import { withDescendants } from '../../model/children.js';
import { keyOf, keyOfObject, parseKey, refOf, type ObjectKey } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { PodSelectors } from '../../model/selector-index.js';
import { readsNamespaces, type Input, type World } from '../simulate/world.js';
import type { Judged } from './finding.js';

/**
 * The key under which findings name an object. An object with only a `generateName` is named by that prefix, since its
 * placeholder name depends on its position in the input.
 */
export function reportedKey({ object, created }: Input): ObjectKey {
  // A finding names a policy by its id, which has no API group.
  if (isPolicy(object)) return policyIdOf(object);
  return keyOf({ ...refOf(created), name: object.metadata.name ?? object.metadata.generateName ?? '' });
}

/** Files may be any part of a repository, so a finding can vanish because its policy, Namespace or PDB was left out. */
export function judgedInFiles({ view, inputs }: World, manifests: readonly Input[]): Judged {
  const objects = new Map<ObjectKey, number>();
  for (const key of manifests.map(reportedKey)) objects.set(key, (objects.get(key) ?? 0) + 1);
  const budgets = new PodSelectors(
    [...inputs.values()].flatMap(({ created: item }) => {
      const selector = kindOf(item) === PDB_KIND ? budgetSelectorOf(item) : undefined;
      return selector ? [{ item, namespace: item.metadata.namespace ?? '', selector }] : [];
    }),
  );
  const policies = new Map(view.policies.all.map((policy) => [policy.id, policy]));

  const hasBudget = (key: ObjectKey): boolean => {
    const workload = inputs.get(key)?.created;
    const labels = workload && withDescendants(workload).at(-1)?.metadata.labels;
    return budgets.selecting(workload?.metadata.namespace ?? '', labels).length > 0;
  };
  return {
    objects,
    isInScope: () => true,
    hadAllFor({ object, by }) {
      const policy = policies.get(by);
      if (policy === undefined) return !namesPolicy(by, view);
      if (object === by) return true;
      const { namespace } = parseKey(object);
      if (namespace && readsNamespaces(policy) && !inputs.has(keyOf({ kind: 'Namespace', name: namespace })))
        return false;
      return !behaviourOf(view.policies.behaviours, parseKey(by).kind)?.companions?.length || hasBudget(object);
    },
  };
}

/** `stored` has the objects and policies that were checked, of one namespace or of all. */
export function judgedInCluster(stored: readonly KubeObject[], view: ClusterView, namespace?: string): Judged {
  const policies = new Set(view.policies.all.map(({ id }) => id));
  return {
    objects: new Map(stored.map((object) => [isPolicy(object) ? policyIdOf(object) : keyOfObject(object), 1])),
    hadAllFor: ({ by }) => policies.has(by) || !namesPolicy(by, view),
    isInScope(key) {
      const ref = parseKey(key);
      const info = view.kind(ref.kind);
      // The objects of a kind that Chaperone is not given were not listed, so they may well exist.
      if (info?.managed === false && !namesPolicy(key, view)) return false;
      return namespace === undefined || namespace === (ref.kind === 'Namespace' ? ref.name : ref.namespace);
    },
  };
}

function namesPolicy(key: string, view: ClusterView): boolean {
  return policyKindNamed(view.policies.behaviours, parseKey(key).kind) !== undefined;
}
