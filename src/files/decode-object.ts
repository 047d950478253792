import { z } from 'zod';
import { isPolicy } from '../engine/contract/policy.js';
import type { Fault } from '../model/faults.js';
import { isMap, valueAt, withValueAt, type JsonMap } from '../model/json.js';
import { BUILT_IN_RESOURCES, DEFAULT_KINDS, kindOf } from '../model/kinds.js';
import { groupOf, type KubeObject } from '../model/objects.js';
import { isDnsLabel, isDnsSubdomain, objectNameFault, quote } from '../model/syntax.js';
import { LABELS, METADATA, normalizeMetadata, normalizeStringMap, REQUIRED_STRING, validate } from './metadata.js';

/** A field that a plan reads. `schema` is for the whole object, so it also checks the maps that lead to the field. */
interface Field {
  readonly path: readonly string[];
  readonly schema: z.ZodType;
  readonly normalize?: (value: unknown) => unknown;
}

function field(name: string, leaf: z.ZodType, normalize?: Field['normalize']): Field {
  const path = name.split('.');
  return { path, normalize, schema: path.reduceRight((inner, key) => z.object({ [key]: inner.nullish() }), leaf) };
}

const metadataAt = (name: string): Field => field(name, METADATA, normalizeMetadata);

const API_VERSION = REQUIRED_STRING.refine(
  (text) => /^(?:(?:[-.a-z0-9]+\/)?[-a-z0-9]+)?$/.test(text),
  'must be a version or group/version, such as v1 or apps/v1',
);
const OBJECT = z.object({ apiVersion: API_VERSION, kind: REQUIRED_STRING, metadata: METADATA });

const VALUES = z.array(z.string().nullable()).nullish();
const REQUIREMENT = z.object({ key: REQUIRED_STRING, operator: REQUIRED_STRING, values: VALUES });
const MATCH_LABELS = field('spec.selector.matchLabels', LABELS, normalizeStringMap);
const SELECTOR = [MATCH_LABELS, field('spec.selector.matchExpressions', z.array(REQUIREMENT))];
const TEMPLATE = metadataAt('spec.template.metadata');

/** Only built-in kinds are listed, because the fields of a custom kind mean whatever its CRD says. */
const FIELDS = new Map<string, readonly Field[]>([
  ['apps/Deployment', [...SELECTOR, TEMPLATE]],
  ['apps/StatefulSet', [...SELECTOR, TEMPLATE]],
  ['apps/DaemonSet', [...SELECTOR, TEMPLATE]],
  ['apps/ReplicaSet', [...SELECTOR, TEMPLATE]],
  ['batch/Job', [...SELECTOR, TEMPLATE]],
  ['batch/CronJob', ['spec.jobTemplate.metadata', 'spec.jobTemplate.spec.template.metadata'].map(metadataAt)],
  ['policy/PodDisruptionBudget', SELECTOR],
  ['/ReplicationController', [field('spec.selector', LABELS, normalizeStringMap), TEMPLATE]],
  ['/PodTemplate', [metadataAt('template.metadata')]],
]);

/** The object with its metadata as the API server would decode it. It is valid only if no fault was added. */
export function decodeObject(value: JsonMap, faults: Fault[]): KubeObject {
  const report = (name: string, message: string | undefined): void => {
    if (message !== undefined) faults.push({ path: name.split('.'), message });
  };
  const metadata = normalizeMetadata(value.metadata ?? {});
  validate(OBJECT, { ...value, metadata }, [], faults);
  let object = withValueAt(value, ['metadata'], isMap(metadata) ? metadata : {}) as KubeObject;

  const { name, generateName, namespace } = object.metadata;
  if (name === undefined && generateName === undefined) report('metadata.name', 'name or generateName is required');
  if (typeof name === 'string') report('metadata.name', objectNameFault(name));
  if (typeof generateName === 'string') report('metadata.generateName', objectNameFault(generateName));
  if (typeof namespace === 'string' && !isDnsLabel(namespace)) {
    report('metadata.namespace', 'must be at most 63 lower-case letters, digits or "-", and start and end with no "-"');
  }
  if (typeof value.apiVersion !== 'string' || typeof value.kind !== 'string') return object;

  const fields = FIELDS.get(`${groupOf(object.apiVersion)}/${object.kind}`) ?? [];
  const isDefaultKind = DEFAULT_KINDS.includes(kindOf(object));
  report('kind', kindFault(object));
  // Some other kinds, such as roles, allow names that are not DNS subdomains.
  if (isDefaultKind || isPolicy(object)) report('metadata.name', subdomainFault(name));
  if (isDefaultKind || fields.includes(MATCH_LABELS)) report('spec.replicas', replicasFault(object));
  for (const { path, schema, normalize } of fields) {
    const found = valueAt(object, path);
    if (normalize && found !== undefined) object = withValueAt(object, path, normalize(found ?? undefined));
    validate(schema, object, [], faults);
  }
  return object;
}

/** A misspelt kind would be taken for a custom kind, and no policy would match it, so it is refused. */
function kindFault({ apiVersion, kind }: KubeObject): string | undefined {
  const meant = BUILT_IN_RESOURCES.find(
    (known) => known.group === groupOf(apiVersion) && known.kind.toLowerCase() === kind.toLowerCase(),
  );
  if (meant ? meant.kind === kind : /^(?:[a-z][-a-z0-9]*)?$/i.test(kind)) return undefined;
  return `${quote(kind)} is not a kind${meant ? `; did you mean ${meant.kind}?` : ''}`;
}

/** A name that no kind allows has been reported already, so it gets no second fault here. */
function subdomainFault(name: unknown): string | undefined {
  if (typeof name !== 'string' || isDnsSubdomain(name) || objectNameFault(name) !== undefined) return undefined;
  return 'must be lower-case letters, digits, "-" or ".", with a letter or digit at each end';
}

function replicasFault(object: KubeObject): string | undefined {
  const replicas = valueAt(object, ['spec', 'replicas']) ?? 0;
  if (Number.isInteger(replicas) && Number(replicas) >= 0) return undefined;
  return 'must be a whole number, 0 or more, with no quotes';
}
