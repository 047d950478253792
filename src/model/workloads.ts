/** What Kubernetes' own controllers do with the kinds that they manage. */
import { own } from './json.js';
import { kindOf, type KindId } from './kinds.js';
import { REVISION_ANNOTATION } from './names.js';
import { controllerOf, type KubeObject } from './objects.js';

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

export const TEMPLATED_KINDS: readonly KindId[] = Object.keys(TEMPLATE_LABELS);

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

/** Whether the object's annotations are a controller's copies. An orphaned revision counts, since its copies stay. */
export function hasCopiedAnnotations(object: KubeObject, kind: KindId): boolean {
  const { labels, annotations } = object.metadata;
  if (kind === 'ReplicaSet' && own(annotations, REVISION_ANNOTATION) !== undefined) return true;
  const hash = own(labels, 'controller-revision-hash') ?? own(labels, 'controller.kubernetes.io/hash');
  return (kind === 'ControllerRevision' && hash !== undefined) || isManagedRevision(object, kind);
}
