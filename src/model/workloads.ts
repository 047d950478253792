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

/** Whether a change to the pod template replaces running pods. In the other kinds it affects only later pods. */
export function rollsOutTemplate(kind: KindId): boolean {
  return !['CronJob', 'Job', 'ReplicaSet', 'ReplicationController'].includes(kind);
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

/**
 * A revision of a built-in workload. Its controller copies the workload's annotations onto it and never removes them.
 */
export function isManagedRevision(object: KubeObject, kind: KindId): boolean {
  if (kind !== 'ReplicaSet' && kind !== 'ControllerRevision') return false;
  const controller = controllerOf(object);
  return controller !== undefined && managersOf(kind).includes(kindOf(controller));
}

/**
 * Whether all of the object's annotations count as a controller's copies. Whoever controls a revision copies to it, as
 * Argo Rollouts does. An orphaned revision counts too, since its copies stay.
 */
export function hasCopiedAnnotations(object: KubeObject, kind: KindId): boolean {
  if (kind !== 'ReplicaSet' && kind !== 'ControllerRevision') return false;
  const { labels, annotations } = object.metadata;
  const mark =
    kind === 'ReplicaSet'
      ? own(annotations, REVISION_ANNOTATION)
      : (own(labels, 'controller-revision-hash') ?? own(labels, 'controller.kubernetes.io/hash'));
  return mark !== undefined || controllerOf(object) !== undefined;
}

/** The field managers of Helm, and of Flux when it runs Helm. */
export const HELM_MANAGERS: readonly string[] = ['helm', 'helm-controller'];

/**
 * Whether this is a Secret or ConfigMap in which Helm stores a revision of a release. Helm copies its labels to the
 * next revision but not its annotations, so our labels would arrive there without their ledger.
 */
export function isHelmRelease(object: KubeObject, kind: KindId): boolean {
  return (
    (kind === 'Secret' || kind === 'ConfigMap') && object.metadata.name?.startsWith('sh.helm.release.v1.') === true
  );
}

/** The labels that the API server and the built-in controllers add by themselves, and rely on. */
// prettier-ignore
export const CONTROLLERS_LABELS: ReadonlySet<string> = new Set([
  'pod-template-hash', 'controller-revision-hash', 'controller.kubernetes.io/hash', 'pod-template-generation',
  'statefulset.kubernetes.io/pod-name', 'apps.kubernetes.io/pod-index', 'job-name', 'controller-uid',
  'batch.kubernetes.io/job-name', 'batch.kubernetes.io/controller-uid', 'batch.kubernetes.io/job-completion-index',
  'kubernetes.io/metadata.name',
]);

/** Those labels, and the annotations that the same controllers add. */
export const CONTROLLERS_KEYS: ReadonlySet<string> = new Set([
  ...CONTROLLERS_LABELS,
  REVISION_ANNOTATION,
  'batch.kubernetes.io/cronjob-scheduled-timestamp',
  'deprecated.daemonset.template.generation',
]);
