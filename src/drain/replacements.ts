/** The pods that controllers create during a drain. */
import type { V1Deployment } from '@kubernetes/client-node';
import { typed } from '../model/objects.js';
import type { Cluster } from './cluster.js';
import { podOf, type Pod, type Workload } from './members.js';
import { isUnderWay, MAX_SURGE_MS, type Note } from './note.js';
import { selectsReturningPods } from './operators.js';
import { isLive, type PodTraits } from './pod.js';
import { isReleased, TEMPLATE_HASH_LABEL } from './workload.js';

/** Caps the pods that are modelled for one workload, so that a mistyped `replicas` cannot fill the memory. */
const MAX_MISSING_PODS = 1000;

/** Why no pod will be created in this one's place. Undefined if one will. */
export function whyNoReplacement({ workload, traits }: Pod): string | undefined {
  if (workload === undefined) return 'it has no controller';
  if (workload.facts.isGone) return 'its controller is gone';
  return isReleased(traits.controller, traits.labels) ? 'a surge has replaced it already' : undefined;
}

/** The Pending pod that would replace this one. It keeps only the budgets that would select a new pod. */
export function replacementOf(pod: Pod, workload: Workload): Pod {
  const { namespace, scale, isFailing, traits } = pod;
  const replaces = pod.replaces ?? pod;
  const facts = {
    namespace,
    name: workload.facts.kind === 'StatefulSet' ? pod.name : `the replacement of ${replaces.name}`,
    node: undefined,
    state: 'Pending' as const,
    readySince: undefined,
    scheduledAt: undefined,
    stuck: undefined,
    isFailing,
    awaitsPlace: true,
    note: undefined,
    traits: isReleased(traits.controller, traits.labels) ? { ...traits, controller: undefined } : traits,
  };
  const isSelected = (budget: Pod['budgets'][number]): boolean =>
    budget.selectsReplacementOf(workload) || selectsReturningPods(budget.object);
  const budgets = pod.budgets.every(isSelected) ? pod.budgets : pod.budgets.filter(isSelected);
  return podOf(facts, { workload, scale, budgets, replaces, movesFrom: pod.node, isForeseen: true });
}

const releasedTraits = new WeakMap<PodTraits, PodTraits>();

/**
 * The old pod's note and traits once a surge has released it. The model reads only the note's times and `available`, so
 * the other fields are left empty.
 */
export function asReleased({ traits, note }: Pod, available: number, now: number): Pick<Pod, 'note' | 'traits'> {
  const [since, until] = [new Date(now).toISOString(), new Date(now + MAX_SURGE_MS).toISOString()];
  const started: Note = { uid: '', by: '', since, until, available, replicaSet: { name: '', uid: '' } };
  const released = releasedTraits.get(traits) ?? {
    ...traits,
    controller: { apiVersion: 'apps/v1', kind: 'Deployment', name: '', uid: '' },
    labels: { [TEMPLATE_HASH_LABEL]: '', ...traits.labels },
  };
  releasedTraits.set(traits, released);
  return { note: isUnderWay(note, now) ? note : started, traits: released };
}

/** Adds the pods that workloads want and have yet to create. */
export function addMissingPods(cluster: Cluster): void {
  for (const workload of cluster.workloads.values()) {
    const { replicas = 0, object, isGone, key } = workload.facts;
    const pods = [...workload.pods];
    const live = pods.filter((pod) => isLive(pod) && !isReleased(pod.traits.controller, pod.traits.labels));
    const model = live[0] ?? pods[0];
    if (live.length >= replicas || isGone || object === undefined || model === undefined) continue;
    const conditions = typed<V1Deployment>(object).status?.conditions ?? [];
    const failure = conditions.find(({ type, status }) => type === 'ReplicaFailure' && status === 'True');
    const stuck = failure && `cannot be created: ${failure.message}`;
    const like = replacementOf(model, workload);
    const facts = { ...like, name: `a pod of ${key}`, stuck, isFailing: false, awaitsPlace: stuck === undefined };
    for (let count = Math.min(replicas - live.length, MAX_MISSING_PODS); count > 0; count--)
      cluster.add(podOf(facts, { ...like, replaces: undefined, movesFrom: undefined }));
  }
}

/** The pod that keeps an ordered StatefulSet from creating this one. */
export function stuckPredecessorOf({ name, workload, isForeseen }: Pod): Pod | undefined {
  if (!isForeseen || !workload?.startsInOrder) return undefined;
  return [...workload.stuck].find((other) => ordinalOf(other.name) < ordinalOf(name));
}

/** The ordinal in the name of a StatefulSet's pod. A pod that does not exist yet has no such name, and sorts last. */
export function ordinalOf(name: string): number {
  return Number(/^\S+-(\d+)$/.exec(name)?.[1] ?? Infinity);
}
