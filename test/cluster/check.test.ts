import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import type { Finding } from '../../src/index.js';
import { troubled } from '../support/checking.js';
import {
  configMap,
  deployment,
  describeCluster,
  eventually,
  policy,
  runChaperone,
  type Json,
} from '../support/cluster.js';

describeCluster('check', {}, (cluster) => {
  let namespace: string;
  const folder = mkdtempSync(join(tmpdir(), 'chaperone-check-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  let onFiles: Finding[];
  const live = (kubeconfig: string, ...args: string[]) =>
    runChaperone(['check', '--cluster', '--kubeconfig', kubeconfig, '-o', 'json', ...args]);

  beforeAll(async () => {
    namespace = await cluster.namespace();
    const objects = troubled(namespace);
    // The webhook would refuse this annotation, so that Deployment is left to the unit test.
    const stored = objects.filter(({ metadata }) => metadata.name !== 'odd');
    const policies = stored.filter(({ apiVersion }) => apiVersion.startsWith('chaperone.dev/'));
    await cluster.api.apply(stored.filter((object) => !policies.includes(object)));
    await cluster.api.apply(policies);
    const pods = () => cluster.kubectl(['get', 'pods', '-n', namespace, '-l', 'team', '-o', 'name']);
    await eventually(async () => expect(JSON.stringify(await pods()).match(/pod\//g)).toHaveLength(10));
    const stdin = stored.map((object) => JSON.stringify(object)).join('\n');
    const { stdout } = await runChaperone(['check', '-f', '-', '-o', 'json'], { stdin });
    onFiles = JSON.parse(stdout).findings.map((finding: Finding) => ({ ...finding, source: undefined }));
  });

  it('finds in the cluster what it finds in the files', async () => {
    const { code, stdout } = await live(cluster.plane.kubeconfig);
    expect(onFiles).toHaveLength(8);
    expect(JSON.parse(stdout).findings).toEqual(onFiles);
    expect(code).toBe(1);
  });

  it('narrows to one namespace, which must exist', async () => {
    const [own, other, missing] = await Promise.all(
      [namespace, 'default', 'nowhere'].map((name) => live(cluster.plane.kubeconfig, '-n', name)),
    );
    expect(JSON.parse(own!.stdout).findings).toEqual(onFiles.filter(({ object }) => object.includes(`/${namespace}/`)));
    expect([other!.code, JSON.parse(other!.stdout)]).toEqual([0, { findings: [] }]);
    expect([missing!.code, missing!.stderr]).toEqual([2, expect.stringContaining('nowhere does not exist')]);
  });

  it('says what it may not read, and fails', async () => {
    const account = { kind: 'ServiceAccount', name: 'default', namespace };
    const { token } = (await cluster.api.raw.post(account, 'token', { spec: {} })).body.status;
    const { code, stdout } = await live(await cluster.plane.writeKubeconfig({ token }), '-n', namespace);
    const unread = JSON.parse(stdout).findings.map(({ reason, object }: Finding) => `${reason} ${object}`);
    expect(unread).toEqual(expect.arrayContaining(['Unreadable Pod', 'Unreadable ClusterMetadataPolicy']));
    expect(code).toBe(1);
  });

  it("shows a namespace's admin their own findings, with copies of the policies or with the reader role", async () => {
    await cluster.kubectl(['create', 'serviceaccount', 'lead', '-n', namespace]);
    const subject = `--serviceaccount=${namespace}:lead`;
    await cluster.kubectl(['create', 'rolebinding', 'lead', '-n', namespace, '--clusterrole=admin', subject]);
    const account = { kind: 'ServiceAccount', name: 'lead', namespace };
    const { token } = (await cluster.api.raw.post(account, 'token', { spec: {} })).body.status;
    const kubeconfig = await cluster.plane.writeKubeconfig({ token });
    const asLead = async (...args: string[]): Promise<Finding[]> =>
      JSON.parse((await live(kubeconfig, '-n', namespace, ...args)).stdout).findings;
    const own = onFiles.filter(({ object }) => object.includes(`/${namespace}/`));

    await eventually(async () => {
      const unread = (await asLead()).filter(({ reason }) => reason === 'Unreadable');
      const remedy = expect.stringMatching(/--cluster-policies PATH.*chaperone-policy-reader/);
      expect(unread.map(({ message }) => message)).toEqual([remedy, remedy, remedy, remedy]);
    });
    const copies = join(folder, 'policies.json');
    writeFileSync(copies, JSON.stringify({ kind: 'List', items: troubled(namespace) }));
    expect(await asLead('--cluster-policies', copies)).toEqual(own);

    // Without the server's flags, the command does not know whether Chaperone is given this kind.
    const roles = policy('ClusterMetadataPolicy', 'roles', { match: { kinds: ['Role'] }, labels: { a: 'b' } });
    writeFileSync(copies, JSON.stringify(roles));
    expect(await asLead('--cluster-policies', copies)).toContainEqual(
      expect.objectContaining({ object: 'Role', reason: 'NotJudged' }),
    );

    await cluster.kubectl(['create', 'clusterrolebinding', 'lead', '--clusterrole=chaperone-policy-reader', subject]);
    await eventually(async () => expect(await asLead()).toEqual(own));
    const file = join(folder, 'settings.json');
    writeFileSync(file, JSON.stringify(troubled(namespace).find(({ kind }) => kind === 'ConfigMap')));
    const stored = own.find(({ object }) => object.startsWith('ConfigMap/'));
    expect(await asLead('-f', file)).toEqual([{ ...stored, source: `${file}:1` }]);
  });

  it("calls no entry of another namespace fixed under -n, and knows the files' entries in the cluster", async () => {
    const file = join(folder, 'baseline.jsonl');
    const stdin = troubled(namespace)
      .map((object) => JSON.stringify(object))
      .join('\n');
    await runChaperone(['check', '-f', '-', '--write-baseline', file], { stdin });
    const within = (name: string) => live(cluster.plane.kubeconfig, '-n', name, '--baseline', file, '--complete');
    const [own, other] = await Promise.all([within(namespace), within('default')]);
    expect([own.code, JSON.parse(own.stdout).baseline.fixed]).toMatchObject([0, [{ reason: 'InvalidAnnotation' }]]);
    expect(JSON.parse(other.stdout).baseline.fixed).toEqual([]);
  });

  async function underCluster(...objects: Json[]): Promise<string[]> {
    const args = ['check', '-f', '-', '--cluster', '--kubeconfig', cluster.plane.kubeconfig, '-o', 'json'];
    const { stdout } = await runChaperone(args, { stdin: objects.map((object) => JSON.stringify(object)).join('\n') });
    const findings: Finding[] = JSON.parse(stdout).findings;
    return findings
      .filter(({ by }) => by.endsWith('/audited'))
      .map(({ reason, key, on }) => [reason, key, on].join(' ').trim());
  }

  it("judges files under the cluster's policies and Namespaces, or the files' own where they have them", async () => {
    const name = await cluster.namespace();
    await cluster.kubectl(['label', 'namespace', name, 'audited=yes']);
    const match = { kinds: ['ConfigMap'], namespaceSelector: { matchLabels: { audited: 'yes' } } };
    const requiring = (key: string) =>
      policy('ClusterMetadataPolicy', 'audited', { match, require: { labels: [{ key }] } });
    await cluster.api.create(requiring('owner'));
    const settings = configMap(name, 'new');
    const asFile = (labels: Json) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
    expect(
      await Promise.all([
        underCluster(settings),
        underCluster(settings, requiring('contact')),
        underCluster(settings, asFile({})),
        underCluster(settings, asFile({ audited: 'no' })),
      ]),
    ).toEqual([['MissingRequired owner'], ['MissingRequired contact'], ['MissingRequired owner'], []]);
  });

  it.each(['Deny', 'Warn'])('finds a change to an immutable key of a stored object, under %s', async (action) => {
    const name = await cluster.namespace();
    const require = { labels: [{ key: 'owner', immutable: true, optional: true }], action };
    const match = { kinds: ['ConfigMap', 'Pod'] };
    await cluster.waitReady(await cluster.api.create(policy('MetadataPolicy', 'audited', { match, require }, name)));
    const map = (id: string, labels?: Json) => ({
      ...configMap(name, id),
      metadata: { namespace: name, name: id, labels },
    });
    const web = (owner: string) => deployment(name, 'web', { replicas: 0, podLabels: { owner } });
    const file = join(folder, `${name}.json`);
    writeFileSync(
      file,
      JSON.stringify({
        apiVersion: 'v1',
        kind: 'List',
        items: [map('applied', { owner: 'a' }), map('by-hand'), web('a')],
      }),
    );
    await cluster.kubectl(['apply', '-f', file]);
    await cluster.kubectl(['label', 'configmap', 'by-hand', '-n', name, 'owner=a']);
    expect(
      await Promise.all([
        underCluster(map('applied', { owner: 'b' }), web('b')),
        underCluster(map('applied')),
        // Applying a manifest leaves a label that no manifest has set.
        underCluster(map('applied', { owner: 'a' }), map('by-hand'), map('new', { owner: 'b' }), web('a')),
      ]),
    ).toEqual([['Immutable owner', 'Immutable owner Pod'], ['Immutable owner'], []]);
  });
});
