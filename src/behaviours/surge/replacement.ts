/** Whether a pod has been replaced. This is read from the pods themselves, since a controller's counts lag behind. */
import type { V1Deployment, V1ReplicaSet } from '@kubernetes/client-node';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { getOwner, selectorOf } from '../../engine/contract/lookups.js';
import { ABSENT, type ClusterReader, type Listing, type Lookup } from '../../engine/contract/view.js';
import { compareText } from '../../model/json.js';
import { byName, nameOf } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { controllerOf, typed, type KubeObject } from '../../model/objects.js';
import { isActive, isReady, readySince, whyNotReady } from '../../model/pods.js';
import { replicasOf } from '../disruption/scale.js';
import { isReleased, isUnderWay, noteOf, type Note } from './note.js';

/** The pod's Deployment, whether or not the pod has been released. */
export function deploymentOf(pod: KubeObject, view: ClusterReader): Lookup {
  const first = controllerOf(pod);
  if (first === undefined || !['ReplicaSet', 'Deployment'].includes(kindOf(first))) return ABSENT;
  const direct = getOwner(view, pod, first);
  if (direct.state !== 'found' || kindOf(first) === 'Deployment') return direct;
  const second = controllerOf(direct.object);
  return second !== undefined && kindOf(second) === 'Deployment' ? getOwner(view, pod, second) : ABSENT;
}

/** The Deployment's active pods as the API server has them now. A stranger with the same labels replaces nothing. */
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

function availableAt(pod: KubeObject, deployment: KubeObject): number {
  const seconds = typed<V1Deployment>(deployment).spec?.minReadySeconds ?? 0;
  const since = readySince(pod) ?? Infinity;
  // The time of Ready comes from the node's clock, so it is not compared with ours unless it has to be.
  return seconds === 0 && since < Infinity ? 0 : since + seconds * 1000;
}

/**
 * The time from which the pod can go and leave enough others available, or Infinity until more pods are Ready. Pods
 * that wait for their own replacements go in the order of their requests, so only the later ones count as staying.
 */
export function replacedAt(
  pod: KubeObject,
  note: Note,
  pods: readonly KubeObject[],
  deployment: KubeObject,
  view: ClusterView,
): number {
  const stays = (other: KubeObject): boolean => {
    const theirs = noteOf(other);
    if (other.metadata.uid === pod.metadata.uid) return false;
    // A pod whose surge is over is about to be handed back, and its ReplicaSet may then delete it.
    if (!isUnderWay(theirs, view.now)) return !isReleased(other);
    return (compareText(theirs.since, note.since) || byName(other, pod)) > 0;
  };
  const times = pods.filter(stays).map((other) => availableAt(other, deployment));
  const needed = Math.max(1, Math.min(note.available, replicasOf(deployment, view)));
  return times.sort((a, b) => (a < b ? -1 : Number(a > b)))[needed - 1] ?? Infinity;
}

/** For the Event of a surge that has timed out. Undefined while the pods cannot be read. */
export function whyNotReplaced(
  pod: KubeObject,
  note: Note,
  deployment: KubeObject,
  view: ClusterView,
): string | undefined {
  const pods = livePodsOf(deployment, view);
  const sets = view.find({
    kind: 'ReplicaSet',
    namespace: pod.metadata.namespace ?? '',
    name: note.replicaSet.name,
    live: true,
  });
  if (pods.state === 'unknown' || sets.state === 'unknown') return undefined;
  const at = replacedAt(pod, note, pods.objects, deployment, view);
  if (at <= view.now)
    return 'the replacement is available, but the eviction did not succeed in time; check the PodDisruptionBudget';
  if (at < Infinity) return 'the replacement has not been Ready for minReadySeconds';
  const unready = pods.objects
    .toSorted(byName)
    .find((other) => !isReady(other) && other.metadata.uid !== pod.metadata.uid);
  if (unready !== undefined) return `${nameOf(unready)} ${whyNotReady(unready)}`;
  const conditions = sets.objects.flatMap((set) => typed<V1ReplicaSet>(set).status?.conditions ?? []);
  const refusal = conditions.find((condition) => condition.type === 'ReplicaFailure');
  return `no replacement was created${refusal ? `: ${refusal.message}` : ''}`;
}
