/** Which workload a pod belongs to, and whose replicas Kubernetes counts for it. */
import type { V1Deployment } from '@kubernetes/client-node';
import { own, valueAt } from '../model/json.js';
import { nameOf } from '../model/keys.js';
import { builtInResource, kindOf, type KindId, type KindInfo } from '../model/kinds.js';
import { controllerOf, typed, type KubeObject, type OwnerReference, type StringMap } from '../model/objects.js';
import { isStringMap } from '../model/selector.js';

export type Owner = { readonly state: 'found'; readonly object: KubeObject } | { readonly state: 'absent' | 'unknown' };

export interface Kinds {
  kind(kind: KindId): KindInfo | undefined;
}

export const NO_CUSTOM_KINDS: Kinds = { kind: () => undefined };

/** The replicas that the disruption controller reads for a pod. With neither field, we could not read them. */
export interface Scale {
  readonly replicas?: number | undefined;
  /** Why the disruption controller cannot read them. */
  readonly failure?: string | undefined;
}

export interface Ownership<Found extends Owner = Owner> {
  /** The pod's controller, or that of its ReplicaSet. */
  readonly reference: OwnerReference;
  readonly workload: Found;
  readonly scale: Scale;
}

export const BUILT_IN_WORKLOADS: readonly KindId[] = ['Deployment', 'StatefulSet'];
const BUILT_IN_SCALABLE: readonly KindId[] = [...BUILT_IN_WORKLOADS, 'ReplicaSet', 'ReplicationController'];

export const TEMPLATE_HASH_LABEL = 'pod-template-hash';
/** A label that each built-in controller adds to its pods, and that no other adds. */
export const CONTROLLER_LABELS: Readonly<Record<KindId, string>> = {
  Deployment: TEMPLATE_HASH_LABEL,
  StatefulSet: 'statefulset.kubernetes.io/pod-name',
};

export function ownershipOf<Found extends Owner>(
  controller: OwnerReference,
  owners: Kinds & { ownerOf(reference: OwnerReference): Found },
): Ownership<Found> {
  const direct = owners.ownerOf(controller);
  const above = kindOf(controller) === 'ReplicaSet' ? controllerAbove(direct) : undefined;
  const reference = above ?? controller;
  const workload = above ? owners.ownerOf(above) : direct;
  // Kubernetes looks past a ReplicaSet only to a Deployment. For an Argo Rollout, it counts each ReplicaSet's replicas.
  const scale =
    kindOf(reference) === 'Deployment' ? scaleOf(reference, workload, owners) : scaleOf(controller, direct, owners);
  return { reference, workload, scale };
}

function controllerAbove(owner: Owner): OwnerReference | undefined {
  return owner.state === 'found' ? controllerOf(owner.object) : undefined;
}

function scaleOf(reference: OwnerReference, owner: Owner, kinds: Kinds): Scale {
  const kind = kindOf(reference);
  if (lacksScale(kind, kinds.kind(kind))) return { failure: `${nameOf(reference)} has no scale subresource` };
  if (owner.state === 'absent') return { failure: `the controller ${nameOf(reference)} is gone` };
  return owner.state === 'found' ? { replicas: declaredReplicas(owner.object, kinds) } : {};
}

/** Whether the kind is known to have no scale subresource. False for a kind whose definition is unknown. */
export function lacksScale(kind: KindId, info: KindInfo | undefined): boolean {
  if (builtInResource(kind) !== undefined) return !BUILT_IN_SCALABLE.includes(kind);
  return info?.definition !== undefined && info.definition.scale === undefined;
}

/** Undefined for a kind that has no replicas, and for an object of which only the metadata was read. */
export function declaredReplicas(workload: KubeObject, kinds: Kinds): number | undefined {
  const kind = kindOf(workload);
  const replicas = valueAt(workload, kinds.kind(kind)?.definition?.scale?.replicasPath ?? ['spec', 'replicas']);
  if (typeof replicas === 'number') return replicas;
  return BUILT_IN_WORKLOADS.includes(kind) ? 1 : undefined;
}

export function replicasOf(workload: KubeObject, kinds: Kinds): number {
  return declaredReplicas(workload, kinds) ?? 0;
}

/**
 * A surge releases a pod from its ReplicaSet by making the Deployment its controller. Some programs, such as Flink,
 * give their own pods a Deployment as controller too, but those never had a ReplicaSet's hash.
 */
export function isReleased(controller: OwnerReference | undefined, labels: StringMap | undefined): boolean {
  return (
    controller?.kind === 'Deployment' && kindOf(controller) === 'Deployment' && TEMPLATE_HASH_LABEL in (labels ?? {})
  );
}

/** Whether a pod with this controller is one of its workload's replicas. Flink's workers, for example, are not. */
export function isReplica(controller: OwnerReference, labels: StringMap | undefined): boolean {
  return kindOf(controller) !== 'Deployment' || isReleased(controller, labels);
}

export function templateLabelsOf(workload: KubeObject): StringMap | undefined {
  const labels = typed<V1Deployment>(workload).spec?.template?.metadata?.labels;
  return isStringMap(labels) ? labels : undefined;
}

/** The labels of a pod that the workload has yet to make. The value of its controller's own label is not known. */
export function newPodLabels(workload: KubeObject, labels = templateLabelsOf(workload)): StringMap | undefined {
  const key = own(CONTROLLER_LABELS, kindOf(workload));
  return key === undefined ? labels : { [key]: '', ...labels };
}
