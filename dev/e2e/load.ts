/** Steady requests to each Service from inside the cluster. A DaemonSet sends them, since no drain evicts its pods. */

import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Service } from '@kubernetes/client-node';
import ts from 'typescript';
import { NAMESPACE } from './names.js';
import { listNodes, namesInService } from './nodes.js';
import { repeatDuring } from './repeat.js';
import type { SenderSettings } from './sender.js';
import type { Suite } from './suite.js';
import { Tally, type Reading } from './tally.js';
import { podTemplate, PORT } from './workloads.js';

/** To each Service, from all nodes together. */
export const REQUESTS_A_SECOND = 60;
const REQUEST_TIMEOUT_MS = 3000;
/** By then a request has been answered or has timed out, and its sender has printed it. */
const REPORTED_MS = REQUEST_TIMEOUT_MS + 1500;
const READ_EVERY_MS = 3000;
const NAME = 'load';

/** Starts the load, and waits until every node sends it. */
export async function startLoad(suite: Suite): Promise<void> {
  const { cluster, site } = suite;
  const services = await cluster.list<V1Service>('services', `--namespace=${NAMESPACE}`);
  const settings: SenderSettings = {
    targets: Object.fromEntries(
      services.map(({ metadata, spec }) => [metadata?.name, { host: spec?.clusterIP, port: PORT }]),
    ),
    intervalMs: (1000 * site.nodes.length) / REQUESTS_A_SECOND,
    timeoutMs: REQUEST_TIMEOUT_MS,
  };
  await cluster.create([await daemonSet(suite, settings)]);
  await cluster.wait('the load to reach the Services from every node', async () => {
    const sending = new Set((await readings(suite)).map(({ node }) => node));
    const silent = site.nodes.filter((node) => !sending.has(node));
    if (silent.length > 0) throw new Error(`nothing comes from ${silent.join(', ')}`);
  });
}

/** Counts the requests that are sent while `work` runs. */
export async function countDuring(suite: Suite, work: () => Promise<void>): Promise<Tally> {
  const { cluster, options } = suite;
  const tally = new Tally();
  const read = async (): Promise<void> => {
    const latest = await readings(suite);
    // A platform shuts down the nodes that it drains, and what their senders then lose says nothing of the workloads.
    const trusted =
      options.drainer.kind === 'kubectl' ? undefined : namesInService(await listNodes(cluster, options.nodeSelector));
    for (const reading of latest) {
      if (trusted?.includes(reading.node) ?? true) tally.add(reading);
      else tally.skip(reading);
    }
  };
  for (const reading of await readings(suite)) tally.skip(reading);
  // A pod's log goes with its node, so the logs are read all along.
  await repeatDuring(read, READ_EVERY_MS, work);
  await sleep(REPORTED_MS, undefined, { signal: cluster.signal });
  await read();
  return tally;
}

async function readings({ cluster }: Suite): Promise<Reading[]> {
  const flags = ['--tail=1', '--ignore-errors', '--request-timeout=10s'];
  const output = await cluster.kubectl(['logs', `--selector=app=${NAME}`, `--namespace=${NAMESPACE}`, ...flags]);
  // The other lines are about pods that have no log yet, or whose node has gone.
  return output
    .split('\n')
    .filter((line) => line.startsWith('{"sender"'))
    .map((line) => JSON.parse(line) as Reading);
}

async function daemonSet({ options }: Suite, settings: SenderSettings): Promise<object> {
  const source = await readFile(new URL('sender.ts', import.meta.url), 'utf8');
  const program = ts.transpile(source, { module: ts.ModuleKind.ES2022, target: ts.ScriptTarget.ES2022 });
  const template = podTemplate(NAME, options, {
    image: options.image.name,
    command: ['node', '--input-type=module', '--eval', program],
    env: [
      { name: 'SETTINGS', value: JSON.stringify(settings) },
      { name: 'NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
    ],
    resources: { requests: { cpu: '100m', memory: '96Mi' } },
  });
  const spec = { selector: { matchLabels: { app: NAME } }, template };
  return { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name: NAME, namespace: NAMESPACE }, spec };
}
