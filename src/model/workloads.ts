/** What Kubernetes' own controllers do with the kinds that they manage. */
import { getExpected, type ClusterView, type Lookup, type Unknown } from '../engine/contract/view.js';
import type { LabelSelector } from '../engine/policies/fields.js';
import { own, valueAt } from './json.js';
import { kindOf, type KindId } from './kinds.js';
import { REVISION_ANNOTATION } from './names.js';
import { controllerOf, type KubeObject, type OwnerReference } from './objects.js';
import { readSelector } from './selector.js';

export const POD_TEMPLATE_LABELS = 'spec.template.metadata.labels';

const TEMPLATE_LABELS: Readonly<Record<KindId, string>> = {
  Deployment: POD_TEMPLATE_LABELS,
  StatefulSet: POD_TEMPLATE_LABELS,
  DaemonSet: POD_TEMPLATE_LABELS,
  ReplicaSet: POD_TEMPLATE_LABELS,
  ReplicationController: POD_TEMPLATE_LABELS,
  Job: POD_TEMPLATE_LABELS,
  CronJob: 'spec.jobTemplate.spec.template.metadata.labels',
};

/** Where a built-in workload keeps its pods' labels. Undefined for every other kind. */
export function templateLabelsPath(kind: KindId): string | undefined {
  return own(TEMPLATE_LABELS, kind);
}

const MANAGERS: Readonly<Record<KindId, readonly KindId[]>> = {
  Pod: ['ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job', 'ReplicationController'],
  ReplicaSet: ['Deployment'],
  ControllerRevision: ['StatefulSet', 'DaemonSet'],
  PersistentVolumeClaim: ['StatefulSet', 'Pod'],
  Job: ['CronJob'],
  EndpointSlice: ['Service', 'Endpoints'],
};

/** The kinds whose built-in controllers create, adopt and delete objects of this kind. */
export function managersOf(kind: KindId): readonly KindId[] {
  return own(MANAGERS, kind) ?? [];
}

/** A revision of a built-in workload. Its controller copies the workload's annotations onto it and never removes them. */
export function isManagedRevision(object: KubeObject, kind: KindId): boolean {
  if (kind !== 'ReplicaSet' && kind !== 'ControllerRevision') return false;
  const controller = controllerOf(object);
  return controller !== undefined && managersOf(kind).includes(kindOf(controller));
}

/** Also true of a revision that has been orphaned, whose copies are just as stale. */
export function hasCopiedAnnotations(object: KubeObject, kind: KindId): boolean {
  const { labels, annotations } = object.metadata;
  if (kind === 'ReplicaSet' && own(annotations, REVISION_ANNOTATION) !== undefined) return true;
  const hash = own(labels, 'controller-revision-hash') ?? own(labels, 'controller.kubernetes.io/hash');
  return (kind === 'ControllerRevision' && hash !== undefined) || isManagedRevision(object, kind);
}

/** Beside a template, `spec.selector` selects pods. Elsewhere in a custom kind it may mean anything. */
export function selectorOf(workload: KubeObject, view: ClusterView): LabelSelector | undefined {
  const inSpec = readSelector(valueAt(workload, ['spec', 'selector']));
  const selectorPath = view.kind(kindOf(workload))?.definition?.scale?.selectorPath;
  if (selectorPath === undefined || (inSpec && valueAt(workload, ['spec', 'template']) !== undefined)) return inSpec;
  return readSelector(valueAt(workload, selectorPath)) ?? inSpec;
}

export function getOwner(view: ClusterView, child: KubeObject, reference: OwnerReference): Lookup {
  const ref = { kind: kindOf(reference), namespace: child.metadata.namespace, name: reference.name };
  return getExpected(view, ref, reference.uid);
}

/** Asks the API server, not a cache, whether this very owner exists and is not being deleted. */
export function isOwnerAlive(view: ClusterView, child: KubeObject, reference: OwnerReference): boolean | Unknown {
  const lookup = view.getLive({ kind: kindOf(reference), namespace: child.metadata.namespace, name: reference.name });
  if (lookup.state === 'unknown') return lookup;
  const owner = lookup.state === 'found' ? lookup.object.metadata : undefined;
  return owner?.uid === reference.uid && !owner.deletionTimestamp;
}

/** OwnerReferencesPermissionEnforcement judges our patch as the requester's: on UPDATE, any change needs `delete`. */
export function mayChangeOwners(view: ClusterView, child: KubeObject): boolean {
  const { namespace, name } = child.metadata;
  const resource = view.kind(kindOf(child));
  return resource !== undefined && view.permits({ verb: 'delete', resource, namespace, name });
}

export interface ControllerChain {
  /** Nearest first. */
  readonly ancestors: readonly KubeObject[];
  /** The reference that could not be followed, if the chain did not end by itself. */
  readonly broken?: { readonly reference: OwnerReference; readonly lookup: Exclude<Lookup, { state: 'found' }> };
}

/** Real chains have three or four links; the bound is for cycles. */
const MAX_CHAIN_LENGTH = 10;

export function controllerChain(object: KubeObject, view: ClusterView): ControllerChain {
  const ancestors: KubeObject[] = [];
  let reference = controllerOf(object);
  while (reference !== undefined && ancestors.length < MAX_CHAIN_LENGTH) {
    const lookup = getOwner(view, object, reference);
    if (lookup.state !== 'found') return { ancestors, broken: { reference, lookup } };
    ancestors.push(lookup.object);
    reference = controllerOf(lookup.object);
  }
  return { ancestors };
}

/** `Kind/name`, as messages and `chaperone.dev/owner` spell an object. */
export function nameOf(object: KubeObject | OwnerReference): string {
  const name = 'metadata' in object ? (object.metadata.name ?? object.metadata.generateName) : object.name;
  return `${kindOf(object)}/${name ?? ''}`;
}
