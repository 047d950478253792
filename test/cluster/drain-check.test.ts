/**
 * Builds random namespaces with Chaperone running, compares `drain-check` and `explain` with real drains, and runs each
 * command that `drain-check` prints as a fix. A failure names its namespace: DRAIN_ONLY=59 runs `site-drain-59` alone.
 */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { drainCheck, readCluster, upgradeCheck } from '../../src/index.js';
import {
  customResourceDefinition,
  deployment,
  describeCluster,
  eventually,
  installChaperone,
  markChaperoneReady,
  outputOf,
  policy,
  runChaperone,
  startKubelet,
  type Installation,
  type Json,
  type Kubelet,
} from '../support/cluster.js';
import { RandomDrain } from '../support/random-drain.js';
import { applyFix, harmsInFindings, harmsInFixes, isCommand, type Finding } from '../support/random-fixes.js';
import { OPERATOR_KIND } from '../support/random-objects.js';
import { isOnSite, RandomSite } from '../support/random-site.js';

const SEED = Number(process.env.DRAIN_SEED ?? 1);
const CASES = Number(process.env.DRAIN_CASES ?? 26);
/** The numbers of the only cases to run, such as `3,17`. */
const ONLY = process.env.DRAIN_ONLY?.split(',').map(Number);
/** More cases at once would slow a small machine down until the API server gives up on the webhook. */
const BATCH = 13;
const BATCH_TIMEOUT_MS = 240_000;
/** No case has more commands than it has budgets and workloads. */
const MAX_FIXES = 8;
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
    kubelet = await startKubelet(cluster.plane, { startMs: (pod) => (isOnSite(pod) ? Infinity : 0) });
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

  it.concurrent('prints a table, worst first, and then each finding with its fix', async () => {
    const { code, stdout, stderr } = await run(['drain-check', 'idle', 'node/worker']);
    expect({ code, stderr }).toEqual({ code: 1, stderr: '' });
    expect(stdout.split('\n')).toEqual([
      'NODE     VERDICT   EVICTIONS   FINDINGS',
      'worker   Blocked   1           BlockingBudget',
      'idle     Drains    0           <none>',
      '',
      `blocks: BlockingBudget: Deployment/${shop}/web on worker`,
      '  PodDisruptionBudget/web allows no eviction even when its one pod is Ready (minAvailable: 1); once it allows one, that pod is down while it moves',
      expect.stringContaining(`  fix: kubectl patch pdb web -n ${shop}`),
      '',
      'Platform: none',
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
      '--resource=nodes,pods,replicasets,deployments,statefulsets,daemonsets,resourcequotas,limitranges',
      '--resource=validatingwebhookconfigurations,mutatingwebhookconfigurations',
    );
    await create('clusterrolebinding', 'dev', '--clusterrole=dev', `--serviceaccount=${shop}:dev`);
    const kubeconfig = await cluster.plane.writeKubeconfig({ token: await create('token', 'dev') });
    const args = ['drain-check', '-l', 'pool=shop', '-o', 'json'];
    const { code, stdout, stderr } = await run(args, kubeconfig);
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringContaining('you may not read poddisruptionbudgets.policy'),
    });
    expect(JSON.parse(stdout)).toMatchObject({
      nodes: [{ verdict: 'Unknown' }, { verdict: 'Unknown' }],
      unread: ['poddisruptionbudgets.policy'],
    });
    const file = join(cluster.plane.dir, 'unread.json');
    const saving = await run([...args, '--save', file], kubeconfig);
    expect(saving.stdout).toContain('poddisruptionbudgets.policy');
    expect(await runChaperone([...args, '-f', file])).toMatchObject({ code: 1, stdout: saving.stdout });
  });

  it("gives one report for the cluster, its saved file, kubectl's output and the library", async () => {
    const args = ['upgrade-check', '-l', 'pool=shop', '-o', 'json'];
    const file = join(cluster.plane.dir, 'saved.json');
    const { code, stdout } = await run(args);
    expect([code, JSON.parse(stdout).findings[0].reason]).toEqual([1, 'BlockingBudget']);
    expect((await run([...args, '--save', file])).stdout).toBe(stdout);
    expect(await runChaperone([...args, '-f', file])).toEqual({ code, stdout, stderr: '' });
    expect(readFileSync(file, 'utf8')).not.toContain('registry.k8s.io/pause');

    const stdin = outputOf(await cluster.kubectl(['get', 'nodes,pods,rs,deploy,pdb', '-A', '-o', 'yaml']));
    expect((await runChaperone([...args, '-f', '-'], { stdin })).stdout).toBe(stdout);

    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromFile(cluster.plane.kubeconfig);
    expect(await upgradeCheck(await readCluster(kubeConfig), { selector: 'pool=shop' })).toEqual(JSON.parse(stdout));
  });

  it("reads the replicas of a custom workload, and of a ReplicaSet that is not a Deployment's", async () => {
    const namespace = await cluster.namespace();
    const definition = customResourceDefinition('Rollout', { scale: true });
    definition.spec.versions[0].subresources.scale.specReplicasPath = '.spec.size';
    await cluster.api.create(definition);
    const type = { apiVersion: 'example.com/v1', kind: 'Rollout' };
    const { metadata } = await eventually(() =>
      cluster.api.create({ ...type, metadata: { namespace, name: 'api' }, spec: { size: 3 } }),
    );
    const ownerReferences = [{ ...type, name: 'api', uid: metadata.uid, controller: true }];
    const replicaSet = { ...deployment(namespace, 'api', { replicas: 2, ownerReferences }), kind: 'ReplicaSet' };
    replicaSet.spec.template.spec.nodeSelector = { pool: 'none' };
    await cluster.api.create(replicaSet);
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromFile(cluster.plane.kubeconfig);
    await eventually(async () => {
      const scaled = (await readCluster(kubeConfig)).filter(({ metadata }) => metadata.name === 'api');
      expect(scaled).toMatchObject([
        { kind: 'ReplicaSet', spec: { replicas: 2 } },
        { kind: 'Rollout', metadata: { uid: metadata.uid }, spec: { replicas: 3 } },
      ]);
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

  it("reads the nodes' limits on volumes, and passes nothing if it may not", async () => {
    const namespace = await cluster.namespace();
    await kubelet.addNode('attached', { pool: namespace });
    const app = deployment(namespace, 'disk');
    const volumes = [{ name: 'data', awsElasticBlockStore: { volumeID: 'vol-1' } }];
    Object.assign(app.spec.template.spec, { nodeSelector: { pool: namespace }, volumes });
    await cluster.api.create(app);
    await eventually(async () => (await cluster.api.get(app)).status.readyReplicas === 1);
    await kubelet.addNode('full', { pool: namespace });
    await cluster.api.create({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'CSINode',
      metadata: {
        name: 'full',
        annotations: { 'storage.alpha.kubernetes.io/migrated-plugins': 'kubernetes.io/aws-ebs' },
      },
      spec: { drivers: [{ name: 'ebs.csi.aws.com', nodeID: 'full', allocatable: { count: 0 } }] },
    });

    const args = ['drain-check', 'attached', '-o', 'json'];
    const report = JSON.parse((await run(args)).stdout);
    expect(report.nodes[0].verdict).toBe('Strands');
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromFile(cluster.plane.kubeconfig);
    expect(await drainCheck(await readCluster(kubeConfig), { nodes: ['attached'] })).toEqual(report);
    outputOf(await cluster.kubectl(['create', 'clusterrole', namespace, '--verb=list', '--resource=nodes,pods']));
    outputOf(
      await cluster.kubectl(['create', 'clusterrolebinding', namespace, `--clusterrole=${namespace}`, '--user=viewer']),
    );
    expect(JSON.parse((await run([...args, '--as=viewer'])).stdout).unread).toContain('csinodes');

    outputOf(await cluster.kubectl(['drain', 'attached']));
    await eventually(() => JSON.stringify(kubelet.pods(namespace)).includes('exceed max volume count'));
  });

  describe('with Chaperone', () => {
    let chaperone: Installation;
    const numbers = ONLY ?? Array.from({ length: CASES }, (_, index) => index);
    const timeout = Math.ceil(numbers.length / BATCH) * BATCH_TIMEOUT_MS;

    beforeAll(async () => {
      await cluster.api.create(customResourceDefinition(OPERATOR_KIND));
      chaperone = await installChaperone(cluster.plane, {});
      await chaperone.start();
      await markChaperoneReady(cluster);
    });
    afterAll(() => chaperone?.close());

    async function* batches(stream: string): AsyncGenerator<RandomSite[]> {
      for (let from = 0; from < numbers.length; from += BATCH) {
        const batch = numbers.slice(from, from + BATCH);
        const sites = batch.map((number) => new RandomSite(cluster, kubelet, SEED, stream, number));
        await Promise.all(sites.map((site) => site.build()));
        yield sites;
      }
    }

    async function nodeReports(sites: RandomSite[]): Promise<Json[]> {
      const selector = `site in (${sites.map(({ namespace }) => namespace)})`;
      const excluded = sites.flatMap(({ drawn, namespace }) =>
        drawn.excluded ? `--exclude-namespace=${namespace}` : [],
      );
      const { stdout, stderr } = await run(['drain-check', '-l', selector, '-o', 'json', ...excluded]);
      expect(stderr).toBe('');
      return JSON.parse(stdout).nodes;
    }

    /** The apps that `explain` calls pinned. It speaks of full health, and of pods that are replaced. */
    async function pinnedApps({ drawn, namespace }: RandomSite): Promise<string[] | undefined> {
      const losesPods = drawn.apps.some(({ pinned }) => pinned) || drawn.bare.some(({ place }) => place === 'drained');
      if (drawn.unhealthy || drawn.excluded || losesPods) return undefined;
      const pinned: string[] = [];
      for (const { kind, name } of drawn.apps) {
        const { protection } = JSON.parse(outputOf(await run(['explain', kind, name, '-n', namespace, '-o', 'json'])));
        if (protection.state === 'pinned' || protection.reason === 'OperatorBudget') pinned.push(name);
      }
      return pinned;
    }

    it(`gives the verdict that real drains bear out, in random clusters (seed ${SEED})`, { timeout }, async () => {
      const seen = new Set<string>();
      for await (const sites of batches('drain')) {
        const reports = await nodeReports(sites);
        const pinned: (string[] | undefined)[] = [];
        for (const site of sites) pinned.push(await pinnedApps(site));
        const outcomes = await Promise.all(sites.map((site) => new RandomDrain(site).run()));
        for (const [index, site] of sites.entries()) {
          const real = outcomes[index]!;
          const report = reports.find(({ name }) => name === site.node('drained'));
          const about = JSON.stringify({ case: site.drawn, report, real });
          expect.soft(report.verdict, `the verdict of ${about}`).toBe(real.verdict);
          // A Job's pod helps to meet a budget only until it finishes, so `explain` does not count on it.
          const stuck = site.drawn.job ? expect.arrayContaining(real.stuck) : real.stuck;
          if (pinned[index]) expect.soft(pinned[index], `what explain calls pinned in ${about}`).toEqual(stuck);
          for (const { kind, name } of site.drawn.apps) {
            const isDown = real.down.includes(name);
            const isWarned = report.findings.some(
              ({ reason, workload }: Json) => reason === 'Downtime' && workload === `${kind}/${site.namespace}/${name}`,
            );
            if (isDown || real.hadWorstOrder.includes(name))
              expect.soft(isWarned, `the Downtime of ${name} in ${about}`).toBe(isDown);
          }
          seen.add(real.verdict);
          if (real.down.length > 0) seen.add('Downtime');
          if (real.steps.some((step) => step.endsWith('surge'))) seen.add('Surge');
        }
      }
      if (!ONLY)
        expect(seen).toEqual(new Set(['Drains', 'Waits', 'Unknown', 'Strands', 'Blocked', 'Downtime', 'Surge']));
    });

    it(`prints commands that end their finding and bring no other (seed ${SEED})`, { timeout }, async () => {
      const findingsOf = ({ namespace }: RandomSite, reports: Json[]): Finding[] =>
        reports
          .filter(({ name }) => name.startsWith(`${namespace}-`))
          .flatMap(({ name, findings }) => findings.map((finding: Json) => ({ node: name, ...finding })));
      const verbs = new Set<string>();
      for await (const batch of batches('fix')) {
        let reports = await nodeReports(batch);
        // Each round runs one command a site, since a fix may change the site's other findings.
        for (let sites = batch, round = 0; sites.length > 0; round++) {
          expect(round, `${sites[0]?.namespace} never runs out of commands`).toBeLessThanOrEqual(MAX_FIXES);
          const attempts = sites.map(async (site) => {
            const findings = findingsOf(site, reports);
            expect.soft(harmsInFixes(site, findings, await site.settle()), JSON.stringify(site.drawn)).toEqual([]);
            const commands = findings.filter(isCommand);
            return commands.length > 0 ? { site, ...(await applyFix(site, site.random.pick(commands), findings)) } : [];
          });
          const applied = (await Promise.all(attempts)).flat();
          reports = applied.length > 0 ? await nodeReports(applied.map(({ site }) => site)) : [];
          for (const { fixed } of applied) verbs.add(fixed.fix.split(' ')[1]);
          sites = applied.flatMap(({ site, ...each }) => {
            const harms = [...each.harms, ...harmsInFindings(each, findingsOf(site, reports))];
            expect.soft(harms, JSON.stringify({ case: site.drawn, fixed: each.fixed, harms })).toEqual([]);
            return harms.length === 0 ? site : [];
          });
        }
      }
      if (!ONLY) expect([...verbs]).toEqual(expect.arrayContaining(['patch', 'scale']));
    });

    it('counts on surge only while Chaperone is installed and has a Ready replica', async () => {
      const check = async () => {
        const { code, stdout } = await run(['drain-check', 'worker', '-o', 'json']);
        return { code, ...JSON.parse(stdout).nodes[0] };
      };
      const spec = { match: { kinds: ['Deployment'], namespaces: [shop] }, surge: {} };
      await cluster.waitReady(await cluster.api.create(policy('ClusterDisruptionPolicy', 'surge', spec)));
      expect(await check()).toMatchObject({ code: 0, verdict: 'Waits', findings: [{ reason: 'Surge' }] });
      const blockedBy = (why: string) => ({
        code: 1,
        verdict: 'Blocked',
        findings: [{ message: expect.stringContaining(why) }],
      });

      const server = { kind: 'Deployment', name: 'chaperone', namespace: chaperone.namespace };
      await cluster.api.patch(server, { spec: { replicas: 0 } });
      await eventually(async () => !(await cluster.api.get(server)).status.readyReplicas);
      const { code, ...report } = await check();
      expect({ code, ...report }).toMatchObject(blockedBy('no Ready replica in the namespace chaperone-system'));
      const file = join(cluster.plane.dir, 'down.json');
      await run(['drain-check', 'worker', '--save', file]);
      const { stdout } = await runChaperone(['drain-check', 'worker', '-o', 'json', '-f', file]);
      expect(JSON.parse(stdout).nodes).toEqual([report]);
      const kubeConfig = new KubeConfig();
      kubeConfig.loadFromFile(cluster.plane.kubeconfig);
      expect((await drainCheck(await readCluster(kubeConfig), { nodes: ['worker'] })).nodes).toEqual([report]);

      await cluster.kubectl(['delete', 'validatingwebhookconfigurations', '--all']);
      expect(await check()).toMatchObject(blockedBy('without its webhook on evictions'));
    });
  });
});
