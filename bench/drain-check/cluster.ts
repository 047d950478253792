/** A large cluster's whole objects. Each is made as JSON when it is asked for, since all of them would take 700 MB. */
import { valueAt, type JsonMap } from '../../src/model/json.js';
import { node, workload } from '../memory/objects.js';
import { FORMS } from '../selectors/forms.js';
import { cpuOf, isBlocking, nodeOfPod, type Shape } from './layout.js';

export type Listing = [count: number, item: (index: number) => string];

const [HOSTNAME, ZONE] = ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'];
const APP = 'the-app';
const labelSelector = { matchLabels: { 'app.kubernetes.io/name': APP } };
const required = (rule: unknown): JsonMap => ({ requiredDuringSchedulingIgnoredDuringExecution: rule });
const spreadOver = (topologyKey: string): JsonMap => ({
  topologySpreadConstraints: [
    { topologyKey, labelSelector, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', nodeTaintsPolicy: 'Honor' },
  ],
});
const inAnyZone = { key: ZONE, operator: 'In', values: [...'abc'].map((letter) => `eu-west-1${letter}`) };
const ONE_A_NODE = { affinity: { podAntiAffinity: required([{ topologyKey: HOSTNAME, labelSelector }]) } };

/** What each of ten workloads in a row asks of the scheduler. */
const RULES: readonly JsonMap[] = [
  {},
  {},
  {},
  spreadOver(ZONE),
  spreadOver(ZONE),
  spreadOver(HOSTNAME),
  ONE_A_NODE,
  { ...ONE_A_NODE, ...spreadOver(ZONE) },
  { affinity: { nodeAffinity: required({ nodeSelectorTerms: [{ matchExpressions: [inAnyZone] }] }) } },
  { affinity: { podAffinity: required([{ topologyKey: ZONE, labelSelector }]) } },
];

/** By the plural of each kind. */
export function listingsOf(shape: Shape): Map<string, Listing> {
  const { deployments, replicas } = shape;
  const selection = shape.form && FORMS[shape.form](APP);
  const template = workload('the-namespace', APP, selection);
  const nodes = nodesOf(shape);

  /** Filling in text keeps the server's share of the time small. */
  const stamp = (object: object): ((index: number) => string) => {
    const text = JSON.stringify(object)
      .replaceAll(/(?<=eplicas":)15/g, String(replicas))
      // Each workload's objects need UIDs of their own.
      .replaceAll(/(?<="uid":")\w{8}/g, APP);
    return (index) => text.replaceAll(APP, `app-${index}`).replaceAll('the-namespace', 'team');
  };
  const budget = (maxUnavailable: number): ((index: number) => string) => {
    const counts = { expectedPods: replicas, currentHealthy: replicas, desiredHealthy: replicas - maxUnavailable };
    return stamp({
      metadata: { name: APP, namespace: 'the-namespace', generation: 1 },
      spec: { maxUnavailable, selector: selection?.selector ?? labelSelector },
      status: { ...counts, disruptionsAllowed: maxUnavailable, observedGeneration: 1 },
    });
  };
  const [working, blocking] = [budget(1), budget(0)];
  const padding = shape.podPadding !== undefined && {
    initContainers: [{ name: 'setup', image: 'setup', env: [{ name: 'DATA', value: 'x'.repeat(shape.podPadding) }] }],
  };
  const rules = shape.hasRules ? RULES : [{}];
  const pods = rules.map((rule) =>
    stamp({
      metadata: { ...template.pod.metadata, name: `${template.pod.metadata.name}-the-suffix` },
      spec: {
        nodeName: 'the-node',
        ...(template.pod.spec as object),
        ...padding,
        ...rule,
        // A workload cannot have a node for each of more pods than there are nodes.
        ...(replicas >= shape.nodes && valueAt(rule, ['affinity', 'podAntiAffinity']) ? { affinity: undefined } : {}),
      },
      status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
    }),
  );
  const pod = (index: number): string => {
    const owner = Math.floor(index / replicas);
    return (pods[owner % pods.length]?.(owner) ?? '')
      .replace('the-suffix', String(index))
      .replace('the-node', nodes[nodeOfPod(index, shape)]?.metadata.name ?? '')
      .replace('"cpu":"100m"', `"cpu":"${cpuOf(owner)}m"`);
  };
  return new Map<string, Listing>([
    ['nodes', [shape.nodes, (index) => JSON.stringify(nodes[index])]],
    ['deployments', [deployments, stamp(template.deployment)]],
    ['replicasets', [deployments, stamp({ metadata: template.replicaSet.metadata })]],
    [
      'poddisruptionbudgets',
      [shape.hasNoBudgets ? 0 : deployments, (index) => (isBlocking(index, shape) ? blocking : working)(index)],
    ],
    ['pods', [deployments * replicas, pod]],
  ]);
}

function nodesOf(shape: Shape): ReturnType<typeof node>[] {
  const used = new Array<number>(shape.nodes).fill(0);
  for (let pod = 0; pod < shape.deployments * shape.replicas; pod++) {
    const index = nodeOfPod(pod, shape);
    used[index] = (used[index] ?? 0) + cpuOf(Math.floor(pod / shape.replicas));
  }
  return used.map((cpu, index) => {
    const allocatable = {
      cpu: `${shape.spareCpu === undefined ? 32_000 : cpu + shape.spareCpu}m`,
      memory: '64Gi',
      pods: '110',
    };
    const status = { allocatable, capacity: allocatable, conditions: [{ type: 'Ready', status: 'True' }] };
    return { ...node(index, 'general'), status };
  });
}
