import { describe, expect, it } from 'vitest';
import { planObject } from '../../../src/engine/planning/plan.js';
import { planWrite } from '../../../src/engine/updates/plan-write.js';
import { valueAt, withValueAt } from '../../../src/model/json.js';
import type { KubeObject } from '../../../src/model/objects.js';
import {
  controlledBy,
  planAmong,
  policy,
  reasonsOf,
  referenceTo,
  stored,
  viewOf,
  workload,
} from '../../support/planning.js';

const deployment = workload('Deployment', 'web');
const replicaSet = workload('ReplicaSet', 'web', controlledBy(deployment));
const pod = stored('Pod', 'web', { labels: { app: 'web' }, ...controlledBy(replicaSet) });

describe('metadata', () => {
  const setting = (kind: string, spec: object) =>
    policy('MetadataPolicy', 'p', { match: { kinds: [kind] }, labels: { app: 'x' }, onConflict: 'Overwrite', ...spec });
  const widget = (labels: unknown) => stored('Widget', 'w', {}, { template: { metadata: { labels } } });

  it.each([
    ['a label that the controller selects on', pod, 'Pod', 'Object', 'SelectedLabel'],
    ['a template label in the selector', deployment, 'Deployment', 'PodTemplate', 'SelectedLabel'],
    ["a Deployment's ReplicaSet", replicaSet, 'ReplicaSet', 'Object', 'Exempt'],
    ["an existing Job's template", stored('Job', 'j'), 'Job', 'PodTemplate', 'ImmutableTemplate'],
    ['a path through a list', widget([]), 'Widget.example.com', 'PodTemplate', 'NotAMap'],
    ['a value that is no label', widget({ app: '{{ name }}' }), 'Widget.example.com', 'PodTemplate', 'NotRecordable'],
    ['a value that is no text', widget({ app: 5 }), 'Widget.example.com', 'PodTemplate', 'NotRecordable'],
  ])('leaves alone %s', (_, object, kind, target, reason) => {
    const plan = planAmong(object, replicaSet, setting(kind, { target }));
    expect([plan.changes, reasonsOf(plan)]).toEqual([[], [reason]]);
  });

  it('makes in one plan a change that only another change makes safe', () => {
    const selector = { matchLabels: { a: 'x' }, matchExpressions: [{ key: 'b', operator: 'DoesNotExist' }] };
    const adopter = stored('DaemonSet', 'agent', {}, { selector });
    const labels = { a: 'x', b: 'x' };
    expect(planAmong(stored('Pod', 'p'), adopter, setting('Pod', { labels })).object.metadata.labels).toEqual(labels);
  });

  it('removes an annotation for good', () => {
    const object = stored('Pod', 'p', { annotations: { old: 'x' } });
    expect(planAmong(object, setting('Pod', { labels: {}, removeAnnotations: ['old'] })).object).toEqual(
      stored('Pod', 'p'),
    );
  });
});

describe('inheritance', () => {
  const inheriting = (match = {}) =>
    policy('ClusterInheritancePolicy', 'p', {
      match: { kinds: ['Deployment'], ...match },
      annotations: [{ key: 'runmode', default: 'none', allowed: ['none', 'debug'] }],
    });

  it.each([
    ['debug', 'debug'],
    [undefined, 'none'],
    ['forbidden', 'none'],
  ])('a parent with %s gives its pod %s', (value, expected) => {
    const parent = withValueAt(deployment, ['metadata', 'annotations', 'runmode'], value);
    expect(planAmong(pod, parent, replicaSet, inheriting()).object.metadata.annotations?.runmode).toBe(expected);
  });

  it.each([false, true])(
    'a pod whose parent has gone keeps its value only within reach (exhaustive: %s)',
    (exhaustive) => {
      const { object } = planAmong(pod, deployment, replicaSet, inheriting());
      expect(planObject(object, viewOf(inheriting()), { exhaustive }).object).toBe(object);
      expect(planObject(object, viewOf(inheriting({ namespaces: ['bank'] })), { exhaustive }).object).toEqual(pod);
    },
  );
});

describe('node pools', () => {
  const ROLE = 'node-role.kubernetes.io/gpu';
  const gpu = policy('NodePoolLabelSet', 'gpu', { labels: { team: 'ml', [ROLE]: '' } });
  const node = stored('Node', 'n', { labels: { 'chaperone.dev/pool': '', agentpool: 'gpu' } });

  it('a node swaps its labels when it changes pool', () => {
    const moved = withValueAt(planAmong(node, gpu).object, ['metadata', 'labels', 'chaperone.dev/pool'], 'cpu');
    const { object } = planAmong(moved, gpu, policy('NodePoolLabelSet', 'cpu', { labels: { team: 'web' } }));
    expect(object.metadata.labels).toEqual({ 'chaperone.dev/pool': 'cpu', agentpool: 'gpu', team: 'web' });
  });

  it("a kubelet's own request gets no role label, which the reconciler then adds", () => {
    const admitted = planWrite(node, { username: 'system:node:n', groups: ['system:nodes'] }, viewOf(gpu));
    expect(admitted.changes).toMatchObject([{ key: 'team' }]);
    expect(planAmong(admitted.object, gpu).changes).toMatchObject([{ key: ROLE }]);
  });
});

describe('disruption', () => {
  const budgeting = (spec = {}) =>
    policy('ClusterDisruptionPolicy', 'p', { match: { kinds: ['Deployment'] }, ...spec });
  const selector = { matchLabels: { app: 'web' } };

  it.each([
    [{}, {}, 3, { minAvailable: '50%' }],
    [{}, {}, 1, undefined],
    [{ minAvailable: '75%' }, {}, 3, { maxUnavailable: 1 }],
    [{ minAvailable: '75%' }, {}, 4, { minAvailable: '75%' }],
    [{ maxUnavailable: 0, allowBlocking: true }, {}, 3, { maxUnavailable: 0 }],
    [{}, { 'chaperone.dev/max-unavailable': '2' }, 3, { maxUnavailable: 2 }],
    [{}, { 'chaperone.dev/pdb': 'off' }, 3, undefined],
  ])('policy %j with annotations %j at %i replicas gives %j', (spec, annotations, replicas, budget) => {
    const { companions } = planAmong(workload('Deployment', 'web', { annotations }, replicas), budgeting(spec));
    expect(companions[0]?.desired?.spec).toEqual(
      budget && { ...budget, selector, unhealthyPodEvictionPolicy: 'AlwaysAllow' },
    );
  });

  it.each([
    ['stays while all is well', [budgeting()], true],
    ['stays while its policy is paused', [budgeting({ mode: 'Paused' })], true],
    ['goes with its policy', [], false],
    ["gives way to a user's", [budgeting(), stored('PodDisruptionBudget', 'z', {}, { selector: {} })], false],
  ])('a budget of ours %s', (_, others, stays) => {
    const first = planAmong(deployment, budgeting());
    const ours = first.companions.flatMap(({ desired }) => desired ?? []);
    expect(ours).toMatchObject([{ metadata: { name: 'web-deployment-chaperone', ...controlledBy(deployment) } }]);
    const { companions } = planAmong(first.object, ...ours, ...others);
    expect(companions).toMatchObject([{ existing: ours[0], desired: stays ? ours[0] : undefined }]);
  });
});

describe('ownership', () => {
  const database = stored('Database', 'db');
  const deleting = stored('Database', 'db', { deletionTimestamp: '2026-01-01T00:00:00Z' });
  const labels = { app: 'db' };
  const claim = policy('OwnershipClaim', 'c', {
    parent: { kind: 'Database.example.com', name: 'db' },
    children: { kinds: ['ConfigMap'], selector: { matchLabels: labels } },
  });
  const child = stored('ConfigMap', 'c', { labels });
  const adopted = planAmong(child, database, claim).object;
  const controller = [{ ...referenceTo(database), controller: true, blockOwnerDeletion: true }];
  const ownersOf = (object: KubeObject, ...others: KubeObject[]) =>
    valueAt(planAmong(object, ...others).object, ['metadata', 'ownerReferences']);
  const naming = (object: KubeObject, owner: string) =>
    withValueAt(object, ['metadata', 'annotations', 'chaperone.dev/owner'], owner);

  it.each([
    ['adopts a child that matches', child, [database, claim], controller],
    ['adopts none for a parent that is going', child, [deleting, claim], undefined],
    ['releases when it is gone', adopted, [database], undefined],
    ['does not release from a parent that is going', adopted, [deleting], controller],
    ['does not release from a parent that is gone', adopted, [], controller],
  ])('a claim %s', (_, object, others, expected) => {
    expect(ownersOf(object, ...others)).toEqual(expected);
  });

  it.each([
    ['HasController', stored('ConfigMap', 'c', { labels, ...controlledBy(deployment) }), [database, claim]],
    ['OwnershipCycle', child, [stored('Database', 'db', controlledBy(child)), claim]],
    ['OwnerNotFound', naming(child, 'Service/later'), []],
    ['NotRecordable', naming(child, 'Role/a}'), [stored('Role', 'a}', { uid: 'u' })]],
  ])('reports %s and links nothing', (reason, object, others) => {
    const plan = planAmong(object, ...others);
    expect([plan.changes, reasonsOf(plan)]).toEqual([[], [reason]]);
  });

  it("the annotation's plain reference replaces a claim's when that is gone, not when it is paused", () => {
    const both = naming(adopted, 'Database.example.com/db');
    expect(ownersOf(both, database, withValueAt(claim, ['spec', 'mode'], 'Paused'))).toEqual(controller);
    expect(ownersOf(both, database)).toEqual([referenceTo(database)]);
  });
});
