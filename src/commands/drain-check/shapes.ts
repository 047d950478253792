/**
 * An API server has checked what it lists. Objects from files get these checks on the fields that a drain depends on.
 */
import { z } from 'zod';
import type { Manifest } from '../../files/manifests.js';
import { formatFault, type FieldPath } from '../../model/faults.js';
import { isMap, own } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { amountOf } from '../../model/quantity.js';
import { validated } from '../../model/validation.js';

const map = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType => z.object(shape).partial();
const listOf = (shape: z.ZodRawShape): z.ZodType => z.array(map(shape));

const text = z.string();
const amounts = z.record(
  text,
  z.unknown().refine((value) => amountOf('', value) >= 0, 'must be a quantity, such as 250m or 1Gi'),
);
const pods = z
  .unknown()
  .refine(
    (value) => (typeof value === 'string' ? /^\d+%$/.test(value) : Number.isInteger(value) && Number(value) >= 0),
    'must be a whole number with no quotes, or a percentage',
  );
const requirements = listOf({ key: text, operator: text, values: z.array(text) });
const selector = map({ matchLabels: z.record(text, text), matchExpressions: requirements });
const nodeSelector = map({ nodeSelectorTerms: listOf({ matchExpressions: requirements, matchFields: requirements }) });
const podTerms = map({
  requiredDuringSchedulingIgnoredDuringExecution: listOf({
    topologyKey: text,
    labelSelector: selector,
    namespaces: z.array(text),
    namespaceSelector: selector,
  }),
});
const resources = map({ requests: amounts, limits: amounts });
const containers = listOf({ resources, ports: listOf({ hostPort: z.int() }) });
const conditions = listOf({ type: text, status: text });
const taints = listOf({ key: text, value: text, effect: text });

const words = z.array(text);
const webhookConfiguration = map({
  webhooks: listOf({
    name: text,
    rules: listOf({ operations: words, apiGroups: words, apiVersions: words, resources: words }),
    namespaceSelector: selector,
    objectSelector: selector,
    clientConfig: map({ service: map({ namespace: text, name: text }) }),
  }),
});

const SHAPES: Readonly<Record<KindId, z.ZodType>> = {
  Node: map({ spec: map({ unschedulable: z.boolean(), taints }), status: map({ allocatable: amounts, conditions }) }),
  Pod: map({
    spec: map({
      nodeName: text,
      nodeSelector: z.record(text, text),
      priority: z.int(),
      terminationGracePeriodSeconds: z.int(),
      containers,
      initContainers: containers,
      resources,
      overhead: amounts,
      tolerations: taints,
      volumes: listOf({ name: text }),
      topologySpreadConstraints: listOf({
        maxSkew: z.int(),
        minDomains: z.int(),
        topologyKey: text,
        labelSelector: selector,
        matchLabelKeys: words,
      }),
      affinity: map({
        nodeAffinity: map({ requiredDuringSchedulingIgnoredDuringExecution: nodeSelector }),
        podAffinity: podTerms,
        podAntiAffinity: podTerms,
      }),
    }),
    status: map({ phase: text, conditions, containerStatuses: listOf({}), initContainerStatuses: listOf({}) }),
  }),
  PodDisruptionBudget: map({
    spec: map({ minAvailable: pods, maxUnavailable: pods }).refine(
      (spec) => !isMap(spec) || spec.minAvailable === undefined || spec.maxUnavailable === undefined,
      'minAvailable and maxUnavailable cannot both be set',
    ),
    status: map({ conditions }),
  }),
  Deployment: map({ spec: map({ replicas: z.int() }), status: map({ readyReplicas: z.int(), conditions }) }),
  StatefulSet: map({ spec: map({ replicas: z.int() }) }),
  ResourceQuota: map({ spec: map({ hard: amounts, scopes: z.array(text) }), status: map({ used: amounts }) }),
  'NodePool.karpenter.sh': map({ spec: map({ limits: amounts }), status: map({ conditions }) }),
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': webhookConfiguration,
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': webhookConfiguration,
  PersistentVolume: map({ spec: map({ nodeAffinity: map({ required: nodeSelector }), csi: map({ driver: text }) }) }),
  'CSINode.storage.k8s.io': map({
    spec: map({ drivers: listOf({ name: text, allocatable: map({ count: z.int() }) }) }),
  }),
  PersistentVolumeClaim: map({ spec: map({ accessModes: z.array(text), volumeName: text }) }),
};

/** `object` is the manifest's own, less its nulls. Each fault names its file and line. */
export function shapeFaults(object: KubeObject, { locate }: Manifest): string[] {
  const shape = own(SHAPES, kindOf(object));
  const issues = shape ? validated(shape, object).issues : [];
  return issues.map(({ path, message }) => {
    const fault = { path: path as FieldPath, message };
    return `${locate(fault.path)}: ${nameOf(object)}: ${formatFault(fault)}`;
  });
}

/** The API server reads a null as an absent field. */
export function withoutNulls<Value>(value: Value): Value {
  if (Array.isArray(value)) return value.map(withoutNulls) as Value;
  if (!isMap(value)) return value;
  const entries = Object.entries(value).filter(([, each]) => each !== null && each !== undefined);
  return Object.fromEntries(entries.map(([key, each]) => [key, withoutNulls(each)])) as Value;
}
