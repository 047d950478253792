/** Objects as Helm, the controllers and the kubelet leave them, before any policy has seen them. */
import { createHash, randomUUID } from 'node:crypto';
import { isMap, type JsonMap } from '../../src/model/json.js';
import { resourceOf } from '../../src/model/kinds.js';
import {
  apiVersionOf,
  type KubeObject,
  type ObjectMeta,
  type OwnerReference,
  type StringMap,
} from '../../src/model/objects.js';
import type { Selection } from '../selectors/forms.js';

export const REPLICAS = 15;
const CREATED = '2025-03-04T05:06:07Z';
const TRUE = { status: 'True', lastProbeTime: null, lastTransitionTime: CREATED };

export function hashOf(text: string, length: number): string {
  return createHash('sha1').update(text).digest('hex').slice(0, length);
}

/** The shape and size of a `fieldsV1` that owns all of `value`. */
function fieldsOf(value: unknown): JsonMap {
  if (Array.isArray(value))
    return Object.fromEntries(value.filter(isMap).map((item) => [`k:{"name":"${String(item.name)}"}`, fieldsOf(item)]));
  if (!isMap(value)) return {};
  return { '.': {}, ...Object.fromEntries(Object.entries(value).map(([key, each]) => [`f:${key}`, fieldsOf(each)])) };
}

function stored(kind: string, manager: string, metadata: ObjectMeta, spec?: JsonMap, status?: JsonMap): KubeObject {
  const apiVersion = apiVersionOf(resourceOf(kind));
  const entry = { manager, operation: 'Update', apiVersion, time: CREATED, fieldsType: 'FieldsV1' };
  const { labels, annotations } = metadata;
  const managedFields = [
    { ...entry, fieldsV1: fieldsOf({ metadata: { labels, annotations }, spec }) },
    ...(status ? [{ ...entry, subresource: 'status', fieldsV1: fieldsOf({ status }) }] : []),
  ];
  const system = { uid: randomUUID(), generation: 1, creationTimestamp: CREATED, managedFields };
  return { apiVersion, kind, metadata: { ...metadata, ...system }, spec, status };
}

function controlledBy({ apiVersion, kind, metadata: { name = '', uid = '' } }: KubeObject): OwnerReference[] {
  return [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
}

function podSpec(app: string): JsonMap {
  const container = {
    name: 'app',
    image: `registry.example.com/${app}:1.24.3`,
    imagePullPolicy: 'IfNotPresent',
    env: ['LOG_LEVEL', 'DATABASE_URL', 'REGION'].map((name) => ({ name, value: hashOf(app + name, 24) })),
    ports: [{ name: 'http', containerPort: 8080, protocol: 'TCP' }],
    resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '256Mi' } },
    readinessProbe: { httpGet: { path: '/ready', port: 'http', scheme: 'HTTP' }, periodSeconds: 10, timeoutSeconds: 1 },
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
  };
  const defaults = { dnsPolicy: 'ClusterFirst', restartPolicy: 'Always', schedulerName: 'default-scheduler' };
  return { containers: [container], ...defaults, securityContext: {}, terminationGracePeriodSeconds: 30 };
}

/** One pod stands for all of the workload's, which differ only in name, UID and resourceVersion. */
export function workload(
  namespace: string,
  app: string,
  selection?: Selection,
): Record<'deployment' | 'replicaSet' | 'pod', KubeObject> {
  const selected = { 'app.kubernetes.io/name': app, 'app.kubernetes.io/instance': `${app}-prod` };
  const selector = selection?.selector ?? { matchLabels: selected };
  const labels = {
    ...selected,
    ...selection?.labels,
    'app.kubernetes.io/version': '1.24.3',
    'app.kubernetes.io/managed-by': 'Helm',
  };
  const hash = { 'pod-template-hash': hashOf(app, 10) };
  const podAnnotations = { 'checksum/config': hashOf(app, 40), 'prometheus.io/scrape': 'true' };
  const annotations = {
    'deployment.kubernetes.io/revision': '1',
    'meta.helm.sh/release-name': `${app}-prod`,
    'meta.helm.sh/release-namespace': namespace,
    runmode: 'debug',
  };
  const spec = podSpec(app);
  const specWith = (more: StringMap): JsonMap => ({
    replicas: REPLICAS,
    selector: { ...selector, matchLabels: { ...selector.matchLabels, ...more } },
    template: { metadata: { labels: { ...labels, ...more }, annotations: podAnnotations }, spec },
  });
  const counts = { replicas: REPLICAS, readyReplicas: REPLICAS, availableReplicas: REPLICAS, observedGeneration: 1 };
  const deployment = stored('Deployment', 'helm', { namespace, name: app, labels, annotations }, specWith({}), counts);

  const name = `${app}-${hash['pod-template-hash']}`;
  const child = { namespace, name, labels: { ...labels, ...hash } };
  const manager = 'kube-controller-manager';
  const setMetadata = { ...child, annotations, ownerReferences: controlledBy(deployment) };
  const replicaSet = stored('ReplicaSet', manager, setMetadata, specWith(hash), counts);
  const conditions = ['Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map((name) => ({ name, ...TRUE }));
  const podMetadata = { ...child, annotations: podAnnotations, ownerReferences: controlledBy(replicaSet) };
  const podStatus = { conditions, phase: 'Running', hostIP: '', podIP: '', startTime: CREATED };
  return { deployment, replicaSet, pod: stored('Pod', manager, podMetadata, spec, podStatus) };
}

export function namespaceNamed(name: string): KubeObject {
  return stored('Namespace', 'kubectl-create', { name, labels: { 'kubernetes.io/metadata.name': name } });
}

export function node(index: number, pool: string): KubeObject {
  const name = `ip-10-0-${index >> 8}-${index & 255}.eu-west-1.compute.internal`;
  const labels = {
    'chaperone.dev/pool': pool,
    'kubernetes.io/arch': 'amd64',
    'kubernetes.io/os': 'linux',
    'kubernetes.io/hostname': name,
    'node.kubernetes.io/instance-type': 'm6i.4xlarge',
    'topology.kubernetes.io/region': 'eu-west-1',
    'topology.kubernetes.io/zone': `eu-west-1${'abc'[index % 3]}`,
  };
  const annotations = {
    'csi.volume.kubernetes.io/nodeid': `{"ebs.csi.aws.com":"i-${hashOf(name, 17)}"}`,
    'node.alpha.kubernetes.io/ttl': '0',
    'volumes.kubernetes.io/controller-managed-attach-detach': 'true',
  };
  return stored('Node', 'kubelet', { name, labels, annotations });
}
