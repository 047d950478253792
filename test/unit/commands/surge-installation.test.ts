/** `drain-check` and `upgrade-check` count on a surge only while a Chaperone is there to give it. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { deployment, PROJECT_ROOT, runChaperone, type Json } from '../../../dev/control-plane/index.js';
import { drainCheck, readManifests, upgradeCheck } from '../../../src/index.js';
import { folderWith } from '../../support/temporary-folder.js';

const EXAMPLES = join(PROJECT_ROOT, 'examples/upgrade');
const saved: Json = JSON.parse(readFileSync(join(EXAMPLES, 'cluster.json.example'), 'utf8'));
const [TRIED] = (await readManifests(join(EXAMPLES, 'policy.yaml.example'))) as [Json];
const STORED = { ...TRIED, metadata: { name: 'upgrade', uid: 'stored' } };
const NOT_READY = 'Chaperone has no Ready replica in the namespace tools';
const OPTIONS = { nodes: ['node-1'], complete: true };

const webhook = (name = 'evictions.validate.chaperone.dev'): Json => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: 'chaperone', uid: 'webhook' },
  webhooks: [{ name, clientConfig: { service: { namespace: 'tools', name: 'chaperone', path: '/evict/secret' } } }],
});
const server = (readyReplicas?: number, name = 'chaperone', labels = {}): Json => ({
  ...deployment('tools', name, { uid: name, labels }),
  status: { readyReplicas },
});

/** The finding about `cart`, whose budget allows no eviction without a surge. */
async function cartIn(objects: Json[]): Promise<Json> {
  const { nodes } = await drainCheck(objects, OPTIONS);
  return nodes[0]!.findings.find(({ workload }) => workload === 'Deployment/shop/cart');
}

it.each([
  ['has a Ready replica', [webhook(), server(1)]],
  ['has one under another name', [webhook(), server(1, 'custom', { 'app.kubernetes.io/name': 'chaperone' })]],
  ['is down, and a policy is tried', [webhook(), server(), TRIED]],
])('counts on a surge where Chaperone %s', async (_, objects) => {
  expect(await cartIn([...saved.objects, STORED, ...objects])).toMatchObject({ reason: 'Surge' });
});

it.each([
  ['has no Ready replica', [webhook(), server(), server(2, 'other')], NOT_READY],
  ['has lost its Deployment', [webhook()], NOT_READY],
  ['has no webhook on evictions', [webhook('other.example.com'), server(1)], 'without its webhook on evictions'],
])('counts on none where Chaperone %s', async (_, objects, why) => {
  expect(await cartIn([...saved.objects, STORED, ...objects])).toMatchObject({
    reason: 'BlockingBudget',
    message: expect.stringContaining(why),
  });
});

it('names Chaperone as the fix for the downtime that a surge would have prevented', async () => {
  const unguarded = saved.objects.filter(({ kind }: Json) => kind !== 'PodDisruptionBudget');
  const { findings } = await upgradeCheck([...unguarded, STORED, webhook(), server(0)], { complete: true });
  const down = findings.filter(({ reason }) => reason === 'Downtime');
  expect(down.find(({ workload }) => workload === 'Deployment/shop/cart')).toMatchObject({
    message: expect.stringContaining(`surge is skipped: ${NOT_READY}`),
    fix: 'get a replica of Chaperone Ready',
  });
});

it('does not call Chaperone down where Deployments were not read', { timeout: 60_000 }, async () => {
  const objects = [...saved.objects.filter(({ kind }: Json) => kind !== 'Deployment'), STORED, webhook()];
  const stdin = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
  const { code, stdout, stderr } = await runChaperone(['drain-check', '-f', '-', '--all'], { stdin });
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('the input lacks deployments.apps') });
  expect(stdout + stderr).not.toContain('no Ready replica');
});

it('saves that Chaperone is down, and warns of it even when a policy is tried', { timeout: 60_000 }, async () => {
  const items = [...saved.objects, STORED, webhook(), server()];
  const folder = folderWith({
    'listed.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    'tried.json': JSON.stringify(TRIED),
  });
  const run = (flags: string) => runChaperone(`drain-check node-1 --complete ${flags}`.split(' '));
  const first = await run(`-f ${folder}/listed.json --save ${folder}/saved.json`);
  expect(first).toMatchObject({ code: 1, stderr: `warning: ${NOT_READY}, so no surge is counted on\n` });
  expect(readFileSync(`${folder}/saved.json`, 'utf8')).not.toContain('/evict/secret');
  expect(await run(`-f ${folder}/saved.json`)).toEqual(first);
  expect(await run(`-f ${folder}/saved.json -f ${folder}/tried.json`)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`${NOT_READY}, but is taken to be running`),
  });
});
