/** How soon live changes are followed at the shipped write rate: from the watch event of a cause to that of its effect. */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  createNamespace,
  deployment,
  eventually,
  podsOf,
  policy,
  waitReady,
  type Json,
} from '../../dev/control-plane/index.js';
import { median, percentile, type Figure, type SuiteOptions } from '../suite.js';
import { labelPolicy, restartAsLeader, type Stage } from './stage.js';
import { startWatch, type Watch } from './watch.js';

const FULL = { workloads: 50, switches: 7 };
const QUICK = { workloads: 5, switches: 1 };
const PODS = 100;
/** A switch empties the limiter's bucket. That refills in two seconds, and only then is a backfill at its full rate. */
const REFILL_MS = 2300;
/** Lets Kubernetes' controllers finish with one workload before the next. */
const WORKLOAD_INTERVAL_MS = 80;

const LABELS = { budget: 'Workload stored to PDB stored', runmode: `runmode switched to ${PODS} pods patched` };
type Samples = Record<keyof typeof LABELS, number[]>;

export async function measureReaction(stage: Stage, { quick, progress }: SuiteOptions): Promise<Figure[]> {
  const size = quick ? QUICK : FULL;
  const { api } = stage.plane;
  const replica = await restartAsLeader(stage);
  const watches: Watch[] = [];
  async function watch(root: string, namespace: string, plural: string): Promise<Watch> {
    const started = await startWatch(stage, `${root}/namespaces/${namespace}/${plural}`);
    watches.push(started);
    return started;
  }

  try {
    const timeBudget = await prepareBudgets(stage, watch);
    const timeSwitch = await prepareSwitches(stage, watch);
    const sample = async (): Promise<Samples> => ({
      runmode: await repeat(size.switches, REFILL_MS, timeSwitch),
      budget: await sleep(REFILL_MS).then(() => repeat(size.workloads, WORKLOAD_INTERVAL_MS, timeBudget)),
    });
    // Untimed, so that cold code does not slow the idle figures and flatter the ratios.
    await repeat(5, WORKLOAD_INTERVAL_MS, timeBudget);
    await timeSwitch();

    progress('reactions while idle');
    const idle = await sample();

    progress('reactions during a backfill');
    const backlog = (): Promise<number> => replica.metric('chaperone_queue_depth', { lane: 'backfill' });
    await api.create(labelPolicy(stage, 'background'));
    // A sweep queues its objects over several turns, while the first of them are being written.
    await eventually(async () => (await backlog()) > stage.objects * 0.8, { what: 'the backfill to start' });
    const before = await backlog();
    const busy = await sample();
    const after = await backlog();
    if (after === 0 || after >= before)
      throw new Error(`the backfill did not run throughout: ${before} to ${after} left`);
    progress(`the backfill reached ${before - after} objects meanwhile`);
    return [...figuresOf('budget', idle, busy), ...figuresOf('runmode', idle, busy)];
  } finally {
    for (const each of watches) each.close();
  }
}

type WatchIn = (root: string, namespace: string, plural: string) => Promise<Watch>;

async function prepareBudgets({ plane: { api } }: Stage, watch: WatchIn): Promise<() => Promise<number>> {
  const namespace = await createNamespace(api);
  const spec = { match: { kinds: ['Deployment'], namespaces: [namespace] }, minAvailable: '50%' };
  await waitReady(api, await api.create(policy('ClusterDisruptionPolicy', 'half', spec)));
  const workloads = await watch('/apis/apps/v1', namespace, 'deployments');
  const budgets = await watch('/apis/policy/v1', namespace, 'poddisruptionbudgets');
  let count = 0;
  return async () => {
    const name = `web-${++count}`;
    const [cause, effect] = await Promise.all([
      workloads.seen((metadata) => metadata.name === name),
      budgets.seen((metadata) => metadata.ownerReferences?.[0]?.name === name),
      api.create(deployment(namespace, name, { replicas: 2 })),
    ]);
    return effect - cause;
  };
}

async function prepareSwitches({ plane: { api } }: Stage, watch: WatchIn): Promise<() => Promise<number>> {
  const namespace = await createNamespace(api);
  const spec = {
    match: { kinds: ['Deployment'], namespaces: [namespace] },
    annotations: [{ key: 'runmode', default: 'none', allowed: ['none', 'debug'] }],
  };
  await waitReady(api, await api.create(policy('ClusterInheritancePolicy', 'runmode', spec)));
  const workloads = await watch('/apis/apps/v1', namespace, 'deployments');
  const pods = await watch('/api/v1', namespace, 'pods');
  let runmode = 'none';
  const hasMode = (metadata: Json): boolean => metadata.annotations?.runmode === runmode;
  const [workload] = await Promise.all([
    api.create(deployment(namespace, 'web', { replicas: PODS })),
    pods.seen(hasMode, PODS),
  ]);
  await podsOf(api, workload);
  return async () => {
    runmode = runmode === 'none' ? 'debug' : 'none';
    const [cause, effect] = await Promise.all([
      workloads.seen(hasMode),
      pods.seen(hasMode, PODS),
      api.patch(workload, { metadata: { annotations: { runmode } } }),
    ]);
    return effect - cause;
  };
}

async function repeat(count: number, pauseMs: number, time: () => Promise<number>): Promise<number[]> {
  const samples = [];
  while (samples.length < count) samples.push(await sleep(pauseMs).then(time));
  return samples;
}

function figuresOf(name: keyof Samples, idle: Samples, busy: Samples): Figure[] {
  const spread = (id: string, when: string, samples: readonly number[]): Figure[] =>
    [50, 99].map((rank) => ({
      id: `reaction.${name}.${id}-p${rank}`,
      label: `${LABELS[name]}, ${when}, p${rank} of ${samples.length}`,
      value: percentile(samples, rank / 100),
      unit: 'ms',
    }));
  return [
    ...spread('idle', 'idle', idle[name]),
    ...spread('backfill', 'during a backfill', busy[name]),
    {
      id: `reaction.${name}.slowdown`,
      label: `${LABELS[name]}, p50 during a backfill over idle`,
      value: median(busy[name]) / median(idle[name]),
      unit: 'times',
      target: { atMost: 3 },
    },
  ];
}
