/** The drain model's questions about a pod's owners, answered from a view. */
import { isReplica, ownershipOf, type Ownership } from '../../drain/workload.js';
import { getOwner } from '../../engine/contract/lookups.js';
import { ABSENT, type ClusterReader, type Lookup } from '../../engine/contract/view.js';
import { kindOf } from '../../model/kinds.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';

/** Undefined for a pod that is not a replica of anything. */
export function ownershipIn(view: ClusterReader, pod: KubeObject): Ownership<Lookup> | undefined {
  const controller = controllerOf(pod);
  if (controller === undefined || !isReplica(controller, pod.metadata.labels)) return undefined;
  return ownershipOf(controller, {
    kind: (kind) => view.kind(kind),
    ownerOf: (reference) => getOwner(view, pod, reference),
  });
}

/** The pod's Deployment, whether or not the pod has been released. */
export function deploymentOf(pod: KubeObject, view: ClusterReader): Lookup {
  const controller = controllerOf(pod);
  // An eviction may be waiting for this answer, so a controller that cannot lead to a Deployment is not read.
  if (controller === undefined || !['ReplicaSet', 'Deployment'].includes(kindOf(controller))) return ABSENT;
  const { reference, workload } = ownershipIn(view, pod) ?? { reference: controller, workload: ABSENT };
  const kind = kindOf(reference);
  return kind === 'Deployment' || (kind === 'ReplicaSet' && workload.state === 'unknown') ? workload : ABSENT;
}
