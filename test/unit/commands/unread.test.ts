import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { policy } from '../../../dev/control-plane/builders.js';
import { runChaperone } from '../../../dev/control-plane/index.js';
import { temporaryFolder } from '../../../dev/control-plane/process.js';
import { scriptedServer } from '../../support/scripted-server.js';

const verbs = ['get', 'list', 'patch'];
const CORE = [
  { resource: 'configmaps', responseKind: { kind: 'ConfigMap' }, scope: 'Namespaced', verbs },
  { resource: 'nodes', responseKind: { kind: 'Node' }, scope: 'Cluster', verbs },
];

/** Runs a command against a cluster that holds one ConfigMap, in no list, and refuses to list `refused`. */
async function runRefused(command: string, refused: string) {
  const { url } = await scriptedServer(({ path }, response) => {
    if (path === '/api') return { items: [{ metadata: {}, versions: [{ version: 'v1', resources: CORE }] }] };
    if (path.endsWith('/settings')) return { metadata: { name: 'settings', namespace: 'default' } };
    if (path.endsWith('/chaperone')) return { metadata: { name: 'chaperone' } };
    if (path.endsWith('/default')) return { metadata: { name: 'default' } };
    return path.endsWith(`/${refused.split('.')[0]}`) ? void response.writeHead(403).end('{}') : { items: [] };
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
  const labelling = policy('ClusterMetadataPolicy', 'team', { match: { kinds: ['ConfigMap'] }, labels: { a: 'b' } });
  return runChaperone([...command.split(' '), '--kubeconfig', kubeconfig], { stdin: JSON.stringify(labelling) });
}

it.each([
  ['check --cluster', 'configmaps', 1],
  ['report', 'clustermetadatapolicies.chaperone.dev', 1],
  ['drain-check', 'nodes', 1],
  ['undo --dry-run', 'configmaps', 1],
  ['undo --dry-run', 'metadatapolicies.chaperone.dev', 1],
  ['preview --cluster -f -', 'configmaps', 1],
  ['preview --cluster -f - --check', 'metadatapolicies.chaperone.dev', 1],
  ['preview --cluster -f -', 'metadatapolicies.chaperone.dev', 0],
  ['pools list', 'nodepoollabelsets.chaperone.dev', 1],
  ['pools list', 'nodes', 0],
  ['explain configmaps/settings', 'metadatapolicies.chaperone.dev', 0],
  ['runmode configmaps/settings', 'clusterinheritancepolicies.chaperone.dev', 0],
])('%s says that it may not read %s, and exits with %i', async (command, refused, code) => {
  const result = await runRefused(command, refused);
  expect(result.stdout + result.stderr).toContain(`you may not read ${refused}, so `);
  expect(result.code).toBe(code);
});

it('does not say that a pool is absent when its nodes are unread', async () => {
  expect((await runRefused('pools get general', 'nodes')).stderr).toContain('pool "general" has no label set');
});

it('does not pass a cluster that holds no policy', async () => {
  const { code, stdout } = await runRefused('check --cluster -o json', 'nothing');
  expect([code, JSON.parse(stdout)]).toMatchObject([1, { findings: [{ reason: 'NotJudged', object: 'policies' }] }]);
});
