/** Corners in which a reference could lose data, or a budget could block a drain. */
import { describe, expect, it } from 'vitest';
import { customResourceDefinition } from '../../../dev/control-plane/builders.js';
import { formatLedger } from '../../../src/engine/ledger/ledger.js';
import { planWrite } from '../../../src/engine/updates/plan-write.js';
import { withValueAt } from '../../../src/model/json.js';
import { LAST_APPLIED_ANNOTATION, LEDGER_ANNOTATION, OWNER_ANNOTATION } from '../../../src/model/names.js';
import { ALICE, controlledBy, planAmong, policy, reasonsOf, stored, viewOf, workload } from '../../support/planning.js';

const meta = (object: any, field: string, value: unknown) => withValueAt(object, ['metadata', field], value);
const annotate = (object: any, key: string, value: unknown) =>
  withValueAt(object, ['metadata', 'annotations', key], value);

describe('companion budgets', () => {
  const rule = policy('ClusterDisruptionPolicy', 'half', { match: { kinds: ['Deployment', 'Herd.example.com'] } });
  const web = workload('Deployment', 'web');
  const budget: any = planAmong(web, rule).companions[0]!.desired;
  const single = workload('Deployment', 'web', {}, 1);
  const herds = customResourceDefinition('Herd', { scale: true });
  const herd = {
    ...stored('Herd', 'cows', {}, { replicas: 2, selector: { disk: 'ssd' } }),
    status: { selector: 'app=inner' },
  };

  it('does not take a user’s budget for ours because a mark was written on it', () => {
    const ledger = formatLedger('PodDisruptionBudget', [], {
      name: 'mine',
      of: 'Deployment/none',
      by: 'ClusterDisruptionPolicy/x',
    });
    expect(planAmong(annotate(stored('PodDisruptionBudget', 'mine'), LEDGER_ANNOTATION, ledger)).companions).toEqual(
      [],
    );
    expect(planAmong(budget).companions).toMatchObject([{ existing: budget, desired: undefined }]);
  });

  it('loosens the budget of a workload whose ledger is unreadable', () => {
    const { companions } = planAmong(annotate(single, LEDGER_ANNOTATION, '{"v":2}'), rule, budget);
    expect(companions[0]?.desired?.spec).toMatchObject({ maxUnavailable: 1, minAvailable: undefined });
  });

  it('gives way to a user’s budget while its workload waits on a finalizer', () => {
    const theirs = stored('PodDisruptionBudget', 'theirs', {}, { selector: {} });
    const { companions } = planAmong(meta(web, 'deletionTimestamp', '2026-01-01T00:00:00Z'), rule, budget, theirs);
    expect(companions).toMatchObject([{ existing: budget, desired: undefined }]);
  });

  it('empties a withdrawn budget that a finalizer keeps, once', () => {
    const emptied: any = planAmong(single, rule, meta(budget, 'deletionTimestamp', '2026-01-01T00:00:00Z'))
      .companions[0]!.desired;
    expect(emptied.spec.selector).toBeUndefined();
    expect(planAmong(single, rule, emptied).companions[0]?.desired).toBe(emptied);
  });

  it('takes a custom kind’s selector from its scale subresource', () => {
    expect(planAmong(herd, rule, herds).companions[0]?.desired?.spec).toMatchObject({
      selector: { matchLabels: { app: 'inner' } },
      minAvailable: '50%',
    });
  });

  it('counts the replicas of the Deployment that runs a custom resource’s pods', () => {
    const inner = workload('Deployment', 'inner', controlledBy(herd), 1);
    const revision = stored('ReplicaSet', 'inner-1', controlledBy(inner));
    const pod = stored('Pod', 'inner-1-a', { labels: { app: 'inner' }, ...controlledBy(revision) });
    const plan = planAmong(herd, rule, herds, herd, inner, revision, pod);
    expect(plan.companions[0]?.desired?.spec).toMatchObject({ maxUnavailable: 1 });
  });
});

describe('owner references', () => {
  const owner = stored('Widget', 'w');
  const naming = { annotations: { [OWNER_ANNOTATION]: 'Widget.example.com/w' } };
  const child = planAmong(stored('ConfigMap', 'child', naming), owner).object;

  it('follows the owner to a new API version', () => {
    const { object } = planAmong(child, { ...owner, apiVersion: 'example.com/v2' });
    expect(object.metadata.ownerReferences).toMatchObject([{ apiVersion: 'example.com/v2', uid: owner.metadata.uid }]);
  });

  it('does not save a child from its owner’s deletion by linking it to a successor', () => {
    expect(planAmong(child, meta(owner, 'uid', 'successor')).object).toBe(child);
  });

  it('releases a reference that a user has listed in a manifest', () => {
    const manifest = JSON.stringify({ metadata: { ownerReferences: child.metadata.ownerReferences } });
    const pinned = annotate(annotate(child, LAST_APPLIED_ANNOTATION, manifest), OWNER_ANNOTATION, undefined);
    expect(planAmong(pinned, owner).object.metadata.ownerReferences).toBeUndefined();
  });

  it('leaves a StatefulSet’s volumes to its controller', () => {
    const set = workload('StatefulSet', 'db');
    const volume = (name: string) =>
      stored('PersistentVolumeClaim', name, { annotations: { [OWNER_ANNOTATION]: 'StatefulSet/db' } });
    expect(reasonsOf(planAmong(volume('data-db-0'), set))).toEqual(['ManagedByOwner']);
    expect(planAmong(volume('backups'), set).object.metadata.ownerReferences).toHaveLength(1);
  });

  it('does not let a rollback bring back an owner', () => {
    const released = workload('Deployment', 'web');
    const { annotations } = planAmong(workload('Deployment', 'web', naming), owner).object.metadata;
    const rollback = withValueAt(meta(released, 'annotations', annotations), ['spec', 'template', 'spec'], {
      old: true,
    });
    expect(
      planWrite(rollback, { ...ALICE, oldObject: released }, viewOf(owner)).object.metadata.annotations,
    ).toBeUndefined();
  });
});
