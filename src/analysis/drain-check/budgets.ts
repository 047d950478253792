/** What one budget does to the drain of one node. */
import type { KubeObject } from '../../model/objects.js';
import { BudgetCauses } from './budget-causes.js';
import { admitsUnhealthy, budgetStatusOf, type BudgetStatus } from './budget-status.js';
import { wasReleased, type DrainPod, type Inventory } from './inventory.js';
import { isLive } from './pod-summary.js';
import type { Cause } from './report.js';

export interface BudgetEffect {
  /** The pods whose evictions the budget refuses, for a time or for good. */
  readonly held: ReadonlyMap<DrainPod, Cause>;
  /** The pods that get past the budget by a surge. */
  readonly surged: readonly DrainPod[];
  /** How many Ready pods it lets go at once, at best. */
  readonly spare: number;
}

/** The Eviction API consults no budget for a Pending, finished or terminating pod. */
export function isGuarded({ state }: DrainPod): boolean {
  return state === 'Ready' || state === 'NotReady';
}

/**
 * `onNode` are the budget's pods that the drain evicts. kubectl evicts them all at once, so any may come first, and
 * the worst order is assumed: pods that are not replaced use up the budget before the others ask.
 */
export function effectOf(budget: KubeObject, onNode: readonly DrainPod[], inventory: Inventory): BudgetEffect {
  const status = budgetStatusOf(budget, inventory.podsOf(budget));
  const guarded = onNode.filter((pod) => isGuarded(pod) && pod.budgets.length === 1);
  const ready = guarded.filter(({ state }) => state === 'Ready');
  // With no desired pods, one that is not Ready needs the budget too, which then lasts only while another is Ready.
  const admitsNow = admitsUnhealthy(status, status.healthy) || status.allowed > ready.length;
  const refused = [
    ...(ready.length > status.allowed ? ready : []),
    ...(admitsNow ? [] : guarded.filter(({ state }) => state === 'NotReady')),
  ];
  const causes = new BudgetCauses(budget, status, inventory);
  const all = (cause: () => Cause): BudgetEffect => ({
    held: new Map(refused.map((pod) => [pod, cause()])),
    surged: [],
    spare: 0,
  });
  if (status.syncFailure !== undefined) return all(() => causes.syncFailed());
  if (status.expected === 0) return all(() => causes.expectsNone());

  const isReplaced = (pod: DrainPod): boolean => !wasReleased(pod) && inventory.whyNotReplaced(pod) === undefined;
  const { healthy, lost } = atBest(budget, status, onNode, isReplaced, inventory);
  const spare = healthy - status.desired;
  const left = spare - lost.length;
  const held = new Map<DrainPod, Cause>();
  const surged: DrainPod[] = [];
  for (const pod of refused) {
    let passes = lost.includes(pod) ? left >= 0 : left >= 1;
    if (pod.state === 'NotReady' && pod.stuck) passes = admitsUnhealthy(status, healthy) || left >= 1;
    if (passes) held.set(pod, causes.spent(ready.length));
    else if (left === 0 && isReplaced(pod) && getsSurge(pod, inventory)) surged.push(pod);
    else held.set(pod, causes.blocked(pod, spare, lost));
  }
  return { held, surged, spare: Math.max(spare, status.allowed) };
}

/**
 * How many of the budget's pods are Ready once all that can become so have, and which of those the drain then takes
 * with no replacement.
 */
function atBest(
  budget: KubeObject,
  status: BudgetStatus,
  onNode: readonly DrainPod[],
  isReplaced: (pod: DrainPod) => boolean,
  inventory: Inventory,
): { healthy: number; lost: DrainPod[] } {
  const { ready, starting, missing } = inventory.podsOf(budget);
  const live = onNode.filter(isLive);
  const goesAtOnce = (pod: DrainPod): boolean =>
    pod.state === 'Pending' || (pod.state === 'NotReady' && admitsUnhealthy(status, status.healthy));
  const [gone, staying] = [live.filter(goesAtOnce), live.filter((pod) => !goesAtOnce(pod))];
  const neverStarted = gone.filter(({ stuck }) => !stuck).length;
  const lost = staying.filter((pod) => !pod.stuck && !isReplaced(pod));
  const healthy = ready + starting + missing - neverStarted + gone.filter(isReplaced).length;
  const stuckCanGo = admitsUnhealthy(status, healthy) || healthy - lost.length > status.desired;
  const renewed = stuckCanGo ? staying.filter((pod) => pod.stuck && isReplaced(pod)).length : 0;
  return { healthy: healthy + renewed, lost };
}

/** As `holdEviction` decides for a budget with none to spare: the Deployment is whole, or this is its last Ready pod. */
function getsSurge(pod: DrainPod, inventory: Inventory): boolean {
  const counts = pod.workload?.counts;
  if (counts === undefined || pod.stuck || inventory.surgeOf(pod).state !== 'on') return false;
  const isShort = pod.budgets.some((budget) => inventory.podsOf(budget).refusal !== undefined);
  return !isShort && (counts.stuck === 0 || counts.ready === 1);
}
