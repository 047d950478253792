import { isPolicy } from '../engine/contract/policy.js';
import { isMap, valueAt, withValueAt, type JsonMap } from '../model/json.js';
import { BUILT_IN_RESOURCES, DEFAULT_KINDS, kindOf } from '../model/kinds.js';
import { groupOf, type KubeObject } from '../model/objects.js';
import { isDnsSubdomain, objectNameFault, quote } from '../model/syntax.js';
import type { FieldFault } from './faults.js';
import { checkIdentity, checkRequiredString, decodeLabels, decodeMetadata, wrongType } from './metadata.js';
import { checkWorkloadFields } from './workload-fields.js';

/** Where built-in kinds hold more metadata, and more labels. A custom kind's fields mean what its CRD says. */
interface Embedded {
  readonly metadata?: readonly string[];
  readonly labels?: readonly string[];
}

const WORKLOAD: Embedded = { metadata: ['spec.template.metadata'], labels: ['spec.selector.matchLabels'] };

const EMBEDDED = new Map<string, Embedded>([
  ['apps/Deployment', WORKLOAD],
  ['apps/StatefulSet', WORKLOAD],
  ['apps/DaemonSet', WORKLOAD],
  ['apps/ReplicaSet', WORKLOAD],
  ['batch/Job', WORKLOAD],
  ['batch/CronJob', { metadata: ['spec.jobTemplate.metadata', 'spec.jobTemplate.spec.template.metadata'] }],
  ['policy/PodDisruptionBudget', { labels: ['spec.selector.matchLabels'] }],
  ['/ReplicationController', { metadata: ['spec.template.metadata'], labels: ['spec.selector'] }],
  ['/PodTemplate', { metadata: ['template.metadata'] }],
]);

/** The object with its metadata as the API server would decode it. It is sound only if no fault was added. */
export function decodeObject(value: JsonMap, faults: FieldFault[]): KubeObject {
  const { apiVersion, kind } = value;
  checkRequiredString(apiVersion, ['apiVersion'], faults);
  if (typeof apiVersion === 'string' && apiVersion !== '' && !/^(?:[-.a-z0-9]+\/)?[-a-z0-9]+$/.test(apiVersion)) {
    faults.push({ path: ['apiVersion'], message: 'must be a version or group/version, such as v1 or apps/v1' });
  }
  checkRequiredString(kind, ['kind'], faults);
  const metadata = decodeMetadata(value.metadata, ['metadata'], faults);
  checkIdentity(metadata, faults);

  let object = { ...value, apiVersion, kind, metadata } as KubeObject;
  if (typeof apiVersion !== 'string' || typeof kind !== 'string') return object;
  checkKind(object, faults);
  checkName(object, faults);
  checkReplicas(object, faults);
  const embedded = EMBEDDED.get(`${groupOf(apiVersion)}/${kind}`);
  for (const field of embedded?.labels ?? []) object = decodeAt(object, field, decodeLabels, faults);
  for (const field of embedded?.metadata ?? []) object = decodeAt(object, field, decodeMetadata, faults);
  if (embedded?.labels?.includes('spec.selector.matchLabels')) checkWorkloadFields(object, faults);
  return object;
}

/** A misspelt kind would pass for a custom one, which no policy matches. */
function checkKind({ apiVersion, kind }: KubeObject, faults: FieldFault[]): void {
  const meant = BUILT_IN_RESOURCES.find(
    (known) => known.group === groupOf(apiVersion) && known.kind.toLowerCase() === kind.toLowerCase(),
  );
  if (meant ? meant.kind === kind : /^(?:[a-z][-a-z0-9]*)?$/i.test(kind)) return;
  faults.push({
    path: ['kind'],
    message: `${quote(kind)} is not a kind${meant ? `; did you mean ${meant.kind}?` : ''}`,
  });
}

/** Other kinds, such as roles, allow more. */
function checkName(object: KubeObject, faults: FieldFault[]): void {
  const { name } = object.metadata;
  if (typeof name !== 'string' || isDnsSubdomain(name) || objectNameFault(name) !== undefined) return;
  if (isPolicy(object) || DEFAULT_KINDS.includes(kindOf(object))) {
    faults.push({
      path: ['metadata', 'name'],
      message: 'must be lower-case letters, digits, "-" or ".", with a letter or digit at each end',
    });
  }
}

function checkReplicas(object: KubeObject, faults: FieldFault[]): void {
  const path = ['spec', 'replicas'];
  const replicas = valueAt(object, path) ?? 0;
  if (!DEFAULT_KINDS.includes(kindOf(object)) || (Number.isInteger(replicas) && Number(replicas) >= 0)) return;
  faults.push({ path, message: 'must be a whole number, 0 or more, with no quotes' });
}

function decodeAt(object: KubeObject, field: string, decode: typeof decodeLabels, faults: FieldFault[]): KubeObject {
  const path = field.split('.');
  for (let length = 1; length < path.length; length++) {
    const parent = valueAt(object, path.slice(0, length));
    if (isMap(parent)) continue;
    if (parent !== undefined && parent !== null) {
      faults.push({ path: path.slice(0, length), message: wrongType(parent, 'a map') });
    }
    return object;
  }
  const value = valueAt(object, path);
  if (value === undefined) return object;
  return withValueAt(object, path, value === null ? undefined : decode(value, path, faults));
}
