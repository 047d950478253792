/**
 * The program of a load pod. It runs in the cluster, on the Node.js of Chaperone's image, so it imports only Node's own
 * modules. It sends requests at a steady rate, whatever becomes of earlier ones, and prints its counts each second.
 */

import { randomUUID } from 'node:crypto';
import { get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Count, Reading } from './tally.js';

export interface SenderSettings {
  /** The address of each workload's Service. */
  readonly targets: Readonly<Record<string, { readonly host: string; readonly port: number }>>;
  readonly intervalMs: number;
  readonly timeoutMs: number;
}

const settings = JSON.parse(process.env.SETTINGS ?? '') as SenderSettings;

/** Each request has a connection of its own, so that the Service chooses a pod for it. None is retried. */
function succeeds(target: SenderSettings['targets'][string]): Promise<boolean> {
  return new Promise((resolve) => {
    get({ ...target, agent: false, signal: AbortSignal.timeout(settings.timeoutMs) }, (response) => {
      response.on('close', () => resolve(response.complete && response.statusCode === 200)).resume();
    }).on('error', () => resolve(false));
  });
}

process.on('SIGTERM', () => process.exit());

// On a new node, this pod may start before Services work. One answer from any of them shows that they do.
const targets = Object.entries(settings.targets);
while (!(await Promise.all(targets.map(([, target]) => succeeds(target)))).includes(true)) await sleep(200);

const counts: Record<string, Count> = {};
for (const [name, target] of targets) {
  const count = (counts[name] = { sent: 0, failed: 0 });
  setInterval(async () => {
    if (!(await succeeds(target))) count.failed++;
    count.sent++;
  }, settings.intervalMs);
}
const reading: Reading = { sender: randomUUID(), node: process.env.NODE_NAME ?? '', counts };
setInterval(() => console.log(JSON.stringify(reading)), 1000);
