import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import {
  configMap,
  deployment,
  describeCluster,
  eventually,
  node,
  policy,
  PROJECT_ROOT,
  type Json,
  type Replica,
} from '../support/cluster.js';
import { keepWriting } from '../support/load.js';

const args = ['--shutdown-delay', '2'];
/** Failing closed turns a call that the webhook misses into an error that the test sees. */
const options = { replicas: 2, args, values: { webhook: { failurePolicy: 'Fail' } } };

const LEASE = { kind: 'Lease', namespace: 'chaperone-system', name: 'chaperone' };
const SECRET = { kind: 'Secret', namespace: 'chaperone-system', name: 'chaperone-tls' };
const CONFIGURATIONS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];
const LEADER_ONLY = ['pods', 'configmaps', 'services', 'persistentvolumeclaims', 'nodes'];
const TEAM = { match: { kinds: ['ConfigMap'] }, labels: { team: 'payments' } };

const namesIn = (text: string, pattern: RegExp) => [...new Set(text.match(pattern))].sort();
const logged = (replica: Replica, message: string) => replica.logs().filter(({ msg }) => msg === message).length;
const watchedBy = async (replica: Replica) => namesIn(await replica.metrics(), /(?<=resource=")[^"]+/g);

describeCluster('two replicas', options, (cluster) => {
  let shop: string;
  beforeAll(async () => {
    shop = await cluster.namespace();
    await cluster.waitReady(await cluster.api.create(policy('MetadataPolicy', 'team', TEAM, shop)));
  });

  /** Waits until exactly one replica leads. */
  const roles = () =>
    eventually(async () => {
      const { replicas } = cluster.chaperone;
      const leading = await Promise.all(replicas.map((replica) => replica.metric('chaperone_leader')));
      expect(leading.filter(Boolean)).toHaveLength(1);
      return { leader: replicas[leading.indexOf(1)]!, follower: replicas[leading.indexOf(0)]! };
    });

  async function admit(): Promise<void> {
    const { metadata } = await cluster.api.create(configMap(shop, 'load'), { dryRun: true });
    if (metadata.labels?.team !== 'payments') throw new Error('admitted without its label');
  }

  const startLoad = () => keepWriting(admit, 4, 50);

  it('both admit, and only the leader reconciles', async () => {
    const { leader, follower } = await roles();
    await eventually(async () => {
      await Promise.all(Array.from({ length: 20 }, admit));
      for (const replica of [leader, follower]) {
        expect(await replica.metric('chaperone_admission_requests_total', { result: 'patched' })).toBeGreaterThan(0);
      }
    });

    const namespace = await cluster.namespace();
    await cluster.api.create(configMap(namespace, 'older'));
    await cluster.waitReady(await cluster.api.create(policy('MetadataPolicy', 'team', TEAM, namespace)));
    expect(await leader.metric('chaperone_edits_total', { source: 'reconciler' })).toBe(1);
    expect(await follower.metric('chaperone_edits_total', { source: 'reconciler' })).toBe(0);
    expect(logged(follower, 'reconciling')).toBe(0);
  });

  it('watch pods and the like only while they hold the Lease', async () => {
    async function podWatches(): Promise<number> {
      const { stdout } = await cluster.kubectl(['get', '--raw', '/metrics']);
      return Number(
        /^apiserver_longrunning_requests.*resource="pods",scope="cluster".*"WATCH".* (\d+)$/m.exec(stdout)![1],
      );
    }
    const { leader, follower } = await roles();
    const shared = await watchedBy(follower);
    expect(await watchedBy(leader)).toEqual(expect.arrayContaining([...shared, ...LEADER_ONLY]));
    expect(shared).toContain('namespaces');
    expect(shared.filter((resource) => LEADER_ONLY.includes(resource))).toEqual([]);
    const before = await podWatches();

    await cluster.api.patch(LEASE, { spec: { holderIdentity: 'rival', leaseDurationSeconds: 3600 } });
    try {
      await eventually(async () => expect(await watchedBy(leader)).toEqual(shared));
      await eventually(async () => expect(await podWatches()).toBe(before - 1));
      expect(await leader.metric('chaperone_leader')).toBe(0);
      await leader.waitReady();
      await admit();
    } finally {
      await cluster.api.patch(LEASE, { spec: { holderIdentity: '' } });
    }
    await eventually(async () => expect(await watchedBy((await roles()).leader)).toContain('pods'));
  });

  it('export the documented metrics, which the alerts use, with no label from an object', async () => {
    const read = (path: string) => readFileSync(join(PROJECT_ROOT, path), 'utf8');
    const [manual, rules] = [read('docs/operations.md'), read('manifests/chart/templates/prometheus-rule.yaml')];
    const labelValues: Record<string, RegExp> = {
      webhook: /^(mutate|validate|evict)$/,
      result: /^(allowed|patched|refused|error|invalid|overloaded|replaced|timeout|cancelled)$/,
      source: /^(admission|reconciler)$/,
      reason: /^(backlog|error)$/,
      path: /^(missing|plain|unknown|mismatched|unverified)$/,
      lane: /^(urgent|live|backfill)$/,
      le: /^([\d.]+|\+Inf)$/,
      resource: /^[a-z]+s(\.(apps|batch|policy|chaperone\.dev))?$/,
    };
    for (const replica of cluster.chaperone.replicas) {
      const text = await replica.metrics();
      expect(namesIn(text, /(?<=^# TYPE )chaperone_\w+/gm)).toEqual(namesIn(manual, /(?<=^- `)chaperone_\w+/gm));
      expect(namesIn(text, /^chaperone_\w+/gm)).toEqual(expect.arrayContaining(namesIn(rules, /chaperone_\w+/g)));
      const samples = namesIn(text, /^chaperone_.*/gm).join('\n');
      for (const [, label, value] of samples.matchAll(/(\w+)="([^"]*)"/g)) expect(value).toMatch(labelValues[label!]!);
      const expiry = await replica.metric('chaperone_certificate_expiry_timestamp_seconds');
      expect((expiry - Date.now() / 1000) / 86_400).toBeCloseTo(365, 0);
    }
    expect(namesIn(manual, /(?<=^\| `)Chaperone\w+/gm)).toEqual(namesIn(rules, /(?<=alert: )\w+/g));
  });

  it('fail no request when the Secret is deleted', async () => {
    const { replicas } = cluster.chaperone;
    const load = startLoad();
    await cluster.api.delete(SECRET);
    await eventually(() => replicas.every((replica) => logged(replica, 'certificate loaded') === 2));
    await load.succeeds();
    expect(load.failures).toEqual([]);
  });

  it('fail requests only until a wiped caBundle is back, and keep their certificate', async () => {
    const { data } = await cluster.api.get(SECRET);
    const load = startLoad();
    for (const kind of CONFIGURATIONS) {
      const target = { kind, name: 'chaperone' };
      const { webhooks } = await cluster.api.get(target);
      const wipe = webhooks.map((_: Json, at: number) => ({
        op: 'remove',
        path: `/webhooks/${at}/clientConfig/caBundle`,
      }));
      await cluster.api.patch(target, wipe, { type: 'json' });
      const trusting = webhooks.map(({ clientConfig: { caBundle } }: Json) => ({ clientConfig: { caBundle } }));
      await eventually(async () => expect((await cluster.api.get(target)).webhooks).toMatchObject(trusting));
    }
    await load.succeeds();
    expect(load.failures.splice(0).filter((failure) => !failure.includes('unknown authority'))).toEqual([]);
    await load.succeeds();
    expect(load.failures).toEqual([]);
    expect((await cluster.api.get(SECRET)).data).toEqual(data);
  });

  it('fail no request while they are replaced one by one', async () => {
    const { leader, follower } = await roles();
    const load = startLoad();
    for (const old of [leader, follower]) {
      await cluster.chaperone.start({ args });
      expect(await old.stop()).toBe(0);
      await load.succeeds();
    }
    expect(load.failures).toEqual([]);
    await roles();
  });

  /** One policy of each kind at work, and four conflicts that never clear. */
  async function governEverything(): Promise<void> {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    const match = { kinds: ['Deployment'], namespaces: [namespace] };
    const web = await api.create(deployment(namespace, 'web', { replicas: 2, annotations: { runmode: 'debug' } }));
    const controller = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      name: 'web',
      uid: web.metadata.uid,
      controller: true,
    };
    const objects = [
      configMap(namespace, 'parent', { labels: { team: 'theirs' } }),
      configMap(namespace, 'child', { labels: { app: 'db' } }),
      configMap(namespace, 'taken', { labels: { app: 'db' }, ownerReferences: [controller] }),
      configMap(namespace, 'orphan', { annotations: { 'chaperone.dev/owner': 'Deployment/web' } }),
      deployment(namespace, 'single', { labels: { tier: 'theirs' } }),
      node('plain', { labels: { 'chaperone.dev/pool': 'gpu' } }),
      node('contested', { labels: { 'chaperone.dev/pool': 'gpu', team: 'theirs' } }),
    ];
    for (const object of objects) await api.create(object);
    await eventually(async () => expect(await api.list('Pod', { namespace })).toHaveLength(3));
    const children = { kinds: ['ConfigMap'], selector: { matchLabels: { app: 'db' } } };
    const policies = [
      policy('MetadataPolicy', 'team', TEAM, namespace),
      policy('ClusterMetadataPolicy', 'tier', { match, labels: { tier: 'web' } }),
      policy('ClusterInheritancePolicy', 'runmode', { match, annotations: [{ key: 'runmode', default: 'none' }] }),
      policy('ClusterDisruptionPolicy', 'half', { match }),
      policy('NodePoolLabelSet', 'gpu', { labels: { team: 'ml' }, onConflict: 'KeepExisting' }),
      policy('OwnershipClaim', 'db', { parent: { kind: 'ConfigMap', name: 'parent' }, children }, namespace),
    ];
    await Promise.all(policies.map(async (each) => cluster.waitReady(await api.create(each))));
    expect(await api.list('PodDisruptionBudget', { namespace })).toHaveLength(1);
  }

  /** Reviews are questions to the API server, and store nothing. */
  async function storedWrites() {
    const writes = await cluster.writes({ user: cluster.chaperone.user });
    return writes.filter(({ resource, name }) => !/^leases$|reviews$/.test(resource) && !name?.startsWith('sentinel-'));
  }

  /** Waits until the leader has planned everything, reported on a new policy, and then renewed its Lease. */
  async function leaderHasPassed(): Promise<void> {
    const { leader } = await roles();
    await eventually(async () => logged(leader, 'reconciling') > 0 && !(await leader.metric('chaperone_queue_depth')));
    const sentinel = policy('MetadataPolicy', '', { ...TEAM, match: { kinds: ['Service'] } }, shop);
    await cluster.waitReady(
      await cluster.api.create({ ...sentinel, metadata: { namespace: shop, generateName: 'sentinel-' } }),
    );
    const { renewTime } = (await cluster.api.get(LEASE)).spec;
    await eventually(async () => (await cluster.api.get(LEASE)).spec.renewTime !== renewTime);
    expect(await leader.metric('chaperone_conflicts')).toBe(4);
  }

  it('write only the Lease at steady state, across a change of leader and across a restart', async () => {
    await governEverything();
    await leaderHasPassed();
    const settled = await storedWrites();
    expect(settled.map(({ resource }) => resource)).toEqual(expect.arrayContaining(['events', 'pods', 'nodes']));
    const writesSince = async () => (await storedWrites()).slice(settled.length);

    await (await roles()).leader.stop();
    await leaderHasPassed();
    expect(await writesSince()).toEqual([]);

    await cluster.chaperone.stop();
    await cluster.chaperone.start();
    await leaderHasPassed();
    expect(await writesSince()).toEqual([]);
  });

  it('write no faster than --write-rate, after a burst of two seconds', async () => {
    const [rate, count] = [5, 25];
    const namespace = await cluster.namespace();
    const names = Array.from({ length: count }, (_, index) => `older-${index}`);
    await Promise.all(names.map((name) => cluster.api.create(configMap(namespace, name))));
    await cluster.chaperone.stop();
    const replica = await cluster.chaperone.start({ args: ['--write-rate', String(rate)] });
    await eventually(() => logged(replica, 'reconciling') > 0);

    const startedAt = performance.now();
    const match = { kinds: ['ConfigMap'], names };
    await cluster.api.create(policy('MetadataPolicy', 'team', { ...TEAM, match }, namespace));
    await eventually(async () => {
      const stored = await cluster.api.list('ConfigMap', { namespace });
      return stored.filter(({ metadata }) => metadata.labels?.team).length === count;
    });
    // A slow machine can only make this longer.
    expect((performance.now() - startedAt) / 1000).toBeGreaterThanOrEqual(count / rate - 2);
  });
});
