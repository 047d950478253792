import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { deployment, node, policy } from '../../../dev/control-plane/builders.js';
import type { Json } from '../../../dev/control-plane/connection.js';
import { checkDrains } from '../../../src/analysis/drain-check/check.js';
import { summarizePod } from '../../../src/analysis/drain-check/pod-summary.js';
import { DRAIN_REASONS } from '../../../src/analysis/drain-check/report.js';
import { trimForDrain } from '../../../src/analysis/drain-check/snapshot.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { kubectlNames } from '../../../src/model/shell.js';

const NOW = Date.parse('2027-01-01T12:00:00Z');
const READY = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const STARTING = {
  phase: 'Running',
  conditions: [{ type: 'Ready', status: 'False', lastTransitionTime: '2027-01-01T11:59:00Z' }],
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

function check(objects: Json[], { web = {}, n1 = {}, unread = [] }: Json = {}) {
  const pods = objects.filter(({ kind }) => kind === 'Pod');
  const replicas = pods.filter(({ metadata }) => metadata.ownerReferences?.[0].kind === 'ReplicaSet').length;
  const base = deployment('shop', 'web', { replicas, uid: 'Deployment' });
  const metadata = { namespace: 'shop', name: 'web', uid: 'ReplicaSet', ownerReferences: ownedBy('Deployment') };
  const owners = [
    { ...base, ...web, spec: { ...base.spec, ...web.spec } },
    { apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata },
  ];
  const others = [...owners, ...objects.filter(({ kind }) => kind !== 'Pod')];
  return checkDrains({
    nodes: [trimForDrain({ ...node('n1'), ...n1 })],
    pods: pods.map((pod, index) => summarizePod({ ...pod, metadata: { ...pod.metadata, name: `web-${index}` } }, NOW)),
    objects: others.map((object) => (object === SURGE ? object : trimForDrain(object))),
    settings: settingsFrom(),
    unread: new Set(unread),
  }).nodes[0]!;
}

const zero = budget({ maxUnavailable: 0 }, [1, 1, 1]);
const oneOfTwo = budget({ maxUnavailable: 1 }, [1, 1, 2]);
const bothReady = budget({ maxUnavailable: 1 }, [2, 1, 2]);
const silent = { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } };
const daemon = here({ metadata: { ownerReferences: ownedBy('DaemonSet') } });
const daemonSet = { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { namespace: 'shop', name: 'web' } };
const localVolume = {
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name: 'disk' },
  spec: {
    claimRef: { namespace: 'shop', name: 'data' },
    nodeAffinity: {
      required: { nodeSelectorTerms: [{ matchExpressions: [{ key: 'lvm/node', operator: 'In', values: ['n1'] }] }] },
    },
  },
};
const claim = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { namespace: 'shop', name: 'data' },
  spec: { accessModes: ['ReadWriteOnce'] },
};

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
  ['a budget that cannot count', 'Blocked BudgetSyncFailed', [here(), budget({ maxUnavailable: 1 }, [0, 0, 0], 'web', { conditions: [{ reason: 'SyncFailed' }] })]],
  ['a budget that is not counted yet', 'Waits BudgetSpent', [here(), away(), budget({ maxUnavailable: 1 }, [0, 0, 0], 'web', { observedGeneration: 0 })]],
  ['a crashing pod elsewhere', 'Blocked UnhealthyPods', [here(), away(CRASHING), oneOfTwo]],
  ['a starting pod elsewhere', 'Waits BudgetSpent', [here(), away(STARTING), oneOfTwo]],
  ['a pod that a quota refuses', 'Blocked UnhealthyPods', [here(), oneOfTwo], { web: { spec: { replicas: 2 }, status: { conditions: [{ type: 'ReplicaFailure', status: 'True' }] } } }],
  ['a crashing pod under a budget that is met', 'Drains', [here({ status: CRASHING }), away(), oneOfTwo]],
  ['a crashing pod under one that is not', 'Blocked UnhealthyPods', [here({ status: CRASHING }), budget({ minAvailable: 1 }, [0, 1, 1])]],
  ['the same with no pod desired', 'Blocked UnhealthyPods', [here({ status: CRASHING }), budget({ maxUnavailable: 1 }, [0, 0, 1])]],
  ['the same with AlwaysAllow', 'Drains', [here({ status: CRASHING }), budget({ minAvailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' }, [0, 1, 1])]],
  ['two pods of one budget', 'Waits BudgetSpent', [here(), here(), bothReady]],
  ['two that are pinned', 'Blocked BlockingBudget', [here({ spec: PINNED }), here({ spec: PINNED }), bothReady]],
  ['two that are pinned and tolerate a cordon', 'Waits BudgetSpent', [...[1, 2].map(() => here({ spec: { ...PINNED, tolerations: [{ operator: 'Exists' }] } })), bothReady]],
  ['two with a local volume', 'Blocked BlockingBudget', [here({ spec: CLAIM }), here({ spec: CLAIM }), localVolume, bothReady]],
  ['two bare pods', 'Blocked BlockingBudget BlockingBudget BarePod BarePod', [bare(), bare(), budget({ minAvailable: 1 }, [2, 1, 2])]],
  ['surge for the only pod', 'Waits Surge', [here(), SURGE]],
  ['surge past a blocking budget', 'Waits Surge', [here(), away(), budget({ maxUnavailable: 0 }, [2, 2, 2]), SURGE]],
  ['surge that is not needed', 'Drains', [here(), away(), bothReady, SURGE]],
  ['surge that is not enough', 'Blocked BlockingBudget', [here(), budget({ minAvailable: 2 }, [1, 2, 1]), SURGE]],
  ['surge for pods that go together', 'Waits Surge Downtime', [here(), here(), SURGE]],
  ['surge with nowhere to go', 'Blocked BlockingBudget', [here({ spec: PINNED }), zero, SURGE]],
  ['surge under way', 'Waits BudgetSpent Surge', [here({ metadata: { ownerReferences: ownedBy('Deployment') } }), away(STARTING), zero, SURGE]],
  ['surge skipped for Recreate', 'Drains Downtime', [here(), SURGE], { web: { spec: { strategy: { type: 'Recreate' } } } }],
  ['surge skipped for a claim', 'Blocked BlockingBudget', [here({ spec: CLAIM }), claim, zero, SURGE]],
  ['a silent kubelet', 'Blocked NodeUnreachable', [here(), away()], { n1: silent }],
  ['a node that is out of service', 'Drains', [here(), away()], { n1: { ...silent, spec: { taints: [{ key: 'node.kubernetes.io/out-of-service' }] } } }],
  ['a long grace period', 'Waits LongGracePeriod', [here({ spec: { terminationGracePeriodSeconds: 3600 } }), away()]],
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
    ["a Job's pod", /"minAvailable":0,/, [here({ metadata: { ownerReferences: [{ ...ownedBy('Job')[0], apiVersion: 'batch/v1' }] } }), budget({ minAvailable: 1 }, [1, 1, 1])]],
    ['part of a Deployment', /"minAvailable":0,/, [here(), here({ metadata: { labels: {} } }), budget({ minAvailable: 1 }, [1, 1, 1])]],
    ['a budget with no amount', /"minAvailable":1,/, [here(), away(), budget({}, [2, 0, 0])]],
    ['two budgets, of which the first allows nothing', /delete pdb a -n/, [here(), budget({ maxUnavailable: 0 }, [1, 1, 1], 'a'), oneOfTwo]],
    ['two budgets, of which the last is wider', /delete pdb web -n/, [here(), oneOfTwo, budget({ maxUnavailable: 1, selector: {} }, [1, 0, 1], 'z')]],
    ['downtime under a loose budget', /edit pdb web/, [here(), here(), budget({ minAvailable: 0 }, [2, 0, 2])]],
    ['downtime with one replica', /--replicas=2$/, [here()]],
    ['downtime with three replicas', /Ready on another node$/, [here(), away(CRASHING), away(CRASHING)]],
  ])('gives a fix that suits %s', (_, fix, objects, options) => {
    expect(check(objects, options).findings[0]?.fix).toMatch(fix);
  });

  it('has a case and a row in the docs for every reason', () => {
    const page = readFileSync(new URL('../../../docs/drain-check.md', import.meta.url), 'utf8');
    const tested = CASES.flatMap(([, expected]) => expected.split(' '));
    expect(
      Object.keys(DRAIN_REASONS).filter((reason) => !tested.includes(reason) || !page.includes(`| \`${reason}\``)),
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
