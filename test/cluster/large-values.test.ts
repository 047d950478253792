/** Each object exists before its policy, so the cache has left out its large values by the time that they matter. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import {
  configMap,
  customResourceDefinition,
  deployment,
  describeCluster,
  eventually,
  node,
  pod,
  policy,
  type Json,
} from '../support/cluster.js';
import { startFaultProxy, type FaultProxy } from '../support/fault-proxy.js';

const large = (start: string, length = 20_000) => start.padEnd(length, '.');
const report = large('report');
const other = large('other');

const many = Object.fromEntries(Array.from({ length: 2000 }, (_, index) => [`key-${index}`, 'value']));

const options = {
  replicas: 0,
  extraResources: ['widgets.example.com'],
  prepare: ({ api }: Json) => api.apply([customResourceDefinition('Widget')]),
};

describeCluster('values that the caches leave out', options, (cluster) => {
  let proxy: FaultProxy;
  let kubeconfig: string;
  beforeAll(async () => {
    proxy = await startFaultProxy(cluster.plane);
    const account = { kind: 'ServiceAccount', name: 'chaperone', namespace: cluster.chaperone.namespace };
    const { token } = (await cluster.api.raw.post(account, 'token', { spec: {} })).body.status;
    kubeconfig = await proxy.kubeconfig(token);
    await cluster.chaperone.start({ kubeconfig });
  });
  afterAll(() => proxy?.close());

  const stored = async (annotations: Json) =>
    cluster.api.create(configMap(await cluster.namespace(), 'settings', { annotations }));
  const policyFor = ({ kind, apiVersion, metadata }: Json, spec: Json) => {
    const kinds = [apiVersion.startsWith('example.com') ? `${kind}.example.com` : kind];
    return cluster.api.create(policy('MetadataPolicy', 'rule', { match: { kinds }, ...spec }, metadata.namespace));
  };
  const comesTo = (object: Json, expected: Json) =>
    eventually(async () => expect(await cluster.api.get(object)).toMatchObject(expected));
  const hasAnnotations = (object: Json, expected: Json) =>
    eventually(async () => {
      const { annotations } = (await cluster.api.get(object)).metadata;
      expect({ ...annotations, [LEDGER_ANNOTATION]: undefined }).toEqual(expected);
    });
  const readsOf = ({ metadata }: Json) => ({
    method: 'GET',
    where: ({ path }: Json) => path.endsWith(`/${metadata.namespace}/configmaps/settings`),
  });

  it('edits other keys and takes them back, with no read of the object and no loss', async () => {
    const object = await stored({ report });
    const rule = await policyFor(object, { annotations: { team: 'shop' } });
    await hasAnnotations(object, { report, team: 'shop' });
    expect(proxy.requests(readsOf(object))).toEqual([]);
    await cluster.api.delete(rule);
    await hasAnnotations(object, { report });
  });

  it('overwrites a large value, and restores it from the ledger', async () => {
    const object = await stored({ report, other });
    const rule = await policyFor(object, { annotations: { report: 'short' }, onConflict: 'Overwrite' });
    await hasAnnotations(object, { report: 'short', other });
    await cluster.api.delete(rule);
    await hasAnnotations(object, { report, other });
  });

  it('sets a large value and takes it back, and leaves an equal one to its user', async () => {
    const object = await stored({ other });
    const rule = await policyFor(object, { annotations: { report, other } });
    await hasAnnotations(object, { report, other });
    await comesTo(rule, { status: { matched: 1, pending: 0, conflicts: 0 } });
    await cluster.api.delete(rule);
    await hasAnnotations(object, { other });
  });

  it('removes a large value, but not while it cannot be read', async () => {
    const object = await stored({ report, other });
    const restore = proxy.inject({ ...readsOf(object), status: 500 });
    await policyFor(object, { removeAnnotations: ['report'] });
    await eventually(() => proxy.requests(readsOf(object)).length > 1);
    await hasAnnotations(object, { report, other });
    restore();
    await hasAnnotations(object, { other });
  });

  it('judges a required value, and again when it changes', async () => {
    const object = await stored({ report });
    await cluster.api.patch(object, { metadata: { labels: { judged: 'yes' } } });
    const match = { kinds: ['ConfigMap'], selector: { matchLabels: { judged: 'yes' } } };
    const rule = await policyFor(object, { match, require: { annotations: [{ key: 'report', values: ['other*'] }] } });
    await comesTo(rule, { status: { problems: [{ message: expect.stringContaining('is "report...') }] } });
    await cluster.api.patch(object, { metadata: { annotations: { report: other } } });
    await comesTo(rule, { status: { matched: 1, conflicts: 0 } });
  });

  it('judges a workload by a large value in its pod template', async () => {
    const web = deployment(await cluster.namespace(), 'web', { replicas: 0 });
    web.spec.template.metadata.annotations = { report };
    await cluster.api.create(web);
    const require = { annotations: [{ key: 'report', values: ['other*'] }] };
    const rule = await policyFor(web, { match: { kinds: ['Pod'] }, require });
    await comesTo(rule, { status: { problems: [{ message: expect.stringContaining('is "report...') }] } });
  });

  it('counts a large value towards the 256 KiB limit', async () => {
    const annotations = { report: 'é'.repeat(128 * 1024 - 150) };
    const object = await stored(annotations);
    const match = { kinds: ['ConfigMap'], names: ['settings'] };
    const rule = await policyFor(object, { match, labels: { team: 'shop' }, annotations: { note: large('', 200) } });
    await comesTo(rule, { status: { problems: [{ reason: 'AnnotationsTooLarge' }] } });
    await comesTo(object, { metadata: { labels: { team: 'shop' } } });
    await hasAnnotations(object, annotations);
  });

  it('passes a large value on to pods, old and new, and follows it', async () => {
    const namespace = await cluster.namespace();
    const web = await cluster.api.create(deployment(namespace, 'web', { replicas: 0, annotations: { report } }));
    const child = (name: string) => cluster.api.create(pod(namespace, name, { labels: { parent: 'web' } }));
    const old = await child('old');
    const match = { kinds: ['Deployment'], namespaces: [namespace] };
    const spec = { match, parentLabel: 'parent', annotations: [{ key: 'report' }] };
    await cluster.waitReady(await cluster.api.create(policy('ClusterInheritancePolicy', namespace, spec)));
    await hasAnnotations(old, { report });
    expect((await child('new')).metadata.annotations.report).toBe(report);
    await cluster.api.patch(web, { metadata: { annotations: { report: other } } });
    await hasAnnotations(old, { report: other });
  });

  it('knows a controller’s copy of a large ledger', async () => {
    const namespace = await cluster.namespace();
    const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { namespace, name: 'web' } };
    await cluster.waitReady(await policyFor(widget, { annotations: { report } }));
    const { apiVersion, kind, metadata } = await cluster.api.create(widget);
    const ownerReferences = [{ apiVersion, kind, name: 'web', uid: metadata.uid, controller: true }];
    const child = await cluster.api.create(configMap(namespace, 'settings', { ownerReferences }));
    await cluster.api.patch(child, { metadata: { annotations: metadata.annotations } });
    const spec = { match: { kinds: ['ConfigMap'] }, labels: { tier: 'gold' } };
    const tier = await cluster.api.create(policy('MetadataPolicy', 'tier', spec, namespace));
    await comesTo(tier, { status: { problems: [{ reason: 'CopiedLedger' }] } });
    expect((await cluster.api.get(child)).metadata.annotations).toEqual(metadata.annotations);
  });

  it('labels the template of a custom kind, and leaves the rest of its spec', async () => {
    const containers = [{ name: 'app', args: Array(2000).fill('--verbose') }];
    const spec = { script: report, template: { metadata: { annotations: { other } }, spec: { containers } } };
    const metadata = { namespace: await cluster.namespace(), name: 'web' };
    const widget = await cluster.api.create({ apiVersion: 'example.com/v1', kind: 'Widget', metadata, spec });
    const rule = await policyFor(widget, { target: 'PodTemplate', labels: { team: 'shop' } });
    await comesTo(widget, { spec: { template: { metadata: { labels: { team: 'shop' } } } } });
    await cluster.api.patch(rule, { spec: { target: 'Object' } });
    await eventually(async () => expect((await cluster.api.get(widget)).spec).toEqual(spec));
  });

  it('selects an object by one of thousands of labels, edits it, and takes the edit back', async () => {
    const namespace = await cluster.namespace();
    const object = await cluster.api.create(configMap(namespace, 'settings', { labels: many, annotations: many }));
    const match = { kinds: ['ConfigMap'], selector: { matchLabels: { 'key-1999': 'value' } } };
    const rule = await policyFor(object, { match, labels: { team: 'shop' }, annotations: { 'key-7': 'ours' } });
    await comesTo(object, { metadata: { labels: { ...many, team: 'shop' }, annotations: many } });
    await comesTo(rule, { status: { matched: 1, problems: [{ reason: 'KeptExisting' }] } });
    await cluster.api.delete(rule);
    await hasAnnotations(object, many);
    await eventually(async () => expect((await cluster.api.get(object)).metadata.labels).toEqual(many));
  });

  it('surges a pod with thousands of labels and annotations', async () => {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    const match = { kinds: ['Deployment'], namespaces: [namespace] };
    await cluster.waitReady(await api.create(policy('ClusterDisruptionPolicy', 'surge', { match, surge: {} })));
    await api.create({ ...node('draining'), spec: { unschedulable: true } });
    await api.create(node('spare'));
    const web = deployment(namespace, 'web');
    const { metadata } = web.spec.template;
    web.spec.template.metadata = { labels: { ...many, ...metadata.labels }, annotations: many };
    const [old] = await cluster.markPodsReady(await api.create(web), { node: 'draining' });

    expect((await cluster.evict(old)).status).toBe(429);
    const replacements = async () => (await api.list('Pod', { namespace })).filter(({ spec }) => !spec.nodeName);
    await eventually(async () => expect(await replacements()).toHaveLength(1));
    await cluster.markPodsReady(await replacements(), { node: 'spare' });
    const writes = () => cluster.writes({ user: cluster.chaperone.user, namespace });
    await eventually(async () => (await writes()).some(({ subresource }) => subresource === 'eviction'));
    const completed = () => api.list('Event', { namespace, fieldSelector: 'reason=SurgeCompleted' });
    await eventually(async () => expect(await completed()).toHaveLength(1));
  });

  describe('with a selector that is too large to cache', () => {
    const selecting = (app: string) => ({
      matchExpressions: [{ key: 'app', operator: 'In', values: [...Object.keys(many), app] }],
    });
    const budget = (namespace: string, name: string, app: string) =>
      cluster.api.create({
        apiVersion: 'policy/v1',
        kind: 'PodDisruptionBudget',
        metadata: { namespace, name },
        spec: { maxUnavailable: 1, selector: selecting(app) },
      });
    const protect = (namespace: string) =>
      cluster.api.create(
        policy('ClusterDisruptionPolicy', namespace, { match: { kinds: ['Deployment'], namespaces: [namespace] } }),
      );
    const ours = (namespace: string) =>
      cluster.api.list('PodDisruptionBudget', { namespace, labelSelector: 'app.kubernetes.io/managed-by=chaperone' });
    const protects = (namespace: string, names: string[]) =>
      eventually(async () =>
        expect((await ours(namespace)).map(({ metadata }: Json) => metadata.ownerReferences[0].name)).toEqual(names),
      );

    it('adds no second budget to a pod, whether or not the first can be read', async () => {
      const namespace = await cluster.namespace();
      const theirs = await budget(namespace, 'theirs', 'web');
      for (const name of ['api', 'web']) await cluster.api.create(deployment(namespace, name, { replicas: 2 }));
      const read = { method: 'GET', path: `/${namespace}/poddisruptionbudgets/theirs` };
      const restore = proxy.inject({ ...read, status: 500 });
      const rule = await protect(namespace);
      await comesTo(rule, { status: { pending: 2, problems: [{}, {}] } });
      expect(await ours(namespace)).toEqual([]);
      restore();
      await cluster.waitReady(rule);
      await protects(namespace, ['api']);
      await cluster.api.patch(theirs, { spec: { selector: selecting('api') } });
      await protects(namespace, ['web']);
    });

    it('adds no budget where there are too many to read, and says so', async () => {
      const namespace = await cluster.namespace();
      await Promise.all(Array.from({ length: 33 }, (_, index) => budget(namespace, `theirs-${index}`, 'other')));
      await cluster.api.create(deployment(namespace, 'web', { replicas: 2 }));
      const rule = await protect(namespace);
      await comesTo(rule, { status: { problems: [{ message: expect.stringContaining('too large to cache') }] } });
      expect(await ours(namespace)).toEqual([]);
      await cluster.api.delete({ kind: 'PodDisruptionBudget', namespace, name: 'theirs-0' });
      await protects(namespace, ['web']);
    });

    it('gives a workload a budget with all of that selector, and withdraws it', async () => {
      const namespace = await cluster.namespace();
      const web = deployment(namespace, 'web', { replicas: 2 });
      await cluster.api.create({ ...web, spec: { ...web.spec, selector: selecting('web') } });
      const rule = await cluster.waitReady(await protect(namespace));
      expect(await ours(namespace)).toMatchObject([{ spec: { selector: selecting('web') } }]);
      await cluster.api.delete(rule);
      await protects(namespace, []);
    });

    it('reconciles another namespace while the plans in one wait for their reads, and reads each budget once', async () => {
      const [namespace, quiet] = [await cluster.namespace(), await cluster.namespace()];
      await Promise.all(Array.from({ length: 30 }, (_, index) => budget(namespace, `theirs-${index}`, 'other')));
      for (let index = 0; index < 12; index++)
        await cluster.api.create(deployment(namespace, `web-${index}`, { replicas: 2 }));
      await cluster.api.create(deployment(quiet, 'web', { replicas: 2 }));
      await cluster.chaperone.stop();
      await cluster.chaperone.start({ kubeconfig, args: ['--write-rate', '5'] });
      await cluster.waitReady(await protect(await cluster.namespace()));

      proxy.reset();
      const match = { kinds: ['Deployment'], namespaces: [namespace, quiet] };
      const rule = await cluster.api.create(policy('ClusterDisruptionPolicy', namespace, { match }));
      await cluster.waitReady(rule, { timeoutMs: 60_000 });
      expect(await ours(namespace)).toHaveLength(12);
      expect(proxy.requests({ method: 'GET', path: `/${namespace}/poddisruptionbudgets/theirs-7` })).toHaveLength(1);
      const writes = await cluster.writes({ user: cluster.chaperone.user, resource: 'poddisruptionbudgets' });
      expect(writes.find((write) => [namespace, quiet].includes(write.namespace ?? ''))?.namespace).toBe(quiet);
    }, 120_000);
  });
});
