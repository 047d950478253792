/** What a budget allows when every pod that it selects is Ready, in however many workloads those are. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { controllerChain } from '../../engine/contract/lookups.js';
import type { Listing } from '../../engine/contract/view.js';
import { nameOf } from '../../model/keys.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { requirementsOf } from '../../model/selector.js';
import { blockerOf, type Blocker } from './blockers.js';
import { blocks, blocksAtEverySize, describeBudget, podsIn } from './budget.js';
import { budgetOf, budgetSelectorOf } from './companion.js';
import { CLUSTER_DISRUPTION_POLICY } from './policy.js';
import { BUILT_IN_WORKLOADS, lacksScale, replicasOf } from './scale.js';
import { covers, newPodLabelsOf, workloadsSelected } from './selection.js';

/** A workload and its pods. Pods that have no scalable controller have no `workload`. */
export interface PodGroup {
  readonly workload: KubeObject | undefined;
  readonly pods: readonly KubeObject[];
}

/** Labels whose value differs for each pod of a StatefulSet. */
const PER_POD_LABELS = ['statefulset.kubernetes.io/pod-name', 'apps.kubernetes.io/pod-index'];
/** Any percentage below 100% allows an eviction at this many pods. */
const ENOUGH_FOR_A_PERCENTAGE = 100;

/** The controller whose scale Kubernetes reads for this pod. For a ReplicaSet's pod, that is its Deployment. */
export function workloadOf(pod: KubeObject, view: ClusterView): KubeObject | undefined {
  const [direct, next] = controllerChain(pod, view).ancestors;
  if (direct === undefined || lacksScale(kindOf(direct), view.kind(kindOf(direct)))) return undefined;
  return kindOf(direct) === 'ReplicaSet' && next !== undefined ? next : direct;
}

/** Pods that are terminating or belong to a Job will go by themselves, so they are left out. */
export function groupPods(pods: readonly KubeObject[], view: ClusterView): PodGroup[] {
  const groups = new Map<string | undefined, { workload: KubeObject | undefined; pods: KubeObject[] }>();
  for (const pod of pods) {
    if (pod.metadata.deletionTimestamp || controllerOf(pod)?.kind === 'Job') continue;
    const workload = workloadOf(pod, view);
    const key = workload && nameOf(workload);
    const group = groups.get(key) ?? { workload, pods: [] };
    groups.set(key, group);
    group.pods.push(pod);
  }
  return [...groups.values()];
}

/** Whether the budget selects all the pods that the workload has at full health, some of which may not exist yet. */
export function coversWhole(budget: KubeObject, { workload, pods }: PodGroup, view: ClusterView): boolean {
  if (workload === undefined) return false;
  const requirements = requirementsOf(budgetSelectorOf(budget) ?? {});
  const coversLive = pods.every(({ metadata }) => covers(budget, metadata.labels));
  // A rollout ends with the template's labels on every pod. Only a label that a pod gets later can then exclude it.
  if (covers(budget, newPodLabelsOf(workload, view)))
    return coversLive || requirements.every(({ operator }) => operator === 'In' || operator === 'Exists');
  const namesPods = requirements.some(({ key }) => PER_POD_LABELS.includes(key));
  return coversLive && pods.length >= (namesPods ? replicasOf(workload, view) : 1);
}

/** The workloads that a budget selects, by their templates or their pods. `limit` bounds those found by template. */
export function groupsUnder(budget: KubeObject, view: ClusterView, limit?: number): PodGroup[] | undefined {
  const selector = budgetSelectorOf(budget);
  if (selector === undefined) return [];
  const namespace = budget.metadata.namespace ?? '';
  const builtIn = workloadsSelected(selector, BUILT_IN_WORKLOADS, { namespace, limit }, view);
  if (builtIn.state === 'unknown') return undefined;
  const withoutPods = (workload: KubeObject): PodGroup => ({ workload, pods: [] });
  if (builtIn.objects.length >= (limit ?? Infinity)) return builtIn.objects.map(withoutPods);

  const pods = view.find({ kind: 'Pod', namespace, selector });
  // Only the leader caches pods. Elsewhere a custom workload is found by a scan, unless its Deployment was found.
  const controllers = new Set(builtIn.objects.flatMap((each) => controllerOf(each) ?? []).map(nameOf));
  const custom = (pods.state === 'found' ? [] : customKindsOf(view))
    .flatMap((kind) => objectsIn(workloadsSelected(selector, [kind], { namespace, limit }, view)))
    .filter((workload) => !controllers.has(nameOf(workload)));
  const byTemplate = [...builtIn.objects, ...custom];
  const names = new Set(byTemplate.map(nameOf));
  const byPods = groupPods(objectsIn(pods), view).filter(({ workload }) => !workload || !names.has(nameOf(workload)));
  return [...byTemplate.map(withoutPods), ...byPods];
}

function objectsIn(listing: Listing): readonly KubeObject[] {
  return listing.state === 'found' ? listing.objects : [];
}

function customKindsOf({ policies }: ClusterView): KindId[] {
  const kinds = policies.all.flatMap((policy) =>
    policy.valid && policy.kind === CLUSTER_DISRUPTION_POLICY ? policy.reach.kinds : [],
  );
  return [...new Set(kinds)].filter((kind) => !BUILT_IN_WORKLOADS.includes(kind));
}

/**
 * Why the budget, as the only one on a pod of `own`, allows no eviction. `own` may be newer than the view: at admission
 * it is not stored yet. Other workloads are counted only as far as they can change the answer.
 */
export function blockerFor(budget: KubeObject, own: PodGroup, view: ClusterView): Blocker | 'unknown' | undefined {
  const spec = budgetOf(budget);
  const rule = describeBudget(spec);
  if (blocksAtEverySize(spec)) {
    const blocker = blockerOf([budget], 1);
    return blocker && { ...blocker, message: `${nameOf(budget)} never allows an eviction (${rule})` };
  }
  // More pods never make a budget stricter.
  if (own.workload && coversWhole(budget, own, view) && !blocks(spec, replicasOf(own.workload, view))) return undefined;

  const enough = typeof spec.minAvailable === 'number' ? spec.minAvailable + 1 : ENOUGH_FOR_A_PERCENTAGE;
  const groups = groupsUnder(budget, view, enough + 1);
  if (groups === undefined) return 'unknown';
  const owners = new Set([own, ...groupPods(own.pods, view)].map(({ workload }) => workload && nameOf(workload)));
  const others = groups.filter(({ workload }) => !owners.has(workload && nameOf(workload)));
  let [selected, scale] = [0, 0];
  for (const group of [own, ...others]) {
    const replicas = group.workload ? replicasOf(group.workload, view) : 0;
    // The other groups hold only their selected pods, so the count of those tells whether they are whole.
    const isWhole = group === own ? coversWhole(budget, own, view) : group.pods.length === 0;
    selected += isWhole ? replicas : group.pods.filter(({ metadata }) => covers(budget, metadata.labels)).length;
    scale += replicas;
  }
  if (typeof spec.minAvailable === 'number') return blockerOf([budget], selected);

  // For a percentage or maxUnavailable, Kubernetes expects each workload's whole scale, whichever pods are selected.
  const { minAvailable = 0, maxUnavailable } = spec;
  const needed = maxUnavailable === undefined ? podsIn(minAvailable, scale) : scale - podsIn(maxUnavailable, scale);
  if (selected === 0 || selected > needed) return undefined;
  if (selected >= scale) return blockerOf([budget], scale);
  return {
    reason: 'BlockingBudget',
    budgets: [budget.metadata.name ?? ''],
    message: `${nameOf(budget)} allows no eviction: ${rule} counts all ${scale} replicas, and it selects only ${selected}`,
    fix: 'make it select every pod of the workload, or give it a whole-number minAvailable',
    yieldsToSurge: false,
  };
}
