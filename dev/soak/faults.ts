import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultProxy, Rule } from '../../test/support/fault-proxy.js';
import type { ControlPlane } from '../control-plane/index.js';
import type { Fleet } from './fleet.js';
import type { Random } from './random.js';

const RESOURCES = [
  'configmaps',
  'pods',
  'deployments',
  'replicasets',
  'rollouts',
  'nodes',
  'poddisruptionbudgets',
  'metadatapolicies',
];

export type Fault = readonly [name: string, inject: () => Promise<void> | void];

/** An endless series of faults. Each comes once before any comes again, so that a run meets them all. */
export function* dealFaults(
  plane: ControlPlane,
  proxy: FaultProxy,
  fleet: Fleet,
  random: Random,
): Generator<Fault, never> {
  const pause = (): Promise<void> => sleep(random.between(2, 12) * 1000);

  async function briefly(rule: Rule): Promise<void> {
    const remove = proxy.inject(rule);
    await pause();
    remove();
  }

  async function replace(signal: 'SIGKILL' | 'SIGTERM', most: number): Promise<void> {
    // The oldest comes first, since it is the likeliest to lead.
    for (const replica of fleet.expendable.slice(0, most)) await fleet.end(replica, signal);
    await pause();
    await fleet.refill();
  }

  /** It lasts until the round ends. An open watch would not notice, hence the cut. */
  function forbid(): void {
    proxy.inject({ path: `/${random.pick(RESOURCES)}`, status: 403 });
    proxy.cutConnections();
  }

  async function compact(): Promise<void> {
    const remove = proxy.inject({ watch: true, drop: 'before' });
    proxy.cutConnections();
    await pause();
    await plane.compactEtcd();
    remove();
    // The watch cache outlives a compaction, and would spare the watches their 410.
    proxy.inject({ watch: true, status: 410, times: 10 });
  }

  const faults: Fault[] = [
    ['kill -9', () => replace('SIGKILL', random.between(1, 2))],
    ['SIGTERM', () => replace('SIGTERM', 1)],
    ['API server restart', () => plane.restartApiServer()],
    ['cut connections', () => proxy.cutConnections()],
    ['lost answers', () => briefly({ where: ({ method }) => method !== 'GET', drop: 'after' })],
    ['429', () => briefly({ status: 429, retryAfterSeconds: 1 })],
    ['500', () => briefly({ status: 500 })],
    ['403', forbid],
    ['silent watches', () => proxy.silenceWatches(random.oneIn(2) ? {} : { path: `/${random.pick(RESOURCES)}` })],
    ['compaction', compact],
  ];
  for (;;) yield* random.shuffle(faults);
}
