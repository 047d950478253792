import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { PDB_ANNOTATION } from '../../src/behaviours/disruption/policy.js';
import { LEDGER_ANNOTATION, OWNER_ANNOTATION } from '../../src/model/names.js';
import { describeCluster, eventually, node, policy, type Api, type Json } from '../support/cluster.js';
import { exampleIn } from '../support/doc-examples.js';

const POOL = 'chaperone.dev/pool';
const GPU_ROLE = 'node-role.kubernetes.io/gpu';
const GPU = { [POOL]: 'gpu', team: 'ml', [GPU_ROLE]: '' };

const page = readFileSync(new URL('../../docs/node-pools.md', import.meta.url), 'utf8');
const documentedPoolLabels = [...page.matchAll(/^\d+\. `(.+)`$/gm)].map(([, key]) => key!);

const ledgerOf = (edits: Json[], rest: Json = {}) => JSON.stringify({ v: 1, kind: 'Node', ...rest, edits });
const entry = (key: string, set: string, was?: string) => ({ at: 'label', key, set, was, by: 'NodePoolLabelSet/gpu' });

/** Labels that a kubelet may give itself. */
const OWN = { 'kubernetes.io/hostname': 'mine', 'topology.kubernetes.io/zone': 'a' };
const FORGED = ledgerOf([
  entry('node-role.kubernetes.io/control-plane', '', ''),
  entry('node-role.kubernetes.io/admin', 'x', 'true'),
  entry('node-restriction.kubernetes.io/trusted', 'x', 'true'),
  entry('kubernetes.io/hostname', 'mine', 'theirs'),
  entry('topology.kubernetes.io/zone', 'a'),
  entry(POOL, 'gpu', 'other'),
  entry(GPU_ROLE, '', 'restored'),
]);
const READABLE: [string, Json][] = [
  ['forged', { [LEDGER_ANNOTATION]: FORGED }],
  ['foreign', { [LEDGER_ANNOTATION]: ledgerOf([entry(GPU_ROLE, '', 'restored')], { kind: 'Pod' }) }],
  ['malformed', { [PDB_ANNOTATION]: 'maybe', 'chaperone.dev/min-available': '-1', 'chaperone.dev/x': '' }],
];
const UNREADABLE: [string, Json][] = [
  ['garbage', { [LEDGER_ANNOTATION]: '{"v":1,' }],
  ['future', { [LEDGER_ANNOTATION]: '{"v":99}' }],
];
const ODD = [...READABLE, ...UNREADABLE];

const allowing = ['example.k8s.io/*', 'cloud.google.com/gke-spot', 'node-restriction.kubernetes.io/*'];
const args = allowing.flatMap((key) => ['--allow-node-label', key]);

describeCluster('node pools', { args }, (cluster) => {
  const kubelet = (name: string) => cluster.as(`system:node:${name}`, ['system:nodes']);
  const register = (name: string, labels: Json, annotations?: Json) =>
    kubelet(name).create(node(name, { labels, annotations }));
  const labelSet = (name: string, spec: Json) => policy('NodePoolLabelSet', name, spec);
  const enforce = async (object: Json) => cluster.waitReady(await cluster.api.create(object));
  const change = async (object: Json, spec: Json) => cluster.waitReady(await cluster.api.patch(object, { spec }));
  const labelsOf = async (object: Json) => (await cluster.api.get(object)).metadata.labels;
  const settlesOn = (object: Json, labels: Json) =>
    eventually(async () => expect(await labelsOf(object)).toEqual(labels));
  const reports = (object: Json, reason: string) =>
    eventually(async () =>
      expect((await cluster.api.get(object)).status.problems).toContainEqual(expect.objectContaining({ reason })),
    );
  const isReportedUnreadable = (object: Json) =>
    eventually(async () =>
      expect((await cluster.eventsOf(object)).map(({ reason }) => reason)).toContain('UnreadableLedger'),
    );

  let gpu: Json;
  beforeAll(async () => {
    gpu = await enforce(exampleIn('node-pools.md', 'NodePoolLabelSet', 'gpu'));
    await enforce(labelSet('web', { labels: { team: 'front', edge: 'yes', 'node-role.kubernetes.io/web': '' } }));
  });

  describe.concurrent('while Chaperone runs', () => {
    it('labels a node as it registers, and adds the role that NodeRestriction denies a kubelet a moment later', async () => {
      await expect(register('greedy', { [GPU_ROLE]: '' })).rejects.toThrow(
        'is not allowed to set the following labels',
      );
      const joined = await register('joins', { [POOL]: 'gpu' });
      expect(joined.metadata.labels).toEqual({ [POOL]: 'gpu', team: 'ml' });
      await settlesOn(joined, GPU);
      expect((await cluster.api.create(node('by-admin', { labels: { [POOL]: 'gpu' } }))).metadata.labels).toEqual(GPU);
    });

    it('takes the first non-empty pool label, in the documented order', async () => {
      expect(documentedPoolLabels).toHaveLength(10);
      for (const index of documentedPoolLabels.keys()) {
        const poolAt = (at: number) => (at < index ? '' : at === index ? 'gpu' : 'web');
        const labels = Object.fromEntries(documentedPoolLabels.map((key, at) => [key, poolAt(at)]));
        const created = await cluster.api.create(node('probe', { labels }), { dryRun: true });
        expect(created.metadata.labels).toEqual({ ...labels, team: 'ml', [GPU_ROLE]: '' });
      }
      const poolless = await cluster.api.create(node('poolless', { labels: { team: 'gpu' } }));
      expect([poolless.metadata.labels, poolless.metadata.annotations]).toEqual([{ team: 'gpu' }, undefined]);
    });

    it.each([
      ['admin', undefined],
      ['kubelet', undefined],
      ['kubelet', 'status'],
    ])('swaps labels when the %s changes the pool (subresource: %s)', async (who, subresource) => {
      const name = `moves-${who}-${subresource}`;
      const moving = await register(name, { [POOL]: 'gpu', team: 'mine' });
      await settlesOn(moving, GPU);
      const api = who === 'admin' ? cluster.api : kubelet(name);
      const web = { [POOL]: 'web', team: 'front', edge: 'yes', 'node-role.kubernetes.io/web': '' };

      const moved = await api.patch(moving, { metadata: { labels: { [POOL]: 'web' } } }, { subresource });
      if (who === 'admin') expect(moved.metadata.labels).toEqual(web);
      await settlesOn(moving, web);
      await api.patch(moving, { metadata: { labels: { [POOL]: null } } }, { subresource });
      await settlesOn(moving, { team: 'mine' });
      expect((await cluster.api.get(moving)).metadata.annotations).toBeUndefined();
    });

    it('repairs drift, at admission and after a write through /status', async () => {
      const drifting = await cluster.api.create(node('drifts', { labels: { [POOL]: 'gpu' } }));
      const drift = { metadata: { labels: { team: 'other', [GPU_ROLE]: null } } };
      expect((await cluster.api.patch(drifting, drift)).metadata.labels).toEqual(GPU);
      const drifted = await cluster.api.patch(drifting, drift, { subresource: 'status' });
      expect(drifted.metadata.labels).toEqual({ [POOL]: 'gpu', team: 'other' });
      await settlesOn(drifting, GPU);
    });

    it('puts labels back when a node is replaced, though NodeRestriction lets no kubelet drop a role', async () => {
      const joined = await register('replaces', { [POOL]: 'gpu' });
      await settlesOn(joined, GPU);
      const replace = (api: Api, labels: Json) => api.replace({ ...node('replaces', { labels }), spec: joined.spec });
      expect((await replace(cluster.api, { [POOL]: 'gpu' })).metadata.labels).toEqual(GPU);
      expect((await replace(kubelet('replaces'), { [POOL]: 'gpu', [GPU_ROLE]: '' })).metadata.labels).toEqual(GPU);
      await expect(replace(kubelet('replaces'), { [POOL]: 'gpu' })).rejects.toThrow('is not allowed to modify labels');
    });

    it('follows a set through existing nodes: edited, outranked, paused, audited and deleted', async () => {
      const own = { [POOL]: 'life', team: 'mine' };
      const existing = await register('lives', own);
      const role = { 'node-role.kubernetes.io/life': '' };
      const low = await enforce(labelSet('life', { labels: { team: 'low', old: 'yes', ...role } }));
      expect(low.status).toMatchObject({ matched: 1, pending: 0, conflicts: 0 });
      await change(low, { labels: { old: null } });
      expect(await labelsOf(existing)).toEqual({ ...own, team: 'low', ...role });

      const high = await enforce(labelSet('z-life', { pool: 'life', priority: 1, labels: { team: 'high' } }));
      expect(await labelsOf(existing)).toEqual({ ...own, team: 'high', ...role });
      await cluster.api.delete(high);
      await settlesOn(existing, { ...own, team: 'low', ...role });
      await change(low, { mode: 'Paused', labels: { team: 'later' } });
      expect(await labelsOf(existing)).toEqual({ ...own, team: 'low', ...role });
      await change(low, { mode: 'Audit' });
      expect(await labelsOf(existing)).toEqual(own);
      await change(low, { mode: 'Enforce' });
      expect(await labelsOf(existing)).toEqual({ ...own, team: 'later', ...role });
      await cluster.api.delete(low);
      await settlesOn(existing, own);
    });

    it("names a pool with spec.pool, and keeps a node's value under KeepExisting", async () => {
      const spot = await enforce(exampleIn('node-pools.md', 'NodePoolLabelSet', 'batch-spot'));
      expect((await register('spot', { agentpool: 'Batch_Spot' })).metadata.labels.team).toBe('data');
      expect((await register('not-spot', { agentpool: 'batch-spot' })).metadata.labels.team).toBeUndefined();
      const keeps = await register('keeps', { agentpool: 'Batch_Spot', team: 'mine' });
      await reports(spot, 'KeptExisting');
      expect((await labelsOf(keeps)).team).toBe('mine');
    });

    it.each([
      'agentpool',
      'karpenter.sh/nodepool',
      'kubernetes.io/hostname',
      'topology.kubernetes.io/zone',
      'k8s.io/a',
      'deeper.example.k8s.io/a',
      'google.com/a',
      'cloud.google.com/gke-preemptible',
      'node-role.kubernetes.io/control-plane',
      'node-role.kubernetes.io/master',
      'node-restriction.kubernetes.io/trusted',
      'team.node-restriction.kubernetes.io/trusted',
    ])('refuses %s on nodes, from either kind of policy', async (key) => {
      const labels = { [key]: 'a' };
      const general = policy('ClusterMetadataPolicy', 'reserved', { match: { kinds: ['Node'] }, labels });
      for (const each of [labelSet('reserved', { labels }), general]) {
        await expect(cluster.api.create(each)).rejects.toThrow('is reserved on nodes');
      }
    });

    it('compares domains, not substrings', async () => {
      const labels = { 'notkubernetes.io/a': '', 'k8s.io.example.com/a': '', 'mygoogle.com/a': '', 'k8s.io': '' };
      await enforce(labelSet('alike', { labels }));
      expect((await register('alike', { [POOL]: 'alike' })).metadata.labels).toEqual({ [POOL]: 'alike', ...labels });
    });

    it('adds and removes an allowed reserved label, and never overwrites one', async () => {
      const labels = { 'example.k8s.io/rack': '7', 'cloud.google.com/gke-spot': 'true' };
      const rule = await enforce(labelSet('allowed', { labels }));
      const own = { [POOL]: 'allowed', 'example.k8s.io/rack': '1' };
      const taken = await cluster.api.create(node('taken', { labels: own }));
      const joined = await register('allowed', { [POOL]: 'allowed' });
      await settlesOn(joined, { [POOL]: 'allowed', ...labels });
      await reports(rule, 'ReservedLabel');
      expect(await labelsOf(taken)).toEqual({ ...labels, ...own });

      await cluster.api.delete(rule);
      await settlesOn(joined, { [POOL]: 'allowed' });
      await settlesOn(taken, own);
    });

    it("leaves a metadata policy's role label to the reconciler too", async () => {
      const spec = { match: { kinds: ['Node'], names: ['general'] }, labels: { [GPU_ROLE]: '', team: 'any' } };
      await enforce(policy('ClusterMetadataPolicy', 'general', spec));
      const joined = await register('general', {});
      expect(joined.metadata.labels).toEqual({ team: 'any' });
      await settlesOn(joined, spec.labels);
    });

    it.each<[string, Json]>([
      ...READABLE,
      ['owned', { [OWNER_ANNOTATION]: 'no/such/thing' }],
      ['marked', { [LEDGER_ANNOTATION]: ledgerOf([], { companion: { name: 'new-marked', of: 'Node/x', by: 'A/b' } }) }],
    ])('lets a kubelet register with %s annotations, and gives it only its due', async (name, annotations) => {
      await settlesOn(await register(`new-${name}`, { ...OWN, [POOL]: 'gpu' }, annotations), { ...OWN, ...GPU });
    });

    it.each(UNREADABLE)(
      'lets a kubelet register with a %s ledger, and labels it once that goes',
      async (name, annotations) => {
        const joined = await register(`new-${name}`, { [POOL]: 'gpu' }, annotations);
        await isReportedUnreadable(joined);
        expect(await labelsOf(joined)).toEqual({ [POOL]: 'gpu' });
        await kubelet(`new-${name}`).patch(joined, { metadata: { annotations: { [LEDGER_ANNOTATION]: null } } });
        await settlesOn(joined, GPU);
      },
    );

    it("refuses a kubelet's update only if it asks for an owner, which needs the right to delete", async () => {
      const joined = await register('asks', { [POOL]: 'gpu' }, { [OWNER_ANNOTATION]: 'no/such/thing' });
      await kubelet('asks').patch(joined, { metadata: { annotations: { note: 'fine' } } }, { subresource: 'status' });
      const owned = { metadata: { annotations: { [OWNER_ANNOTATION]: 'Namespace/default' } } };
      await expect(kubelet('asks').patch(joined, owned)).rejects.toThrow('needs permission to delete');
    });

    it.each(ODD)(
      "keeps the stored ledger through a kubelet's update with %s annotations",
      async (kind, annotations) => {
        const name = `updates-${kind}`;
        const joined = await register(name, { ...OWN, [POOL]: 'gpu' });
        await settlesOn(joined, { ...OWN, ...GPU });
        const ledger = (await cluster.api.get(joined)).metadata.annotations[LEDGER_ANNOTATION];
        for (const subresource of ['status', undefined]) {
          const { metadata } = await kubelet(name).patch(joined, { metadata: { annotations } }, { subresource });
          expect([metadata.labels, metadata.annotations[LEDGER_ANNOTATION]]).toEqual([{ ...OWN, ...GPU }, ledger]);
        }
      },
    );
  });

  it('lets kubelets join and write anything while Chaperone is down, and grants nothing for it later', async () => {
    const routes = ['create', 'update', 'status'];
    const cases = ODD.flatMap(([kind, annotations]) =>
      routes.map((route) => ({ kind, annotations, route, name: `down-${kind}-${route}` })),
    );
    for (const { name, route } of cases) {
      if (route !== 'create') await cluster.api.create(node(name, { labels: { ...OWN, [POOL]: 'gpu' } }));
    }
    await cluster.chaperone.stop();
    for (const { name, route, annotations } of cases) {
      const subresource = route === 'status' ? route : undefined;
      const { metadata } = await (route === 'create'
        ? register(name, { ...OWN, [POOL]: 'gpu' }, annotations)
        : kubelet(name).patch(node(name), { metadata: { annotations } }, { subresource }));
      expect(metadata.annotations).toMatchObject(annotations);
    }

    await cluster.chaperone.start();
    await change(gpu, { labels: { swept: 'yes' } });
    for (const { name, kind, route } of cases) {
      if (READABLE.some(([readable]) => readable === kind)) {
        await settlesOn(node(name), { ...OWN, ...GPU, swept: 'yes' });
      } else {
        await isReportedUnreadable(node(name));
        expect(await labelsOf(node(name))).toEqual({ ...OWN, ...(route === 'create' ? { [POOL]: 'gpu' } : GPU) });
      }
    }

    await cluster.api.delete(gpu);
    await settlesOn(node('down-forged-create'), { ...OWN, [POOL]: 'gpu' });
    // A label whose entry the kubelet has destroyed is no longer ours to remove.
    await eventually(async () => expect(await labelsOf(node('down-forged-status'))).not.toHaveProperty('swept'));
    expect(await labelsOf(node('down-forged-status'))).toMatchObject({ ...OWN, [GPU_ROLE]: '' });
  });

  it('replaces the list of pool labels with --pool-label', async () => {
    await cluster.chaperone.stop();
    await cluster.chaperone.start({ args: ['--pool-label', 'example.com/a', '--pool-label', 'example.com/b'] });
    expect((await register('listed', { 'example.com/b': 'web' })).metadata.labels.team).toBe('front');
    expect((await register('unlisted', { [POOL]: 'web' })).metadata.labels).toEqual({ [POOL]: 'web' });
    await expect(cluster.api.create(labelSet('x', { labels: { 'example.com/a': 'b' } }))).rejects.toThrow('reserved');
  });
});
