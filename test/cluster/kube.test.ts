import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { pino } from 'pino';
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { ObjectCache, type CacheOptions } from '../../src/kube/cache.js';
import { KubeClient } from '../../src/kube/client.js';
import { connect } from '../../src/kube/connection.js';
import { discover } from '../../src/kube/discovery.js';
import { LEASES, runElection, type ElectionOptions } from '../../src/kube/lease.js';
import type { ApiResource, KubeObject } from '../../src/model/objects.js';
import { configMap, deployment, describeCluster, eventually } from '../support/cluster.js';
import { startFaultProxy, type FaultProxy } from '../support/fault-proxy.js';
import { CONFIG_MAPS } from '../support/scripted-server.js';

const DEPLOYMENTS: ApiResource = {
  group: 'apps',
  version: 'v1',
  kind: 'Deployment',
  plural: 'deployments',
  namespaced: true,
};
const log = pino({ level: 'silent' });

describeCluster('the Kubernetes layer', { chaperone: false, controllers: false }, (cluster) => {
  let proxy: FaultProxy;
  /** Through the proxy. */
  let client: KubeClient;
  let direct: KubeClient;
  let namespace: string;

  const clientFor = async (kubeconfig: string) => new KubeClient(await connect({ kubeconfig }));
  const target = (name?: string) => ({ resource: CONFIG_MAPS, namespace, name });

  beforeAll(async () => {
    proxy = await startFaultProxy(cluster.plane);
    const { token } = JSON.parse(await readFile(cluster.plane.kubeconfig, 'utf8')).users[0].user;
    client = await clientFor(await proxy.kubeconfig(token));
    direct = await clientFor(cluster.plane.kubeconfig);
  });
  beforeEach(async () => {
    proxy.reset();
    namespace = await cluster.namespace();
  });
  afterAll(async () => {
    client?.close();
    direct?.close();
    await proxy?.close();
  });

  it('impersonates a user whose name is outside ASCII, in a request with a body', async () => {
    const zoe = new KubeClient(
      await connect({ kubeconfig: cluster.plane.kubeconfig, as: 'Zoë 李', asGroup: ['a', 'b'] }),
    );
    const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
    const review = zoe.request('POST', '/apis/authentication.k8s.io/v1/selfsubjectreviews', { body });
    expect(await review.finally(() => zoe.close())).toMatchObject({
      status: { userInfo: { username: 'Zoë 李', groups: ['a', 'b', 'system:authenticated'] } },
    });
  });

  function follow(options: Partial<CacheOptions> = {}) {
    const changes: string[] = [];
    const cache = new ObjectCache({
      ...target(),
      client,
      log,
      metadataOnly: true,
      timings: { minBackoffMs: 20, maxBackoffMs: 200 },
      onChange: (before, after) =>
        changes.push(`${before ? (after ? '~' : '-') : '+'}${(after ?? before)?.metadata.name}`),
      ...options,
    });
    cache.start();
    onTestFinished(() => cache.stop());
    return { cache, changes };
  }

  const watching = () => eventually(() => proxy.requests({ watch: true }).some(({ status }) => status === 200));

  describe('client', () => {
    it('writes under its own field manager and honours preconditions', async () => {
      const created = await client.create(target(), configMap(namespace, 'a'));
      await expect(client.create(target(), configMap(namespace, 'a'))).rejects.toMatchObject({
        reason: 'AlreadyExists',
      });
      await client.patch(target('a'), 'merge', { data: { one: 'é' } });
      const patched = await client.patch(target('a'), 'json', [{ op: 'add', path: '/data/two', value: '2' }]);
      expect(patched).toMatchObject({
        data: { one: 'é', two: '2' },
        metadata: { managedFields: [{ manager: 'chaperone' }] },
      });
      await expect(client.update(target('a'), created)).rejects.toMatchObject({ status: 409, reason: 'Conflict' });

      await expect(client.delete(target('a'), { preconditions: { uid: randomUUID() } })).rejects.toMatchObject({
        status: 409,
      });
      expect(await client.delete(target('a'), { query: { dryRun: 'All' } })).toBe(true);
      expect(await client.delete(target('a'), { preconditions: { uid: created.metadata.uid } })).toBe(true);
      expect(await client.delete(target('a'))).toBe(false);
      expect(await client.get(target('a'))).toBeUndefined();
    });

    it('gives every answer its real kind', async () => {
      await cluster.api.create(deployment(namespace, 'web'));
      const web = { resource: DEPLOYMENTS, namespace, name: 'web' };
      const partial = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: expect.objectContaining({ name: 'web' }) };
      expect(await client.get(web, { metadataOnly: true })).toEqual(partial);
      expect(await client.patch(web, 'merge', {}, { metadataOnly: true })).toEqual(partial);
      expect(await client.list(web, { metadataOnly: true })).toEqual([partial]);
      expect(proxy.requests().map(({ headers }) => headers.accept)).toEqual(
        Array(3).fill(expect.stringContaining('as=PartialObjectMetadata')),
      );
      expect(await client.list(web)).toMatchObject([{ ...partial, spec: {} }]);
      expect(await client.get({ ...web, subresource: 'scale' })).toMatchObject({ kind: 'Scale' });
    });

    it('does not repeat a create whose answer was lost', async () => {
      await client.list(target());
      proxy.inject({ method: 'POST', drop: 'after', times: 1 });
      await expect(client.create(target(), { metadata: { generateName: 'a-' } })).rejects.toMatchObject({ status: 0 });
      expect(await client.list(target())).toHaveLength(1);
    });
  });

  it('discovers the same resources with and without aggregation', async () => {
    const aggregated = await discover(client);
    expect(proxy.requests()).toHaveLength(2);
    expect(aggregated.filter(({ kind }) => kind === 'HorizontalPodAutoscaler')).toMatchObject([{ version: 'v2' }]);
    expect(aggregated.find(({ kind }) => kind === 'Deployment')).toEqual({
      ...DEPLOYMENTS,
      singular: 'deployment',
      shortNames: ['deploy'],
      subresources: ['scale', 'status'],
      verbs: expect.arrayContaining(['patch', 'watch']),
    });
    const older: KubeClient = Object.create(client);
    older.request = (method, path) => client.request(method, path);
    expect(await discover(older)).toEqual(aggregated);
  });

  describe('cache', () => {
    it('lists in pages of 200', async () => {
      for (let batch = 0; batch < 26; batch++) {
        const names = Array.from({ length: 20 }, (_, index) => `item-${batch}-${index}`);
        await Promise.all(names.map((name) => cluster.api.create(configMap(namespace, name))));
      }
      const { cache } = follow();
      await eventually(() => cache.synced);
      expect(cache.size).toBe(520);
      expect(proxy.requests({ watch: false }).map(({ query }) => query.limit)).toEqual(['200', '200', '200']);
      expect(await client.list(target())).toHaveLength(520);
    });

    it('follows changes, and keeps neither data nor the last-applied copy of it', async () => {
      const { cache, changes } = follow({ fieldSelector: 'metadata.name=a' });
      await watching();
      await cluster.api.create(configMap(namespace, 'other'));
      await cluster.kubectl(['apply', '-f', '-'], {
        stdin: JSON.stringify({ ...configMap(namespace, 'a'), data: { key: 's3cret' } }),
      });
      await eventually(() => cache.size === 1);
      expect(cache.get(namespace, 'a')?.kind).toBe('ConfigMap');
      expect(JSON.stringify([...cache.list()])).not.toMatch(/s3cret|managedFields/);
      expect(cache.get(namespace, 'a')?.metadata.labels?.app).toBeUndefined();

      await direct.patch(target('a'), 'merge', { metadata: { labels: { app: 'web' } } });
      await eventually(() => cache.get(namespace, 'a')?.metadata.labels?.app === 'web');
      await direct.delete(target('a'));
      await eventually(() => expect(changes).toEqual(['+a', '~a', '-a']));
    });

    it('resumes from a bookmark', async () => {
      // The server sends a last bookmark two seconds before it ends a watch.
      const { changes } = follow({ timings: { minWatchSeconds: 4 } });
      await watching();
      const elsewhere = await cluster.api.create(configMap('default', namespace));
      const version = Number(elsewhere.metadata.resourceVersion);
      await eventually(() =>
        proxy.requests({ watch: true }).some(({ query }) => Number(query.resourceVersion) >= version),
      );
      expect([changes, proxy.requests({ watch: false }).length]).toEqual([[], 1]);
    });

    it.each(['silenceWatches', 'cutConnections'] as const)('catches up without a list after %s', async (fault) => {
      const { cache, changes } = follow({ timings: { idleMs: 500, minBackoffMs: 20 } });
      await watching();
      proxy[fault]();
      await cluster.api.create(configMap(namespace, 'a'));
      await eventually(() => expect(changes).toEqual(['+a']));
      expect(proxy.requests({ watch: true }).length).toBeGreaterThan(1);
      expect([cache.error, proxy.requests({ watch: false }).length]).toEqual([undefined, 1]);
    });

    it('stays unsynced while forbidden, and recovers when access is granted', async () => {
      const token = await cluster.kubectl(['create', 'token', 'default', '-n', namespace]);
      const limited = await clientFor(await proxy.kubeconfig(token.stdout.trim()));
      onTestFinished(() => limited.close());
      await cluster.api.create(configMap(namespace, 'a'));
      const { cache } = follow({ client: limited });
      await eventually(() => cache.error?.status === 403);
      expect(cache.synced).toBe(false);

      await cluster.kubectl(['create', 'role', 'read', '--verb=list,watch', '--resource=configmaps', '-n', namespace]);
      await cluster.kubectl([
        'create',
        'rolebinding',
        'read',
        '--role=read',
        `--serviceaccount=${namespace}:default`,
        '-n',
        namespace,
      ]);
      await eventually(() => cache.synced);
      expect([cache.size, cache.error]).toEqual([1, undefined]);
    });

    it('goes on with a list whose snapshot has expired', async () => {
      for (const name of ['a', 'b', 'c']) await cluster.api.create(configMap(namespace, name));
      const pages: [string | undefined, string][] = [];
      for await (const { items, resourceVersion } of direct.pages(
        { resource: CONFIG_MAPS, namespace },
        { query: { limit: '1' } },
      )) {
        pages.push([items[0]?.metadata.name, resourceVersion]);
        if (pages.length > 1) continue;
        await cluster.api.create(configMap(namespace, 'd'));
        await cluster.plane.compactEtcd();
        // The API server can also serve a snapshot from its memory.
        await cluster.plane.restartApiServer();
      }
      expect(pages.map(([name]) => name)).toEqual(['a', 'b', 'c', 'd']);
      expect(pages[1]?.[1]).not.toBe(pages[0]?.[1]);
    });

    it('reports just what changed while its history expired', async () => {
      for (const name of ['changed', 'deleted', 'replaced', 'same'])
        await cluster.api.create(configMap(namespace, name));
      const { cache, changes } = follow();
      await watching();
      changes.length = 0;
      const restore = proxy.inject({ drop: 'before' });
      proxy.cutConnections();

      await direct.patch(target('changed'), 'merge', { data: { a: 'b' } });
      for (const name of ['deleted', 'replaced']) await direct.delete(target(name));
      for (const name of ['new', 'replaced']) await cluster.api.create(configMap(namespace, name));
      await cluster.plane.restartApiServer();
      expect([cache.synced, cache.size, cache.error?.status]).toEqual([true, 4, 0]);

      restore();
      await eventually(() => expect(changes).toEqual(['~changed', '+new', '-replaced', '+replaced', '-deleted']));
      await eventually(() => cache.error === undefined);
      expect(proxy.requests({ watch: false }).filter(({ status }) => status === 200)).toHaveLength(2);
    });
  });

  describe('lease', () => {
    const lease = () => ({ resource: LEASES, namespace, name: 'leader' });
    const spec = async (): Promise<any> => ((await direct.get(lease())) as KubeObject).spec;
    /** So long that only a release can hand the Lease over within a test. */
    const patient = { durationMs: 600_000, renewDeadlineMs: 300_000, retryMs: 50 };

    function campaign(identity: string, events: string[], options: Partial<ElectionOptions> = {}) {
      const controller = new AbortController();
      const done = runElection({
        ...lease(),
        client: direct,
        identity,
        log,
        signal: controller.signal,
        timings: patient,
        onStarted: () => events.push(`${identity} started`),
        onStopped: () => void events.push(`${identity} stopped`),
        ...options,
      });
      const resign = () => (controller.abort(), done);
      onTestFinished(resign);
      return resign;
    }

    async function renewals(count: number): Promise<void> {
      const times = new Set<string>();
      await eventually(async () => times.add((await spec()).renewTime).size > count);
    }

    it('elects one of many, and hands over on release', async () => {
      const events: string[] = [];
      const resign = new Map(['a', 'b', 'c'].map((identity) => [identity, campaign(identity, events)]));
      await renewals(3);
      const first = (await spec()).holderIdentity;
      expect(events).toEqual([`${first} started`]);

      await resign.get(first)?.();
      await eventually(() => events.length === 3);
      const second = await spec();
      expect(events).toEqual([`${first} started`, `${first} stopped`, `${second.holderIdentity} started`]);
      expect(second.leaseTransitions).toBe(1);
    });

    it('goes on renewing until onStopped has finished', async () => {
      const events: string[] = [];
      const onStopped = async () => {
        await renewals(3);
        events.push(`held by ${(await spec()).holderIdentity}`);
      };
      const resign = campaign('a', events, { onStopped });
      await eventually(() => events.length === 1);
      await resign();
      expect([events, (await spec()).holderIdentity]).toEqual([['a started', 'held by a'], '']);
    });

    it('steps down when cut off before a rival takes over, and campaigns again', async () => {
      const events: string[] = [];
      campaign('a', events, { client, timings: { durationMs: 4000, renewDeadlineMs: 2000, retryMs: 50 } });
      await eventually(() => events.length === 1);
      const restore = proxy.inject({ hang: true });
      const resignB = campaign('b', events);
      await eventually(() => events.length === 3);
      restore();
      await resignB();
      await eventually(() => expect(events).toEqual(['a started', 'a stopped', 'b started', 'b stopped', 'a started']));
    });

    it('steps down as soon as it sees another holder, and leaves their Lease alone', async () => {
      const events: string[] = [];
      const resign = campaign('a', events);
      await eventually(() => events.length === 1);
      await direct.patch(lease(), 'merge', { spec: { holderIdentity: 'b' } });
      await eventually(() => events.includes('a stopped'));
      await resign();
      expect((await spec()).holderIdentity).toBe('b');
    });

    it.each(['2001', '2201'])("judges expiry by its own clock when the holder's says %s", async (year) => {
      const renewTime = `${year}-01-01T00:00:00.000000Z`;
      const held = { holderIdentity: 'gone', leaseDurationSeconds: 1, renewTime };
      await direct.create(lease(), { metadata: { name: 'leader' }, spec: held });
      const events: string[] = [];
      const startedAt = performance.now();
      campaign('a', events);
      await eventually(() => events.length === 1);
      expect(performance.now() - startedAt).toBeGreaterThanOrEqual(1000);
    });
  });
});
