import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { deployment, node, policy, statefulSet } from '../../../dev/control-plane/builders.js';
import type { Json } from '../../../dev/control-plane/connection.js';
import { checkDrains } from '../../../src/analysis/drain-check/check.js';
import { DRAIN_REASONS } from '../../../src/analysis/drain-check/report.js';
import { factsOf } from '../../../src/drain/facts.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { kubectlNames } from '../../../src/model/shell.js';

const NOW = Date.parse('2027-01-01T12:00:00Z');
const READY = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const STARTING = {
  phase: 'Running',
  conditions: [{ type: 'Ready', status: 'False', lastTransitionTime: '2027-01-01T11:59:00Z' }],
};
const STANDBY = {
  phase: 'Running',
  conditions: [{ type: 'Ready', status: 'False', lastTransitionTime: '2027-01-01T11:00:00Z' }],
};
const CRASHING = { ...STARTING, containerStatuses: [{ state: { waiting: { reason: 'CrashLoopBackOff' } } }] };
const SURGE = policy('ClusterDisruptionPolicy', 'surge', { match: { kinds: ['Deployment'] }, surge: {} });
const CLAIM = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
const PINNED = { nodeSelector: { 'kubernetes.io/hostname': 'n1' } };
const ownedBy = (kind: string) => [{ apiVersion: 'apps/v1', kind, name: 'web', uid: kind, controller: true }];

/** A Ready pod of `web` on the node that is checked, unless the arguments say otherwise. */
function here({ metadata, spec, status = READY }: Json = {}): Json {
  const own = { namespace: 'shop', labels: { app: 'web' }, ownerReferences: ownedBy('ReplicaSet'), ...metadata };
  return { apiVersion: 'v1', kind: 'Pod', metadata: own, spec: { nodeName: 'n1', ...spec }, status };
}
const away = (status: Json = READY) => here({ spec: { nodeName: 'n2' }, status });
const bare = () => here({ metadata: { ownerReferences: undefined } });

function budget(
  spec: Json,
  [currentHealthy, desiredHealthy, expectedPods]: number[],
  name = 'web',
  status: Json = {},
): Json {
  const disruptionsAllowed = expectedPods ? Math.max(0, currentHealthy! - desiredHealthy!) : 0;
  return {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { namespace: 'shop', name, generation: 1 },
    spec: { selector: { matchLabels: { app: 'web' } }, ...spec },
    status: { observedGeneration: 1, currentHealthy, desiredHealthy, expectedPods, disruptionsAllowed, ...status },
  };
}

function machine(name: string): Json {
  const labels = { 'kubernetes.io/hostname': name, 'lvm/node': name };
  return { ...node(name, { labels }), status: { allocatable: { pods: '10' } } };
}

function check(objects: Json[], { web = {}, n1 = {}, unread = [], installation = {} }: Json = {}) {
  const pods = objects.filter(({ kind }) => kind === 'Pod');
  const replicas = pods.filter(({ metadata }) => metadata.ownerReferences?.[0].kind === 'ReplicaSet').length;
  const base = deployment('shop', 'web', { replicas, uid: 'Deployment' });
  const metadata = { namespace: 'shop', name: 'web', uid: 'ReplicaSet', ownerReferences: ownedBy('Deployment') };
  const owners = [
    { ...base, ...web, spec: { ...base.spec, ...web.spec } },
    { apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata },
  ];
  const others = [...owners, ...objects.filter(({ kind }) => kind !== 'Pod')];
  const given = machine('n1');
  const drained = {
    ...given,
    ...n1,
    metadata: { ...given.metadata, ...n1.metadata },
    status: { ...given.status, ...n1.status },
  };
  const named = pods.map((pod, index) => ({ ...pod, metadata: { ...pod.metadata, name: `web-${index}` } }));
  const facts = factsOf([machine('n2'), ...others, ...named], NOW, new Set<string>(unread));
  return checkDrains(facts, [drained], { settings: settingsFrom(), ...installation }).nodes[0]!;
}

const zero = budget({ maxUnavailable: 0 }, [1, 1, 1]);
const oneOfTwo = budget({ maxUnavailable: 1 }, [1, 1, 2]);
const bothReady = budget({ maxUnavailable: 1 }, [2, 1, 2]);
const cordoned = { ...machine('n2'), spec: { unschedulable: true } };
const primary = here({ metadata: { labels: { app: 'web', role: 'primary' } } });
const onPrimary = budget({ minAvailable: 1, selector: { matchLabels: { role: 'primary' } } }, [1, 1, 1]);
const jobPod = (nodeName: string) =>
  here({ metadata: { ownerReferences: [{ ...ownedBy('Job')[0], apiVersion: 'batch/v1' }] }, spec: { nodeName } });
const NOTE = JSON.stringify({
  uid: 'pod',
  by: 'ClusterDisruptionPolicy/surge',
  since: '2027-01-01T11:59:00Z',
  until: '2027-01-01T12:09:00Z',
  available: 1,
  replicaSet: { name: 'web', uid: 'ReplicaSet' },
});
const released = (note?: string) =>
  here({
    metadata: {
      uid: 'pod',
      labels: { app: 'web', 'pod-template-hash': 'abc' },
      annotations: note && { 'chaperone.dev/replacing': note },
      ownerReferences: ownedBy('Deployment'),
    },
  });
const SPREAD = {
  topologySpreadConstraints: [
    {
      topologyKey: 'kubernetes.io/hostname',
      whenUnsatisfiable: 'DoNotSchedule',
      maxSkew: 1,
      nodeTaintsPolicy: 'Honor',
      labelSelector: { matchLabels: { app: 'web' } },
    },
  ],
};
const EXCLUDED = { installation: { settings: settingsFrom({ excludeNamespace: ['shop'] }) } };
const silent = { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } };
const daemon = here({ metadata: { ownerReferences: ownedBy('DaemonSet') } });
const daemonSet = { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { namespace: 'shop', name: 'web' } };
const localVolume = {
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name: 'disk' },
  spec: {
    nodeAffinity: {
      required: { nodeSelectorTerms: [{ matchExpressions: [{ key: 'lvm/node', operator: 'In', values: ['n1'] }] }] },
    },
  },
};
const claim = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { namespace: 'shop', name: 'data' },
  spec: { accessModes: ['ReadWriteOnce'], volumeName: 'disk' },
};

const sharedDisk = [
  { ...claim, spec: { ...claim.spec, accessModes: ['ReadWriteMany'] } },
  { ...localVolume, spec: {} },
];
const onKarpenter = { n1: { metadata: { labels: { 'karpenter.sh/nodepool': 'general' } } } };
const full = { ...machine('n2'), status: {} };

// prettier-ignore
const CASES: [name: string, expected: string, objects: Json[], options?: Json][] = [
  ['a budget with room', 'Drains', [here(), away(), bothReady]],
  ['a budget that allows nothing', 'Blocked BlockingBudget', [here(), zero]],
  ['an empty selector', 'Blocked BlockingBudget', [here(), budget({ minAvailable: 1, selector: {} }, [1, 1, 1])]],
  ['no selector', 'Drains Downtime', [here(), budget({ minAvailable: 1, selector: undefined }, [0, 1, 0])]],
  ['a percentage of bare pods', 'Blocked BlockingBudget BarePod', [bare(), budget({ minAvailable: '1%' }, [1, 0, 0])]],
  ['two budgets', 'Blocked MultipleBudgets', [here(), away(), bothReady, budget({ minAvailable: 0 }, [2, 0, 2], 'more'), SURGE]],
  ['a Pending pod', 'Drains', [here({ status: { phase: 'Pending' } }), zero, budget({}, [0, 0, 0], 'more')]],
  ['a finished pod', 'Drains', [here({ status: { phase: 'Succeeded' } }), zero]],
  ['a terminating pod', 'Drains', [here({ metadata: { deletionTimestamp: '2027-01-01T12:00:00Z' } }), zero]],
  ['a pod that never goes', 'Blocked StuckTerminating', [here({ metadata: { deletionTimestamp: '2027-01-01T11:00:00Z' } })]],
  ['a mirror pod', 'Drains', [here({ metadata: { annotations: { 'kubernetes.io/config.mirror': '' } } }), zero]],
  ["a DaemonSet's pod", 'Drains', [daemon, daemonSet, zero]],
  ['a pod whose DaemonSet is gone', 'Drains BarePod', [daemon]],
  ['a budget that cannot count', 'Blocked BudgetSyncFailed', [here(), budget({ maxUnavailable: 1 }, [0, 0, 0], 'web', { conditions: [{ type: 'DisruptionAllowed', reason: 'SyncFailed' }] })]],
  ['a budget that is not counted yet', 'Waits BudgetSpent', [here(), away(), budget({ maxUnavailable: 1 }, [0, 0, 0], 'web', { observedGeneration: 0 })]],
  ['a crashing pod elsewhere', 'Blocked UnhealthyPods', [here(), away(CRASHING), oneOfTwo]],
  ['a starting pod elsewhere', 'Waits BudgetSpent', [here(), away(STARTING), oneOfTwo]],
  ['a pod that a quota refuses', 'Blocked UnhealthyPods', [here(), oneOfTwo], { web: { spec: { replicas: 2 }, status: { conditions: [{ type: 'ReplicaFailure', status: 'True' }] } } }],
  ['a crashing pod under a budget that is met', 'Drains', [here({ status: CRASHING }), away(), oneOfTwo]],
  ['a crashing pod under one that is not', 'Blocked UnhealthyPods', [here({ status: CRASHING }), budget({ minAvailable: 1 }, [0, 1, 1])]],
  ['the same with no pod desired', 'Blocked UnhealthyPods', [here({ status: CRASHING }), budget({ maxUnavailable: 1 }, [0, 0, 1])]],
  ['the same with AlwaysAllow', 'Drains', [here({ status: CRASHING }), budget({ minAvailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' }, [0, 1, 1])]],
  ['two pods of one budget', 'Waits BudgetSpent', [here(), here(), bothReady]],
  ['two that are pinned', 'Blocked NoPlace', [here({ spec: PINNED }), here({ spec: PINNED }), bothReady]],
  ['two that are pinned and tolerate a cordon', 'Waits BudgetSpent ToleratesCordon', [...[1, 2].map(() => here({ spec: { ...PINNED, tolerations: [{ operator: 'Exists' }] } })), bothReady]],
  ['two with a local volume', 'Blocked NoPlace', [here({ spec: CLAIM }), here({ spec: CLAIM }), claim, localVolume, bothReady]],
  ['two bare pods', 'Blocked BlockingBudget BlockingBudget BarePod BarePod', [bare(), bare(), budget({ minAvailable: 1 }, [2, 1, 2])]],
  ['surge for the only pod', 'Waits Surge', [here(), SURGE]],
  ['surge past a blocking budget', 'Waits Surge', [here(), away(), budget({ maxUnavailable: 0 }, [2, 2, 2]), SURGE]],
  ['surge that is not needed', 'Drains', [here(), away(), bothReady, SURGE]],
  ['surge that is not enough', 'Blocked BlockingBudget', [here(), budget({ minAvailable: 2 }, [1, 2, 1]), SURGE]],
  ['surge for pods that go together', 'Waits Surge', [here(), here(), SURGE]],
  ['surge for a pod whose sibling is on a cordoned node', 'Waits Surge', [here(), away(), cordoned, machine('n3'), SURGE]],
  ['the same where another pod could draw on their budget first', 'Waits Surge', [jobPod('n1'), here(), away(), cordoned, budget({ minAvailable: 1 }, [3, 1, 3]), machine('n3'), SURGE]],
  ['no surge for one whose sibling stays', 'Drains', [here(), away(), SURGE]],
  ['surge for a budget on one pod of three', 'Unknown OperatorBudget', [primary, away(), away(), onPrimary, SURGE]],
  ['surge for a budget with no amount', 'Blocked BlockingBudget', [here(), budget({}, [1, 0, 0]), SURGE]],
  ['surge where only the leader is Ready', 'Blocked UnhealthyPods', [here(), away(STANDBY), budget({ minAvailable: '50%' }, [1, 1, 2]), SURGE]],
  ['a leader and its standby on one node', 'Blocked UnhealthyPods', [here(), here({ status: STANDBY }), budget({ minAvailable: 1 }, [1, 1, 2]), SURGE]],
  ['surge that excluded claims rule out', 'Drains Downtime', [here({ spec: CLAIM }), ...sharedDisk, SURGE], { installation: { excludedKinds: ['PersistentVolumeClaim'] } }],
  ['surge with no webhook on evictions', 'Blocked BlockingBudget', [here(), zero, SURGE], { installation: { settings: settingsFrom({ evictions: false }) } }],
  ["Karpenter's annotation that a surge left behind", 'Drains DoNotDisrupt', [here({ metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true', 'chaperone.dev/added': 'karpenter.sh/do-not-disrupt' } } }), away()]],
  ['a pod that was left released', 'Drains ReleasedPod', [released(), away()]],
  ["a worker that names the Deployment as its controller, as Flink's do", 'Drains', [here({ metadata: { ownerReferences: ownedBy('Deployment') } }), away(), SURGE]],
  ["a budget over a Job's pod", 'Blocked BudgetSyncFailed', [here(), away(), jobPod('n2'), bothReady]],
  ['a crashing pod whose replacement crashes too', 'Blocked UnhealthyPods', [here(), here({ status: CRASHING }), budget({ minAvailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' }, [1, 1, 2])]],
  ['surge with nowhere to go', 'Blocked BlockingBudget NoPlace', [here({ spec: PINNED }), zero, SURGE]],
  ['surge under way', 'Waits Surge', [released(NOTE), away(STARTING), zero, SURGE]],
  ['surge skipped for Recreate', 'Drains Downtime', [here(), SURGE], { web: { spec: { strategy: { type: 'Recreate' } } } }],
  ['surge skipped for a claim', 'Blocked BlockingBudget', [here({ spec: CLAIM }), claim, { ...localVolume, spec: {} }, zero, SURGE]],
  ['a pod with no room elsewhere', 'Strands NoPlace', [here(), away(), full]],
  ['the same under Karpenter', 'Waits NeedsNode', [here(), away(), full, { apiVersion: 'karpenter.sh/v1', kind: 'NodePool', metadata: { name: 'general' } }], onKarpenter],
  ['a budget that allows nothing under Karpenter', 'Blocked DrainerRefuses Surge', [here(), zero, SURGE], onKarpenter],
  ['another scheduler', 'Unknown NotJudged', [here({ spec: { schedulerName: 'volcano' } }), away()]],
  ['a silent kubelet', 'Blocked NodeUnreachable', [here(), away()], { n1: silent }],
  ['a node that is out of service', 'Drains', [here(), away()], { n1: { ...silent, spec: { taints: [{ key: 'node.kubernetes.io/out-of-service' }] } } }],
  ['a long grace period', 'Waits LongGracePeriod', [here({ spec: { terminationGracePeriodSeconds: 3600 } }), away()]],
  ['a pod from before the shutdown delay', 'Drains NoShutdownDelay', [here(), away(), policy('ClusterDisruptionPolicy', 'delay', { match: { kinds: ['Deployment'] }, shutdownDelay: '5s' })]],
  ['an emptyDir', 'Drains LocalStorage', [here({ spec: { volumes: [{ name: 'cache', emptyDir: {} }] } }), away()]],
  ["Karpenter's annotation", 'Drains DoNotDisrupt', [here({ metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } }), away()]],
  ["cluster-autoscaler's, on the node", 'Drains DoNotDisrupt', [], { n1: node('n1', { annotations: { 'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true' } }) }],
  ['too few rights', 'Unknown', [], { unread: ['PodDisruptionBudget'] }],
  ['too few rights, and a block all the same', 'Blocked BlockingBudget', [here(), zero], { unread: ['StatefulSet'] }],
];

describe('drain-check', () => {
  it.each(CASES)('%s: %s', (_, expected, objects, options) => {
    const { verdict, findings } = check(objects, options);
    expect([verdict, ...findings.map(({ reason }) => reason)].join(' ')).toBe(expected);
  });

  it("gives one finding for a workload's pods", () => {
    expect(check([here(), here(), bothReady]).findings).toMatchObject([
      {
        severity: 'waits',
        pod: 'shop/web-0',
        pods: ['shop/web-0', 'shop/web-1'],
        workload: 'Deployment/shop/web',
        budgets: ['web'],
      },
    ]);
  });

  // prettier-ignore
  it.each<[name: string, fix: RegExp, objects: Json[], options?: Json]>([
    ['a whole Deployment', /"minAvailable":null,"maxUnavailable":1/, [here(), zero]],
    ['a bare pod', /"minAvailable":0,"maxUnavailable":null/, [bare(), budget({ minAvailable: 1 }, [1, 1, 1])]],
    ["a workload and a Job's pod", /"minAvailable":1,"maxUnavailable":null/, [here(), away(), jobPod('n2'), budget({ minAvailable: 3 }, [3, 3, 3])]],
    ['a primary', /^do not edit the budget/, [primary, away(), onPrimary]],
    ["an operator's budget", /^do not edit the budget/, [here(), { ...zero, metadata: { ...zero.metadata, ownerReferences: [{ apiVersion: 'example.com/v1', kind: 'Cluster', name: 'db' }] } }]],
    ['pods that a patch would not get off the node', /^no single change/, [here({ spec: PINNED }), here({ spec: PINNED }), budget({ maxUnavailable: 0 }, [2, 2, 2])]],
    ['two budgets that each have pods of their own', /^narrow or delete/, [primary, away(), bothReady, { ...onPrimary, metadata: { ...onPrimary.metadata, name: 'primary' } }]],
    ['two budgets, of which one guards a primary', /^narrow or delete/, [primary, away(), bothReady, { ...onPrimary, metadata: { ...onPrimary.metadata, name: 'primary' }, spec: { minAvailable: 1, selector: { matchLabels: primary.metadata.labels } } }]],
    ['a pod that was left released', /^kubectl delete pod web-0/, [released(), away()]],
    ['a budget with no amount', /"maxUnavailable":1/, [here(), away(), budget({}, [2, 0, 0])]],
    ['two budgets, of which the first allows nothing', /delete pdb a -n/, [here(), budget({ maxUnavailable: 0 }, [1, 1, 1], 'a'), oneOfTwo]],
    ['two budgets, of which the last is wider', /delete pdb web -n/, [here(), oneOfTwo, budget({ maxUnavailable: 1, selector: {} }, [1, 0, 1], 'z')]],
    ['downtime under a loose budget', /have the budget web keep one/, [here(), here(), budget({ minAvailable: 0 }, [2, 0, 2])]],
    ['downtime with one replica', /ClusterDisruptionPolicy that has surge$/, [here()]],
    ['the same where no policy can apply', /^run a second pod/, [here()], EXCLUDED],
    ['the same for pods that are made to be spread', /--replicas=2$/, [here({ spec: SPREAD })], EXCLUDED],
    ['the same under Recreate', /^plan for a short outage/, [here({ spec: SPREAD })], { ...EXCLUDED, web: { spec: { strategy: { type: 'Recreate' } } } }],
    ['the same with a claim', /^plan for a short outage/, [here({ spec: { ...SPREAD, ...CLAIM } }), ...sharedDisk], EXCLUDED],
    ['the same for a StatefulSet', /^plan for a short outage/, [here({ metadata: { ownerReferences: ownedBy('StatefulSet') }, spec: SPREAD }), statefulSet('shop', 'web', { uid: 'StatefulSet' })]],
    ['downtime with three replicas', /Ready on another node$/, [here(), away(CRASHING), away(CRASHING)]],
  ])('gives a fix that suits %s', (_, fix, objects, options) => {
    expect(check(objects, options).findings[0]?.fix).toMatch(fix);
  });

  it('says so when a fix lets a workload go down', () => {
    const loose = budget({ minAvailable: 0, selector: {} }, [2, 0, 2], 'loose');
    expect(check([here(), here(), bothReady, loose]).findings).toMatchObject([
      {
        message: expect.stringMatching(/; after the fix, Deployment\/shop\/web is down while it moves$/),
        fix: 'kubectl delete pdb web -n shop',
      },
    ]);
    expect(check([here(), away(), bothReady, loose]).findings[0]?.message).not.toContain('down');
  });

  it('says so too when that would happen on another node', () => {
    const elsewhere = here({ spec: { nodeName: 'n2' }, metadata: { ownerReferences: ownedBy('StatefulSet') } });
    const database = statefulSet('shop', 'web', { uid: 'StatefulSet' });
    const { findings } = check([here(), away(), elsewhere, database, budget({ maxUnavailable: 0 }, [3, 3, 3])]);
    expect(findings[0]?.message).toMatch(/; after the fix, StatefulSet\/shop\/web is down while it moves$/);
  });

  it('has a case and an entry in the docs for every reason', () => {
    const page = readFileSync(new URL('../../../docs/drain-check.md', import.meta.url), 'utf8');
    const tested = CASES.flatMap(([, expected]) => expected.split(' '));
    expect(
      Object.keys(DRAIN_REASONS).filter((reason) => !tested.includes(reason) || !page.includes(`- \`${reason}\``)),
    ).toEqual([]);
  });

  it.each(['a b', "it's", '$(echo x)', '--all'])('keeps the name %s one argument of a fix', (name) => {
    const words = execFileSync('sh', ['-c', `printf '%s\\n' ${kubectlNames('pdb', [name])}`], { encoding: 'utf8' });
    expect(words).toBe(`pdb/${name}\n`);
    expect(check([here(), budget({ maxUnavailable: 0 }, [1, 1, 1], name)]).findings[0]?.fix).toContain(
      kubectlNames('pdb', [name]),
    );
  });
});
