/**
 * The scheduler's DefaultPreemption: for a pod that fits nowhere, it deletes pods of lower priority, even if their
 * budgets allow no eviction.
 */
import type { Cluster } from '../cluster.js';
import type { Node, Pod } from '../members.js';
import { whyClosed } from './taints.js';

export interface Preemption {
  readonly node: Node;
  /** The one of highest priority comes first. */
  readonly victims: readonly Pod[];
}

/** The scheduler does not try every node of a large cluster either. */
const ENOUGH_CHOICES = 8;

const priorityOf = (pod: Pod | undefined): number => pod?.traits.constraints.priority ?? -Infinity;

/** Each node on which deleting pods would make room. Changes nothing. */
export function* preemptionsFor(pod: Pod, cluster: Cluster): Generator<Preemption> {
  const { constraints } = pod.traits;
  if (!constraints.mayPreempt || constraints.priority <= cluster.lowestPriority) return;
  const { scheduler } = cluster;
  const mayRelieve = scheduler.reliefFor(pod);
  for (const node of scheduler.candidates.search(
    constraints,
    0,
    (block) => block.lowestPriority < constraints.priority,
  )) {
    if (whyClosed(node, constraints.tolerations) !== undefined) continue;
    const lower = [...node.pods].filter((other) => other.state !== 'Finished' && priorityOf(other) < priorityOf(pod));
    if (lower.length === 0 || !mayRelieve(node, lower)) continue;
    const victims = cluster.tryOut(() => victimsAmong(lower, node, pod, cluster));
    if (victims.length > 0) yield { node, victims };
  }
}

/**
 * Like the scheduler, prefers the node with the fewest budget violations, then the lowest priority among its victims,
 * then the fewest victims.
 */
export function preemptionFor(pod: Pod, cluster: Cluster): Preemption | undefined {
  const choices: Preemption[] = [];
  for (const choice of preemptionsFor(pod, cluster)) if (choices.push(choice) === ENOUGH_CHOICES) break;
  const violations = ({ victims }: Preemption): number => victims.filter(isProtected).length;
  return choices.sort(
    (a, b) =>
      violations(a) - violations(b) ||
      priorityOf(a.victims[0]) - priorityOf(b.victims[0]) ||
      a.victims.length - b.victims.length,
  )[0];
}

function isProtected({ budgets }: Pod): boolean {
  return budgets.some(({ status }) => status.allowed === 0);
}

/**
 * Takes every pod of lower priority away, and then puts back as many as still leave room. Among equals, the oldest
 * stay.
 */
function victimsAmong(lower: Pod[], node: Node, pod: Pod, cluster: Cluster): Pod[] {
  const since = ({ readySince }: Pod): number => readySince ?? cluster.facts.now;
  lower.sort(
    (a, b) => Number(isProtected(b)) - Number(isProtected(a)) || priorityOf(b) - priorityOf(a) || since(a) - since(b),
  );
  for (const other of lower) cluster.remove(other);
  if (!cluster.scheduler.fits(pod, node)) return [];
  const victims = lower.filter((other) => {
    cluster.add(other);
    const isInTheWay = !cluster.scheduler.fits(pod, node);
    if (isInTheWay) cluster.remove(other);
    return isInTheWay;
  });
  return victims.sort((a, b) => priorityOf(b) - priorityOf(a));
}
