/** Restores, rollbacks and the API server's defaults: nothing restarts for nothing, and no edit becomes the user's. */
import { describe, expect, it } from 'vitest';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import {
  deployment,
  describeCluster,
  eventually,
  node,
  outputOf,
  podSpec,
  policy,
  statefulSet,
  type Json,
} from '../support/cluster.js';
import { ownershipSteps } from '../support/ownership.js';

const GRACE_SECONDS = 6;
const MESH = { mesh: 'on' };
const TEAM = { team: 'payments' };
const POOL_LABEL = 'cloud.google.com/gke-nodepool';

const templateLabels = (workload: Json): Json => workload.spec.template.metadata.labels;
/** The labels that a policy's edit would be among. */
const editedLabels = (object: Json): Json => (object.kind === 'Node' ? object.metadata.labels : templateLabels(object));

/** An object as Velero restores it: with its labels and annotations, but no identity, owners or status. */
function backupOf({ apiVersion, kind, metadata: { name, namespace, labels, annotations }, spec }: Json): Json {
  return { apiVersion, kind, metadata: { name, namespace, labels, annotations }, spec };
}

function templatePolicy(namespace: string, kind: string, spec: Json = {}): Json {
  const template = { match: { kinds: [kind] }, target: 'PodTemplate', labels: MESH };
  return policy('MetadataPolicy', 'mesh', { ...template, ...spec }, namespace);
}

describeCluster('restores and defaults', { values: { restoreGrace: GRACE_SECONDS } }, (cluster) => {
  const { create, enforce, gone, userWith } = ownershipSteps(cluster);
  const get = (object: Json) => cluster.api.get(object);
  const reasonsOf = async (object: Json) => (await cluster.eventsOf(object)).map(({ reason }) => reason);
  const comesToHave = (object: Json, labels: Json) =>
    eventually(async () => expect(editedLabels(await get(object))).toEqual(labels), { timeoutMs: 15_000 });

  /** Waits until the reconciler has dealt with the object, and expects it to have kept these labels. */
  async function expectAwaiting(object: Json, labels: Json): Promise<void> {
    expect(editedLabels(object)).toMatchObject(labels);
    const hasChanged = async () =>
      JSON.stringify(editedLabels(await get(object))) !== JSON.stringify(editedLabels(object));
    await eventually(async () => (await reasonsOf(object)).includes('AwaitingPolicy') || hasChanged());
    expect(editedLabels(await get(object))).toMatchObject(labels);
  }

  /** Backs up a Deployment under a template policy, with all that it has, and then empties the namespace. */
  async function lostDeployment(spec: Json = {}, podLabels: Json = {}) {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    const mesh = await enforce(templatePolicy(namespace, 'Deployment', spec));
    const web = await create(deployment(namespace, 'web', { replicas: 2, podLabels }));
    const children = [...(await cluster.podsOf(web)), ...(await api.list('ReplicaSet', { namespace }))];
    const backup = { mesh: backupOf(mesh), web: backupOf(await get(web)), children: children.map(backupOf) };
    await api.delete(web);
    for (const child of children) await gone(child);
    await api.delete(mesh);
    await eventually(async () => {
      const probe = await api.create(deployment(namespace, 'probe'), { dryRun: true });
      expect(templateLabels(probe)).toEqual({ app: 'probe' });
    });
    return { namespace, ...backup };
  }

  /** A node that carries the label of a set, as an export from another cluster would. */
  function exportedNode(pool: string): Json {
    const edits = [{ at: 'label', key: 'mesh', set: 'on', by: `NodePoolLabelSet/${pool}` }];
    const annotations = { [LEDGER_ANNOTATION]: JSON.stringify({ v: 1, kind: 'Node', edits }) };
    return node(pool, { labels: { [POOL_LABEL]: pool, ...MESH }, annotations });
  }

  describe.concurrent('an object that is restored before its policy', () => {
    it.each([
      ['added', {}, {}],
      ['overwritten', { onConflict: 'Overwrite' }, { mesh: 'off' }],
    ])('keeps its pods, and an %s template label', async (_, spec, podLabels) => {
      const { namespace, ...backup } = await lostDeployment(spec, podLabels);
      const restored = [];
      for (const child of backup.children) restored.push(await create(child));
      const web = await create(backup.web);
      await expectAwaiting(web, MESH);
      const mesh = await enforce(backup.mesh);

      expect(await cluster.api.list('ReplicaSet', { namespace })).toHaveLength(1);
      const uids = (objects: Json[]) => objects.map(({ metadata }) => metadata.uid);
      expect(uids(await cluster.podsOf(web))).toEqual(uids(restored.filter(({ kind }) => kind === 'Pod')));
      expect(mesh.status.problems ?? []).toEqual([]);

      await cluster.api.delete(mesh);
      await comesToHave(web, { app: 'web', ...podLabels });
    });

    it('loses a template label when the grace ends, however it is written meanwhile', async () => {
      const backup = await lostDeployment();
      const restoredAt = performance.now();
      const web = await create(backup.web);
      await expectAwaiting(web, MESH);
      expect(templateLabels(await cluster.api.patch(web, { spec: { replicas: 1 } }))).toMatchObject(MESH);
      await comesToHave(web, { app: 'web' });
      expect(performance.now() - restoredAt).toBeGreaterThan(GRACE_SECONDS * 1000);
      expect((await get(web)).metadata.annotations).not.toHaveProperty([LEDGER_ANNOTATION]);
    });

    it('keeps a node’s label until the grace ends, or for good if its set comes', async () => {
      const restoredAt = performance.now();
      const [lucky, unlucky] = [await create(exportedNode('lucky')), await create(exportedNode('unlucky'))];
      for (const each of [lucky, unlucky]) await expectAwaiting(each, MESH);
      await enforce(policy('NodePoolLabelSet', 'lucky', { labels: MESH }));
      await comesToHave(unlucky, { [POOL_LABEL]: 'unlucky' });
      expect(performance.now() - restoredAt).toBeGreaterThan(GRACE_SECONDS * 1000);
      expect((await get(lucky)).metadata.resourceVersion).toBe(lucky.metadata.resourceVersion);
    });

    it('gets its overwritten value back at once if the restorer may not create policies', async () => {
      const { namespace, web } = await lostDeployment({ onConflict: 'Overwrite' }, { mesh: 'off' });
      const deployments = { apiGroups: ['apps'], resources: ['deployments'], verbs: ['create'] };
      const restorer = await userWith(namespace, ['create'], [deployments]);
      expect(templateLabels(await restorer.create(web))).toEqual({ app: 'web', mesh: 'off' });
    });

    it('loses a label that restarts nothing without waiting', async () => {
      const backup = await lostDeployment({ target: undefined });
      const web = await create(backup.web);
      await eventually(async () => expect((await get(web)).metadata.labels).toBeUndefined());
      expect(await reasonsOf(web)).not.toContain('AwaitingPolicy');
    });
  });

  it('takes disruptive edits back at once when it sees their policy deleted', async () => {
    const namespace = await cluster.namespace();
    const policies = [
      await enforce(templatePolicy(namespace, 'Deployment')),
      await enforce(policy('NodePoolLabelSet', 'deleted', { labels: MESH })),
    ];
    const web = await create(deployment(namespace, 'web'));
    const worker = await create(node('deleted', { labels: { [POOL_LABEL]: 'deleted' } }));
    for (const each of [web, worker]) expect(editedLabels(each)).toMatchObject(MESH);
    for (const each of policies) await eventually(async () => (await get(each)).status.matched === 1);

    const deletedAt = performance.now();
    for (const each of policies) await cluster.api.delete(each);
    await comesToHave(web, { app: 'web' });
    await comesToHave(worker, { [POOL_LABEL]: 'deleted' });
    expect(performance.now() - deletedAt).toBeLessThan(GRACE_SECONDS * 1000);
  });

  describe.concurrent('a Job with no labels of its own', () => {
    const jobSpec = (labels: Json) => ({
      template: { metadata: { labels }, spec: { ...podSpec(), restartPolicy: 'Never' } },
    });
    const batch = (kind: string, namespace: string, spec: Json): Json => ({
      apiVersion: 'batch/v1',
      kind,
      metadata: { name: 'migrate', namespace },
      spec,
    });
    const defaultsOf = ({ metadata: { name, uid } }: Json) => ({
      'job-name': name,
      'controller-uid': uid,
      'batch.kubernetes.io/job-name': name,
      'batch.kubernetes.io/controller-uid': uid,
    });

    const MAKERS: Record<string, (namespace: string, labels: Json) => Promise<Json>> = {
      'a client': (namespace, labels) => create(batch('Job', namespace, jobSpec(labels))),
      async 'kubectl apply'(namespace, labels) {
        const stdin = JSON.stringify(batch('Job', namespace, jobSpec(labels)));
        return JSON.parse(outputOf(await cluster.kubectl(['apply', '-f', '-', '-o', 'json'], { stdin })));
      },
      async 'a CronJob'(namespace, labels) {
        const spec = { schedule: '0 0 1 1 *', jobTemplate: { spec: jobSpec(labels) } };
        const cronJob = await create(batch('CronJob', namespace, spec));
        // The controller makes up for a missed run at once, so the test need not wait for the clock.
        const lastScheduleTime = new Date(Date.now() - 400 * 24 * 3600_000).toISOString();
        await cluster.api.patch(cronJob, { status: { lastScheduleTime } }, { subresource: 'status' });
        return eventually(async () => (await cluster.api.list('Job', { namespace }))[0] ?? false);
      },
    };
    const cases = Object.keys(MAKERS).flatMap((maker) =>
      [undefined, 'PodTemplate'].flatMap((target) =>
        [undefined, { app: 'db' }].map((labels) => ({ maker, target, labels })),
      ),
    );

    it.each(cases)('keeps its defaults: from $maker, target $target, template labels $labels', async (given) => {
      const { maker, target, labels } = given;
      const namespace = await cluster.namespace();
      const team = await enforce(templatePolicy(namespace, 'Job', { target, labels: TEAM }));
      const job = await MAKERS[maker]!(namespace, labels);
      const defaults = { ...labels, ...defaultsOf(job) };
      expect(job.metadata.labels).toMatchObject(defaults);
      expect(templateLabels(job)).toEqual({ ...defaults, ...(target && TEAM) });
      // A template label is defaulted onto the Job too. No policy wants it there, so the reconciler takes it off.
      const own = { ...defaults, ...(!target && TEAM) };
      await eventually(async () => expect((await get(job)).metadata.labels).toEqual(own));

      // A Job's template is immutable, so only the Job's own labels can be taken back.
      await cluster.api.delete(team);
      await eventually(async () => expect((await get(job)).metadata.labels).toEqual(defaults), { timeoutMs: 10_000 });
      if (!target) expect((await get(job)).metadata.annotations ?? {}).not.toHaveProperty([LEDGER_ANNOTATION]);
    });

    it('is not mistaken for one that has labels, which is edited at admission', async () => {
      const namespace = await cluster.namespace();
      await enforce(templatePolicy(namespace, 'Job', { target: undefined, labels: TEAM }));
      const job = batch('Job', namespace, jobSpec({ app: 'db' }));
      const created = await create({ ...job, metadata: { ...job.metadata, labels: { step: 'one' } } });
      expect(created.metadata.labels).toEqual({ step: 'one', ...TEAM });
    });
  });

  describe.concurrent.each(['StatefulSet', 'DaemonSet'])('kubectl rollout undo of a %s', (kind) => {
    async function rolledOut(podLabels: Json = {}, spec: Json = {}) {
      const namespace = await cluster.namespace();
      const mesh = await enforce(templatePolicy(namespace, kind, spec));
      const manifest = statefulSet(namespace, 'db', { podLabels });
      const { selector, template } = manifest.spec;
      const db = await create(kind === 'StatefulSet' ? manifest : { ...manifest, kind, spec: { selector, template } });
      const revisions = (count: number) =>
        eventually(async () => expect(await cluster.api.list('ControllerRevision', { namespace })).toHaveLength(count));
      await revisions(1);
      await cluster.api.patch(db, { spec: { template: { metadata: { annotations: { release: '2' } } } } });
      await revisions(2);

      async function undo(): Promise<Json> {
        outputOf(await cluster.kubectl(['-n', namespace, 'rollout', 'undo', `${kind}/db`, '--to-revision=1']));
        const rolledBack = await get(db);
        expect(rolledBack.spec.template.metadata.annotations).toBeUndefined();
        return templateLabels(rolledBack);
      }
      return { mesh, db, revisions, undo };
    }

    it('brings back no value that the policy has changed since', async () => {
      const { mesh, db, revisions, undo } = await rolledOut();
      await cluster.api.patch(mesh, { spec: { labels: { mesh: 'strict' } } });
      await revisions(3);
      expect(await undo()).toEqual({ app: 'db', mesh: 'strict' });
      await cluster.api.delete(mesh);
      await comesToHave(db, { app: 'db' });
    });

    it.each([
      ['added', {}, {}],
      ['overwritten', { mesh: 'off' }, { onConflict: 'Overwrite' }],
    ])('brings back no label that a deleted policy had %s', async (_, podLabels, spec) => {
      const { mesh, revisions, undo } = await rolledOut(podLabels, spec);
      await cluster.api.delete(mesh);
      await revisions(3);
      expect(await undo()).toEqual({ app: 'db', ...podLabels });
    });

    it('brings back a label that was the user’s', async () => {
      const { mesh, db, revisions, undo } = await rolledOut(MESH);
      await cluster.api.delete(mesh);
      await cluster.api.patch(db, { spec: { template: { metadata: { labels: { mesh: 'off' } } } } });
      await revisions(3);
      expect(await undo()).toEqual({ app: 'db', ...MESH });
    });
  });

  // This deletes every policy of two kinds, so it comes last.
  it('restarts nothing when the CRDs are reinstalled before their policies', async () => {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    const policies = [
      await enforce(templatePolicy(namespace, 'Deployment')),
      await enforce(policy('NodePoolLabelSet', 'reinstalled', { labels: MESH })),
    ];
    const web = await create(deployment(namespace, 'web'));
    const worker = await create(node('reinstalled', { labels: { [POOL_LABEL]: 'reinstalled' } }));
    await cluster.podsOf(web);

    const crds = await Promise.all(
      ['metadatapolicies', 'nodepoollabelsets'].map((plural) =>
        get({ kind: 'CustomResourceDefinition', name: `${plural}.chaperone.dev` }),
      ),
    );
    for (const crd of crds) await api.delete(crd);
    for (const crd of crds) await gone(crd);
    // A policy went with its CRD if it is older than the new one, and creation times are in whole seconds.
    await eventually(() =>
      policies.every(({ metadata }) => Date.now() > Date.parse(metadata.creationTimestamp) + 1100),
    );
    for (const crd of crds) await create(backupOf(crd));
    for (const each of [web, worker]) await expectAwaiting(each, MESH);

    for (const each of policies) await eventually(() => create(backupOf(each)));
    for (const each of policies) await cluster.waitReady(each);
    expect(await api.list('ReplicaSet', { namespace })).toHaveLength(1);
    expect((await get(worker)).metadata.resourceVersion).toBe(worker.metadata.resourceVersion);
  });
});
