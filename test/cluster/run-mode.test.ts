import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import {
  customResourceDefinition,
  deployment,
  describeCluster,
  eventually,
  pod,
  podSpec,
  policy,
  runChaperone,
  statefulSet,
  type Json,
} from '../support/cluster.js';
import { exampleIn } from '../support/doc-examples.js';
import { startFaultProxy, type FaultProxy } from '../support/fault-proxy.js';
import { folderWith } from '../support/temporary-folder.js';

const RUNMODE = { key: 'runmode', default: 'none', allowed: ['none', 'debug', 'trace'] };
const PARENT_LABEL = 'example.com/cluster';

const set = (runmode: string) => ({ annotations: { runmode } });
const modeOf = (object: Json) => object.metadata.annotations?.runmode;
const custom = (kind: string, namespace: string, name: string, meta: Json = {}): Json => ({
  apiVersion: 'example.com/v1',
  kind,
  metadata: { name, namespace, ...meta },
});
const controlledBy = ({ apiVersion, kind, metadata: { name, uid } }: Json) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
});
const jobSpec = { template: { spec: { ...podSpec(), restartPolicy: 'Never' } } };

const CLAIM = 'PersistentVolumeClaim';
const claimSpec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
const withClaims = (workload: Json, name = 'data', annotations?: Json): Json => ({
  ...workload,
  spec: { ...workload.spec, volumeClaimTemplates: [{ metadata: { name, annotations }, spec: claimSpec }] },
});

const options = {
  replicas: 0,
  extraResources: ['databases.example.com', 'gadgets.example.com'],
  prepare: ({ api }: Json) => api.apply([customResourceDefinition('Database'), customResourceDefinition('Hidden')]),
};

describeCluster('run mode', options, (cluster) => {
  let proxy: FaultProxy;
  beforeAll(async () => {
    proxy = await startFaultProxy(cluster.plane);
    await cluster.chaperone.start({ kubeconfig: await proxy.kubeconfig(await chaperoneToken()) });
  });
  afterAll(() => proxy?.close());

  async function chaperoneToken(): Promise<string> {
    const account = { kind: 'ServiceAccount', name: 'chaperone', namespace: cluster.chaperone.namespace };
    return (await cluster.api.raw.post(account, 'token', { spec: {} })).body.status.token;
  }

  const inheritance = (namespace: string, kinds: string[], spec: Json = {}, name = namespace) =>
    policy('ClusterInheritancePolicy', name, {
      annotations: [RUNMODE],
      ...spec,
      match: { kinds, namespaces: [namespace], ...spec.match },
    });
  const enforce = async (object: Json) => cluster.waitReady(await cluster.api.create(object));
  const change = async (object: Json, spec: Json) => cluster.waitReady(await cluster.api.patch(object, { spec }));
  const switchTo = (object: Json, runmode: string | null) =>
    cluster.api.patch(object, { metadata: { annotations: { runmode } } });

  /** These very pods, by UID, come to have the value. */
  const follow = (pods: Json[], runmode: string | undefined) =>
    eventually(async () => {
      const live = await Promise.all(pods.map((each) => cluster.api.get(each)));
      expect(live.map((each) => [each.metadata.uid, modeOf(each)])).toEqual(
        pods.map((each) => [each.metadata.uid, runmode]),
      );
    });
  const reports = (object: Json, reason: string) =>
    eventually(async () => expect(JSON.stringify((await cluster.api.get(object)).status)).toContain(`"${reason}"`));
  const onlyPodIn = (namespace: string) =>
    eventually(async () => {
      const pods = await cluster.api.list('Pod', { namespace });
      expect(pods).toHaveLength(1);
      return pods;
    });
  const podWrites = (namespace: string) =>
    cluster.writes({ user: cluster.chaperone.user, resource: 'pods', namespace });

  const claimsIn = (namespace: string, key: string, expected: Json) =>
    eventually(async () => {
      const claims = await cluster.api.list(CLAIM, { namespace });
      const values = claims.map(({ metadata }) => [
        metadata.name,
        { ...metadata.labels, ...metadata.annotations }[key],
      ]);
      expect(Object.fromEntries(values)).toStrictEqual(expected);
    });
  const claimWrites = (namespace: string) =>
    cluster.writes({ user: cluster.chaperone.user, resource: 'persistentvolumeclaims', namespace });
  const chaperone = async (...args: string[]) =>
    (await runChaperone([...args, '--kubeconfig', cluster.plane.kubeconfig])).stdout;

  it('previews what existing claims would inherit, which then meets a requirement on them', async () => {
    const namespace = await cluster.namespace();
    // The caches leave out a template of this size.
    const large = { notes: 'x'.repeat(5000) };
    const db = await cluster.api.create(withClaims(statefulSet(namespace, 'db', set('debug')), 'data', large));
    await claimsIn(namespace, 'runmode', { 'data-db-0': undefined });
    const require = { annotations: [{ key: 'runmode' }], action: 'Deny' };
    const required = await enforce(
      policy('MetadataPolicy', 'required', { match: { kinds: [CLAIM] }, require }, namespace),
    );
    await reports(required, 'MissingRequired');

    const rule = inheritance(namespace, ['StatefulSet'], { to: [CLAIM], annotations: [{ key: 'runmode' }] });
    const file = join(folderWith({ 'rule.json': JSON.stringify(rule) }), 'rule.json');
    expect(await chaperone('preview', '--cluster', '-f', file)).toMatch(
      /Claim\/data-db-0 in .*\n.*\n\+ +runmode: debug/,
    );
    await enforce(rule);
    await claimsIn(namespace, 'runmode', { 'data-db-0': 'debug' });
    await eventually(async () =>
      expect(JSON.stringify((await cluster.api.get(required)).status)).not.toContain('MissingRequired'),
    );
    await cluster.api.create(withClaims(statefulSet(namespace, 'second', set('trace'))));
    await expect(switchTo(db, null)).rejects.toThrow('set it on the StatefulSet itself');
  });

  describe.concurrent('on a healthy cluster', () => {
    it("bills a StatefulSet's claims from their creation until after it has gone", async () => {
      const namespace = await cluster.namespace({ name: 'storage' });
      const rule = await enforce(exampleIn('run-mode.md', 'ClusterInheritancePolicy', 'disks'));
      const billed = (value: string, replicas: number) =>
        withClaims(statefulSet(namespace, 'db', { replicas, labels: { 'cost-center': value } }));
      const have = (value: string | undefined, more: Json = {}) =>
        claimsIn(namespace, 'cost-center', { 'data-db-0': value, 'data-db-1': value, ...more });
      const db = await cluster.api.create(billed('cc-1', 2));
      await have('cc-1');
      expect(await claimWrites(namespace)).toEqual([]);

      await cluster.api.patch(db, { spec: { replicas: 1 }, metadata: { labels: { 'cost-center': 'cc-2' } } });
      await have('cc-2');
      expect(await chaperone('explain', 'sts/db', '-n', namespace)).toContain('claims of "data" get "cc-2"');

      // The StatefulSet goes, a claim is restored, and the StatefulSet comes back under another cost centre.
      expect((await cluster.kubectl(['delete', 'sts/db', '-n', namespace, '--cascade=orphan'])).code).toBe(0);
      await cluster.api.create({
        apiVersion: 'v1',
        kind: CLAIM,
        metadata: { namespace, name: 'data-db-2' },
        spec: claimSpec,
      });
      await eventually(async () => expect((await cluster.api.get(rule)).status.matched).toBe(0));
      await have('cc-2', { 'data-db-2': undefined });
      expect(await chaperone('explain', 'pvc/data-db-0', '-n', namespace)).toContain('keeps what it inherited');
      await cluster.api.create(billed('cc-3', 1));
      await have('cc-3', { 'data-db-2': 'cc-3' });

      await cluster.api.delete(rule);
      await have(undefined, { 'data-db-2': undefined });
    });

    it('switches the documented Deployment with no restart and no new ReplicaSet', async () => {
      const namespace = await cluster.namespace({ name: 'shop' });
      const rule = await enforce(exampleIn('run-mode.md', 'ClusterInheritancePolicy', 'runmode'));
      const web = await cluster.api.create(exampleIn('run-mode.md', 'Deployment', 'web'));
      const pods = await cluster.podsOf(web);
      expect(pods.map(modeOf)).toEqual(['none', 'none']);
      expect(await podWrites(namespace)).toEqual([]);
      expect(pods[0].spec.volumes[0].downwardAPI.items[0].fieldRef.fieldPath).toBe("metadata.annotations['runmode']");

      await cluster.kubectl(['-n', namespace, 'annotate', 'deployment', 'web', 'runmode=debug', '--overwrite']);
      await follow(pods, 'debug');
      await cluster.kubectl(['-n', namespace, 'annotate', 'deployment', 'web', 'runmode-']);
      await follow(pods, 'none');
      expect(await cluster.api.list('ReplicaSet', { namespace })).toHaveLength(1);

      await cluster.api.delete(rule);
      await follow(pods, undefined);
      expect((await cluster.api.get(pods[0])).metadata.annotations).toBeUndefined();

      await enforce(exampleIn('run-mode.md', 'ClusterInheritancePolicy', 'database-runmode'));
      const db = await cluster.api.create(custom('Database', namespace, 'db', set('debug')));
      const member = await cluster.api.create(pod(namespace, 'member', { labels: { [PARENT_LABEL]: 'db' } }));
      expect(modeOf(member)).toBe('debug');
      await switchTo(db, 'anything');
      await follow([member], 'anything');
    });

    it.each<[string, (namespace: string) => Json]>([
      ['StatefulSet', (namespace) => statefulSet(namespace, 'web', set('debug'))],
      ['ReplicaSet', (namespace) => ({ ...deployment(namespace, 'web', set('debug')), kind: 'ReplicaSet' })],
      [
        'Job',
        (namespace) => ({
          apiVersion: 'batch/v1',
          kind: 'Job',
          metadata: { name: 'web', namespace, ...set('debug') },
          spec: jobSpec,
        }),
      ],
      [
        'DaemonSet',
        (namespace) => {
          const { spec, ...rest } = deployment(namespace, 'web', set('debug'));
          return { ...rest, kind: 'DaemonSet', spec: { selector: spec.selector, template: spec.template } };
        },
      ],
    ])('gives the pod of a %s its value at CREATE, and follows a switch', async (kind, build) => {
      const namespace = await cluster.namespace();
      await enforce(inheritance(namespace, [kind]));
      const parent = await cluster.api.create(build(namespace));
      if (kind === 'DaemonSet') {
        const worker = await cluster.api.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'worker' } });
        await cluster.api.patch(worker, { spec: { taints: null } });
      }
      const pods = await onlyPodIn(namespace);
      expect(modeOf(pods[0])).toBe('debug');
      expect(await podWrites(namespace)).toEqual([]);
      await switchTo(parent, 'trace');
      await follow(pods, 'trace');
    });

    it('takes the nearest of Job and CronJob, then the default, then nothing', async () => {
      const namespace = await cluster.namespace();
      const rule = await enforce(inheritance(namespace, ['CronJob', 'Job']));
      const nightly = await cluster.api.create({
        apiVersion: 'batch/v1',
        kind: 'CronJob',
        metadata: { name: 'nightly', namespace, ...set('debug') },
        spec: { schedule: '0 0 * * *', suspend: true, jobTemplate: { spec: jobSpec } },
      });
      await cluster.kubectl(['-n', namespace, 'create', 'job', 'run', '--from=cronjob/nightly']);
      const job = { kind: 'Job', namespace, name: 'run' };
      const pods = await onlyPodIn(namespace);
      expect(modeOf(pods[0])).toBe('debug');

      await switchTo(job, 'trace');
      await follow(pods, 'trace');
      await change(rule, { match: { kinds: ['CronJob'] } });
      expect(modeOf(await cluster.api.get(pods[0]))).toBe('debug');
      await switchTo(nightly, null);
      await follow(pods, 'none');
      await change(rule, { annotations: [{ key: 'runmode' }] });
      expect((await cluster.api.get(pods[0])).metadata.annotations).toBeUndefined();
    });

    it('reaches a custom resource through a StatefulSet', async () => {
      const namespace = await cluster.namespace();
      await enforce(inheritance(namespace, ['Database.example.com', 'StatefulSet']));
      const db = await cluster.api.create(custom('Database', namespace, 'db', set('debug')));
      const members = await cluster.api.create(statefulSet(namespace, 'db', controlledBy(db)));
      const pods = await cluster.podsOf(members);
      expect(modeOf(pods[0])).toBe('debug');
      await switchTo(db, 'trace');
      await follow(pods, 'trace');
      await switchTo(members, 'none');
      await follow(pods, 'none');
    });

    it('follows the nearer parent when a farther one is of a kind that it was not given', async () => {
      const namespace = await cluster.namespace();
      await reports(
        await cluster.api.create(inheritance(namespace, ['StatefulSet', 'Hidden.example.com'])),
        'KindNotGiven',
      );
      const hidden = await cluster.api.create(custom('Hidden', namespace, 'db'));
      const members = await cluster.api.create(
        statefulSet(namespace, 'db', { ...controlledBy(hidden), ...set('debug') }),
      );
      const pods = await cluster.podsOf(members);
      await follow(pods, 'debug');
      await switchTo(members, 'trace');
      await follow(pods, 'trace');
    });

    it("ignores a ReplicaSet's stale copy, also once it is orphaned, and never edits it", async () => {
      const namespace = await cluster.namespace();
      await enforce(inheritance(namespace, ['ReplicaSet', 'Deployment']));
      const web = await cluster.api.create(deployment(namespace, 'web', set('debug')));
      const pods = await cluster.podsOf(web);
      await switchTo(web, null);
      await follow(pods, 'none');
      const [revision] = await cluster.api.list('ReplicaSet', { namespace });
      expect(modeOf(revision)).toBe('debug');
      const born = await cluster.api.create(pod(namespace, 'extra', controlledBy(revision)), { dryRun: true });
      expect(modeOf(born)).toBe('none');

      await cluster.api.delete(web, { propagationPolicy: 'Orphan' });
      await follow(pods, undefined);
      expect(await cluster.writes({ user: cluster.chaperone.user, resource: 'replicasets', namespace })).toEqual([]);
    });

    it('applies names and selectors to the parent, and gives other pods no default', async () => {
      const namespace = await cluster.namespace({ labels: { stage: 'test' } });
      const labels = { tier: 'front' };
      const match = {
        names: ['web'],
        selector: { matchLabels: labels },
        namespaceSelector: { matchLabels: { stage: 'test' } },
      };
      await enforce(inheritance(namespace, ['Deployment'], { match }));
      const web = await cluster.api.create(deployment(namespace, 'web', { labels }));
      const other = await cluster.api.create(deployment(namespace, 'other', { labels, ...set('unchecked') }));
      const pods = await cluster.podsOf(web);
      expect(modeOf(pods[0])).toBe('none');
      expect((await cluster.podsOf(other)).map(modeOf)).toEqual([undefined]);
      expect(modeOf(await cluster.api.create(pod(namespace, 'bare', { labels })))).toBeUndefined();

      await cluster.api.patch(web, { metadata: { labels: { tier: 'back' } } });
      await follow(pods, undefined);
      await cluster.api.patch(web, { metadata: { labels } });
      await follow(pods, 'none');
      await cluster.api.patch({ kind: 'Namespace', name: namespace }, { metadata: { labels: { stage: null } } });
      await follow(pods, undefined);
    });

    it('finds a parent by label in place of ownership, as parents and labels come and go', async () => {
      const namespace = await cluster.namespace();
      await enforce(inheritance(namespace, ['Database.example.com'], { parentLabel: PARENT_LABEL }));
      const first = await cluster.api.create(custom('Database', namespace, 'first', set('debug')));
      expect(modeOf(await cluster.api.create(pod(namespace, 'owned', controlledBy(first))))).toBeUndefined();
      const member = await cluster.api.create(pod(namespace, 'member', { labels: { [PARENT_LABEL]: 'second' } }));
      expect(modeOf(member)).toBeUndefined();

      await cluster.api.create(custom('Database', namespace, 'second', set('trace')));
      await follow([member], 'trace');
      expect(modeOf(await cluster.api.patch(member, { metadata: { labels: { [PARENT_LABEL]: 'first' } } }))).toBe(
        'debug',
      );
      await cluster.api.delete(first);
      await follow([member], undefined);
    });

    it('serves its other kinds until a parent CRD is installed, and then that one', async () => {
      const namespace = await cluster.namespace();
      const spec = { parentLabel: PARENT_LABEL, annotations: [{ key: 'runmode' }] };
      const member = await cluster.api.create(pod(namespace, 'member', { labels: { [PARENT_LABEL]: 'late' } }));
      const created = await cluster.api.raw.create(
        inheritance(namespace, ['Gadget.example.com', 'Database.example.com'], spec),
      );
      expect(created.warnings.join()).toContain('Gadget.example.com is not installed');
      await reports(created.body, 'KindNotInstalled');

      const db = await cluster.api.create(custom('Database', namespace, 'late', set('debug')));
      await follow([member], 'debug');
      await switchTo(db, 'trace');
      await follow([member], 'trace');
      await cluster.api.delete(db);
      await follow([member], undefined);

      await cluster.api.create(customResourceDefinition('Gadget'));
      const gadget = await eventually(() => cluster.api.create(custom('Gadget', namespace, 'late', set('debug'))));
      await follow([member], 'debug');
      await cluster.waitReady(created.body);
      await switchTo(gadget, 'trace');
      await follow([member], 'trace');
    });

    it("overwrites a pod's own value by default, and gives it back", async () => {
      const namespace = await cluster.namespace();
      const rule = await enforce(inheritance(namespace, ['Database.example.com']));
      const db = await cluster.api.create(custom('Database', namespace, 'db', set('debug')));
      const member = await cluster.api.create(pod(namespace, 'member', { ...controlledBy(db), ...set('mine') }));
      expect(modeOf(member)).toBe('debug');
      expect(modeOf(await switchTo(member, 'by-hand'))).toBe('debug');
      await cluster.api.delete(rule);
      await follow([member], 'by-hand');
    });

    it('lets one pod be switched by hand under KeepExisting', async () => {
      const namespace = await cluster.namespace();
      const rule = await enforce(inheritance(namespace, ['Deployment'], { onConflict: 'KeepExisting' }));
      const web = await cluster.api.create(deployment(namespace, 'web', { replicas: 2 }));
      const [one, other] = await cluster.podsOf(web);
      expect(modeOf(await switchTo(one, 'trace'))).toBe('trace');
      await switchTo(web, 'debug');
      await follow([other], 'debug');
      await reports(rule, 'KeptExisting');
      expect(modeOf(await cluster.api.get(one))).toBe('trace');
      expect(modeOf(await switchTo(one, null))).toBe('debug');
    });

    it('refuses a value outside `allowed` only in the write that sets it', async () => {
      const namespace = await cluster.namespace();
      const old = await cluster.api.create(deployment(namespace, 'old', set('legacy')));
      const rule = await enforce(inheritance(namespace, ['Deployment']));

      const refused = await cluster.api.raw.create(deployment(namespace, 'web', set('degub')));
      expect(refused.status).toBe(422);
      expect(refused.body.message).toMatch(/runmode.*"degub" is not allowed.*"none", "debug", "trace"/);
      await expect(switchTo(old, '')).rejects.toThrow('is not allowed');

      await cluster.api.patch(old, { metadata: { annotations: { note: 'unrelated' } }, spec: { replicas: 2 } });
      const pods = await cluster.podsOf(old);
      await follow(pods, 'none');
      await reports(rule, 'NotAllowed');
      await switchTo(old, 'debug');
      await follow(pods, 'debug');
      await cluster.api.patch(old, { metadata: set('sideways') }, { subresource: 'status' });
      await follow(pods, 'none');
    });

    it("does not refuse a parent for a metadata policy's value", async () => {
      const namespace = await cluster.namespace();
      const rule = await enforce(inheritance(namespace, ['Deployment']));
      await enforce(policy('MetadataPolicy', 'odd', { match: { kinds: ['Deployment'] }, ...set('odd') }, namespace));
      const web = await cluster.api.create(deployment(namespace, 'web'));
      expect(modeOf(web)).toBe('odd');
      await follow(await cluster.podsOf(web), 'none');
      await reports(rule, 'NotAllowed');
    });

    it('honours priority, Paused and Audit, for each of several keys', async () => {
      const namespace = await cluster.namespace();
      const kinds = ['Database.example.com'];
      const db = await cluster.api.create(custom('Database', namespace, 'db', { annotations: { level: '3' } }));
      const member = await cluster.api.create(pod(namespace, 'member', controlledBy(db)));
      const annotations = async () => (await cluster.api.get(member)).metadata.annotations;
      const low = await enforce(inheritance(namespace, kinds, { annotations: [RUNMODE, { key: 'level' }] }));
      const urgent = { priority: 1, annotations: [{ key: 'runmode', default: 'trace' }] };
      const high = await enforce(inheritance(namespace, kinds, urgent, `z-${namespace}`));
      expect(await annotations()).toMatchObject({ runmode: 'trace', level: '3' });
      await cluster.api.delete(high);
      await follow([member], 'none');

      await change(low, { mode: 'Paused' });
      await switchTo(db, 'debug');
      await change(low, { priority: 2 });
      expect(await annotations()).toMatchObject({ runmode: 'none', level: '3' });
      await change(low, { mode: 'Audit' });
      await follow([member], undefined);
      expect(modeOf(await switchTo(db, 'unchecked'))).toBe('unchecked');
    });

    it.each<[Json, string]>([
      [{ annotations: [] }, 'spec.annotations'],
      [{ annotations: [{ key: LEDGER_ANNOTATION }] }, 'spec.annotations[0].key'],
      [{ annotations: [RUNMODE, RUNMODE] }, 'spec.annotations[1].key'],
      [{ annotations: [{ ...RUNMODE, default: 'other' }] }, 'spec.annotations[0].default'],
      [{ annotations: [{ key: 'runmode', allowed: [] }] }, 'spec.annotations[0].allowed'],
      [{ parentLabel: 'not a key' }, 'spec.parentLabel'],
    ])('refuses the policy %j', async (spec, field) => {
      await expect(cluster.api.create(inheritance('faulty', ['Deployment'], spec))).rejects.toThrow(field);
    });
  });

  describe('when the cache of ReplicaSets lags', () => {
    async function lagging(): Promise<string> {
      const namespace = await cluster.namespace();
      await enforce(inheritance(namespace, ['Deployment']));
      await eventually(() =>
        proxy.requests({ path: '/replicasets', watch: true }).some(({ status }) => status === 200),
      );
      proxy.silenceWatches({ path: '/replicasets' });
      return namespace;
    }

    it('reads the ReplicaSet live for its first pods', async () => {
      const namespace = await lagging();
      const web = await cluster.api.create(deployment(namespace, 'web', { replicas: 3, ...set('debug') }));
      expect((await cluster.podsOf(web)).map(modeOf)).toEqual(['debug', 'debug', 'debug']);
      expect(await podWrites(namespace)).toEqual([]);
      expect(proxy.requests({ path: `/namespaces/${namespace}/replicasets/` })).not.toEqual([]);
    });

    it('reads the StatefulSet live for its first claim', async () => {
      const namespace = await cluster.namespace();
      await enforce(inheritance(namespace, ['StatefulSet'], { to: [CLAIM] }));
      proxy.silenceWatches({ path: '/statefulsets' });
      await cluster.api.create(withClaims(statefulSet(namespace, 'my-db', set('debug')), 'my-data'));
      await claimsIn(namespace, 'runmode', { 'my-data-my-db-0': 'debug' });
      expect(await claimWrites(namespace)).toEqual([]);
    });

    it('admits the pod when that read hangs, and repairs it', async () => {
      const namespace = await lagging();
      const heal = proxy.inject({ path: `/namespaces/${namespace}/replicasets/`, hang: true });
      onTestFinished(heal);
      const pods = await cluster.podsOf(await cluster.api.create(deployment(namespace, 'web', set('debug'))));
      expect(pods.map(modeOf)).toEqual([undefined]);
      heal();
      proxy.cutConnections();
      await follow(pods, 'debug');
    });
  });
});
