import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { configMap, policy, type Json } from '../../../dev/control-plane/builders.js';
import { runChaperone } from '../../../dev/control-plane/index.js';
import { temporaryFolder } from '../../../dev/control-plane/process.js';
import { MAX_SEPARATE_READS } from '../../../src/views/cluster-reader.js';
import { scriptedServer } from '../../support/scripted-server.js';

const NAMES = Array.from({ length: MAX_SEPARATE_READS + 1 }, (_, index) => `team-${index}`);
const match = { kinds: ['ConfigMap'] };

function policyIn(namespace: string, name: string, spec: Json): Json {
  return { ...policy('MetadataPolicy', name, { match, ...spec }), metadata: { namespace, name } };
}

const everywhere = (make: (namespace: string) => Json): Json[] => [...NAMES, 'other'].map(make);
const STORED: Record<string, Json[]> = {
  namespaces: everywhere((name) => ({ metadata: { name } })),
  configmaps: everywhere((namespace) => configMap(namespace, 'settings')),
  metadatapolicies: everywhere((namespace) =>
    policyIn(namespace, 'owned', { require: { labels: [{ key: 'owner' }] } }),
  ),
};

/** A user who is `isConfined` may read in each namespace, and may not list across them. */
async function run(command: string, items: Json[], isConfined: boolean) {
  const { url, requests } = await scriptedServer(({ path }, response) => {
    const [, namespace, plural = ''] = /(?:\/namespaces\/([^/]+))?\/([^/]+)$/.exec(path) ?? [];
    if (plural === 'chaperone' || path.endsWith(`/namespaces/${plural}`)) return { metadata: { name: plural } };
    const stored = STORED[plural] ?? [];
    if (namespace !== undefined) return { items: stored.filter(({ metadata }) => metadata.namespace === namespace) };
    const isRefused =
      isConfined && stored.length > 0 && !(command.startsWith('preview') && plural.endsWith('policies'));
    return isRefused ? void response.writeHead(403).end('{}') : { items: stored };
  });
  const folder = await temporaryFolder();
  onTestFinished(() => folder.remove());
  const kubeconfig = join(folder.path, 'kubeconfig');
  const config = {
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    clusters: [{ name: 'test', cluster: { server: url } }],
    users: [{ name: 'test', user: {} }],
  };
  await writeFile(kubeconfig, JSON.stringify(config));
  const stdin = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  const args = [...command.split(' '), '--cluster', '-f', '-', '--kubeconfig', kubeconfig];
  const { code, stdout, stderr } = await runChaperone(args, { stdin });
  return { result: { code, stdout, stderr }, requests: requests.length };
}

it.each([
  ['check', (namespace: string) => configMap(namespace, 'new'), `${NAMES.length} errors`],
  ['preview', (namespace: string) => policyIn(namespace, 'new', { labels: { a: 'b' } }), `${NAMES.length} to change`],
])('%s reads many namespaces together if it may, and gives the same answer', async (command, make, summary) => {
  const [free, confined] = [await run(command, NAMES.map(make), false), await run(command, NAMES.map(make), true)];
  expect(free.result.stdout).toContain(summary);
  expect(confined.result).toEqual(free.result);
  expect(free.requests).toBeLessThan(NAMES.length);
});
