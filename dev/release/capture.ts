/** Records what this checkout stores and prints. See test/fixtures/README.md. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse } from 'yaml';
import {
  installChaperone,
  markChaperoneReady,
  startControlPlane,
  waitReady,
  type Json,
} from '../control-plane/index.js';
import { captureInFlight } from './in-flight.js';
import { applyAndRun, isPolicy, settledSnapshot } from './objects.js';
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
  for (const file of readdirSync(join(folder, 'input')).sort()) {
    applied.push(...(await applyAndRun(api, read(`input/${file}`))));
  }
  for (const policy of applied.filter(isPolicy)) await waitReady(api, policy);
  const stored = await settledSnapshot(api, applied);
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
  const lines = [
    ...targets.map((target) => `explain ${target} -n shop`),
    'pools list',
    'pools get gpu',
    'explain deploy/mail -n ops',
    'drain-check',
    'check --cluster -n ops --strict',
  ];
  await markChaperoneReady(plane);
  const outputs: Json = {};
  for (const line of lines) {
    outputs[line] = await surface.jsonOutput(...line.split(' '), '--kubeconfig', plane.kubeconfig);
  }
  save('outputs.json', outputs);
  for (const command of ['preview', 'check']) {
    save(`${command}.json`, await surface.outputOnFiles(command, join(folder, 'input')));
  }
  save('commands.json', await surface.commands());
  save('crds.json', surface.crds());
  const effect = surface.chartEffect(plane.binaries.helm, parse(read('values.yaml')));
  save('chart.json', { ...surface.chartValues(), effect });
  save('in-flight.json', await captureInFlight(api, read('in-flight.yaml')));
} finally {
  await chaperone.close();
  await plane.stop();
}
