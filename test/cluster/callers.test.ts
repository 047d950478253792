/** Only the API server is answered: the secret paths at rest, in rotation, and through upgrades and rollbacks. */
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startBalancer } from '../../dev/control-plane/balancer.js';
import { CHART_DIR } from '../../dev/generate/render-chart.js';
import { KubeClient } from '../../src/kube/client.js';
import { connect } from '../../src/kube/connection.js';
import { CONFIGURATION_KINDS } from '../../src/model/webhook-paths.js';
import { issuePair, servingHosts } from '../../src/tls/issue.js';
import { PathKeeper, REACHED_MS, REPLACED_MS } from '../../src/tls/path-keeper.js';
import { emptySecret, withContent } from '../../src/tls/secret-format.js';
import {
  configMap,
  Connection,
  customResourceDefinition,
  describeCluster,
  eventually,
  LOOPBACK,
  namePlainRoutes,
  outputOf,
  pod,
  policy,
  startReplica,
  webhookPaths,
  type ControlPlane,
  type Json,
  type Replica,
} from '../support/cluster.js';
import { drainSteps, NOTE } from '../support/drains.js';
import { startFaultProxy } from '../support/fault-proxy.js';
import { keepWriting } from '../support/load.js';
import { answerTo, openPost, reviewOf } from '../support/serving.js';
import { folderWith } from '../support/temporary-folder.js';

const [NAME, OWN_NAMESPACE] = ['chaperone', 'chaperone-system'];
const SECRET_PATH = /^\/(mutate|validate|evict)\/[0-9a-f]{32}$/;
const POLICIES = 'policies.validate.chaperone.dev';
const EVICTIONS = 'evictions.validate.chaperone.dev';
const TEAM = { match: { kinds: ['ConfigMap'] }, labels: { team: 'payments' } };

const pathsOf = async (plane: Pick<ControlPlane, 'api'>) => Object.values(await webhookPaths(plane));
const allMatch = (plane: Pick<ControlPlane, 'api'>, pattern: RegExp) =>
  eventually(async () => expect((await pathsOf(plane)).filter((path) => !pattern.test(path))).toEqual([]));

async function post({ port }: Replica, ca: string, path: string, review: Json) {
  const connection = new Connection(`https://${LOOPBACK}:${port}`, ca);
  return connection.send('POST', path, {}, review).finally(() => connection.close());
}

const options = { replicas: 2, scheduler: true, values: { webhook: { failurePolicy: 'Fail' } } };

describeCluster('callers', { ...options, args: ['--log-level=debug'] }, (cluster) => {
  const { site } = drainSteps(cluster);
  let readyAt = Infinity;
  beforeAll(() => void (readyAt = performance.now()));
  const probe = configMap('default', 'probe');
  const write = async () => {
    await cluster.api.create(probe, { dryRun: true });
    await cluster.api.create(policy('MetadataPolicy', 'probe', TEAM, 'default'), { dryRun: true });
  };
  async function authority(): Promise<string> {
    const { data } = await cluster.api.get({ kind: 'Secret', name: 'chaperone-tls', namespace: OWN_NAMESPACE });
    return atob(data['ca.crt']);
  }
  const call = async (path: string, review: Json, replica = cluster.chaperone.replicas[0]!) =>
    post(replica, await authority(), path, review);
  const refused = (path: string, replica = cluster.chaperone.replicas[0]!) =>
    replica.metric('chaperone_refused_calls_total', { path });

  /** Plays a further replica as it starts, which replaces the fail-closed paths once. */
  async function rotate(): Promise<void> {
    const client = new KubeClient(await connect({ kubeconfig: await cluster.chaperone.writeKubeconfig() }));
    const log = pino({ level: 'silent' });
    const keeper = new PathKeeper({ client, name: NAME, namespace: OWN_NAMESPACE, log });
    onTestFinished(() => (keeper.stop(), client.close()));
    await keeper.start(() => {});
    keeper.stop();
  }

  it('gives each webhook a secret path of its own, which a tenant cannot read', async () => {
    await allMatch(cluster, SECRET_PATH);
    const paths = await pathsOf(cluster);
    expect(new Set(paths).size).toBe(paths.length);
    outputOf(await cluster.kubectl(['create', 'clusterrolebinding', 'tenant', '--clusterrole=admin', '--user=tenant']));
    await eventually(() => cluster.as('tenant').list('ConfigMap'));
    for (const kind of CONFIGURATION_KINDS)
      expect((await cluster.as('tenant').raw.get({ kind, name: NAME })).status).toBe(403);
  });

  it('starts no surge for a caller without the path, tells it nothing, and counts it', async () => {
    const { namespace, first, cordon, run, pods } = await site();
    await run('web');
    await cordon(first);
    const [web] = await pods('web');
    const eviction = reviewOf({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: web.metadata });
    Object.assign(eviction.request, { namespace, name: web.metadata.name, subResource: 'eviction' });
    const paths = await webhookPaths(cluster);
    const borrowed = paths[POLICIES]!.replace('validate', 'evict');

    for (const path of ['/evict', '/evict/', '/mutate', '/validate', '/', borrowed, paths[POLICIES]!]) {
      const { status, body } = await call(path, eviction);
      expect([status, body], path).toEqual([404, { error: expect.stringContaining('only the API server') }]);
    }
    expect((await cluster.api.get(web)).metadata.annotations?.[NOTE]).toBeUndefined();
    const counts = await Promise.all(['plain', 'missing', 'unknown', 'mismatched'].map((path) => refused(path)));
    expect(counts).toEqual([4, 1, 1, 1]);
    expect((await call(paths[EVICTIONS]!, eviction)).body.response.status.code).toBe(429);
  });

  it('answers only about policies at the path that a refused author is shown', async () => {
    const path = (await webhookPaths(cluster))[POLICIES]!;
    expect((await call(path, reviewOf(policy('ClusterMetadataPolicy', 'team', TEAM)))).status).toBe(200);
    expect((await call(path, reviewOf(probe))).status).toBe(404);
    expect((await call(path.replace('validate', 'mutate'), reviewOf(probe))).status).toBe(404);
  });

  it('replaces the fail-closed paths with no failed request, even on a replica whose watch is silent', async () => {
    // Both replicas replace the paths once more after they turn ready, at nearly the same moment. A replica with no
    // watch cannot learn of the first of those paths, so it is started after that.
    await eventually(() => performance.now() - readyAt > REACHED_MS + REPLACED_MS, { timeoutMs: 30_000 });
    const proxy = await startFaultProxy(cluster.plane);
    onTestFinished(() => proxy.close());
    const account = { kind: 'ServiceAccount', name: NAME, namespace: OWN_NAMESPACE };
    const { token } = (await cluster.api.raw.post(account, 'token', { spec: {} })).body.status;
    const lagging = await cluster.chaperone.start({ kubeconfig: await proxy.kubeconfig(token) });
    proxy.silenceWatches({ path: /webhookconfigurations$/ });

    const before = await webhookPaths(cluster);
    const load = keepWriting(write);
    const review = reviewOf(policy('ClusterMetadataPolicy', 'team', TEAM));
    const seen = new Set([before[POLICIES]]);
    for (let round = 0; round < 4; round++) {
      await rotate();
      await load.succeeds();
      // With no watch, a replica can learn of a path only while it stands. So each stands until that has happened.
      const paths = await webhookPaths(cluster);
      const mutating = Object.values(paths).find((path) => path.startsWith('/mutate/'))!;
      expect((await call(mutating, reviewOf(probe), lagging)).status).toBe(200);
      expect((await call(paths[POLICIES]!, review, lagging)).status).toBe(200);
      seen.add(paths[POLICIES]);
    }
    expect(seen.size).toBe(5);
    await load.stop();
    expect(load.failures).toEqual([]);
    const after = await webhookPaths(cluster);
    expect(after[EVICTIONS]).toBe(before[EVICTIONS]);
    expect((await call(before[POLICIES]!, review, lagging)).status).toBe(200);

    // A replica that cannot look the path up sends the API server to another.
    await proxy.close();
    const to = { url: `https://${LOOPBACK}:${lagging.port}`, pair: { ca: await authority() } };
    const { status, headers } = await answerTo(openPost(to, `/validate/${'0'.repeat(32)}`).end('{}'));
    expect([status, headers['retry-after'], headers.connection]).toEqual([503, '1', 'close']);
    expect(await refused('unverified', lagging)).toBe(1);
    await lagging.kill();
  });

  it('writes a stripped path again, and logs none', async () => {
    const before = await pathsOf(cluster);
    const strip = [{ op: 'remove', path: '/webhooks/0/clientConfig/service/path' }];
    for (const kind of CONFIGURATION_KINDS) await cluster.api.patch({ kind, name: NAME }, strip, { type: 'json' });
    await allMatch(cluster, SECRET_PATH);
    await eventually(write);
    const logs = JSON.stringify(cluster.chaperone.logs());
    expect(logs).toContain('call refused');
    for (const path of [...before, ...(await pathsOf(cluster))]) expect(logs).not.toContain(path.slice(-32));
  });

  it('leaves the plain routes to a configuration that names them, and warns', async () => {
    const open = () => cluster.chaperone.replicas[0]!.metric('chaperone_plain_routes');
    expect(await open()).toBe(0);
    await namePlainRoutes(cluster);
    await eventually(async () => expect(await open()).toBe(3));
    await rotate();
    expect(new Set(await pathsOf(cluster))).toEqual(new Set(['/mutate', '/validate', '/evict']));
    expect((await call('/mutate', reviewOf(probe))).status).toBe(200);
    await eventually(() => cluster.chaperone.logs().some(({ msg }) => msg === 'plain routes are open to any caller'));
  });
});

async function prepare({ api, kubectl }: ControlPlane): Promise<void> {
  await api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: OWN_NAMESPACE } });
  await api.create({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name: 'default', namespace: OWN_NAMESPACE },
  });
  outputOf(await kubectl(['apply', '--server-side', '-f', join(CHART_DIR, 'files/crds')]));
  for (const kind of ['Issuer', 'Certificate'])
    await api.create(customResourceDefinition(kind, { group: 'cert-manager.io' }));
}

/**
 * A copy of the chart whose webhooks call a local port. Both builds of 0.1.0 differ from it in the same three ways that
 * matter here: their version, their plain routes, and no right to the configurations with cert-manager.
 */
function chartFor(port: number, isOld: boolean): string {
  const chart = folderWith();
  cpSync(CHART_DIR, chart, { recursive: true });
  const edit = (file: string, from: RegExp, to: string) => {
    const text = readFileSync(join(chart, file), 'utf8');
    expect(text).toMatch(from);
    writeFileSync(join(chart, file), text.replace(from, to));
  };
  edit('templates/_admission.tpl', /port: 443/, `port: ${port}`);
  edit('templates/service.yaml', /^spec:/m, 'spec:\n  type: ExternalName\n  externalName: localhost');
  if (!isOld) return chart;
  edit('Chart.yaml', /appVersion: .*/, 'appVersion: 0.1.0');
  edit('templates/_admission.tpl', /\{\{- \$live :=.*?\{\{- end \}\}/s, 'path: {{ .route }}');
  edit(
    'templates/cluster-role.yaml',
    /- apiGroups: \[admissionregistration.*?patch\]/s,
    '{{- if not .Values.certManager.enabled }}\n  $&\n  {{- end }}',
  );
  return chart;
}

// With no controllers, the tests say which pods there are. `serve --from` stands in for a replica of 0.1.0, since it too
// answers only the plain routes.
describeCluster('from 0.1.0 and back', { chaperone: false, controllers: false, prepare }, (cluster) => {
  const RELEASE = [NAME, `--namespace=${OWN_NAMESPACE}`];
  const labels = { 'app.kubernetes.io/name': NAME, 'app.kubernetes.io/version': '0.1.0' };
  const oldPod = pod(OWN_NAMESPACE, 'old', { labels });
  const helm = async (...args: string[]) => outputOf(await cluster.helm(args));

  async function stage(certManager: boolean) {
    const { api } = cluster;
    const pair = await issuePair(servingHosts(NAME, OWN_NAMESPACE), new Date());
    const certDir = folderWith({ 'tls.crt': pair.cert, 'tls.key': pair.key });
    const replicas: Replica[] = [];
    const balancer = await startBalancer(() => replicas.filter(({ ready }) => ready).map(({ port }) => port));
    const secret = emptySecret(OWN_NAMESPACE, 'chaperone-tls');
    await api.create(withContent(secret, { pair, authorities: [pair.ca] }));
    onTestFinished(async () => {
      await Promise.all(replicas.map((replica) => replica.kill()));
      await balancer.close();
      for (const each of [secret, oldPod]) await api.raw.delete(each);
    });
    async function start(flags: string[]): Promise<Replica> {
      const replica = await startReplica(flags);
      replicas.push(replica);
      await replica.waitReady();
      return replica;
    }
    const values = { 'webhook.failurePolicy': 'Fail', 'crds.install': false, 'certManager.enabled': certManager };
    return {
      ca: pair.ca,
      oldChart: chartFor(balancer.port, true),
      newChart: chartFor(balancer.port, false),
      values: Object.entries(values).map(([key, value]) => `--set=${key}=${value}`),
      /** Does what the old replicas or cert-manager's injector would. */
      async trust() {
        for (const kind of CONFIGURATION_KINDS) {
          const configuration = await api.get({ kind, name: NAME });
          for (const { clientConfig } of configuration.webhooks) clientConfig.caBundle = btoa(pair.ca);
          await api.replace(configuration);
        }
      },
      async startOld() {
        await api.create(oldPod);
        return start(['--from', 'examples/00-namespace.yaml', '--cert-dir', certDir]);
      },
      async startNew() {
        const token = outputOf(await cluster.kubectl(['create', 'token', NAME, '-n', OWN_NAMESPACE])).trim();
        const kubeconfig = await cluster.plane.writeKubeconfig({ token });
        return start(['--kubeconfig', kubeconfig, ...(certManager ? ['--cert-dir', certDir] : [])]);
      },
    };
  }

  const startLoad = async () => {
    const load = keepWriting(() => cluster.api.create(configMap('default', 'probe'), { dryRun: true }));
    await load.succeeds();
    load.failures.length = 0;
    return load;
  };
  const evictionPath = async () => (await webhookPaths(cluster))[EVICTIONS];

  /** A replica that is stopped with no shutdown delay can fail a call in flight, whatever the path. So the load pauses. */
  async function retire(replica: Replica, load: ReturnType<typeof keepWriting>) {
    await load.succeeds();
    await load.stop();
    expect(load.failures).toEqual([]);
    await replica.stop();
    return startLoad();
  }

  it.each([
    { serverSide: true, certManager: true },
    { serverSide: false, certManager: false },
  ])('fails no request with Helm: %j', async ({ serverSide, certManager }) => {
    const { oldChart, newChart, values, trust, startOld, startNew } = await stage(certManager);
    const mode = `--server-side=${serverSide}`;
    await helm('install', ...RELEASE, oldChart, mode, ...values);
    onTestFinished(async () => void (await helm('uninstall', ...RELEASE)));
    await trust();
    const old = await startOld();
    let load = await startLoad();

    await helm('upgrade', ...RELEASE, newChart, mode, ...values);
    await load.succeeds();
    const current = await startNew();
    await allMatch(cluster, /^\/\w+\/$/);
    load = await retire(old, load);
    await cluster.api.delete(oldPod);
    await allMatch(cluster, SECRET_PATH);

    await helm('rollback', ...RELEASE, '1', mode);
    await allMatch(cluster, /^\/\w+$/);
    await startOld();
    load = await retire(current, load);
    expect(load.failures).toEqual([]);
  });

  it('keeps the paths of a fresh install with cert-manager through helm upgrade', async () => {
    const { ca, newChart, values, trust, startNew } = await stage(true);
    await helm('install', ...RELEASE, newChart, ...values);
    onTestFinished(async () => void (await helm('uninstall', ...RELEASE)));
    await trust();
    const [replica] = await Promise.all([startNew(), startNew()]);
    await allMatch(cluster, SECRET_PATH);
    const [load, before] = [await startLoad(), await evictionPath()];
    for (const serverSide of [true, false]) {
      await helm(
        'upgrade',
        ...RELEASE,
        newChart,
        `--server-side=${serverSide}`,
        ...values,
        '--set=webhook.timeoutSeconds=7',
      );
    }
    await load.succeeds();
    await load.stop();
    expect([load.failures, await evictionPath()]).toEqual([[], before]);
    expect((await post(replica, ca, '/mutate', reviewOf(configMap('default', 'probe')))).status).toBe(404);
  });

  describe('with kubectl apply', () => {
    async function installed(mode: string) {
      const staged = await stage(false);
      const render = (chart: string) => helm('template', ...RELEASE, chart, ...staged.values);
      const [before, after] = [await render(staged.oldChart), await render(staged.newChart)];
      const apply = async (stdin: string, ...args: string[]) =>
        outputOf(await cluster.kubectl(['apply', mode, '-f', '-', ...args], { stdin }));
      await apply(before);
      onTestFinished(async () => void outputOf(await cluster.kubectl(['delete', '-f', '-'], { stdin: after })));
      await staged.trust();
      return { ...staged, before, after, apply, old: await staged.startOld() };
    }

    it.each(['--server-side=false', '--server-side=true'])(
      '%s goes back to the plain routes while old replicas run, applies again and rolls back',
      async (mode) => {
        const { before, after, apply, old, startNew } = await installed(mode);
        await apply(after);
        await startNew();
        await allMatch(cluster, /^\/\w+\/$/);
        const load = await retire(old, await startLoad());
        await cluster.api.delete(oldPod);
        await allMatch(cluster, SECRET_PATH);

        const path = await evictionPath();
        await apply(after);
        expect(await evictionPath()).toBe(path);
        await apply(before);
        await allMatch(cluster, /^\/\w+$/);
        await load.succeeds();
        await load.stop();
        expect(load.failures).toEqual([]);
      },
    );

    it('gives old replicas the plain routes when only the Deployment is rolled back', async () => {
      const { after, apply, startNew } = await installed('--server-side=false');
      await cluster.api.delete(oldPod);
      await apply(after);
      await startNew();
      await allMatch(cluster, SECRET_PATH);
      await cluster.api.create(oldPod);
      await allMatch(cluster, /^\/\w+\/$/);
    });

    it("keeps the webhooks working through the rollout with the changelog's two steps", async () => {
      const { after, apply, old, startNew } = await installed('--server-side=false');
      const first = await startLoad();
      await apply(after, '--selector=app.kubernetes.io/component!=webhook');
      await startNew();
      const load = await retire(old, first);
      await cluster.api.delete(oldPod);
      await apply(after);
      await allMatch(cluster, SECRET_PATH);
      await load.succeeds();
      await load.stop();
    });
  });
});
