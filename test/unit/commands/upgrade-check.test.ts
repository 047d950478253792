/** The flags, the input and the text of `upgrade-check` and `drain-check`, on the saved cluster of the examples. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { deployment, node, PROJECT_ROOT, runChaperone, type Json } from '../../../dev/control-plane/index.js';
import { trimForDrain } from '../../../src/drain/facts.js';
import { drainCheck, readCluster, readManifests, upgradeCheck } from '../../../src/index.js';
import { MAX_FILE_BYTES, MAX_JSON_VALUES } from '../../../src/parsing/limits.js';
import { folderWith } from '../../support/temporary-folder.js';

const EXAMPLE = 'examples/upgrade/cluster.json.example';
const read = (path: string) => readFileSync(join(PROJECT_ROOT, path), 'utf8');
const saved: Json = JSON.parse(read(EXAMPLE));
const [POLICY] = (await readManifests(join(PROJECT_ROOT, 'examples/upgrade/policy.yaml.example'))) as [Json];
const run = (line: string, ...objects: Json[]) =>
  runChaperone(line.split(' '), { stdin: objects.map((object) => JSON.stringify(object)).join('\n') });
const without = (...kinds: string[]): Json[] => saved.objects.filter(({ kind }: Json) => !kinds.includes(kind));
const summary = ({ findings }: Json): string[] =>
  findings.map(({ reason, workload }: Json) => `${reason} ${workload.split('/')[2]}`);
const budget = (name: string, spec: Json): Json => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { namespace: 'shop', name },
  spec: { selector: { matchLabels: { app: name } }, ...spec },
});

describe.concurrent('the commands', { timeout: 60_000 }, () => {
  it('print what the README shows', async () => {
    const [, line, stdout] = /^```console\n\$ chaperone (upgrade-check [^\n]*)\n(.*?)^```$/ms.exec(read('README.md'))!;
    expect(await run(line!)).toEqual({ code: 1, stdout, stderr: '' });
  });

  it('list an accepted finding, pass without it, and warn of a rule that accepts nothing', async () => {
    const rules = '--ignore BlockingBudget:shop/cart --ignore *:shop/s* --ignore Downtime:dev/*';
    const { code, stdout, stderr } = await run(`upgrade-check -f ${EXAMPLE} ${rules}`);
    expect({ code, stderr }).toEqual({ code: 0, stderr: 'warning: --ignore Downtime:dev/* matches no finding\n' });
    expect(stdout).toContain('accepted: NoPlace: StatefulSet/shop/search on node-2\n');
  });

  it('show a finding that needs no action once it fails the check', async () => {
    expect(await run(`drain-check node-3 -f ${EXAMPLE}`)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('No action needed (--all lists them): 1 LocalStorage\n'),
    });
    expect(await run(`drain-check node-3 -f ${EXAMPLE} --fail-on BarePod,LocalStorage`)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('warns: LocalStorage: Deployment/shop/web on node-3\n'),
    });
  });

  it('stay short for a large cluster, unless --all is given', async () => {
    const [model] = saved.objects.filter(({ kind }: Json) => kind === 'Pod');
    const many = Array.from({ length: 40 }, (_, index) => [
      node(`n${index}`),
      { ...model, metadata: { namespace: 'shop', name: `bare-${index}` }, spec: { nodeName: `n${index}` } },
    ]).flat();
    const { stdout } = await run('drain-check -f - --complete', ...many);
    expect(stdout.split('\n').length).toBeLessThan(120);
    expect(stdout).toMatch(/^and 20 more nodes.*^More to act on \(--all lists them\): 20 BarePod$/ms);
    expect((await run('drain-check -f - --complete --all', ...many)).stdout.match(/^warns/gm)).toHaveLength(40);
  });

  it('say how few orders were rehearsed in a cluster that is too large for all', async () => {
    const [model] = saved.objects.filter(({ kind }: Json) => kind === 'Pod');
    const finished = Array.from({ length: 300 }, (_, index) => ({
      ...model,
      metadata: { namespace: 'shop', name: `done-${index}` },
      spec: {},
      status: { phase: 'Succeeded' },
    }));
    for (const command of ['drain-check', 'upgrade-check'])
      expect((await run(`${command} -f - --complete`, node('idle'), ...finished)).stdout).toContain(
        'Orders rehearsed: 53, since the cluster is large. A failure that needs another order is missed.\n',
      );
    expect([(await drainCheck([saved])).rehearsals, (await upgradeCheck([saved])).rehearsals]).toEqual([64, 64]);
  });

  it.each([
    ['--ignore Downtme:shop/web', '"Downtme" is not a reason; the reasons are BarePod, '],
    ['--ignore Downtime', 'REASON:NAMESPACE/NAME'],
    ['--fail-on downtime', 'did you mean Downtime?'],
    ['--max-surge 1.5', 'a whole number, or a percentage'],
    ['--max-surge 0 --max-unavailable 0%', 'cannot both be 0'],
    ['-l pool=none', 'no node matches "pool=none"'],
    ['--context other', '-f reads no cluster'],
    [`-f ${EXAMPLE}`, 'a second saved cluster'],
    ['--save examples/none/cluster.json', 'cannot write examples/none/cluster.json: no such file or folder'],
  ])('refuse %s', async (flags, message) => {
    const result = await run(`upgrade-check -f ${EXAMPLE} ${flags}`);
    expect(result).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  });
});

it('reads a saved cluster that is past the limit on files, unless it is cut short', { timeout: 60_000 }, async () => {
  const padded = read(EXAMPLE).replaceAll(',\n', `,${' '.repeat(MAX_FILE_BYTES / 16)}\n`);
  const folder = folderWith({ 'whole.json': padded, 'cut.json': padded.slice(0, -3) });
  expect(await run(`upgrade-check -f ${folder}/whole.json`)).toEqual(await run(`upgrade-check -f ${EXAMPLE}`));
  expect(await run(`upgrade-check -f ${folder}/cut.json`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('cut short'),
  });
});

it('reads a saved cluster that is past only the limit on values', { timeout: 60_000 }, async () => {
  const values = Array<string>(MAX_JSON_VALUES / 20).fill('large');
  const lines = Array.from({ length: 20 }, (_, index) => {
    const object = { apiVersion: 'example.com/v1', kind: 'Sizes', metadata: { name: `s${index}`, uid: `s${index}` } };
    return `${JSON.stringify({ ...object, values })},\n`;
  });
  const dense = read(EXAMPLE).replace('\n', `\n${lines.join('')}`);
  const folder = folderWith({ 'dense.json': dense });
  expect(dense.length).toBeLessThan(MAX_FILE_BYTES);
  expect(await run(`upgrade-check -f ${folder}/dense.json`)).toEqual(await run(`upgrade-check -f ${EXAMPLE}`));
});

describe('the library', () => {
  it('returns what the commands print as JSON', { timeout: 60_000 }, async () => {
    const printed = async (line: string) => JSON.parse((await run(`${line} -f ${EXAMPLE} -o json`)).stdout);
    expect(await upgradeCheck([saved], { maxSurge: '100%', platform: 'aks' })).toEqual(
      await printed('upgrade-check --max-surge 100% --platform aks'),
    );
    const together = await drainCheck([saved], { together: true });
    expect(together).toEqual(await printed('drain-check --together'));
    expect(together).not.toEqual(await drainCheck([saved]));
  });

  it('counts a policy as installed, with its surge and its companions', async () => {
    const found = summary(await upgradeCheck([saved, POLICY]));
    expect(found).toContain('Surge cart');
    expect(found).not.toContain('BlockingBudget cart');
    const blocking = { ...POLICY, spec: { match: POLICY.spec.match, minAvailable: '100%', allowBlocking: true } };
    expect((await upgradeCheck([saved, blocking])).findings).toContainEqual(
      expect.objectContaining({ reason: 'BlockingBudget', budgets: ['web-deployment-chaperone'] }),
    );
  });

  it('counts on no surge from a saved policy whose webhook was missing', async () => {
    const objects = [...saved.objects, { ...POLICY, metadata: { name: 'upgrade', uid: 'stored' } }];
    const found = async (installed: boolean) =>
      summary(await upgradeCheck([{ ...saved, chaperone: { ...saved.chaperone, installed }, objects }]));
    expect(await found(false)).toContain('BlockingBudget cart');
    expect(await found(true)).toContain('Surge cart');
  });

  it('lets a manifest replace an object, which keeps its pods', async () => {
    const loosened = await drainCheck([saved, budget('cart', { maxUnavailable: 1 })], { nodes: ['node-1'] });
    expect(loosened).toMatchObject({ passed: true, nodes: [{ verdict: 'Drains' }] });
    expect(summary(loosened.nodes[0])).toContain('Downtime cart');
    const scaled = summary(await upgradeCheck([saved, deployment('shop', 'cart', { replicas: 2 })]));
    expect(scaled.filter((each) => /^(BlockingBudget|BarePod) cart/.test(each))).toEqual([]);
  });

  it('judges a saved cluster at the time when it was saved', async () => {
    const terminating = structuredClone(saved);
    terminating.time = '2020-01-01T01:00:00+01:00';
    terminating.objects.at(-1).metadata.deletionTimestamp = terminating.time;
    expect(summary(await upgradeCheck([terminating]))).not.toContain('StuckTerminating web');
    expect(summary(await upgradeCheck(terminating.objects))).toContain('StuckTerminating web');
  });

  it.each([
    ['Pod', 'pods'],
    ['ReplicaSet', 'replicasets.apps'],
    ['Deployment', 'deployments.apps'],
    ['PersistentVolume', 'persistentvolumes'],
    ['PersistentVolumeClaim', 'persistentvolumeclaims'],
    ['PodDisruptionBudget', 'poddisruptionbudgets.policy'],
  ])("does not pass kubectl's output that has no %s", async (kind, resource) => {
    const options = { nodes: ['node-3'] };
    expect(await drainCheck(without(kind), options)).toMatchObject({ passed: false, unread: [resource] });
    const { passed } = await drainCheck(without(kind), { ...options, complete: true });
    expect(passed).toBe(kind === 'PodDisruptionBudget');
  });

  it('does not take a budget that is only tried for a sign that budgets were listed', async () => {
    const { unread } = await upgradeCheck([...without('PodDisruptionBudget'), budget('other', { maxUnavailable: 1 })]);
    expect(unread).toEqual(['poddisruptionbudgets.policy']);
  });

  it("needs Karpenter's NodePool, and finds it although it is in no namespace", async () => {
    const objects = [...saved.objects, node('spot', { uid: 'spot', labels: { 'karpenter.sh/nodepool': 'spot' } })];
    const paused = {
      apiVersion: 'karpenter.sh/v1',
      kind: 'NodePool',
      metadata: { name: 'spot', uid: 'pool' },
      spec: { disruption: { budgets: [{ nodes: '0' }] } },
    };
    expect((await drainCheck(objects, { nodes: ['spot'] })).unread).toContain('nodepools');
    expect((await drainCheck([...objects, paused], { nodes: ['spot'] })).nodes[0]!.verdict).toBe('Blocked');
  });

  it("keeps no annotation's value from a ledger", () => {
    const edits = [
      { at: 'annotation', key: 'token', set: 'new', was: 'secret', by: 'MetadataPolicy/shop/a' },
      { at: 'label', key: 'team', set: 'payments', by: 'MetadataPolicy/shop/a' },
    ];
    const annotations = { 'chaperone.dev/ledger': JSON.stringify({ v: 1, kind: 'Deployment', edits }) };
    const text = JSON.stringify(trimForDrain(deployment('shop', 'web', { annotations })));
    expect([text.includes('secret'), text.includes('payments')]).toEqual([false, true]);
  });

  it("does not count on a surge where kubectl's output may have left the quotas out", async () => {
    expect((await upgradeCheck([...saved.objects, POLICY])).unread).toEqual(['resourcequotas']);
  });

  it('rejects bad input by name', async () => {
    await expect(upgradeCheck([saved, budget('cart', { minAvailable: '1' })])).rejects.toThrow(
      'objects[1]: PodDisruptionBudget/cart: spec.minAvailable: must be a whole number',
    );
    await expect(upgradeCheck([saved, { ...POLICY, spec: { surge: {} } }])).rejects.toThrow('spec.match');
    await expect(upgradeCheck([POLICY])).rejects.toThrow('the input has no node');
    await expect(upgradeCheck([saved], { maxSurge: -1 })).rejects.toThrow('options.maxSurge');
    await expect(drainCheck([saved], { node: 'node-1' } as Json)).rejects.toThrow('"node"');
    await expect(readCluster({} as Json)).rejects.toThrow('give a KubeConfig');
  });
});
