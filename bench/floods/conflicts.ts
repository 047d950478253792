/** One policy conflicts with every ConfigMap of its namespace. Another namespace has one conflict meanwhile. */
import {
  configMap,
  createNamespace,
  eventsOf,
  eventually,
  policy,
  waitReady,
  type Json,
} from '../../dev/control-plane/index.js';
import { inParallel } from '../backfill/in-parallel.js';
import { restartAsLeader, type Stage } from '../backfill/stage.js';
import type { Figure } from '../suite.js';

const PATIENCE = { timeoutMs: 120_000, intervalMs: 50 };
const SPEC = { match: { kinds: ['ConfigMap'] }, labels: { team: 'payments' } };

export async function floodWithConflicts(stage: Pick<Stage, 'plane' | 'chaperone'>, count: number): Promise<Figure[]> {
  const { plane, chaperone } = stage;
  const { api } = plane;
  const replica = await restartAsLeader(stage);
  const [noisy, quiet] = [await createNamespace(api), await createNamespace(api)];
  const createRival = (namespace: string, name: string): Promise<Json> =>
    api.create(configMap(namespace, name, { labels: { team: 'other' } }));
  const msUntilEvent = async (namespace: string, name: string): Promise<number> => {
    const startedAt = performance.now();
    const rival = await createRival(namespace, name);
    await eventually(async () => (await eventsOf(api, rival)).length > 0, { ...PATIENCE, what: `an Event on ${name}` });
    return performance.now() - startedAt;
  };
  const writes = async (): Promise<number> =>
    (await plane.writes({ user: chaperone.user, resource: 'events', namespace: noisy })).length;
  /** Events are sent at 20 a second, so a second without one shows that none waits. */
  const settledWrites = async (): Promise<number> => {
    let last = -1;
    await eventually(async () => last === (last = await writes()), { ...PATIENCE, intervalMs: 1000 });
    return last;
  };

  await waitReady(api, await api.create(policy('MetadataPolicy', 'team', SPEC, quiet)));
  await inParallel([...Array(count).keys()], (index) => createRival(noisy, `rival-${index}`));
  const droppedBefore = await replica.metric('chaperone_events_dropped_total');
  const flooding = await api.create(policy('MetadataPolicy', 'team', SPEC, noisy));
  await eventually(async () => (await api.get(flooding)).status?.conflicts === count, PATIENCE);
  const waitMs = await msUntilEvent(quiet, 'bystander');
  const written = await settledWrites();

  const events = await api.list('Event', { namespace: noisy });
  const recorded = events.filter(({ involvedObject }) => involvedObject.kind === 'ConfigMap').length;
  const dropped = (await replica.metric('chaperone_events_dropped_total')) - droppedBefore;
  await restartAsLeader(stage);
  const rewritten = (await settledWrites()) - written;
  if ((await api.get(flooding)).status.conflicts !== count) throw new Error('the restart changed the conflicts');
  await api.delete(flooding);

  const figure = (id: string, label: string, value: number, unit: string, atMost?: number): Figure => ({
    id: `floods.conflicts.${count}.${id}`,
    label: `${count.toLocaleString('en')} conflicts: ${label}`,
    value,
    unit,
    ...(atMost !== undefined && { target: { atMost } }),
  });
  return [
    figure('recorded', 'recorded', recorded, 'Events'),
    figure('uncounted', 'neither recorded nor counted as dropped', Math.abs(count - recorded - dropped), 'Events', 0),
    figure('wait', "wait for another namespace's Event", waitMs, 'ms', 1000),
    figure('restart', 'written by a restart', rewritten, 'Events', 0),
  ];
}
