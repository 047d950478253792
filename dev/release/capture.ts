/** Records what this checkout stores and prints. See test/fixtures/release-0.1/README.md. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse } from 'yaml';
import {
  eventually,
  installChaperone,
  markPodsReady,
  startControlPlane,
  waitReady,
  type Json,
} from '../control-plane/index.js';
import * as surface from './surface.js';

if (!process.argv[2]) throw new Error('Usage: npx tsx dev/release/capture.ts FOLDER');
const folder = resolve(process.argv[2]);
const read = (name: string): string => readFileSync(join(folder, name), 'utf8');
const save = (name: string, value: unknown): void => writeFileSync(join(folder, name), JSON.stringify(value));

const plane = await startControlPlane();
const { api } = plane;
const chaperone = await installChaperone(plane);
try {
  const replica = await chaperone.start();
  const applied: Json[] = [];
  const policies = (): Json[] => applied.filter(({ apiVersion }) => apiVersion.startsWith('chaperone.dev/'));
  for (const file of readdirSync(join(folder, 'input')).sort()) {
    applied.push(...(await api.apply(read(`input/${file}`), { fieldManager: 'user' })));
    // A policy that waits for an object of a later file is not Ready yet, but it has been seen.
    for (const policy of policies()) await eventually(async () => 'status' in (await api.get(policy)));
  }
  await markPodsReady(api, { kind: 'Deployment', namespace: 'shop', name: 'web' });
  for (const policy of policies()) await waitReady(api, policy);

  // Owners come before their dependents, which is the order that a test has to create them in.
  const snapshot = async (): Promise<Json[]> => {
    const made = ['ReplicaSet', 'Pod', 'PodDisruptionBudget'].map((kind) => api.list(kind, { namespace: 'shop' }));
    const objects = (await Promise.all([...applied.map((object) => api.get(object)), ...made])).flat();
    const isOwned = ({ metadata }: Json): number => Number('ownerReferences' in metadata);
    return objects.sort((a, b) => isOwned(a) - isOwned(b));
  };
  // Status is written at most every two seconds, so two equal snapshots five seconds apart are final.
  let stored: Json[] = [];
  await eventually(async () => JSON.stringify(stored) === JSON.stringify((stored = await snapshot())), {
    intervalMs: 5000,
  });
  save('stored.json', stored);

  const [secret] = await api.list('Secret', { namespace: chaperone.namespace });
  const certificates = { 'ca.crt': atob(secret.data['ca.crt']), 'tls.crt': atob(secret.data['tls.crt']) };
  save('secret.json', { layout: surface.secretLayout(secret), certificates });
  save('server.json', {
    routes: await surface.routes(replica, certificates['ca.crt']),
    metrics: await surface.metrics(replica),
  });

  const pod = stored.find(({ kind }) => kind === 'Pod').metadata.name;
  const targets = [
    'deploy/web',
    'deploy/batch',
    'cm/legacy',
    'cronjob/report',
    `pod/${pod}`,
    'pdb/web-deployment-chaperone',
    'node/gpu-1',
  ];
  const lines = [...targets.map((target) => `explain ${target} -n shop`), 'pools list', 'pools get gpu'];
  const outputs: Json = {};
  for (const line of lines) {
    outputs[line] = await surface.jsonOutput(...line.split(' '), '--kubeconfig', plane.kubeconfig);
  }
  save('outputs.json', outputs);
  save('preview.json', await surface.jsonOutput('preview', '-f', join(folder, 'input')));
  save('commands.json', await surface.commands());
  save('crds.json', surface.crds());
  const effect = surface.chartEffect(plane.binaries.helm, parse(read('values.yaml')));
  save('chart.json', { ...surface.chartValues(), effect });
} finally {
  await chaperone.close();
  await plane.stop();
}
