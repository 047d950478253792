/** The whole server on a real control plane, with a proxy between them that fails on demand. */
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { routeWebhooks } from '../../dev/control-plane/install.js';
import type { Replica } from '../../dev/control-plane/replica.js';
import { budgetSteps } from '../support/budgets.js';
import { objectWrites, settleBystanders, type Bystanders } from '../support/bystanders.js';
import {
  configMap,
  deployment,
  describeCluster,
  eventually,
  pod,
  policy,
  statefulSet,
  type Cluster,
  type Json,
} from '../support/cluster.js';
import { startFaultProxy, type FaultProxy, type Rule } from '../support/fault-proxy.js';

const PATIENT = { timeoutMs: 60_000 };
/** Longer than the 75 s after which a silent watch is opened again. */
const PAST_IDLE_DEADLINE = { timeoutMs: 120_000, intervalMs: 250 };

/** A leader that reaches the API server through the proxy, and bystanders in its care. */
class Stage {
  proxy!: FaultProxy;
  bystanders!: Bystanders;

  constructor(private readonly cluster: Cluster) {
    beforeAll(async () => {
      this.proxy = await startFaultProxy(cluster.plane);
      await this.start();
      this.bystanders = await settleBystanders(cluster);
    });
    afterEach(() => this.proxy.reset());
    afterAll(() => this.proxy?.close());
  }

  async start({ wait = true } = {}): Promise<Replica> {
    const { api, chaperone } = this.cluster;
    const account = { kind: 'ServiceAccount', name: 'chaperone', namespace: chaperone.namespace };
    const { token } = (await api.raw.post(account, 'token', { spec: {} })).body.status;
    return chaperone.start({ kubeconfig: await this.proxy.kubeconfig(token), wait });
  }

  /** A namespace with ConfigMaps that no policy reaches yet. */
  async backlog(count: number): Promise<string> {
    const namespace = await this.cluster.namespace();
    const items = Array.from({ length: count }, (_, index) => configMap(namespace, `item-${index}`));
    while (items.length > 0) await Promise.all(items.splice(0, 10).map((item) => this.cluster.api.create(item)));
    return namespace;
  }

  label(namespaces: string[], kind = 'ClusterMetadataPolicy'): Promise<Json> {
    const [first = ''] = namespaces;
    const spec = { match: { kinds: ['ConfigMap'] }, labels: { team: 'payments' } };
    return this.cluster.api.create(
      kind === 'MetadataPolicy'
        ? policy(kind, 'team', spec, first)
        : policy(kind, first, { ...spec, match: { ...spec.match, namespaces } }),
    );
  }

  async labelled(namespace: string): Promise<number> {
    return (await this.cluster.api.list('ConfigMap', { namespace, labelSelector: 'team=payments' })).length;
  }

  /** A label that was taken back and put on again would show as more writes. */
  async expectLabelledOnce(namespace: string, count: number): Promise<void> {
    expect(await this.labelled(namespace)).toBe(count);
    await eventually(async () => expect(new Set(await objectWrites(this.cluster, namespace)).size).toBe(count));
    expect(await objectWrites(this.cluster, namespace)).toHaveLength(count);
  }

  /** Rolls a new policy out, behind whatever the reconciler has queued already. */
  async expectProgress(): Promise<void> {
    const namespace = await this.backlog(1);
    await this.cluster.waitReady(await this.label([namespace]), PATIENT);
    expect(await this.labelled(namespace)).toBe(1);
  }

  async expectUnharmed(): Promise<void> {
    await this.bystanders.touch();
    await this.expectProgress();
    await this.bystanders.expectUnharmed();
  }
}

function hasLogged(replica: Replica | undefined, msg: string): boolean {
  return replica?.logs().some((record) => record.msg === msg) === true;
}

function silentWatches(cluster: Cluster): void {
  const stage = new Stage(cluster);

  it('removes nothing on the word of a lagging cache, and catches up', { timeout: 200_000 }, async () => {
    const { api, chaperone, plane } = cluster;
    const { proxy } = stage;
    const { namespace, workload } = await settleBystanders(cluster);
    const [leader] = chaperone.replicas;
    const current = await chaperone.start();
    const removal = { match: { kinds: ['ConfigMap'], names: ['legacy'] }, removeAnnotations: ['legacy'] };
    const remover = await cluster.waitReady(await api.create(policy('MetadataPolicy', 'remover', removal, namespace)));
    const earlier = (await objectWrites(cluster, namespace)).length;
    const lagging = /\/(metadatapolicies|namespaces|deployments)$/;
    proxy.reset();
    proxy.silenceWatches({ path: lagging });

    // The second replica admits objects by a policy, a namespace and a parent that the leader has not seen.
    await routeWebhooks(plane, current.port);
    const spec = { match: { kinds: ['ConfigMap'], names: ['by-policy'] }, labels: { tier: 'gold' } };
    const unseen = await api.create(policy('MetadataPolicy', 'tier', spec, namespace));
    await api.patch({ kind: 'Namespace', name: namespace }, { metadata: { labels: { 'cost-center': 'wholesale' } } });
    await api.patch(workload, { metadata: { annotations: { runmode: 'trace' } } });
    await api.delete(remover);
    const legacy = { annotations: { legacy: 'kept' } };
    const [replicaSet] = await api.list('ReplicaSet', { namespace });
    const { name, uid } = replicaSet.metadata;
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name, uid, controller: true }];
    const expected: [Json, Json][] = [
      [configMap(namespace, 'by-policy'), { labels: { tier: 'gold', 'cost-center': 'wholesale' } }],
      [configMap(namespace, 'legacy', legacy), legacy],
      [configMap(namespace, 'by-namespace'), { labels: { 'cost-center': 'wholesale' } }],
    ];
    const admit = async ([object, metadata]: [Json, Json]): Promise<Json> =>
      expect(await api.create(object, { dryRun: true })).toMatchObject({ metadata });
    await eventually(() =>
      admit([pod(namespace, 'probe', { ownerReferences }), { annotations: { runmode: 'trace' } }]),
    );
    for (const each of expected) await eventually(() => admit(each));
    for (const [object] of expected) await api.create(object);
    await api.patch(workload, { spec: { replicas: 3 } });
    const newPod = (await cluster.podsOf(workload)).find(({ metadata }) => metadata.annotations.runmode === 'trace');
    expected.push([newPod, { annotations: { runmode: 'trace' } }]);
    const expectKept = async (): Promise<void> => {
      for (const [object, metadata] of expected) expect(await api.get(object)).toMatchObject({ metadata });
    };

    // The leader has met each of them once it asks the API server for what its caches lack.
    for (const path of [
      /metadatapolicies\/tier$/,
      /metadatapolicies\/remover$/,
      new RegExp(`namespaces/${namespace}$`),
      /deployments\/web$/,
    ]) {
      await eventually(() => proxy.requests({ method: 'GET', path }).length > 0, { what: `a read of ${path}` });
    }
    await expectKept();

    // The leader's copy of the workload has two replicas, which would now be too few for a budget.
    const budgets = { kind: 'ClusterDisruptionPolicy', name: namespace };
    await cluster.waitReady(await api.patch(budgets, { spec: { minReplicas: 3 } }));
    expect(proxy.requests({ method: 'DELETE' }).map(({ path }) => path)).toEqual([]);

    // Now the lagging replica admits updates.
    await routeWebhooks(plane, leader!.port);
    await eventually(() => admit([configMap(namespace, 'probe'), { labels: { 'cost-center': 'retail' } }]));
    // At admission it cannot ask, and still applies the removal that it has not seen deleted.
    for (const [object, metadata] of expected.filter(([, wanted]) => wanted !== legacy)) {
      const update = { metadata: { annotations: { note: 'updated' } } };
      expect(await api.patch(object, update, { dryRun: true })).toMatchObject({ metadata });
    }
    expect(proxy.requests({ path: lagging, watch: true })).toEqual([]);

    await cluster.waitReady(unseen, PAST_IDLE_DEADLINE);
    await eventually(async () => {
      expect(await api.list('ConfigMap', { namespace, labelSelector: 'cost-center=retail' })).toEqual([]);
      for (const { metadata } of await cluster.podsOf(workload)) expect(metadata.annotations.runmode).toBe('trace');
    }, PAST_IDLE_DEADLINE);
    await expectKept();
    const written = (await objectWrites(cluster, namespace)).slice(earlier).map((write) => write.split('/')[1]);
    expect(written).not.toContain('web-deployment-chaperone');
    for (const [{ metadata }] of expected) expect(written).not.toContain(metadata.name);
    expect(hasLogged(current, 'started leading')).toBe(false);
    expect(leader?.ready).toBe(true);
    await stage.expectUnharmed();
  });
}

function otherFaults(cluster: Cluster): void {
  const stage = new Stage(cluster);

  /** Returns the function that lets the requests through. */
  function hold(rule: Rule): () => void {
    let release = (): void => {};
    stage.proxy.inject({ ...rule, until: new Promise<void>((resolve) => (release = resolve)) });
    return release;
  }

  /** Lets 20 writes through and holds the rest, so that the backfill is under way however slow the test is. */
  function stallBackfill(): () => void {
    stage.proxy.inject({ method: 'PATCH', path: '/configmaps/', times: 20 });
    return hold({ method: 'PATCH', path: '/configmaps/' });
  }

  async function stalled(): Promise<void> {
    await eventually(() => {
      const writes = stage.proxy.requests({ method: 'PATCH', path: '/configmaps/' });
      return writes.length > 20 && writes.slice(0, 20).every(({ status }) => status !== undefined);
    });
  }

  it('finishes a backfill through 429, 500 and lost answers', async () => {
    const { proxy } = stage;
    const namespace = await stage.backlog(30);
    const writes = { method: 'PATCH', path: '/configmaps/', times: 6 };
    proxy.inject({ ...writes, status: 429, retryAfterSeconds: 1 });
    proxy.inject({ ...writes, status: 500 });
    proxy.inject({ ...writes, drop: 'after' });
    proxy.inject({ method: 'PATCH', path: '/status', status: 500, times: 2 });
    for (const path of [/\/configmaps$/, /\/namespaces$/, /\/deployments$/, /\/metadatapolicies$/]) {
      proxy.inject({ method: 'GET', path, status: path.test('/configmaps') ? 429 : 500, times: 1 });
    }
    proxy.cutConnections();
    await cluster.waitReady(await stage.label([namespace]), PATIENT);
    await eventually(() => proxy.requests({ method: 'GET', where: ({ status }) => status === 500 }).length === 3);
    expect(proxy.requests({ where: ({ status }) => status === 429 }).length).toBeGreaterThanOrEqual(6);
    await stage.expectLabelledOnce(namespace, 30);
    await stage.expectUnharmed();
  });

  it('is not Ready until it has reached the objects that a broken watch missed', async () => {
    const { proxy } = stage;
    proxy.silenceWatches({ path: /\/configmaps$/ });
    const namespace = await stage.backlog(3);
    const mend = proxy.inject({ method: 'GET', path: /\/configmaps$/, status: 503 });
    proxy.inject({ method: 'PATCH', path: '/configmaps/', delayMs: 3000 });
    proxy.cutConnections();
    await eventually(() => proxy.requests({ where: ({ status }) => status === 503 }).length > 0, PATIENT);
    const rule = await stage.label([namespace]);
    await eventually(async () => {
      expect((await cluster.api.get(rule)).status.conditions[0].reason).toBe('KindUnreadable');
    }, PATIENT);
    mend();
    await cluster.waitReady(rule, PATIENT);
    await stage.expectLabelledOnce(namespace, 3);
  });

  it('is not Ready on the word of a watch that has only just resumed', async () => {
    const { proxy } = stage;
    const [objects, policies] = [{ path: /\/configmaps$/, watch: true }, { path: /\/clustermetadatapolicies$/ }];
    proxy.reset();
    const [releaseObjects, releasePolicies] = [hold({ ...objects, bodyDelayMs: 400 }), hold(policies)];
    proxy.inject({ method: 'PATCH', path: '/configmaps/', delayMs: 1500 });
    proxy.cutConnections();
    await eventually(() => [objects, policies].every((watch) => proxy.requests(watch).length > 0), PATIENT);
    const namespace = await stage.backlog(3);
    const rule = await stage.label([namespace]);

    releaseObjects();
    await eventually(() => proxy.requests(objects).some(({ status }) => status === 200));
    releasePolicies();
    await cluster.waitReady(rule, PATIENT);
    await stage.expectLabelledOnce(namespace, 3);
  });

  it('lists again after a compaction, and acts on what it missed', async () => {
    const { proxy } = stage;
    const [revoked, granted] = [await stage.backlog(2), await stage.backlog(3)];
    const old = await cluster.waitReady(await stage.label([revoked], 'MetadataPolicy'));
    const path = /\/(configmaps|metadatapolicies)$/;
    await eventually(async () => (await stage.labelled(revoked)) === 2);
    proxy.reset();
    const release = hold({ path });
    proxy.cutConnections();
    await cluster.api.delete(old);
    await cluster.api.delete(configMap(granted, 'item-0'));
    const fresh = await stage.label([granted], 'MetadataPolicy');
    await cluster.plane.compactEtcd();
    release();

    await cluster.waitReady(fresh, PATIENT);
    await eventually(async () => expect((await cluster.api.get(fresh)).status.matched).toBe(2));
    await eventually(async () => expect(await stage.labelled(revoked)).toBe(0));
    for (const listed of [/\/configmaps$/, /\/metadatapolicies$/]) {
      await eventually(() => expect(proxy.requests({ path: listed, watch: false })).not.toEqual([]));
    }
    await stage.expectLabelledOnce(granted, 2);
    await stage.expectUnharmed();
  });

  describe.each(['deployments', 'metadatapolicies'])('with a 403 on %s', (resource) => {
    it.each(['mid-run', 'at start'])('%s, serves the other kinds and removes nothing', async (when) => {
      const { proxy } = stage;
      if (when === 'at start') await cluster.chaperone.stop();
      const allow = proxy.inject({ path: `/${resource}`, status: 403 });
      if (when === 'at start') await stage.start();
      else proxy.cutConnections();
      await eventually(() =>
        proxy.requests({ path: new RegExp(`/${resource}$`) }).some(({ status }) => status === 403),
      );
      await stage.bystanders.touch();
      await stage.expectProgress();

      allow();
      await eventually(() => proxy.requests({ path: `/${resource}`, watch: true }).at(-1)?.status === 200, PATIENT);
      await stage.expectUnharmed();
    });
  });

  it('is not ready before it has its policies, and works around a slow list of objects', async () => {
    const { proxy } = stage;
    await cluster.chaperone.stop();
    proxy.reset();
    // Only the lists of the whole cluster. A starting replica also lists its own pods, to find those of an old release.
    const slow = /\/v1\/(pods|nodes)$/;
    const [releasePolicies, releaseObjects] = [hold({ path: /\/metadatapolicies$/ }), hold({ path: slow })];
    const replica = await stage.start({ wait: false });
    await eventually(() => proxy.requests({ path: /\/namespaces$/, watch: true }).length > 0);
    expect((await fetch(`http://127.0.0.1:${replica.opsPort}/readyz`)).status).toBe(503);

    releasePolicies();
    await replica.waitReady();
    await cluster.chaperone.waitForWebhook();
    await stage.bystanders.touch();
    await stage.expectProgress();
    releaseObjects();
    await eventually(() => proxy.requests({ path: slow, watch: true }).length === 2);
    await stage.expectUnharmed();
  });

  it('finishes what waited for a slow list of pods, once that ends', async () => {
    const { proxy } = stage;
    const { api, chaperone } = cluster;
    await chaperone.stop();
    proxy.reset();
    const release = hold({ path: /\/v1\/pods$/ });
    const namespace = await cluster.namespace();
    await api.create(deployment(namespace, 'web', { replicas: 2 }));
    await eventually(async () => expect(await api.list('Pod', { namespace })).toHaveLength(2));
    await stage.start();
    const match = (kind: string) => ({ kinds: [kind], namespaces: [namespace] });
    const budgets = await api.create(policy('ClusterDisruptionPolicy', namespace, { match: match('Deployment') }));
    const labels = await api.create(
      policy('ClusterMetadataPolicy', namespace, { match: match('Pod'), labels: { a: 'b' } }),
    );
    await eventually(async () =>
      expect(JSON.stringify((await api.get(budgets)).status)).toContain('Pod objects could not be listed'),
    );
    expect(await api.list('PodDisruptionBudget', { namespace })).toEqual([]);

    release();
    await Promise.all([budgets, labels].map((each) => cluster.waitReady(each)));
    expect(await api.list('PodDisruptionBudget', { namespace })).toHaveLength(1);
    expect(await api.list('Pod', { namespace, labelSelector: 'a=b' })).toHaveLength(2);
  });

  it('is not ready before it has listed the workloads that admission reads', async () => {
    const { proxy } = stage;
    await cluster.chaperone.stop();
    proxy.reset();
    const release = hold({ path: /\/replicasets$/ });
    const replica = await stage.start({ wait: false });
    // A watch follows its list, so every other cache has synced once it is watched.
    await eventually(() => {
      const paths = (watch: boolean) => proxy.requests({ watch }).map(({ path }) => path);
      const listed = proxy
        .requests({ watch: false, where: ({ path, query }) => query.limit !== undefined && !path.endsWith('/events') })
        .map(({ path }) => path);
      expect(paths(true)).toContain('/apis/apps/v1/deployments');
      expect(listed.filter((path) => !paths(true).includes(path))).toEqual(['/apis/apps/v1/replicasets']);
    });
    const { status } = await fetch(`http://127.0.0.1:${replica.opsPort}/readyz`);
    release();
    await replica.waitReady();
    await cluster.chaperone.waitForWebhook();
    expect(status).toBe(503);
  });

  describe('while a kind of workload cannot be listed', () => {
    const { budgetsIn, hasBudget, policyFor, reports } = budgetSteps(cluster);

    /** Starts a leader that has never listed the resource. Returns the function that lets it. */
    async function restartWithout(resource: string): Promise<() => void> {
      await cluster.chaperone.stop();
      const allow = stage.proxy.inject({ path: `/${resource}`, status: 403 });
      await stage.start();
      return allow;
    }

    it.each(['ReplicaSet', 'ReplicationController'])(
      'gives a bare pod no label that a %s may select on',
      async (kind) => {
        const { api } = cluster;
        const namespace = await cluster.namespace();
        const { metadata, spec } = deployment(namespace, 'web');
        await api.create(
          kind === 'ReplicaSet'
            ? { apiVersion: 'apps/v1', kind, metadata, spec }
            : { apiVersion: 'v1', kind, metadata, spec: { ...spec, selector: spec.selector.matchLabels } },
        );
        const bare = await api.create(pod(namespace, 'bare'));
        const allow = await restartWithout(`${kind.toLowerCase()}s`);
        // The annotation shows that a plan has been carried out.
        const wanted = { labels: { app: 'web' }, annotations: { planned: 'yes' } };
        const match = { kinds: ['Pod'], names: ['bare', 'new'] };
        const rule = await api.create(policy('MetadataPolicy', 'app', { match, ...wanted }, namespace));
        for (const read of [() => api.get(bare), () => api.create(pod(namespace, 'new'), { dryRun: true })]) {
          const planned = await eventually(async () => {
            const object = await read();
            expect(object.metadata.annotations).toMatchObject(wanted.annotations);
            return object;
          });
          expect(planned.metadata.labels).toBeUndefined();
        }

        allow();
        await reports(rule, 'SelectedLabel', `${kind}/web`);
        expect((await api.get(bare)).metadata.labels).toBeUndefined();
      },
    );

    it('creates no budget, which might cover the pods of that kind', async () => {
      const { api } = cluster;
      const namespace = await cluster.namespace();
      const web = await api.create(deployment(namespace, 'web', { replicas: 2 }));
      const rival = statefulSet(namespace, 'web', { replicas: 2 });
      // Its pods are refused, so only its template shows the overlap.
      rival.spec.template.spec.serviceAccountName = 'absent';
      await api.create(rival);
      const allow = await restartWithout('statefulsets');
      await api.create(policyFor(namespace, { match: { kinds: ['Deployment'] } }));
      // A plan's companions are written before its object.
      await eventually(async () =>
        expect((await api.get(web)).metadata.annotations).toHaveProperty(['chaperone.dev/disruption-policy']),
      );
      expect(await budgetsIn(namespace)).toEqual([]);

      allow();
      await hasBudget(web, { selector: { matchExpressions: [{ key: 'pod-template-hash' }] } });
    });
  });

  it('rolls out past a namespace that is deleted under it', async () => {
    const [doomed, kept] = [await stage.backlog(40), await stage.backlog(20)];
    const release = stallBackfill();
    const team = await stage.label([doomed, kept]);
    await stalled();
    await cluster.api.delete({ kind: 'Namespace', name: doomed });
    await cluster.api.raw.delete(configMap(doomed, 'item-39'));
    release();

    await cluster.waitReady(team, PATIENT);
    await eventually(async () => !(await cluster.api.find({ kind: 'Namespace', name: doomed })), PATIENT);
    await eventually(async () =>
      expect((await cluster.api.get(team)).status).toMatchObject({ matched: 20, pending: 0, problems: [] }),
    );
    await stage.expectLabelledOnce(kept, 20);
    await stage.expectUnharmed();
  });

  it('finishes a backfill across a restart of the API server', async () => {
    const namespace = await stage.backlog(40);
    const release = stallBackfill();
    const team = await stage.label([namespace]);
    await stalled();
    // A write is audited just after its answer, so killing the API server any sooner could lose the record.
    await eventually(async () => expect(await objectWrites(cluster, namespace)).toHaveLength(20));
    await cluster.plane.restartApiServer(async () => {
      release();
      stage.proxy.reset();
      await eventually(() => stage.proxy.requests({ path: /\/configmaps$/ }).length > 0);
    });
    await cluster.waitReady(team, PATIENT);
    await stage.expectLabelledOnce(namespace, 40);
    await stage.expectUnharmed();
  });

  it('hands a backfill over when the leader is killed', async () => {
    const [leader] = cluster.chaperone.replicas;
    const [namespace, follower] = await Promise.all([stage.backlog(40), cluster.chaperone.start()]);
    stallBackfill();
    const team = await stage.label([namespace]);
    await stalled();
    await leader?.kill();
    expect(await stage.labelled(namespace)).toBe(20);

    expect((await cluster.waitReady(team, PATIENT)).status).toMatchObject({ matched: 40, pending: 0 });
    expect(hasLogged(follower, 'started leading')).toBe(true);
    await stage.expectLabelledOnce(namespace, 40);
    await stage.expectUnharmed();
  });
}

// Two control planes at once, so that the other faults fill the wait for a silent watch's deadline.
describe.concurrent('faults', () => {
  describeCluster('a watch that goes silent', { replicas: 0 }, silentWatches);

  // With no watch cache for these, compacting etcd expires their watches.
  const apiServerFlags = ['--watch-cache-sizes=configmaps#0,metadatapolicies.chaperone.dev#0'];
  describeCluster('outages and refusals', { replicas: 0, apiServerFlags }, (cluster) => {
    describe('one at a time', { concurrent: false }, () => otherFaults(cluster));
  });
});
