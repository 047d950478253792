import { describe, expect, it } from 'vitest';
import { formatLedger, parseLedger } from '../../../src/engine/ledger/ledger.js';
import type { Edit } from '../../../src/engine/ledger/slot-kind.js';
import { mergePatch } from '../../../src/engine/planning/patch.js';
import { planWrite } from '../../../src/engine/updates/plan-write.js';
import { withValueAt } from '../../../src/model/json.js';
import { LAST_APPLIED_ANNOTATION, LEDGER_ANNOTATION, OWNER_ANNOTATION } from '../../../src/model/names.js';
import type { KubeObject } from '../../../src/model/objects.js';
import { readSelector, selects } from '../../../src/model/selector.js';
import { ALICE, planAmong, policy, reasonsOf, stored, viewOf } from '../../support/planning.js';

const match = { kinds: ['ConfigMap'] };
const setter =
  (kind: string) =>
  (name: string, spec = {}) =>
    policy(kind, name, { match, labels: { team: name }, ...spec });
const cluster = setter('ClusterMetadataPolicy');
const local = setter('MetadataPolicy');
const overwrite = { onConflict: 'Overwrite' };
const bare = stored('ConfigMap', 'web');
const teamOf = ({ object }: { object: KubeObject }) => object.metadata.labels?.team;

describe('precedence', () => {
  it.each([
    [
      'a cluster Overwrite beats a namespaced policy',
      cluster('z', overwrite),
      local('a', { ...overwrite, priority: 9 }),
    ],
    ['a namespaced policy beats a cluster default', local('z'), cluster('a', { priority: 9 })],
    ['priority beats name', cluster('z', { priority: 1 }), cluster('a')],
    ['the first name wins a tie', cluster('a'), cluster('z')],
  ])('%s, and the loser takes over in one write', (_, winner, loser) => {
    const plan = planAmong(bare, loser, winner);
    expect([teamOf(plan), reasonsOf(plan)]).toEqual([winner.metadata.name, ['Outranked']]);
    expect(planAmong(plan.object, loser).changes).toMatchObject([{ to: loser.metadata.name }]);
  });
});

it.each([
  ['note', 'a default that gives way to a namespaced policy', local('z'), cluster('a')],
  ['note', 'a default that gives way to a rule', cluster('z', overwrite), cluster('a')],
  ['note', 'a default that gives way to a higher default', cluster('z', { priority: 1 }), cluster('a')],
  ['conflict', 'a default that loses only by its name', cluster('a'), cluster('z')],
  ['conflict', "a team's policy that loses to a rule", cluster('z', overwrite), local('a')],
  ['conflict', 'a rule that loses', cluster('z', { ...overwrite, priority: 1 }), cluster('a', overwrite)],
])('has a %s for %s', (severity, _, winner, loser) => {
  expect(planAmong(bare, loser, winner).skips).toMatchObject([{ reason: 'Outranked', severity }]);
});

describe('an edit', () => {
  const edited = planAmong(stored('ConfigMap', 'web', { labels: { team: 'own' } }), cluster('a', overwrite)).object;

  it.each([
    ['is undone under Audit', { mode: 'Audit' }, 'own'],
    ['stays under Paused', { mode: 'Paused', labels: { team: 'new' } }, 'a'],
    ['stays when its policy is unreadable', { selecter: {} }, 'a'],
    ['gives way to the value before under KeepExisting', {}, 'own'],
  ])('%s', (_, spec, team) => {
    expect(teamOf(planAmong(edited, cluster('a', spec)))).toBe(team);
  });

  it('outlives its policy once a manifest declares it', () => {
    const manifest = JSON.stringify({ metadata: { labels: { team: 'a' } } });
    expect(teamOf(planAmong(withValueAt(edited, ['metadata', 'annotations', LAST_APPLIED_ANNOTATION], manifest)))).toBe(
      'a',
    );
  });

  it('is left to the reconciler by a replica that has not seen its policy', () => {
    expect(teamOf(planWrite(edited, { ...ALICE, oldObject: edited }, viewOf()))).toBe('a');
  });

  it('of a paused policy can be undone by hand, also when admission is reinvoked', () => {
    const view = viewOf(cluster('a', { mode: 'Paused' }));
    const request = { ...ALICE, oldObject: edited };
    const first = planWrite(withValueAt(edited, ['metadata', 'labels', 'team'], 'own'), request, view);
    const { object } = planWrite(first.object, request, view);
    expect(planAmong(object).object).toEqual(stored('ConfigMap', 'web', { labels: { team: 'own' } }));
    expect(teamOf({ object })).toBe('own');
  });

  it('is skipped where the annotations would pass their limit', () => {
    const full = stored('ConfigMap', 'web', { annotations: { big: 'x'.repeat(256 * 1024 - 20) } });
    const plan = planAmong(full, cluster('a'));
    expect([plan.changes, reasonsOf(plan)]).toEqual([[], ['AnnotationsTooLarge']]);
  });

  it.each([1, 2, 7, 30])('skips only as many edits as it must, when %i fit', (count) => {
    // Each takes its 2,000 bytes twice, since the ledger records it.
    const full = stored('ConfigMap', 'web', { annotations: { big: 'x'.repeat(256 * 1024 - 4100 * count - 500) } });
    const annotations = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`k${index}`, 'x'.repeat(2000)]));
    const plan = planAmong(full, cluster('a', { labels: {}, annotations }));
    expect([plan.changes.length, reasonsOf(plan).length]).toEqual([count, 50 - count]);
  });

  it.each([
    { namespace: 'kube-system' },
    { namespace: 'chaperone-system' },
    { deletionTimestamp: '2026-01-01T00:00:00Z' },
  ])('is never made on %o', (metadata) => {
    const object = stored('ConfigMap', 'web', metadata);
    expect(planAmong(object, cluster('a')).object).toBe(object);
  });
});

it.each([
  [{ kinds: ['ConfigMap.example.com'] }, false],
  [{ names: ['db', 'web'] }, true],
  [{ names: ['db'] }, false],
  [{ namespaces: ['bank'] }, false],
  [{ namespaceSelector: { matchLabels: { env: 'prod' } } }, true],
  [{ namespaceSelector: { matchLabels: { env: 'test' } } }, false],
  [{ selector: { matchExpressions: [{ key: 'team', operator: 'DoesNotExist' }] } }, true],
  [{ selector: { matchLabels: { team: 'a' } } }, false],
])('match %j, which does not see our own label, is %s', (parts, matches) => {
  const namespace = stored('Namespace', 'shop', { labels: { env: 'prod' } });
  const plan = planAmong(
    planAmong(bare, cluster('a')).object,
    namespace,
    cluster('a', { match: { ...match, ...parts } }),
  );
  expect(teamOf(plan)).toBe(matches ? 'a' : undefined);
});

it.each([
  ['app=web,tier in (a, b)', true],
  ['app!=web', false],
  ['absent notin (x),!constructor', true],
  ['toString', false],
  [{ app: 'web' }, true],
  [{ matchLabels: { app: 'db' } }, false],
  ['app in (', undefined],
  [{ matchExpressions: [{ key: 'app', operator: 'Gt' }] }, undefined],
])('the selector %j gives %s', (written, expected) => {
  const selector = readSelector(written);
  expect(selector && selects(selector, { app: 'web', tier: 'b' })).toBe(expected);
});

it('a merge patch removes the last annotation by name, sparing those that a cache has dropped', () => {
  const patch = mergePatch(stored('ConfigMap', 'web', { annotations: { ours: 'x' } }), bare);
  expect(patch).toEqual({ metadata: { annotations: { ours: null } } });
});

describe('the ledger', () => {
  // Clusters hold this text. Never change it: add another for a new version.
  const VERSION_1 =
    '{"v":1,"kind":"Deployment","edits":[' +
    '{"at":"annotation","key":"example.com/oncall","set":"pay","by":"MetadataPolicy/shop/a"},' +
    '{"at":"label","key":"team","set":"pay","was":"own","by":"ClusterMetadataPolicy/b"},' +
    '{"at":"owner","key":"uid-Database-db","set":"example.com/v1 Database db controller blocking","by":"OwnershipClaim/shop/c"},' +
    '{"at":"template","path":"spec.template.metadata.labels","key":"tier","set":"x","by":"ClusterMetadataPolicy/d","made":2}]}';

  it('of version 1 is read, undone and written as it always was', () => {
    const owner = { apiVersion: 'example.com/v1', kind: 'Database', name: 'db', uid: 'uid-Database-db' };
    const metadata = {
      labels: { team: 'pay' },
      annotations: { 'example.com/oncall': 'pay', [LEDGER_ANNOTATION]: VERSION_1 },
      ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
    };
    const object = stored('Deployment', 'web', metadata, { template: { metadata: { labels: { tier: 'x' } } } });
    expect(planAmong(object, stored('Database', 'db')).object).toEqual(
      stored('Deployment', 'web', { labels: { team: 'own' } }, { template: {} }),
    );
    expect(formatLedger('Deployment', parseLedger(VERSION_1, 'Deployment').edits)).toBe(VERSION_1);
  });

  it.each([
    ['"v":1', '"v":2'],
    ['{"v"', '{v'],
    ['"was":"own"', '"was":"not a label"'],
    ['spec.template.metadata.labels', 'spec.selector.labels'],
    ['"at":"owner"', '"at": "owner"'],
  ])('with %s changed to %s is reported, and nothing is removed', (from, to) => {
    const annotations = { [LEDGER_ANNOTATION]: VERSION_1.replace(from, to) };
    const plan = planAmong(stored('Deployment', 'web', { labels: { team: 'pay' }, annotations }));
    expect([plan.changes, reasonsOf(plan)]).toEqual([[], ['UnreadableLedger']]);
  });

  it('of another kind is ignored', () => {
    expect(parseLedger(VERSION_1, 'ReplicaSet')).toEqual({ state: 'foreign', edits: [] });
  });

  const forge = (object: KubeObject, edit: Omit<Edit, 'by'>) =>
    withValueAt(
      object,
      ['metadata', 'annotations', LEDGER_ANNOTATION],
      formatLedger(object.kind, [{ ...edit, by: 'X/y' }]),
    );

  it('that an update forges is dropped', () => {
    const oldObject = stored('ConfigMap', 'web', { labels: { team: 'a' } });
    const forged = forge(oldObject, { at: 'label', key: 'team', set: 'a', was: 'b' });
    expect(planWrite(forged, { ...ALICE, oldObject }, viewOf()).object).toEqual(oldObject);
  });

  it.each([
    ['ConfigMap', 'annotation', OWNER_ANNOTATION, 'Service/a', 'Service/b'],
    ['Node', 'label', 'node-restriction.kubernetes.io/tier', 'low', 'high'],
    ['Node', 'label', 'node-role.kubernetes.io/gpu', 'a', 'b'],
  ] as const)('cannot be used to change on a %s the %s %s', (kind, at, key, set, was) => {
    const object = stored(kind, 'web', { [`${at}s`]: { [key]: set } });
    expect(planAmong(forge(object, { at, key, set, was })).object).toEqual(object);
  });
});
