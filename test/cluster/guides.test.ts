import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { check, readCluster, report } from '../../src/index.js';
import {
  configMap,
  deployment,
  describeCluster,
  eventually,
  node,
  outputOf,
  policy,
  runChaperone,
  statefulSet,
  type Json,
} from '../support/cluster.js';
import { exampleIn, examplesIn } from '../support/doc-examples.js';
import { folderWith, writeFiles } from '../support/temporary-folder.js';

const COST = 'cost-allocation.md';
const MOVING = 'moving-from-another-tool.md';

describeCluster('the guides', {}, (cluster) => {
  const rollOut = async (example: Json, spec: Json = {}) =>
    cluster.waitReady((await cluster.api.apply({ ...example, spec: { ...example.spec, ...spec } }))[0]);
  const labelsOf = async (object: Json) => (await cluster.api.get(object)).metadata.labels;
  const hasLabels = (object: Json, labels: Json) =>
    eventually(async () => expect(await labelsOf(object)).toEqual(labels));
  const chaperone = (args: string[], objects: Json[] = []) =>
    runChaperone(args, {
      env: { KUBECONFIG: cluster.plane.kubeconfig },
      stdin: objects.map((object) => JSON.stringify(object)).join('\n---\n'),
    });

  /** Runs the page's kubectl line that has these words. */
  async function kubectlIn(page: string, words: string) {
    const lines = readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8').split('\n');
    const line = lines.find((each) => each.startsWith('kubectl ') && each.includes(words));
    outputOf(await cluster.kubectl(line!.split(' ').slice(1)));
  }

  it('Cost-allocation labels: from a repository with debt to a signed-off report', { timeout: 240_000 }, async () => {
    const { api } = cluster;
    const page = readFileSync(new URL(`../../docs/${COST}`, import.meta.url), 'utf8');
    const [fromWorkload, billing] = examplesIn(COST);
    billing.spec.require.exempt[0].until = '2999-04-01T00:00:00Z';
    const billed = (value: string) => ({ labels: { 'cost-center': value } });
    const namespaces = [{ name: 'team-shop', labels: { 'example.com/cost-center': 'cc-1' } }, { name: 'team-search' }];
    const db = statefulSet('team-search', 'db', billed('cc-7'));
    const disk = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    db.spec.volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: disk }];
    const apps = [
      deployment('team-shop', 'web'),
      db,
      ...['indexer', 'legacy'].map((name) => deployment('team-search', name)),
    ];

    const repository = folderWith();
    const commit = (path: string, ...objects: Json[]) =>
      writeFiles(repository, { [path]: objects.map((object) => stringify(object)).join('---\n') });
    commit('policies/billing.yaml', fromWorkload, billing);
    commit(
      'namespaces/teams.yaml',
      ...namespaces.map((metadata) => ({ apiVersion: 'v1', kind: 'Namespace', metadata })),
    );
    for (const app of apps) commit(`apps/${app.metadata.name}/app.yaml`, app);

    const lines = page.split('\n').filter((line) => /^(?:kubectl|chaperone) /.test(line));
    const unrun = new Set(lines);
    /** Runs the page's first command that has these words, in the repository. */
    const step = (words: string) => {
      const line = lines.find((each) => each.includes(words))!;
      unrun.delete(line);
      const [program, ...args] = line
        .replace(/ > .*/, '')
        .split(' ')
        .map((word) => (/\/$|\.jsonl$/.test(word) ? join(repository, word) : word));
      return program === 'kubectl' ? cluster.kubectl(args) : chaperone(args);
    };
    for (const metadata of namespaces) await cluster.namespace(metadata);
    outputOf(await step('apply -R -f apps/'));
    const pods = (await Promise.all(apps.map((app) => cluster.podsOf(app)))).flat();
    await cluster.markPodsReady(pods);
    const [web, , indexer] = pods;
    const claim = await api.get({ kind: 'PersistentVolumeClaim', namespace: 'team-search', name: 'data-db-0' });

    outputOf(await step('--write-baseline'));
    const baseline = () => readFileSync(join(repository, 'baseline.jsonl'), 'utf8');
    expect(baseline()).toContain('Deployment/team-search/indexer');
    outputOf(await step(' --baseline'));
    commit('apps/new.yaml', deployment('team-search', 'new'));
    expect(await step(' --baseline')).toMatchObject({ code: 1, stdout: expect.stringContaining('team-search/new') });
    commit('apps/new.yaml', configMap('team-search', 'new'));

    expect(outputOf(await step('preview'))).toContain('cc-7');
    outputOf(await step('apply -f policies/'));
    outputOf(await step('kubectl wait'));
    await hasLabels(web, { ...web.metadata.labels, 'cost-center': 'cc-1' });
    await hasLabels(claim, { ...claim.metadata.labels, 'cost-center': 'cc-7' });

    // The report, the library, check, status and the gauge agree on the debt.
    const debt = await step('check --cluster');
    expect([debt.code, debt.stdout.match(/\S+(?= +MissingRequired)/g)]).toEqual([
      1,
      ['Deployment/team-search/indexer'],
    ]);
    const printed = JSON.parse(outputOf(await chaperone(['report', '-o', 'json'])));
    expect(printed).toMatchObject({
      policies: [{ name: 'ClusterMetadataPolicy/billing', generation: 1 }],
      coverage: [
        { namespace: 'team-search', judged: 4, failing: 1, exempt: 1, pods: { running: 3, compliant: 1 } },
        { namespace: 'team-shop', judged: 1, failing: 0, values: { 'cc-1': 1 } },
      ],
    });
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromFile(cluster.plane.kubeconfig);
    const objects = await readCluster(kubeConfig);
    expect(await report(objects)).toEqual({ ...printed, time: expect.any(String) });
    await expect(check(objects)).rejects.toThrow('give manifests');
    const trial = (kind: string) =>
      policy('ClusterMetadataPolicy', 'trial', { match: { kinds: [kind] }, require: { labels: [{ key: 'tier' }] } });
    expect(await report([...objects, trial('Pod')], { namespace: 'team-shop' })).toMatchObject({
      complete: true,
      coverage: [{ key: 'cost-center' }, { key: 'tier', failing: 1 }],
    });
    expect((await report([...objects, trial('Service')])).gaps).toEqual([expect.stringContaining('Service')]);
    await eventually(async () =>
      expect((await api.get(billing)).status).toMatchObject({ judged: 5, conflicts: 1, exempt: 1 }),
    );
    const gauge = { namespace: 'team-search', reason: 'MissingRequired' };
    expect(await cluster.chaperone.metric('chaperone_problems', gauge)).toBe(1);

    commit('apps/indexer/app.yaml', deployment('team-search', 'indexer', billed('cc-42')));
    outputOf(await step('apply -R -f apps/'));
    outputOf(await step('--shrink-baseline'));
    expect(baseline()).not.toContain('indexer');
    await hasLabels(indexer, { ...indexer.metadata.labels, 'cost-center': 'cc-42' });

    billing.spec.require.action = 'Deny';
    commit('policies/billing.yaml', fromWorkload, billing);
    outputOf(await step('apply -f policies/'));
    await cluster.waitReady(await api.get(billing));
    await expect(api.create(deployment('team-search', 'new'))).rejects.toThrow('https://wiki.example.com/cost');
    await expect(api.patch(db, { metadata: billed('cc-8') })).rejects.toThrow('cost-center');

    const [table, csv] = await Promise.all([step('chaperone report'), step('report -o csv')]);
    expect(outputOf(table)).toContain(/```text\n(.*?)```/s.exec(page)![1]);
    expect(outputOf(csv)).toContain(',true,team-search,required,label,cost-center,4,3,0,1,75,3,2,');
    expect(csv.stdout).toContain('team-search/legacy: shuts down in March');

    // A namespace's admin may not list the cluster's policies, and has copies of them.
    const binding = ['rolebinding', 'admins', '-n', 'team-shop', '--clusterrole', 'admin', '--user', 'shopkeeper'];
    outputOf(await cluster.kubectl(['create', ...binding]));
    const asAdmin = async (...args: string[]) => {
      const { code, stdout } = await chaperone([
        'report',
        '-n',
        'team-shop',
        '--as',
        'shopkeeper',
        '-o',
        'json',
        ...args,
      ]);
      return { code, ...JSON.parse(stdout) };
    };
    expect(await Promise.all([asAdmin(), asAdmin('--cluster-policies', join(repository, 'policies'))])).toMatchObject([
      { code: 1, complete: false, gaps: expect.arrayContaining([expect.stringContaining('--cluster-policies')]) },
      { code: 0, policies: [{ copy: true }], coverage: [printed.coverage[1]] },
    ]);

    outputOf(await step('kubectl delete'));
    for (const each of [...pods, claim]) await hasLabels(each, each.metadata.labels);
    expect([...unrun]).toEqual([]);
  });

  it("leaves out the pods of a workload that exclude.names has, and no other's", async () => {
    const namespace = await cluster.namespace();
    const match = { kinds: ['Pod'], exclude: { names: ['legacy'] } };
    const spec = { match, labels: { billed: 'yes' }, require: { labels: [{ key: 'team' }], action: 'Deny' } };
    await rollOut(policy('MetadataPolicy', 'billing', spec, namespace));
    await expect(cluster.api.create(deployment(namespace, 'legacy-two'))).rejects.toThrow('"team" is missing');
    const workloads = [
      deployment(namespace, 'legacy'),
      deployment(namespace, 'legacy-two', { podLabels: { team: 'a' } }),
    ];
    const pods = await Promise.all(workloads.map(async (each) => cluster.podsOf(await cluster.api.create(each))));
    expect(pods.map(([pod]) => pod.metadata.labels.billed)).toEqual([undefined, 'yes']);
  });

  const moved = (name: string, kind = 'ClusterMetadataPolicy') => exampleIn(MOVING, kind, name);

  it('add-labels: adopts, and keeps what it adopted once the field is taken out', async () => {
    const namespace = await cluster.namespace();
    const old = await cluster.api.create(configMap(namespace, 'old', { labels: { environment: 'production' } }));
    const rule = moved('add-labels');
    await rollOut(rule);
    const fresh = await cluster.api.create(configMap(namespace, 'fresh', { labels: { environment: 'mine' } }));
    expect(fresh.metadata.labels).toEqual({ environment: 'production' });
    await rollOut(rule, { adoptExisting: undefined, labels: { environment: 'prod' } });
    await hasLabels(old, { environment: 'prod' });
    await cluster.api.delete(rule);
    await hasLabels(old, undefined);
    await hasLabels(fresh, { environment: 'mine' });
  });

  it("default-pdb: takes over when the other tool's PDB goes", async () => {
    const namespace = await cluster.namespace();
    await cluster.api.create(deployment(namespace, 'web', { replicas: 2 }));
    await cluster.api.create(deployment(namespace, 'single'));
    await cluster.api.create({
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { namespace, name: 'web', labels: { heritage: 'pdb-controller' } },
      spec: { minAvailable: 1, selector: { matchLabels: { app: 'web' } } },
    });
    const rule = await rollOut(moved('default-pdb', 'ClusterDisruptionPolicy'));
    const budgets = () => cluster.api.list('PodDisruptionBudget', { namespace });
    expect(await budgets()).toMatchObject([{ metadata: { name: 'web' } }]);
    await kubectlIn(MOVING, 'delete pdb');
    const spec = { minAvailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' };
    await eventually(async () =>
      expect(await budgets()).toMatchObject([{ metadata: { name: 'web-deployment-chaperone' }, spec }]),
    );
    await cluster.api.delete(rule);
  });

  it("Banzai's operator: the node's label comes to follow the set", async () => {
    const pool = { 'nodepool.banzaicloud.io/name': 'batch' };
    const annotations = { 'nodepool.banzaicloud.io/managed-labels': '["workload"]' };
    const worker = await cluster.api.create(node('batch-1', { labels: { ...pool, workload: 'batch' }, annotations }));
    const set = await rollOut(moved('batch', 'NodePoolLabelSet'));
    await kubectlIn(MOVING, 'annotate nodes');
    await cluster.api.delete(set);
    await hasLabels(worker, pool);
    expect((await cluster.api.get(worker)).metadata.annotations).toBeUndefined();
  });

  // This comes last, because it refuses the namespaces of the other tests.
  it("Gatekeeper's required labels: allowedRegex is a pattern", async () => {
    await rollOut(moved('namespace-stage'));
    await expect(cluster.namespace({ labels: { stage: 'devel' } })).rejects.toThrow('^(dev|prod-.*)$');
    await cluster.namespace({ labels: { stage: 'prod-eu' } });
  });
});
