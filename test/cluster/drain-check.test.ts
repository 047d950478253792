import { afterAll, beforeAll, expect, it } from 'vitest';
import { Random } from '../../dev/soak/random.js';
import {
  deployment,
  describeCluster,
  eventually,
  installChaperone,
  policy,
  runChaperone,
  startKubelet,
  type Json,
  type Kubelet,
} from '../support/cluster.js';
import { RandomDrain } from '../support/random-drain.js';

const SEED = Number(process.env.DRAIN_SEED ?? 1);
const CASES = Number(process.env.DRAIN_CASES ?? 24);
const options = {
  chaperone: false,
  scheduler: true,
  audit: false,
  controllerManagerFlags: ['--kube-api-qps=500', '--kube-api-burst=500'],
};

describeCluster('drain-check', options, (cluster) => {
  let kubelet: Kubelet;
  let shop: string;
  const run = (args: string[], kubeconfig = cluster.plane.kubeconfig) =>
    runChaperone([...args, '--kubeconfig', kubeconfig]);

  beforeAll(async () => {
    kubelet = await startKubelet(cluster.plane, { startMs: () => 0 });
    shop = await cluster.namespace();
    await kubelet.addNode('worker', { pool: 'shop' });
    const web = deployment(shop, 'web');
    web.spec.template.spec.nodeSelector = { pool: 'shop' };
    await cluster.api.create(web);
    const spec = { minAvailable: 1, selector: web.spec.selector };
    const budget = await cluster.api.create({
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: web.metadata,
      spec,
    });
    await eventually(async () => (await cluster.api.get(budget)).status.currentHealthy === 1);
    await kubelet.addNode('idle', { pool: 'shop' });
  });
  afterAll(() => kubelet?.stop());

  it(`gives the verdict that real evictions bear out, in random clusters (seed ${SEED})`, async () => {
    const drains = Array.from({ length: CASES }, (_, index) => `case-${index}`).map(
      (name) => new RandomDrain(name, new Random(SEED, name), cluster, kubelet),
    );
    await Promise.all(drains.map((drain) => drain.build()));
    const { nodes } = JSON.parse((await run(['drain-check', '-l', 'case', '-o', 'json'])).stdout);
    const outcomes = await Promise.all(drains.map((drain) => drain.drain()));
    for (const [index, { node }] of drains.entries()) {
      const report = nodes.find(({ name }: Json) => name === node);
      expect.soft(report.verdict, JSON.stringify(report)).toBe(outcomes[index]);
    }
    expect(new Set(outcomes)).toEqual(new Set(['Drains', 'Waits', 'Blocked']));
  });

  it.concurrent('prints a table, worst first, and then each finding with its fix', async () => {
    const { code, stdout, stderr } = await run(['drain-check', 'idle', 'node/worker']);
    expect({ code, stderr }).toEqual({ code: 1, stderr: '' });
    expect(stdout.split('\n')).toEqual([
      'NODE     VERDICT   EVICTIONS   FINDINGS',
      'worker   Blocked   1           BlockingBudget',
      'idle     Drains    0           <none>',
      '',
      `blocks: BlockingBudget: Deployment/${shop}/web on worker`,
      '  PodDisruptionBudget/web allows no eviction even when its one pod is Ready (minAvailable: 1)',
      expect.stringContaining(`  fix: kubectl patch pdb web -n ${shop}`),
      '',
      '2 nodes: 1 Blocked, 1 Drains',
      '',
    ]);
  });

  it.concurrent('explains a node with the same verdict', async () => {
    const { code, stdout } = await run(['explain', 'node/worker', '-o', 'json']);
    expect(code).toBe(0);
    expect(JSON.parse(stdout).drain).toMatchObject({
      verdict: 'Blocked',
      findings: [{ reason: 'BlockingBudget', budgets: ['web'] }],
    });
  });

  it.concurrent.each([
    [['worker', 'wroker'], 'there is no node "wroker"'],
    [['-l', 'pool=none'], 'no node matches "pool=none"'],
    [['-l', 'pool in ('], '--selector: '],
  ])('refuses %j', async (args, message) => {
    expect(await run(['drain-check', ...args])).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });

  it.concurrent('says what it may not read, and then never says Drains', async () => {
    const create = async (...args: string[]) => (await cluster.kubectl(['create', ...args, '-n', shop])).stdout.trim();
    await create('serviceaccount', 'dev');
    await create(
      'clusterrole',
      'dev',
      '--verb=get,list',
      '--resource=nodes,pods,replicasets,deployments,statefulsets,daemonsets',
    );
    await create('clusterrolebinding', 'dev', '--clusterrole=dev', `--serviceaccount=${shop}:dev`);
    const kubeconfig = await cluster.plane.writeKubeconfig({ token: await create('token', 'dev') });
    const { code, stdout, stderr } = await run(['drain-check', '-l', 'pool=shop', '-o', 'json'], kubeconfig);
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringContaining('you may not read poddisruptionbudgets.policy'),
    });
    expect(JSON.parse(stdout)).toMatchObject({
      nodes: [{ verdict: 'Unknown' }, { verdict: 'Unknown' }],
      unread: ['poddisruptionbudgets.policy'],
    });
  });

  it.concurrent.each([
    ['whole', { minAvailable: 1 }],
    ['replicas', { maxUnavailable: 1 }],
    ['neither', {}],
  ])('agrees with explain on a bare pod under the budget %s, and the fix lets it go', async (name, amount) => {
    const namespace = await cluster.namespace();
    await kubelet.addNode(name, {});
    const metadata = { namespace, name };
    const pod = await cluster.api.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata,
      spec: { nodeName: name, containers: [{ name: 'app', image: 'app' }] },
    });
    const spec = { selector: {}, ...amount };
    const budget = await cluster.api.create({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec });
    await eventually(async () => (await cluster.api.get(budget)).status.currentHealthy === 1);
    expect((await cluster.evict(pod)).status).toBe(429);

    const { fix, message } = JSON.parse((await run(['drain-check', name, '-o', 'json'])).stdout).nodes[0].findings[0];
    const { stdout } = await run(['explain', `pdb/${name}`, '-n', namespace]);
    expect(stdout).toContain(`pinned: ${message} (BlockingBudget)\n  fix: ${fix}`);
    await cluster.kubectl(fix.replaceAll("'", '').split(' ').slice(1));
    await eventually(async () => (await cluster.api.get(budget)).status.disruptionsAllowed === 1);
    expect((await cluster.evict(pod)).status).toBe(201);
  });

  it('counts on surge only while Chaperone is installed', async () => {
    const check = async () => {
      const { code, stdout } = await run(['drain-check', 'worker', '-o', 'json']);
      return { code, ...JSON.parse(stdout).nodes[0] };
    };
    const chaperone = await installChaperone(cluster.plane, {});
    try {
      await chaperone.start();
      const spec = { match: { kinds: ['Deployment'], namespaces: [shop] }, surge: {} };
      await cluster.waitReady(await cluster.api.create(policy('ClusterDisruptionPolicy', 'surge', spec)));
      expect(await check()).toMatchObject({ code: 0, verdict: 'Waits', findings: [{ reason: 'Surge' }] });
      await cluster.kubectl(['delete', 'validatingwebhookconfigurations', '--all']);
      expect(await check()).toMatchObject({ code: 1, verdict: 'Blocked' });
    } finally {
      await chaperone.close();
    }
  });
});
