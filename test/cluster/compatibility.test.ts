/** An upgrade from release 0.1, on the objects that it stored. To make these pass, change the code, never the fixtures. */
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { chartEffect, jsonOutput, metrics, routes, secretLayout } from '../../dev/release/surface.js';
import {
  describeCluster,
  eventually,
  outputOf,
  policy,
  runChaperone,
  type Api,
  type ControlPlane,
  type Json,
} from '../support/cluster.js';
import { lost, pinned, releaseSecret, written } from '../support/release.js';
import { folderWith } from '../support/temporary-folder.js';

const LEDGER = 'chaperone.dev/ledger';
const OWNER = 'chaperone.dev/owner';

const isPolicy = ({ apiVersion }: Json): boolean => apiVersion.startsWith('chaperone.dev/');
const idOf = ({ kind, metadata }: Json): string => `${kind}/${metadata.name}`;

/** The API server assigns UIDs, so this maps each one in the fixtures to that of the restored object. */
const uids = new Map<string, string>();
const remapped = (value: Json): Json =>
  JSON.parse(
    JSON.stringify(value).replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, (uid) => uids.get(uid) ?? uid),
  );

/** Stores the release's objects with their status and field managers. No webhook may be answering. */
async function restore(api: Api): Promise<Json[]> {
  const restored = [];
  for (const original of pinned('stored.json')) {
    const { status, ...object } = remapped(original);
    const { managedFields } = object.metadata;
    object.metadata = { ...object.metadata, uid: undefined, resourceVersion: undefined, managedFields: undefined };
    if (object.kind === 'Namespace') {
      // No controller runs that could empty a namespace, or give it the ServiceAccount that pods need.
      await api.apply([
        object,
        { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace: object.metadata.name } },
      ]);
      continue;
    }
    if (await api.find(object)) await api.delete(object);
    // The API server takes a moment to serve a new CRD, and to forget a deleted webhook.
    const { metadata } = await eventually(() => api.create(object));
    uids.set(original.metadata.uid, metadata.uid);
    if (status) await api.patch(object, { status }, { subresource: 'status' });
    restored.push(await api.patch(object, { metadata: { managedFields } }));
  }
  return restored;
}

/** Every part of an object that Chaperone edits. */
function editable({ metadata, spec }: Json): Json {
  const annotations = { ...metadata.annotations, 'deployment.kubernetes.io/revision': undefined };
  const template = (spec?.jobTemplate?.spec ?? spec)?.template?.metadata?.labels;
  return { labels: metadata.labels, annotations, owners: metadata.ownerReferences, template };
}

let stored: Json[];
let secret: Json;

async function prepare({ api }: ControlPlane): Promise<void> {
  await api.apply(pinned('crds.json'));
  stored = await restore(api);
  const manifest = releaseSecret();
  await api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: manifest.metadata.namespace } });
  secret = await api.create(manifest);
}

// With no controllers, Chaperone alone can change the objects. The tests follow one installation, in order.
describeCluster('an upgrade from release 0.1', { controllers: false, prepare }, (cluster) => {
  const ofKind = (kind: string): Json[] => stored.filter((object) => object.kind === kind);
  const budgets = () => cluster.api.list('PodDisruptionBudget', { namespace: 'shop' });
  const manifests = () => written().filter((object) => !isPolicy(object) && object.kind !== 'Namespace');

  async function expectAsWritten(manifest: Json): Promise<void> {
    const live = await cluster.api.get(manifest);
    expect(editable(live), idOf(live)).toEqual(editable(manifest));
    expect(live).toMatchObject(manifest);
    expect(JSON.stringify(live.metadata.managedFields)).not.toContain('chaperone.dev/overwritten');
  }

  async function expectNoPodEditsOrBudgets(): Promise<void> {
    const [{ spec }] = ofKind('ReplicaSet');
    for (const pod of ofKind('Pod')) {
      const asCreated = {
        labels: spec.template.metadata.labels,
        annotations: {},
        owners: pod.metadata.ownerReferences,
      };
      expect(editable(await cluster.api.get(pod))).toEqual(asCreated);
    }
    expect(await budgets()).toEqual([]);
  }

  it('starts from six kinds of policy, four kinds of ledger entry and a companion', () => {
    const ledgers = stored.flatMap(({ metadata }) => JSON.parse(metadata.annotations?.[LEDGER] ?? '[]'));
    expect(new Set(stored.filter(isPolicy).map(({ kind }) => kind)).size).toBe(6);
    expect(new Set(ledgers.flatMap(({ edits }) => edits.map(({ at }: Json) => at))).size).toBe(4);
    expect(ledgers.some(({ companion }) => companion)).toBe(true);
    expect(secretLayout(secret)).toEqual(pinned('secret.json').layout);
  });

  it('writes nothing to the stored objects', async () => {
    // The restored policies are Ready already. A new one becomes Ready once the reconciler has been to every object.
    const kinds = ['ConfigMap', 'CronJob', 'Deployment', 'Node', 'Pod', 'ReplicaSet'];
    const spec = { mode: 'Audit', match: { kinds }, labels: { swept: 'yes' } };
    const sweep = await cluster.api.create(policy('ClusterMetadataPolicy', 'sweep', spec));
    await cluster.waitReady(sweep);
    await cluster.api.delete(sweep);
    await eventually(async () => expect(await cluster.chaperone.metric('chaperone_queue_depth')).toBe(0));

    // A policy's status may be written again, since its sentences may change.
    const allowed = /^(events|leases|\w+webhookconfigurations|\w+accessreviews)$/;
    const writes = (await cluster.writes({ user: cluster.chaperone.user })).filter(
      ({ resource, subresource }) =>
        !allowed.test(resource) && !(subresource === 'status' && /(policies|labelsets|claims)$/.test(resource)),
    );
    expect(writes).toEqual([]);
    for (const before of stored) {
      const live = await cluster.api.get(before);
      if (isPolicy(before)) expect(lost(before.status, live.status, idOf(before))).toEqual([]);
      else expect(live).toEqual(before);
    }
  });

  it('adopts the certificate Secret as it is', async () => {
    expect(await cluster.api.get(secret)).toEqual(secret);
    // The API server has called the webhook by now, so the certificate that it presents is from this CA.
    for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
      const { webhooks } = await cluster.api.get({ kind, name: 'chaperone' });
      for (const { clientConfig } of webhooks) expect(clientConfig.caBundle).toBe(secret.data['ca.crt']);
    }
  });

  it('keeps the edits and ledgers when users apply the same manifests again', async () => {
    for (const manifest of manifests()) {
      const [applied] = await cluster.api.apply(manifest, { fieldManager: 'user' });
      expect(editable(applied)).toEqual(editable(stored.find((object) => idOf(object) === idOf(manifest))));
    }
  });

  it.each(Object.keys(pinned('outputs.json')))('keeps the JSON of %s', async (line) => {
    const before = remapped(pinned('outputs.json')[line]);
    const now = await jsonOutput(...line.split(' '), '--kubeconfig', cluster.plane.kubeconfig);
    expect(lost(before, now)).toEqual([]);
    // An addition to one of these lists would be a change of behaviour.
    for (const list of ['edits', 'pending', 'problems']) expect(now[list]?.length, list).toBe(before[list]?.length);
  });

  it('keeps the routes and the metrics', async () => {
    const replica = cluster.chaperone.replicas[0]!;
    const now = { routes: await routes(replica, atob(secret.data['ca.crt'])), metrics: await metrics(replica) };
    expect(lost(pinned('server.json'), now)).toEqual([]);
  });

  it('gives the chart values the same effect', () => {
    const now = chartEffect(cluster.plane.binaries.helm, pinned('values.yaml'));
    expect(lost(pinned('chart.json').effect, now)).toEqual([]);
  });

  it('restores what users wrote when the policies are deleted', async () => {
    for (const each of stored.filter(isPolicy)) await cluster.api.delete(each);
    // A reference that an annotation asks for goes only with the annotation.
    const wanted = manifests();
    for (const manifest of wanted.filter(({ metadata }) => metadata.annotations?.[OWNER])) {
      await cluster.api.patch(manifest, { metadata: { annotations: { [OWNER]: null } } });
      delete manifest.metadata.annotations;
    }
    await eventually(async () => {
      for (const manifest of wanted) await expectAsWritten(manifest);
      await expectNoPodEditsOrBudgets();
    });
  });

  it('writes the same ledgers, companions, status and Secret as the release, which allows a rollback', async () => {
    await cluster.api.apply(written(), { fieldManager: 'user' });
    await cluster.api.delete(secret);
    await eventually(async () => {
      for (const before of stored.filter((object) => !isPolicy(object))) {
        const live = await cluster.api.get(before);
        expect({ ...editable(live), spec: live.spec }).toEqual({ ...editable(before), spec: before.spec });
      }
      for (const before of stored.filter(isPolicy)) {
        const conditions = before.status.conditions.map(({ type, status, reason }: Json) => ({ type, status, reason }));
        const { status } = await cluster.api.get(before);
        expect(lost({ ...before.status, conditions }, status, idOf(before))).toEqual([]);
      }
      expect(lost(pinned('secret.json').layout, secretLayout(await cluster.api.get(secret)))).toEqual([]);
    });
  });

  it('restores what users wrote with chaperone undo', async () => {
    await cluster.chaperone.stop();
    await cluster.api.delete({ kind: 'ValidatingWebhookConfiguration', name: 'chaperone' });
    await cluster.api.delete({ kind: 'MutatingWebhookConfiguration', name: 'chaperone' });
    stored = await restore(cluster.api);

    const backup = join(folderWith(), 'policies.yaml');
    outputOf(await runChaperone(['undo', '--yes', '--backup', backup, '--kubeconfig', cluster.plane.kubeconfig]));
    for (const manifest of manifests()) await expectAsWritten(manifest);
    await expectNoPodEditsOrBudgets();
    for (const each of stored.filter(isPolicy)) expect(await cluster.api.find(each)).toBeUndefined();
  });
});
