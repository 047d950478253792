import type { V1Pod, V1PodDisruptionBudget } from '@kubernetes/client-node';
import { messageOf } from '../../src/model/errors.js';
import { replicas } from './chart.js';
import { drainPool } from './drain.js';
import { EvictionLog, listPods, watchPods } from './evictions.js';
import { countDuring, REQUESTS_A_SECOND, startLoad } from './load.js';
import { NAMESPACE } from './names.js';
import { readyPods } from './pods.js';
import { createPolicy, disruptionPolicy } from './policies.js';
import { repeatDuring } from './repeat.js';
import type { Suite } from './suite.js';
import type { Measurement } from './verdict.js';
import { application, WORKLOADS } from './workloads.js';

/** Starts the applications and the load, has the pool drained, and gives what was counted meanwhile. */
export async function measureDrains(suite: Suite): Promise<Measurement> {
  const { cluster, options, say } = suite;
  /** Waits until every workload is whole, and gives Chaperone's pods. */
  const settle = async (): Promise<V1Pod[]> => {
    for (const { name, replicas: count } of WORKLOADS) {
      await readyPods(cluster, { namespace: NAMESPACE, labels: { app: name }, count });
    }
    return replicas(cluster);
  };

  say('Starting the applications and the load');
  // Only a new pod gets the shutdown delay, so the policy comes first.
  await createPolicy(cluster, disruptionPolicy());
  await cluster.create(WORKLOADS.flatMap((workload) => application(workload, options)));
  const before = await settle();
  await cluster.wait('each workload of three replicas to have a PDB that allows an eviction', async () => {
    const budgets = await cluster.list<V1PodDisruptionBudget>('poddisruptionbudgets', `--namespace=${NAMESPACE}`);
    const open = budgets.filter(({ status }) => (status?.disruptionsAllowed ?? 0) > 0);
    return open.length >= WORKLOADS.filter((workload) => workload.replicas > 1).length;
  });
  await startLoad(suite);

  // A drainer that gives up at a surge fails, and the counts up to then are what the user came for.
  let drainFailure: string | undefined;
  let after = before;
  const drain = async (): Promise<void> => {
    try {
      await drainPool(suite, settle);
      after = await replicas(cluster);
    } catch (error) {
      drainFailure = messageOf(error);
    }
  };

  const log = new EvictionLog();
  await listPods(cluster, log);
  const start = performance.now();
  const tally = await repeatDuring(
    (signal) => watchPods(cluster, log, signal),
    100,
    () => countDuring(suite, drain),
  );
  const seconds = (performance.now() - start) / 1000;

  const running = new Set(after.map(({ metadata }) => metadata?.uid));
  return {
    rows: WORKLOADS.map((workload) => ({ workload, ...tally.of(workload.name), ...log.of(workload.name) })),
    requestsDue: Math.round(seconds * REQUESTS_A_SECOND),
    replicasNotMoved: before.filter(({ metadata }) => running.has(metadata?.uid)).length,
    drainFailure,
  };
}
