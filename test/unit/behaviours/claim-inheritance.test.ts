import { describe, expect, it, vi } from 'vitest';
import { previewWorld } from '../../../src/analysis/simulate/preview.js';
import { childNameOf } from '../../../src/analysis/simulate/report.js';
import { worldOf } from '../../../src/analysis/simulate/world.js';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import { inheritance } from '../../../src/behaviours/inheritance/index.js';
import { inheritancePolicies } from '../../../src/behaviours/inheritance/policy.js';
import { ABSENT, unknown } from '../../../src/engine/contract/view.js';
import { planObject } from '../../../src/engine/planning/plan.js';
import { reviewWrite } from '../../../src/engine/planning/review.js';
import { planWrite } from '../../../src/engine/updates/plan-write.js';
import { check } from '../../../src/index.js';
import { wholeManifestsOf } from '../../../src/library/manifests.js';
import { readingsOf } from '../../../src/model/claims.js';
import { withMetadata, type KubeObject, type ObjectMeta, type StringMap } from '../../../src/model/objects.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { StaticView } from '../../../src/views/static-view.js';
import { ALICE, controlledBy, planAmong, policy, reasonsOf, stored, viewOf } from '../../support/planning.js';

const CLAIM = 'PersistentVolumeClaim';
const PAYMENTS = { team: 'payments' };

const billing = (spec: object = {}) =>
  policy('ClusterInheritancePolicy', 'billing', {
    match: { kinds: ['StatefulSet'] },
    to: ['Pod', CLAIM],
    labels: [{ key: 'team' }],
    ...spec,
  });
const statefulSet = (name: string, template: string, metadata: ObjectMeta = {}, podLabels: StringMap = {}) =>
  stored('StatefulSet', name, metadata, {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name, ...podLabels } } },
    volumeClaimTemplates: [{ metadata: { name: template } }],
  });
const claim = (name: string, labels?: StringMap) => stored(CLAIM, name, { labels });
const teamOf = (object: KubeObject, ...others: KubeObject[]) =>
  planAmong(object, ...others).object.metadata.labels?.team;
const unstored = (object: KubeObject) => withMetadata(object, 'uid', undefined);

const db = statefulSet('db', 'data', { labels: PAYMENTS });

describe("a claim's StatefulSet", () => {
  it.each([
    ['data-db-0', 'payments'],
    ['data-db-17', 'payments'],
    ['data-db-01', undefined],
    ['data-db', undefined],
    ['logs-db-0', undefined],
    ['old-data-db-0', undefined],
  ])('is found by the name %s alone', (name, team) => expect(teamOf(claim(name), db, billing())).toBe(team));

  it('passes nothing on unless `to` lists claims, and then not to pods', () => {
    expect(teamOf(claim('data-db-0'), db, billing({ to: undefined }))).toBeUndefined();
    const pod = stored('Pod', 'db-0', controlledBy(db));
    expect([undefined, [CLAIM]].map((to) => teamOf(pod, db, billing({ to })))).toEqual(['payments', undefined]);
  });

  it('is told from another that the name fits by its selector', () => {
    const sets = [
      statefulSet('a-b', 'data', { labels: PAYMENTS }),
      statefulSet('b', 'data-a', { labels: { team: 'search' } }),
    ];
    const teams = ['a-b', 'b'].map((app) => teamOf(claim('data-a-b-0', { app }), ...sets, billing()));
    expect(teams).toEqual(['payments', 'search']);

    const edited = planAmong(claim('data-a-b-0'), sets[1]!, billing()).object;
    const shared = planAmong(edited, ...sets, billing());
    expect([shared.object.metadata.labels, reasonsOf(shared)]).toEqual([{ team: 'search' }, ['AmbiguousClaim']]);
    const elsewhere = billing({ match: { kinds: ['StatefulSet'], names: ['db'] } });
    expect(reasonsOf(planAmong(claim('data-a-b-0'), ...sets, elsewhere))).toEqual([]);
  });

  it('is read live only for a new claim that the cache cannot place', () => {
    const view = viewOf(db, billing());
    const cache = vi.spyOn(view, 'get').mockReturnValue(ABSENT);
    const live = vi.spyOn(view, 'getLive').mockImplementation((ref) => viewOf(db).get(ref));
    const find = vi.spyOn(view, 'find');
    const made = claim('data-db-0', { app: 'db' });
    expect(planWrite(unstored(made), ALICE, view).object.metadata.labels).toMatchObject(PAYMENTS);
    live.mockClear();
    planObject(made, view);
    cache.mockRestore();
    planWrite(unstored(made), ALICE, view);
    expect([live.mock.calls, find.mock.calls]).toEqual([[], []]);
    expect(readingsOf(`${'a-'.repeat(126)}0`)).toEqual([]);
  });

  it('leads to the owners above it, or to the parent that its pods name', () => {
    const database = stored('Database', 'orders', { labels: PAYMENTS });
    const match = { kinds: ['Database.example.com', 'StatefulSet'] };
    const owned = (labels?: StringMap) => statefulSet('db', 'data', { labels, ...controlledBy(database) });
    expect(teamOf(claim('data-db-0'), database, owned(), billing({ match }))).toBe('payments');
    expect(teamOf(claim('data-db-0'), database, owned({ team: 'own' }), billing({ match }))).toBe('own');

    const [labelled, byLabel] = [
      statefulSet('db', 'data', {}, { of: 'orders' }),
      billing({ match, parentLabel: 'of' }),
    ];
    const edited = planAmong(claim('data-db-0'), database, labelled, byLabel).object;
    expect([edited.metadata.labels, teamOf(edited, labelled, byLabel)]).toEqual([PAYMENTS, 'payments']);
  });

  it('keeps the labels that it selects on', () => {
    const renamed = withMetadata(db, 'labels', { app: 'orders' });
    const plan = planAmong(claim('data-db-0', { app: 'db' }), renamed, billing({ labels: [{ key: 'app' }] }));
    expect([plan.object.metadata.labels, reasonsOf(plan)]).toEqual([{ app: 'db' }, ['SelectedLabel']]);
    const restored = planAmong(claim('data-db-0'), renamed, billing({ labels: [{ key: 'app' }] }));
    expect([restored.object.metadata.labels?.app, reasonsOf(restored)]).toEqual([undefined, ['SelectedLabel']]);
  });
});

describe('what a claim has inherited', () => {
  const edited = planAmong(claim('data-db-0'), db, billing()).object;

  it.each([
    ['stays when its StatefulSet is gone', [billing()], 'payments'],
    ['stays when its StatefulSet no longer has the template', [billing(), statefulSet('db', 'logs')], 'payments'],
    ['goes when its StatefulSet drops the key', [billing(), statefulSet('db', 'data')], undefined],
    ['goes with the key in the policy', [billing({ labels: [{ key: 'tier' }] })], undefined],
    ['goes when the policy is for pods again', [billing({ to: undefined }), db], undefined],
    ['goes with the policy', [], undefined],
  ])('%s', (_, others, team) => expect(teamOf(edited, ...others)).toBe(team));

  it('stays while StatefulSets cannot be read', () => {
    const view = viewOf(billing());
    vi.spyOn(view, 'get').mockReturnValue(unknown('not listed yet'));
    const plan = planObject(edited, view);
    expect([plan.object, reasonsOf(plan)]).toEqual([edited, ['Unknown']]);
  });
});

describe('a policy for claims', () => {
  it.each([
    [{ annotations: [{ key: 'pv.kubernetes.io/bind-completed' }] }, /storage controllers act on it/],
    [{ match: { kinds: ['Deployment'] } }, /add StatefulSet to spec.match.kinds/],
    [{ to: [] }, /spec.to: must not be empty/],
  ])('is checked: %j', async (spec, message) => {
    expect(JSON.stringify(await check([billing(spec), unstored(db)]))).toMatch(message);
  });

  it('says so where claims are excluded', () => {
    const view = new StaticView([billing()], BEHAVIOURS, settingsFrom(), [CLAIM]);
    const obstacles = inheritance.obstacles?.(inheritancePolicies(view)[0]!, view);
    expect(obstacles).toMatchObject([{ path: ['spec', 'to'], reason: 'KindNotGiven' }]);
  });

  it("shows in a preview what a StatefulSet's claims would get", async () => {
    const { effects } = await previewWorld(
      worldOf(wholeManifestsOf([billing({ to: [CLAIM] }), unstored(db)]), BEHAVIOURS, {}),
    );
    expect(effects[0]?.children?.map((child) => [childNameOf(child), child.after?.metadata.labels?.team])).toEqual([
      ['Pod', undefined],
      [`${CLAIM} "data"`, 'payments'],
    ]);
  });

  it("has check report one fault once, on the StatefulSet's template", async () => {
    const renamed = withMetadata(db, 'labels', { app: 'orders' });
    const claims = [0, 1].map((ordinal) => claim(`data-db-${ordinal}`, { app: 'db' }));
    const { findings } = await check([billing({ to: [CLAIM], labels: [{ key: 'app' }] }), renamed, ...claims]);
    expect(findings).toMatchObject([{ object: 'StatefulSet/shop/db', reason: 'SelectedLabel' }]);
  });
});

describe('a requirement on claims', () => {
  const required = (more: object = {}) =>
    policy('ClusterMetadataPolicy', 'required', {
      match: { kinds: [CLAIM] },
      require: { labels: [{ key: 'team' }], action: 'Deny', ...more },
    });
  const bare = statefulSet('db', 'data');
  const faultsOf = (set: KubeObject, inheriting: KubeObject, oldObject?: KubeObject) =>
    reviewWrite(set, { ...ALICE, oldObject }, viewOf(required(), inheriting, ...(oldObject ? [oldObject] : []))).faults;

  it('counts what they would inherit from the StatefulSet that is being written', () => {
    expect(faultsOf(unstored(db), billing())).toEqual([]);
    expect(faultsOf(unstored(db), billing({ to: undefined }))).toMatchObject([
      { message: expect.stringContaining('in the claim template "data"') },
    ]);
    expect(faultsOf(bare, billing(), db)).toMatchObject([
      { path: ['metadata', 'labels', 'team'], message: expect.stringContaining('set it on the StatefulSet itself') },
    ]);
  });

  it('exempts the claims of a StatefulSet that is exempt, and no others', () => {
    const exempting = required({ exempt: [{ kind: 'StatefulSet', namespace: 'shop', name: 'db', reason: 'moves' }] });
    const isFailing = (name: string) =>
      reasonsOf(planAmong(claim(name), bare, statefulSet('web', 'data'), exempting)).includes('MissingRequired');
    expect(['data-db-0', 'data-web-0', 'logs-db-0'].map(isFailing)).toEqual([false, true, true]);
  });

  it('sends the owner of a claim that falls short to its StatefulSet', () => {
    const adviceWith = (...others: KubeObject[]) => planAmong(claim('data-db-3'), bare, required(), ...others).skips;
    expect(adviceWith(billing()).at(-1)?.message).toContain('set it on StatefulSet/db to any value');
    expect(adviceWith().at(-1)?.message).toContain('set it to any value');
  });
});
