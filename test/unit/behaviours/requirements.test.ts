import { describe, expect, it } from 'vitest';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import type { WriteRequest } from '../../../src/engine/contract/subject.js';
import { unknown } from '../../../src/engine/contract/view.js';
import { planObject } from '../../../src/engine/planning/plan.js';
import { reviewPolicy, reviewWrite } from '../../../src/engine/planning/review.js';
import { compilePolicy } from '../../../src/engine/policies/compile.js';
import { formatFault } from '../../../src/model/faults.js';
import type { KubeObject, StringMap } from '../../../src/model/objects.js';
import { ALICE, controlledBy, planAmong, policy, stored, viewOf } from '../../support/planning.js';

const TEAM = { team: 'a' };
const denying = (kind: string, values?: string[]) =>
  policy('ClusterMetadataPolicy', 'billing', {
    match: { kinds: [kind] },
    require: { labels: [{ key: 'team', ...(values && { values }) }], action: 'Deny' },
  });
const refusals = (object: KubeObject, request: Partial<WriteRequest>, ...others: KubeObject[]) =>
  reviewWrite(object, { ...ALICE, ...request }, viewOf(...others)).faults.map(formatFault);
const reviewOf = (kind: string, spec: object) => {
  const view = viewOf();
  return reviewPolicy(compilePolicy(policy(kind, 'trial', spec), BEHAVIOURS, view.settings), view);
};

describe('Deny', () => {
  it("lets an operator create its next replica's claim", () => {
    const database = stored('Database', 'db');
    const rule = denying('PersistentVolumeClaim');
    expect(refusals(stored('PersistentVolumeClaim', 'db-2', controlledBy(database)), {}, rule, database)).toEqual([]);
    expect(refusals(stored('PersistentVolumeClaim', 'db-2'), {}, rule)).toHaveLength(1);
  });

  it.each([
    ['system:serviceaccount:kube-system:root-ca-cert-publisher', 0],
    ['system:apiserver', 0],
    ['system:serviceaccount:shop:deploy-controller', 1],
    ['system:apiserver-admin', 1],
  ])('gives %s %i refusals', (username, count) => {
    expect(refusals(stored('ConfigMap', 'kube-root-ca.crt'), { username }, denying('ConfigMap'))).toHaveLength(count);
  });

  it('lets Helm roll any kind back, but not create one that falls short', () => {
    const [object, oldObject] = [stored('Service', 'web'), stored('Service', 'web', { labels: TEAM })];
    const rule = denying('Service');
    expect(refusals(object, { oldObject, fieldManager: 'helm' }, rule)).toEqual([]);
    expect(refusals(object, { oldObject, fieldManager: 'kubectl-edit' }, rule)).toHaveLength(1);
    expect(refusals(object, { fieldManager: 'helm' }, rule)).toHaveLength(1);
  });

  const template = (labels: StringMap, image: string) => ({
    template: { metadata: { labels }, spec: { containers: [{ name: 'app', image }] } },
  });
  const revisions = (owner: KubeObject, hashLabel: string, ...labelSets: StringMap[]) =>
    labelSets.map((labels, index) =>
      stored('ReplicaSet', `web-${index}`, controlledBy(owner), template({ ...labels, [hashLabel]: `${index}` }, 'v1')),
    );

  it("lets a custom workload's undo through", () => {
    const oldObject = stored('Rollout', 'web', {}, template(TEAM, 'v2'));
    const world = [denying('Pod'), oldObject, ...revisions(oldObject, 'rollouts-pod-template-hash', {}, TEAM)];
    expect(refusals(stored('Rollout', 'web', {}, template({}, 'v1')), { oldObject }, ...world)).toEqual([]);
    expect(refusals(stored('Rollout', 'web', {}, template({ new: 'x' }, 'v3')), { oldObject }, ...world)).toHaveLength(
      1,
    );
  });

  it("does not take a new image that drops the workload's own label for an undo", () => {
    const oldObject = stored('Deployment', 'web', { labels: TEAM }, template({}, 'v2'));
    const world = [denying('Deployment'), ...revisions(oldObject, 'pod-template-hash', {}, {})];
    expect(refusals(stored('Deployment', 'web', {}, template({}, 'v3')), { oldObject }, ...world)).toHaveLength(1);
  });

  it('lists ten of many values', () => {
    const values = Array.from({ length: 500 }, (_, index) => `cc-${index}`);
    expect(refusals(stored('Service', 'web'), {}, denying('Service', values))[0]).toMatch(
      /"cc-9" or 490 more in the policy$/,
    );
  });
});

describe('a policy', () => {
  it.each([
    [[{ key: 'note', values: [`*${'a'.repeat(250)}*`] }], 'annotations[0].values: may have'],
    [
      [{ key: 'note', values: Array.from({ length: 33 }, (_, index) => `*a${index}*`) }],
      'annotations[0].values: may have',
    ],
    [[{ key: 'note' }, { key: 'note' }], 'annotations[1].key: is listed twice'],
  ])('cannot make the search of an annotation slow (%#)', (annotations, fault) => {
    const { faults } = reviewOf('MetadataPolicy', { match: { kinds: ['Pod'] }, require: { annotations } });
    expect(faults.map(formatFault)).toEqual([expect.stringContaining(fault)]);
  });

  it("is warned of a template in a budget's annotations", () => {
    const spec = { match: { kinds: ['Deployment'] }, annotations: { of: '{{request.object.metadata.name}}' } };
    expect(reviewOf('ClusterDisruptionPolicy', spec).warnings).toEqual([expect.stringContaining('like a template')]);
  });
});

describe('adoptExisting', () => {
  const adopted = (object: KubeObject, more: object = {}, ...others: KubeObject[]) => {
    const spec = { match: { kinds: [object.kind] }, labels: TEAM, adoptExisting: true, ...more };
    return planAmong(object, policy('ClusterMetadataPolicy', 'adopt', spec), ...others).edits.map(({ key }) => key);
  };

  it('leaves the key of a pod whose controller cannot be seen', () => {
    expect(adopted(stored('Pod', 'web', { labels: TEAM }))).toEqual(['team']);
    for (const kind of ['ReplicaSet', 'Database'])
      expect(adopted(stored('Pod', 'web', { labels: TEAM, ...controlledBy(stored(kind, 'web')) }))).toEqual([]);
  });

  it('leaves a label that a policy would no longer see', () => {
    const namespace = stored('Namespace', 'shop', { labels: TEAM });
    expect(adopted(namespace)).toEqual(['team']);
    expect(adopted(namespace, { match: { kinds: ['Namespace'], namespaceSelector: { matchLabels: TEAM } } })).toEqual(
      [],
    );
    expect(adopted(namespace, { labelsFrom: [{ key: 'owner', namespaceLabel: 'team' }] })).toEqual(['owner']);
    const byLabel = { match: { kinds: ['Deployment'] }, parentLabel: 'team', annotations: [{ key: 'runmode' }] };
    const inheriting = policy('ClusterInheritancePolicy', 'runmode', byLabel);
    expect(adopted(stored('Pod', 'web', { labels: TEAM }), {}, inheriting)).toEqual([]);
  });
});

describe('expiry', () => {
  const expiring = (keys: string[]) =>
    stored('Deployment', 'web', {
      annotations: { 'chaperone.dev/expires': keys.map((key) => `${key}=2020-01-01T00:00:00Z`).join(',') },
    });

  it('takes 32 keys at most', () => {
    const keys = Array.from({ length: 33 }, (_, index) => `key-${index}`);
    expect(refusals(expiring(keys.slice(1)), {})).toEqual([]);
    expect(refusals(expiring(keys), {})).toEqual([expect.stringContaining('up to 32 keys')]);
  });

  it('does not call a key uninherited while its namespace cannot be read', () => {
    const match = { kinds: ['Deployment'], namespaceSelector: { matchLabels: TEAM } };
    const view = viewOf(policy('ClusterInheritancePolicy', 'runmode', { match, annotations: [{ key: 'runmode' }] }));
    view.get = view.getLive = () => unknown('the cache lags');
    const { skips, changes } = planObject(expiring(['runmode']), view);
    expect([skips.map(({ severity }) => severity), changes]).toEqual([['unknown'], []]);
  });
});
