/** What a surge reads from the API server. Caches hold no pod's status, and a controller's counts lag behind. */
import type { V1Deployment, V1Pod, V1ReplicaSet } from '@kubernetes/client-node';
import { isBeingEmptied } from '../../../drain/node.js';
import type { Note } from '../../../drain/note.js';
import { podFacts } from '../../../drain/pod.js';
import { replacedAt } from '../../../drain/surge.js';
import { replicasOf, TEMPLATE_HASH_LABEL } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { selectorOf } from '../../../engine/contract/lookups.js';
import type { ClusterReader, Listing, Query, Unknown } from '../../../engine/contract/view.js';
import { controllerOf, typed, type KubeObject } from '../../../model/objects.js';
import { isActive, isReady } from '../../../model/pods.js';
import { budgetQuery } from '../budgets/selection.js';
import { deploymentOf } from '../ownership.js';
import { isReleasedPod } from './marks.js';

/** How soon a pod is planned again if its Deployment's ReplicaSets could not be read. */
const RETRY_MS = 5000;

/** The Deployment's active pods. A pod of another owner does not count, even if the selector matches it. */
export function livePodsOf(deployment: KubeObject, view: ClusterView): Listing {
  const { namespace = '', uid } = deployment.metadata;
  const listing = view.find({ kind: 'Pod', namespace, selector: selectorOf(deployment, view), live: true });
  if (listing.state === 'unknown') return listing;
  const active = listing.objects.filter(isActive).map((pod) => ({ pod, owner: deploymentOf(pod, view) }));
  const objects = active
    .filter(({ owner }) => owner.state === 'found' && owner.object.metadata.uid === uid)
    .map(({ pod }) => pod);
  return active.map(({ owner }) => owner).find((owner) => owner.state === 'unknown') ?? { state: 'found', objects };
}

export function budgetsOf({ metadata }: KubeObject): Query {
  return budgetQuery([metadata.labels], metadata.namespace ?? '');
}

/** `pod` must have its spec. The node is read live, since Karpenter evicts within milliseconds of tainting it. */
export function isOnEmptiedNode(pod: KubeObject, view: ClusterReader): boolean | Unknown {
  const { nodeName: name, tolerations = [] } = typed<V1Pod>(pod).spec ?? {};
  if (name === undefined) return false;
  const nodes = view.find({ kind: 'Node', namespace: '', name, live: true });
  return nodes.state === 'unknown' ? nodes : nodes.objects.some((node) => isBeingEmptied(node, tolerations));
}

/** The time from which the pod can be evicted and still leave `note.available` of the Deployment's `pods` available. */
export function whenReplaced(
  pod: KubeObject,
  note: Pick<Note, 'since' | 'available'>,
  pods: readonly KubeObject[],
  deployment: KubeObject,
  view: ClusterReader,
): number {
  const kept = keptByRollout(pods, deployment, view);
  if (kept.state === 'unknown') return view.now + RETRY_MS;
  const replacing = {
    name: pod.metadata.name ?? '',
    note,
    pods: kept.objects.map((each) => podFacts(each, view.now)),
    replicas: replicasOf(deployment, view),
    minReadySeconds: typed<V1Deployment>(deployment).spec?.minReadySeconds ?? 0,
  };
  return replacedAt(replacing, view.now);
}

/**
 * Leaves out the pods that a rollout may be about to delete. The Deployment controller scales an old ReplicaSet down by
 * the pods that its status does not count as available, and that status lags, so a newly Ready pod is at risk. Once the
 * status counts the pod, a scale-down based on the older status fails with a conflict.
 */
function keptByRollout(pods: readonly KubeObject[], deployment: KubeObject, view: ClusterReader): Listing {
  const versions = new Set(pods.map(({ metadata }) => metadata.labels?.[TEMPLATE_HASH_LABEL]));
  if (versions.size < 2) return { state: 'found', objects: pods };
  const { namespace = '' } = deployment.metadata;
  const sets = view.find({ kind: 'ReplicaSet', namespace, selector: selectorOf(deployment, view), live: true });
  if (sets.state === 'unknown') return sets;
  const kept = sets.objects.flatMap((set) => {
    const { spec, status } = typed<V1ReplicaSet>(set);
    const ready = pods.filter((pod) => controllerOf(pod)?.uid === set.metadata.uid && isReady(pod));
    return ready.slice(0, Math.min(spec?.replicas ?? 1, status?.availableReplicas ?? 0));
  });
  return { state: 'found', objects: [...kept, ...pods.filter(isReleasedPod)] };
}

export function wantsPods(deployment: KubeObject, view: ClusterReader): boolean {
  return !deployment.metadata.deletionTimestamp && replicasOf(deployment, view) > 0;
}
