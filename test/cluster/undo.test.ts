import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import {
  configMap,
  customResourceDefinition,
  deployment,
  describeCluster,
  eventually,
  node,
  outputOf,
  policy,
  run,
  startProcess,
  statefulSet,
  type ClusterOptions,
  type Json,
  nodeArguments,
} from '../support/cluster.js';
import { startFaultProxy } from '../support/fault-proxy.js';
import { folderWith } from '../support/temporary-folder.js';

const UNDO = nodeArguments(['undo']);
const LEDGER = 'chaperone.dev/ledger';
const ZONE = 'topology.kubernetes.io/zone';

const options: ClusterOptions = {
  extraResources: ['widgets.example.com'],
  args: ['--allow-node-label', ZONE],
  prepare: (plane) => plane.api.create(customResourceDefinition('Widget')),
};

// The tests follow one installation to its end, in order.
describeCluster('chaperone undo', options, (cluster) => {
  const undo = (...args: string[]) =>
    run(process.execPath, [...UNDO, '--kubeconfig', cluster.plane.kubeconfig, ...args]);
  const backupIn = (folder: string) => ['--yes', '--backup', join(folder, 'policies.yaml')];
  const metadataOf = async (object: Json) => (await cluster.api.get(object)).metadata;
  const budgets = (namespace: string) => cluster.api.list('PodDisruptionBudget', { namespace });

  async function enforce(...policies: Json[]): Promise<void> {
    await Promise.all(policies.map(async (each) => cluster.waitReady(await cluster.api.create(each))));
  }

  async function expectUntouched(...objects: Json[]): Promise<void> {
    for (const object of objects) {
      const stored = await cluster.api.get(object);
      expect(stored.metadata.labels).toEqual(object.metadata.labels);
      expect(stored.metadata.ownerReferences).toBeUndefined();
      expect(stored.spec?.template?.metadata.labels).toEqual(object.spec?.template?.metadata.labels);
      expect(JSON.stringify(stored.metadata).replaceAll('chaperone.dev/owner', '')).not.toContain('chaperone');
    }
  }

  /** One edit of each sort. */
  async function populate() {
    const namespace = await cluster.namespace();
    const web = deployment(namespace, 'web', { replicas: 2 });
    const settings = configMap(namespace, 'settings', { labels: { team: 'mine', child: 'yes' } });
    const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { namespace, name: 'bare' } };
    await cluster.api.apply([web, settings]);
    await cluster.api.create(widget);
    const kinds = ['Deployment', 'ConfigMap', 'Widget.example.com'];
    const team = { match: { kinds }, labels: { team: 'on', no: '1e3' }, onConflict: 'Overwrite' };
    const mesh = { match: { kinds: ['Deployment'] }, labels: { mesh: 'yes' }, target: 'PodTemplate' };
    const children = { kinds: ['ConfigMap'], selector: { matchLabels: { child: 'yes' } } };
    await enforce(
      policy('MetadataPolicy', 'team', team, namespace),
      policy('MetadataPolicy', 'mesh', mesh, namespace),
      policy('OwnershipClaim', 'web', { parent: { kind: 'Deployment', name: 'web' }, children }, namespace),
      policy('ClusterDisruptionPolicy', 'budgets', { match: { kinds: ['Deployment'], namespaces: [namespace] } }),
    );
    await eventually(async () => expect(await budgets(namespace)).toHaveLength(1));
    expect(await metadataOf(settings)).toMatchObject({ labels: { team: 'on' }, ownerReferences: [{ name: 'web' }] });
    return { namespace, web, settings, widget };
  }

  it('refuses without a terminal or --yes, before it reads the kubeconfig', async () => {
    const result = await undo('--kubeconfig', join(folderWith(), 'absent'));
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('--yes') });
  });

  it('plans, saves and undoes beside a running server, and the backup brings the policies back', async () => {
    const { namespace, web, settings, widget } = await populate();
    const folder = folderWith({ 'policies.yaml': 'earlier' });

    const [plan, unsaved] = await Promise.all([
      undo('--dry-run', '--context', 'local', ...backupIn(folder)),
      undo(...backupIn(join(folder, 'absent'))),
    ]);
    expect(outputOf(plan)).toContain(`ConfigMap/${namespace}/settings: restore label "team" to "mine"`);
    expect(plan.stdout).toContain(`pod template changes:\n  Deployment/${namespace}/web\n`);
    expect(plan.stdout).not.toContain('ReplicaSet');
    expect(plan.stdout.split('\n')[0]).toBe(`Cluster: ${cluster.plane.url} (context local)`);
    expect(unsaved.stdout.split('\n')[0]).toBe(`Cluster: ${cluster.plane.url} (context local)`);
    expect(unsaved).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot save the policies') });
    expect(await cluster.api.list('MetadataPolicy', { namespace })).toHaveLength(2);
    expect(readdirSync(folder)).toEqual(['policies.yaml']);

    expect(await undo(...backupIn(folder))).toMatchObject({ code: 0, stderr: '' });
    await expectUntouched(web, settings, widget);
    expect(await budgets(namespace)).toEqual([]);
    expect(readFileSync(join(folder, 'policies.yaml'), 'utf8')).toBe('earlier');

    const backup = join(folder, 'policies-2.yaml');
    outputOf(await cluster.kubectl(['apply', '-f', backup]));
    await eventually(async () => {
      expect((await metadataOf(widget)).labels).toEqual({ team: 'on', no: '1e3' });
      expect(await budgets(namespace)).toHaveLength(1);
    });
    outputOf(await cluster.kubectl(['delete', '-f', backup]));
    await eventually(() => expectUntouched(web, settings));
  });

  it('takes back what a claim has kept from a StatefulSet that is gone', async () => {
    const namespace = await cluster.namespace();
    const kind = 'PersistentVolumeClaim';
    const match = { kinds: ['StatefulSet'], namespaces: [namespace] };
    await enforce(policy('ClusterInheritancePolicy', 'disks', { match, to: [kind], labels: [{ key: 'team' }] }));
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const db = statefulSet(namespace, 'db', { replicas: 0, labels: { team: 'a' } });
    await cluster.api.create({
      ...db,
      spec: { ...db.spec, volumeClaimTemplates: [{ metadata: { name: 'data' }, spec }] },
    });
    const claim = { apiVersion: 'v1', kind, metadata: { namespace, name: 'data-db-0' }, spec };
    expect((await cluster.api.create(claim)).metadata.labels).toEqual({ team: 'a' });
    await cluster.api.delete(db);

    expect(outputOf(await undo('--dry-run'))).toContain(`${kind}/${namespace}/data-db-0: remove label "team"`);
    expect(await undo(...backupIn(folderWith()))).toMatchObject({ code: 0, stderr: '' });
    await expectUntouched(claim);
  });

  let named: Json;

  it('does not fight a running server over an annotated owner, nor over a policy that stays', async () => {
    const namespace = await cluster.namespace();
    const owner = await cluster.api.create(configMap(namespace, 'owner'));
    named = configMap(namespace, 'named', { annotations: { 'chaperone.dev/owner': 'ConfigMap/owner' } });
    await cluster.api.create(named);
    const spec = { match: { kinds: ['ConfigMap'], names: ['owner'] }, labels: { team: 'a' } };
    const held = policy('MetadataPolicy', 'held', spec, namespace);
    await enforce(held);
    const proxy = await startFaultProxy(cluster.plane);
    onTestFinished(() => proxy.close());
    proxy.inject({ method: 'DELETE', path: '/metadatapolicies/held', status: 403 });

    const result = await undo(...backupIn(folderWith()), '--kubeconfig', await throughProxy(proxy));
    expect(result.code).toBe(1);
    expect(result.stdout).toContain(`MetadataPolicy/${namespace}/held: injected fault: 403`);
    expect(result.stdout).toContain(`owner: label "team" stays: MetadataPolicy/${namespace}/held still exists`);
    expect(result.stdout).toContain('named: owner reference to ConfigMap/owner stays: a running Chaperone');
    expect(proxy.requests({ method: 'PATCH', path: '/configmaps/named' })).toHaveLength(1);
    expect((await metadataOf(owner)).labels).toEqual({ team: 'a' });
  });

  function throughProxy(proxy: Awaited<ReturnType<typeof startFaultProxy>>): Promise<string> {
    const token = /token"?: *"?([^"\s]+)/.exec(readFileSync(cluster.plane.kubeconfig, 'utf8'))?.[1];
    return proxy.kubeconfig(token ?? '');
  }

  it('survives an interruption and failures with the server stopped, and finishes once it is uninstalled', async () => {
    const { namespace, web, settings, widget } = await populate();
    const worker = node('worker', { labels: { 'chaperone.dev/pool': 'gpu' } });
    await cluster.api.create(worker);
    await enforce(policy('NodePoolLabelSet', 'gpu', { labels: { [ZONE]: 'a', team: 'ml' } }));
    await cluster.chaperone.kill();
    const garbled = await cluster.api.create(configMap(namespace, 'garbled', { annotations: { [LEDGER]: '{' } }));
    const folder = folderWith();
    const proxy = await startFaultProxy(cluster.plane);
    onTestFinished(() => proxy.close());
    const args = [...backupIn(folder), '--kubeconfig', await throughProxy(proxy)];

    const deletion = { method: 'DELETE', path: '/metadatapolicies/' };
    proxy.inject({ ...deletion, hang: true });
    const first = startProcess(process.execPath, [...UNDO, ...args]);
    await eventually(() => expect(proxy.requests(deletion)).toHaveLength(1));
    await first.kill();
    const saved = readFileSync(join(folder, 'policies.yaml'), 'utf8');
    expect(saved.match(/^kind: /gm)).toHaveLength(6);

    proxy.reset();
    proxy.inject({ method: 'PATCH', path: '/configmaps/settings', status: 409, times: 2 });
    proxy.inject({ method: 'PATCH', path: '/widgets/', status: 403 });
    proxy.inject({ method: 'GET', path: '/secrets', status: 403 });
    const second = await undo(...args);
    expect(second.code).toBe(1);
    expect(second.stdout.split('Not taken back:\n')[1]?.split('\n\n')[0]?.split('\n')).toEqual([
      `  Widget.example.com/${namespace}/bare: injected fault: 403`,
      '  you may not read secrets, so something may be left there',
      `  ConfigMap/${namespace}/garbled: its ledger is unreadable: it is not JSON`,
      expect.stringMatching(/Node\/worker: .*zone.*--allow-node-label/),
    ]);
    expect(proxy.requests({ method: 'PATCH', path: '/widgets/' })).toHaveLength(1);
    await expectUntouched(web, settings, named);
    expect((await metadataOf(named)).annotations).toEqual(named.metadata.annotations);
    expect((await metadataOf(settings)).managedFields).toMatchObject([
      { operation: 'Apply', fieldsV1: { 'f:metadata': { 'f:labels': { 'f:team': {} } } } },
    ]);
    expect(await budgets(namespace)).toEqual([]);
    expect(readFileSync(join(folder, 'policies.yaml'), 'utf8')).toBe(saved);

    await cluster.api.delete(garbled);
    const installed = 'crd,mutatingwebhookconfiguration,validatingwebhookconfiguration';
    outputOf(await cluster.kubectl(['delete', installed, '--selector', 'app.kubernetes.io/name=chaperone']));
    outputOf(await cluster.kubectl(['delete', 'deployment/chaperone', '--namespace', cluster.chaperone.namespace]));
    outputOf(await undo(...backupIn(folder), '--allow-node-label', ZONE));
    await expectUntouched(widget);
    expect((await metadataOf(worker)).labels).toEqual(worker.metadata.labels);
    expect(outputOf(await undo(...backupIn(folder)))).toBe(
      `Cluster: ${cluster.plane.url} (context local)\n\nNothing to undo.\n`,
    );
    expect(readdirSync(folder).sort()).toEqual(['policies-2.yaml', 'policies.yaml']);
  });
});
