/** What a drain depends on in a cluster. */
import { isMap, parseJson, type JsonMap } from '../model/json.js';
import { kindOf, type KindId } from '../model/kinds.js';
import { memoized } from '../model/multimap.js';
import { GROUP, KEY_PREFIX, LEDGER_ANNOTATION, MIRROR_POD_ANNOTATION } from '../model/names.js';
import { groupOf, type KubeObject } from '../model/objects.js';
import { CSI_NODE, MIGRATED_DRIVERS } from './csi.js';
import { DO_NOT_DISRUPT_ANNOTATION } from './note.js';
import { NOT_STORAGE, podFacts, SAFE_TO_EVICT_ANNOTATION, type PodFacts } from './pod.js';
import { EXCLUSIVE_DISKS } from './surge.js';

export interface DrainFacts {
  /** In milliseconds since the epoch. */
  readonly now: number;
  readonly pods: readonly PodFacts[];
  /**
   * Nodes, budgets, controllers, volumes, claims, quotas, Namespaces, and the disruption policies of an installed
   * Chaperone.
   */
  readonly objects: readonly KubeObject[];
  /** Kinds that the user may not read. */
  readonly unread: ReadonlySet<KindId>;
}

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const under = (path: string, ...fields: string[]): string[] => fields.map((field) => `${path}.${field}`);

/**
 * For most volumes only the type matters. A path that ends in a field that no volume has keeps the type and drops its
 * contents, so `secret.nothing` gives `secret: {}`.
 */
const typesOnly = (...sources: string[]): string[] => sources.map((source) => `${source}.nothing`);
const MIGRATED_FIELDS = typesOnly(...Object.keys(MIGRATED_DRIVERS));
const VOLUME_FIELDS = [
  'name',
  'persistentVolumeClaim.claimName',
  ...typesOnly(...NOT_STORAGE, ...EXCLUSIVE_DISKS, 'hostPath', 'ephemeral'),
  ...MIGRATED_FIELDS,
];
const PREFERRED_SCOPES = under(
  'preferredDuringSchedulingIgnoredDuringExecution.podAffinityTerm',
  'namespaces',
  'namespaceSelector',
);
const CONTAINER_STATUS_FIELDS = ['name', 'resources', 'state.waiting.reason'];
const CONTAINER_FIELDS = ['name', 'resources', 'restartPolicy', ...under('ports', 'hostPort', 'hostIP', 'protocol')];
const CONDITION_FIELDS = under('status.conditions', 'type', 'status', 'reason', 'message', 'lastTransitionTime');
/** A webhook's URL or path may hold a secret, so only the name of its Service is kept. */
const WEBHOOK_FIELDS = [
  ...under('webhooks', 'name', 'rules', 'namespaceSelector', 'objectSelector'),
  ...under('webhooks.clientConfig.service', 'namespace', 'name'),
];
const WORKLOAD_FIELDS = [
  'spec.replicas',
  'spec.selector',
  'spec.template.metadata.labels',
  'spec.template.spec.nodeName',
  'spec.template.spec.terminationGracePeriodSeconds',
];

/** All that is read of each kind, besides its metadata. A path goes through a list to each of its items. */
// prettier-ignore
const FIELDS: Readonly<Record<KindId, readonly string[]>> = {
  Pod: [
    ...under('spec', 'nodeName', 'nodeSelector', 'tolerations', 'topologySpreadConstraints', 'priority', 'priorityClassName',
      'preemptionPolicy', 'activeDeadlineSeconds', 'schedulerName', 'resourceClaims.name', 'overhead', 'resources',
      'terminationGracePeriodSeconds'),
    ...under('spec.affinity', `nodeAffinity.${REQUIRED}`, `podAffinity.${REQUIRED}`, `podAntiAffinity.${REQUIRED}`),
    ...under('spec.affinity.podAffinity', ...PREFERRED_SCOPES),
    ...under('spec.affinity.podAntiAffinity', ...PREFERRED_SCOPES),
    ...under('spec.containers', ...CONTAINER_FIELDS, 'lifecycle.preStop.sleep'),
    ...under('spec.initContainers', ...CONTAINER_FIELDS),
    ...under('spec.volumes', ...VOLUME_FIELDS),
    ...under('status', 'phase', 'startTime'),
    ...under('status.containerStatuses', ...CONTAINER_STATUS_FIELDS),
    ...under('status.initContainerStatuses', ...CONTAINER_STATUS_FIELDS),
    ...CONDITION_FIELDS,
  ],
  Node: ['spec.unschedulable', 'spec.taints', 'status.allocatable', 'status.capacity',
    ...under('status.conditions', 'type', 'status', 'lastHeartbeatTime')],
  PodDisruptionBudget: ['spec', 'status'],
  Deployment: [...WORKLOAD_FIELDS, 'spec.strategy', ...under('spec.template.spec.volumes', ...VOLUME_FIELDS),
    'status.readyReplicas', ...CONDITION_FIELDS],
  StatefulSet: [...WORKLOAD_FIELDS, 'spec.podManagementPolicy'],
  PersistentVolume: under('spec', 'nodeAffinity', 'csi.driver', ...MIGRATED_FIELDS),
  [CSI_NODE]: under('spec.drivers', 'name', 'allocatable.count'),
  PersistentVolumeClaim: ['spec.accessModes', 'spec.volumeName'],
  ResourceQuota: ['spec'],
  'NodePool.karpenter.sh': [...under('spec', 'template.spec.terminationGracePeriod', 'limits', 'replicas', 'disruption.budgets'),
    ...under('status.conditions', 'type', 'status')],
  'NodeClaim.karpenter.sh': ['spec.terminationGracePeriod', 'status.nodeName'],
  'Replica.longhorn.io': [...under('spec', 'volumeName', 'nodeID', 'healthyAt', 'failedAt'), 'status.currentState'],
  'Setting.longhorn.io': ['value'],
  ConfigMap: ['data.status'],
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': WEBHOOK_FIELDS,
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': WEBHOOK_FIELDS,
};

export const NODE_DO_NOT_DISRUPT = [DO_NOT_DISRUPT_ANNOTATION, 'cluster-autoscaler.kubernetes.io/scale-down-disabled'];
// prettier-ignore
const OUR_ANNOTATIONS = [
  'surge', 'replacing', 'added', 'pdb', 'min-available', 'max-unavailable', 'sync-failed', 'repaired-from', 'unmet-since',
  'shutdown-delay', 'shutdown-delayed',
].map((name) => KEY_PREFIX + name);
const ANNOTATIONS = [...OUR_ANNOTATIONS, ...NODE_DO_NOT_DISRUPT, SAFE_TO_EVICT_ANNOTATION, MIRROR_POD_ANNOTATION];

/** A tree of the fields to keep. A field with no children in the tree is kept whole. */
type Shape = Map<string, Shape>;

const SHAPES = new Map(Object.entries(FIELDS).map(([kind, fields]) => [kind, shapeOf(fields)]));
/** Of any other kind, such as a custom workload, only the replicas can matter. */
const OTHER_SHAPE = shapeOf(['spec.replicas']);

function shapeOf(fields: readonly string[]): Shape {
  const shape: Shape = new Map();
  for (const field of fields)
    field.split('.').reduce((level, key) => memoized(level, key, (): Shape => new Map()), shape);
  return shape;
}

function pick(value: unknown, shape: Shape): unknown {
  if (shape.size === 0) return value;
  if (Array.isArray(value)) return value.map((item) => pick(item, shape));
  if (!isMap(value)) return undefined;
  const picked: Record<string, unknown> = {};
  for (const [key, below] of shape)
    if (value[key] !== undefined && value[key] !== null) picked[key] = pick(value[key], below);
  return picked;
}

export function needsBody(kind: KindId): boolean {
  return SHAPES.has(kind);
}

/** Keeps only the fields that the drain model reads. A policy keeps its whole spec. */
export function trimForDrain(object: KubeObject): KubeObject {
  const { apiVersion, kind, metadata } = object;
  const { name, namespace, uid, generation, deletionTimestamp, ownerReferences, labels, annotations } = metadata;
  const identity = { name, namespace, uid, generation, deletionTimestamp, ownerReferences };
  const body =
    groupOf(apiVersion) === GROUP
      ? { spec: object.spec }
      : (pick(object, SHAPES.get(kindOf(object)) ?? OTHER_SHAPE) as JsonMap);
  // A Deployment keeps ten old ReplicaSets by default. Their labels and annotations are never read, so they go.
  if (kind === 'ReplicaSet') return { apiVersion, kind, metadata: identity, ...body };
  const kept = Object.entries(annotations ?? {})
    .filter(([key]) => ANNOTATIONS.includes(key) || (key === LEDGER_ANNOTATION && kind !== 'Pod'))
    .map(([key, value]) => [key, key === LEDGER_ANNOTATION ? withLabelEditsOnly(value) : value] as const);
  const ofPod = kind === 'Pod' && { creationTimestamp: metadata.creationTimestamp, finalizers: metadata.finalizers };
  const rest = { ...ofPod, labels, annotations: kept.length > 0 ? Object.fromEntries(kept) : undefined };
  return { apiVersion, kind, metadata: { ...identity, ...rest }, ...body };
}

/**
 * The model needs a ledger to recognise Chaperone's own budgets, and to know which labels Chaperone wrote. The ledger's
 * other edits hold the values of annotations, which may be secret, so they are dropped.
 */
function withLabelEditsOnly(text: string): string {
  const ledger = parseJson(text);
  if (!isMap(ledger) || !Array.isArray(ledger.edits)) return '';
  return JSON.stringify({ ...ledger, edits: ledger.edits.filter((edit) => isMap(edit) && edit.at === 'label') });
}

export function factsOf(
  objects: readonly KubeObject[],
  now: number,
  unread: ReadonlySet<KindId> = new Set(),
): DrainFacts {
  const known = new Map<string, unknown>();
  const share = <T>(value: T): T => memoized(known, JSON.stringify(value), () => value) as T;
  const isPod = (object: KubeObject): boolean => kindOf(object) === 'Pod';
  const pods = objects.filter(isPod).map((pod) => podFacts(trimForDrain(pod), now, share));
  return { now, pods, objects: objects.filter((object) => !isPod(object)).map(trimForDrain), unread };
}
