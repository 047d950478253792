/** Beside controllers that copy or reset metadata, Chaperone starts no loop and leaves nothing behind. */
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  copiedFrom,
  copyAnnotations,
  resetMetadata,
  startController,
  type Sync,
} from '../../dev/control-plane/copying-controller.js';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import {
  configMap,
  customResourceDefinition,
  deployment,
  describeCluster,
  eventually,
  KUBERNETES_MINOR,
  outputOf,
  policy,
  type Json,
} from '../support/cluster.js';
import { controller, custom, ownedBy, ownershipSteps, plain, referencesOf } from '../support/ownership.js';
import { folderWith } from '../support/temporary-folder.js';

const ROLLOUT = 'Rollout.argoproj.io';
const WIDGET = 'Widget.example.com';
const TEAM = { team: 'payments' };
/** More writes in a row than admission corrects for one writer. */
const PAST_YIELDING = 12;
const CRDS = [
  customResourceDefinition('Rollout', { group: 'argoproj.io', scale: true }),
  customResourceDefinition('Widget'),
];

const ledgerOf = (object: Json): string | undefined => object.metadata.annotations?.[LEDGER_ANNOTATION];

function rollout(namespace: string, name: string, options: Json = {}): Json {
  return { ...deployment(namespace, name, { replicas: 4, ...options }), apiVersion: 'argoproj.io/v1', kind: 'Rollout' };
}

/** The metadata that a copying controller gives a new child. */
function childOf(parent: Json): Json {
  return { annotations: copiedFrom(parent), ownerReferences: [controller(parent)] };
}

function replicaSetOf(parent: Json): Json {
  const { namespace, name } = parent.metadata;
  const metadata = { namespace, name: `${name}-1`, ...childOf(parent) };
  return { apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata, spec: parent.spec };
}

describeCluster(
  'beside operators',
  {
    extraResources: ['secrets', ...CRDS.map(({ metadata }) => metadata.name)],
    prepare: ({ api }) => api.apply(CRDS),
  },
  (cluster) => {
    const { create, enforce } = ownershipSteps(cluster);
    const get = (object: Json) => cluster.api.get(object);
    const operator = () => cluster.as('operator', ['system:masters']);
    const label = (namespace: string, kinds: string[], spec: Json = {}, name = 'team') =>
      enforce(policy('MetadataPolicy', name, { match: { kinds }, labels: TEAM, ...spec }, namespace));
    const protect = (namespace: string, kinds: string[]) =>
      enforce(policy('ClusterDisruptionPolicy', namespace, { match: { kinds, namespaces: [namespace] } }));
    const budgets = (namespace: string) => cluster.api.list('PodDisruptionBudget', { namespace });
    const reports = (reporter: Json, reason: string, guard?: () => void) =>
      eventually(async () => expect((await get(reporter)).status).toMatchObject({ problems: [{ reason }] }), { guard });
    const hasLabels = (object: Json, labels: Json) =>
      eventually(async () => expect((await get(object)).metadata.labels).toEqual(labels));

    function run(sync: Sync) {
      const standIn = startController(operator(), sync);
      onTestFinished(standIn.stop);
      return standIn;
    }

    it('lets an editor refuse no custom workload that they may not write', async () => {
      const namespace = await cluster.namespace();
      await cluster.api.create({
        apiVersion: 'rbac.authorization.k8s.io/v1',
        kind: 'RoleBinding',
        metadata: { namespace, name: 'editors' },
        roleRef: { kind: 'ClusterRole', name: 'edit' },
        subjects: [{ kind: 'Group', name: 'editors' }],
      });
      const editor = cluster.as('editor', ['editors']);
      const spec = { match: { kinds: ['Pod'] }, require: { labels: [{ key: 'team' }], action: 'Deny' } };
      const rule = await eventually(() => editor.create(policy('MetadataPolicy', 'deny', spec, namespace)));
      await cluster.waitReady(rule);

      expect((await editor.raw.create(rollout(namespace, 'web'))).status).toBe(403);
      expect(await cluster.api.raw.create(rollout(namespace, 'web'))).toMatchObject({
        status: 201,
        warnings: [expect.stringContaining('is missing on its pods')],
      });
      expect((await cluster.api.raw.create(deployment(namespace, 'web'))).status).toBe(422);
      expect((await editor.raw.patch(rule, { spec: { match: { kinds: ['Pod', ROLLOUT] } } })).message).toContain(
        'editor may not patch rollouts.argoproj.io',
      );
    });

    describe('a controller that copies its ledger', () => {
      it('writes once to a ReplicaSet for each change of its Rollout’s ledger', async () => {
        const namespace = await cluster.namespace();
        const web = await create(rollout(namespace, 'web'));
        const replicaSet = await create(replicaSetOf(web));
        const argo = run(copyAnnotations(web, replicaSet));

        await protect(namespace, [ROLLOUT]);
        await argo.settled();
        expect(argo.writes).toBe(1);
        await label(namespace, [ROLLOUT]);
        await argo.settled();
        expect(argo.writes).toBe(2);

        expect(ledgerOf(await get(replicaSet))).toContain('payments');
        expect(await budgets(namespace)).toHaveLength(1);
        expect(await cluster.writes({ user: cluster.chaperone.user, namespace, resource: 'replicasets' })).toEqual([]);
      });

      it('takes the place of a child’s own ledger, whose edits go with it', async () => {
        const namespace = await cluster.namespace();
        const tier = await label(
          namespace,
          ['ConfigMap'],
          { labels: { tier: 'ours' }, onConflict: 'Overwrite' },
          'tier',
        );
        const parent = await create(custom('Widget', namespace, 'parent'));
        const child = await create(configMap(namespace, 'child', { ...childOf(parent), labels: { tier: 'mine' } }));
        expect(child.metadata.labels).toEqual({ tier: 'ours' });
        const copier = run(copyAnnotations(parent, child));

        await label(namespace, [WIDGET]);
        await copier.settled();
        expect(copier.writes).toBe(1);
        expect((await get(child)).metadata.labels).toEqual({ tier: 'mine' });
        expect(ledgerOf(await get(child))).toBe(ledgerOf(await get(parent)));
        await reports(tier, 'CopiedLedger');
      });

      it('lets the child have its edits again once the parent has no ledger', async () => {
        const namespace = await cluster.namespace();
        const team = await label(namespace, [WIDGET]);
        const parent = await create(custom('Widget', namespace, 'parent'));
        const child = await create(configMap(namespace, 'child', childOf(parent)));
        const copier = run(copyAnnotations(parent, child));
        const tier = await label(namespace, ['ConfigMap'], { labels: { tier: 'gold' } }, 'tier');
        await reports(tier, 'CopiedLedger', copier.assertHealthy);
        expect((await get(child)).metadata.labels).toBeUndefined();

        await cluster.api.delete(team);
        await hasLabels(child, { tier: 'gold' });
        await copier.settled();
        expect(copier.writes).toBe(0);
      });

      it('costs a child nothing if it copies only at creation', async () => {
        const namespace = await cluster.namespace();
        const team = await label(namespace, [WIDGET, 'ConfigMap']);
        const parent = await create(custom('Widget', namespace, 'parent'));
        const child = await create(configMap(namespace, 'child', childOf(parent)));
        expect(child.metadata.labels).toEqual(TEAM);
        await cluster.api.delete(team);
        await hasLabels(child, undefined);
      });

      it.each([
        ['no policy', { names: ['parent'] }, undefined],
        ['the same policy', {}, undefined],
        ['a policy of its own', { names: ['parent'] }, { tier: 'gold' }],
      ])('starts no loop on a child of its own kind, under %s', async (_, match, labels) => {
        const namespace = await cluster.namespace();
        const parent = await create(custom('Widget', namespace, 'parent'));
        const child = await create(custom('Widget', namespace, 'child', childOf(parent)));
        const policies = [];
        if (labels)
          policies.push(await label(namespace, [], { match: { kinds: [WIDGET], names: ['child'] }, labels }, 'tier'));
        const copier = run(copyAnnotations(parent, child));
        policies.push(await label(namespace, [], { match: { kinds: [WIDGET], ...match } }));
        await copier.settled();
        expect((await get(parent)).metadata.labels).toEqual(TEAM);

        for (const each of policies) await cluster.api.delete(each);
        await hasLabels(parent, undefined);
        await hasLabels(child, undefined);
        await copier.settled();
      });

      it('does not turn a label of a child of its own kind into ours', async () => {
        const namespace = await cluster.namespace();
        const parent = await create(custom('Widget', namespace, 'parent'));
        const child = await create(custom('Widget', namespace, 'child', { ...childOf(parent), labels: TEAM }));
        const team = await label(namespace, [], { match: { kinds: [WIDGET], names: ['parent'] } });
        const annotations = copiedFrom(await get(parent));
        const copy = () => operator().patch(child, { metadata: { annotations } });
        const first = await copy();
        expect(ledgerOf(first)).toBeUndefined();
        // A write that stores nothing causes no watch event, so nothing prompts the controller to write again.
        // Kubernetes 1.30 does store a new time in managedFields, but a second write in the same second stores nothing.
        const timesOf = ({ managedFields }: Json) => managedFields.map(({ time }: Json) => time).join();
        let last = first.metadata;
        for (let count = 0; count < PAST_YIELDING; count++) {
          const { metadata } = await copy();
          const storesTime = KUBERNETES_MINOR < 34 && timesOf(metadata) !== timesOf(last);
          const { managedFields, resourceVersion } = storesTime ? metadata : last;
          expect(metadata).toEqual({ ...last, managedFields, resourceVersion });
          last = metadata;
        }

        await cluster.api.delete(team);
        await hasLabels(parent, undefined);
        expect((await get(child)).metadata.labels).toEqual(TEAM);
      });
    });

    describe('a copied annotation', () => {
      it('gives no owner to a child, a grandchild or a ReplicaSet', async () => {
        const namespace = await cluster.namespace();
        const owner = await create(configMap(namespace, 'owner'));
        const web = await create(rollout(namespace, 'web', ownedBy('ConfigMap/owner')));
        expect(referencesOf(web)).toEqual([plain(owner)]);
        const replicaSet = await create(replicaSetOf(web));
        expect(referencesOf(replicaSet)).toEqual([controller(web)]);

        // With no copied ledger beside it, only the ancestor's value shows that the annotation is a copy.
        const under = (parent: Json) => ({ ownerReferences: [controller(parent)] });
        const child = await create(configMap(namespace, 'child', { ...under(web), ...ownedBy('ConfigMap/owner') }));
        expect(referencesOf(child)).toEqual([controller(web)]);
        const between = await create(custom('Widget', namespace, 'between', under(web)));
        const grandchild = configMap(namespace, 'grandchild', { ...under(between), ...ownedBy('ConfigMap/owner') });
        expect(referencesOf(await create(grandchild))).toEqual([controller(between)]);

        const other = await create(configMap(namespace, 'other'));
        const own = await create(configMap(namespace, 'own', { ...under(web), ...ownedBy('ConfigMap/other') }));
        expect(referencesOf(own)).toEqual([controller(web), plain(other)]);
        await label(namespace, ['ConfigMap']);
        for (const each of [child, grandchild]) expect(referencesOf(await get(each))).toHaveLength(1);
      });

      it('is not refused where it would be wrong as the child’s own', async () => {
        const namespace = await cluster.namespace();
        // The parent names an owner that has the name and the kind of its child, which would then own itself.
        const parent = await create(custom('Widget', namespace, 'parent', ownedBy('ConfigMap/settings')));
        const elsewhere = await cluster.api.raw.create(configMap(namespace, 'settings', ownedBy('ConfigMap/settings')));
        expect(elsewhere.body.message).toContain('cannot own itself');
        await operator().create(configMap(namespace, 'settings', childOf(parent)), { dryRun: true });
      });

      it.each([
        ['chaperone.dev/pdb', 'off'],
        ['chaperone.dev/min-available', '3'],
        ['chaperone.dev/max-unavailable', '2'],
      ])('%s: %s leaves a child’s budget to the policy', async (key, value) => {
        const namespace = await cluster.namespace();
        const parent = await create(configMap(namespace, 'parent', { annotations: { [key]: value } }));
        await protect(namespace, ['Deployment']);
        await operator().create(deployment(namespace, 'web', { replicas: 4, ...childOf(parent) }));
        await eventually(
          async () => expect(await budgets(namespace)).toMatchObject([{ spec: { minAvailable: '50%' } }]),
          {
            timeoutMs: 10_000,
          },
        );
      });

      it('has no effect on a ReplicaSet or a ControllerRevision after the original has gone', async () => {
        const namespace = await cluster.namespace();
        await create(configMap(namespace, 'owner'));
        const web = await create(rollout(namespace, 'web'));
        const stale = { ...web, metadata: { ...web.metadata, ...ownedBy('ConfigMap/owner') } };
        const replicaSet = replicaSetOf(stale);
        const revision = { apiVersion: 'apps/v1', kind: 'ControllerRevision', metadata: replicaSet.metadata, data: {} };
        for (const each of [replicaSet, revision]) expect(referencesOf(await create(each))).toEqual([controller(web)]);
      });
    });

    describe('an operator that resets its object', () => {
      const labels = { app: 'db' };

      it.each([
        ['labels', { labels }],
        ['labels and annotations', { labels, annotations: { note: 'mine' } }],
        ['annotations', { annotations: { note: 'mine' } }],
      ])('wins a short fight over its %s, which shows as Contested', async (_, maps) => {
        const namespace = await cluster.namespace();
        const db = await create(custom('Widget', namespace, 'db', { labels, ...maps }));
        const resetter = run(resetMetadata(db, maps));
        const team = await create(
          policy('MetadataPolicy', 'team', { match: { kinds: [WIDGET] }, labels: TEAM }, namespace),
        );
        await reports(team, 'Contested', resetter.assertHealthy);
        await resetter.settled();
        expect((await get(team)).status.conflicts).toBe(1);
        expect((await cluster.writes({ namespace, resource: 'widgets', status: 200 })).length).toBeLessThan(50);
        expect((await get(db)).metadata.labels).toEqual(labels);

        await cluster.api.delete(team);
        await eventually(async () => expect(ledgerOf(await get(db))).toBeUndefined());
      });

      it('cannot have a value of its choice written with Chaperone’s rights', async () => {
        const namespace = await cluster.namespace();
        const db = await create(custom('Widget', namespace, 'db', { labels: { level: 'low' } }));
        const edits = [{ at: 'label', key: 'level', set: 'low', was: 'high', by: 'ClusterMetadataPolicy/none' }];
        const annotations = { [LEDGER_ANNOTATION]: JSON.stringify({ v: 1, kind: WIDGET, edits }) };
        for (let count = 0; count < PAST_YIELDING; count++) {
          const { metadata } = await operator().patch(db, { metadata: { annotations } });
          expect([metadata.labels, metadata.annotations]).toEqual([{ level: 'low' }, undefined]);
        }
      });

      it('is not mistaken for kubectl, Helm, a dry run or another user', async () => {
        const namespace = await cluster.namespace();
        await label(namespace, ['ConfigMap']);
        const manifest = configMap(namespace, 'settings', { labels });
        await create(manifest);
        const kept = { ...labels, ...TEAM };
        for (const options of [{ dryRun: true }, { fieldManager: 'helm' }, { fieldManager: 'kubectl-replace' }]) {
          for (let count = 0; count < PAST_YIELDING; count++)
            expect((await cluster.api.replace(manifest, options)).metadata.labels).toEqual(kept);
        }
        expect((await cluster.api.replace(manifest)).metadata.labels).toEqual(kept);

        await eventually(async () => expect((await operator().replace(manifest)).metadata.labels).toEqual(labels), {
          timeoutMs: 5000,
        });
        await hasLabels(manifest, kept);
        expect((await cluster.api.replace(manifest)).metadata.labels).toEqual(kept);
        const replace = ['replace', '-f', '-', '-o', 'json', '--as=operator', '--as-group=system:masters'];
        const replaced = outputOf(await cluster.kubectl(replace, { stdin: JSON.stringify(manifest) }));
        expect(JSON.parse(replaced).metadata.labels).toEqual(kept);
      });
    });

    it.each([
      ['Secret', 'secret'],
      ['ConfigMap', 'configmap'],
    ])('leaves Helm’s release %ss alone, and edits what the chart installs', async (kind, driver) => {
      const namespace = await cluster.namespace();
      const team = await label(namespace, [kind]);
      const installed = { apiVersion: 'v1', kind, metadata: { name: 'settings', namespace } };
      const chart = folderWith({
        'Chart.yaml': JSON.stringify({ apiVersion: 'v2', name: 'shop', version: '1.0.0' }),
        'templates/settings.yaml': JSON.stringify(installed),
      });
      const upgrade = ['upgrade', '--install', 'shop', chart, '--namespace', namespace];
      for (let count = 0; count < 2; count++) outputOf(await cluster.helm(upgrade, { env: { HELM_DRIVER: driver } }));
      expect((await get(installed)).metadata.labels).toMatchObject(TEAM);
      const releases = await cluster.api.list(kind, { namespace, labelSelector: 'owner=helm' });
      const ours = releases.map((release) => release.metadata.labels.team ?? ledgerOf(release));
      expect(ours).toEqual([undefined, undefined]);

      await cluster.api.delete(team);
      await eventually(async () =>
        expect(await cluster.api.list(kind, { namespace, labelSelector: 'team' })).toEqual([]),
      );
    });

    describe('a custom resource with no pod template', () => {
      const spec = { replicas: 2, workloadRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } };

      it('is given none, with a reason', async () => {
        const namespace = await cluster.namespace();
        const before = await create({ ...rollout(namespace, 'before'), spec });
        const team = await label(namespace, [ROLLOUT], { target: 'PodTemplate' });
        expect((await get(before)).spec).toEqual(spec);
        await reports(team, 'NoPodTemplate');

        const after = await cluster.api.raw.create({ ...rollout(namespace, 'after'), spec });
        expect(after.body.spec).toEqual(spec);
        expect(after.warnings.join()).toContain('no pod template');

        const { template } = rollout(namespace, 'before').spec;
        await cluster.api.patch(before, { spec: { workloadRef: null, template } });
        await eventually(async () =>
          expect((await get(before)).spec.template.metadata.labels).toEqual({ app: 'before', ...TEAM }),
        );
      });

      it('gets the maps of an explicit labelsPath', async () => {
        const namespace = await cluster.namespace();
        await label(namespace, [WIDGET], { target: 'PodTemplate', labelsPath: 'spec.pods.labels' });
        const db = await create(custom('Widget', namespace, 'db'));
        expect(db.spec).toEqual({ pods: { labels: TEAM } });
      });
    });
  },
);
