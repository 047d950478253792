/** A PodDisruptionBudget, counted as Kubernetes' disruption controller counts it (pkg/controller/disruption). */
import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import { typed, type KubeObject, type StringMap } from '../model/objects.js';
import { readSelector, selects, type LabelSelector } from '../model/selector.js';

export const PDB_KIND = 'PodDisruptionBudget';

/** A number of pods, or a percentage such as `50%`. */
export type Amount = number | string;

/** At most one of the two amounts is set. */
export interface BudgetSpec {
  readonly minAvailable?: Amount | undefined;
  readonly maxUnavailable?: Amount | undefined;
  readonly unhealthyPodEvictionPolicy?: string | undefined;
}

/** What the controller finds among the pods that a budget selects. */
export interface Selected {
  /** The number of selected pods, including finished and terminating ones. */
  readonly pods: number;
  readonly healthy: number;
  /** The sum of their controllers' replicas. A pod with no controller adds nothing. */
  readonly replicas: number;
  /** Why the replicas of one of those controllers cannot be read. */
  readonly failure?: string | undefined;
}

export interface BudgetStatus {
  readonly expected: number;
  readonly desired: number;
  readonly healthy: number;
  readonly allowed: number;
  readonly alwaysAllowsUnhealthy: boolean;
  /** Why the controller cannot compute the budget, which then allows nothing. */
  readonly syncFailure: string | undefined;
}

export function specOf(budget: KubeObject): BudgetSpec {
  return typed<V1PodDisruptionBudget>(budget).spec ?? {};
}

/** In policy/v1, a budget with no selector covers no pod, and one with an empty selector covers all. */
export function budgetSelectorOf(budget: KubeObject): LabelSelector | undefined {
  return readSelector(typed<V1PodDisruptionBudget>(budget).spec?.selector);
}

export function covers(budget: KubeObject, labels: StringMap | undefined): boolean {
  const selector = budgetSelectorOf(budget);
  return selector !== undefined && selects(selector, labels);
}

/**
 * Whether Kubernetes needs the replicas of the pods' controllers to compute the budget. It does for every amount but an
 * integer `minAvailable`, which it compares with the selected pods.
 */
export function countsReplicas({ minAvailable, maxUnavailable }: BudgetSpec): boolean {
  return maxUnavailable !== undefined || typeof minAvailable === 'string';
}

export function setsNoAmount({ minAvailable, maxUnavailable }: BudgetSpec): boolean {
  return (minAvailable ?? maxUnavailable) === undefined;
}

export function countBudget(spec: BudgetSpec, { pods, healthy, replicas, failure }: Selected): BudgetStatus {
  const { minAvailable = 0, maxUnavailable } = spec;
  const syncFailure = countsReplicas(spec) ? failure : undefined;
  // If a budget cannot be computed or sets no amount, its `expectedPods` is 0, and such a budget allows no eviction.
  const expected = syncFailure !== undefined || setsNoAmount(spec) ? 0 : countsReplicas(spec) ? replicas : pods;
  const desired =
    maxUnavailable === undefined
      ? podsIn(minAvailable, expected)
      : Math.max(0, expected - podsIn(maxUnavailable, expected));
  const allowed = expected === 0 ? 0 : Math.max(0, healthy - desired);
  const alwaysAllowsUnhealthy = spec.unhealthyPodEvictionPolicy === 'AlwaysAllow';
  return { expected, desired, healthy, allowed, alwaysAllowsUnhealthy, syncFailure };
}

/** Percentages round up. */
export function podsIn(amount: Amount, replicas: number): number {
  return typeof amount === 'number' ? amount : Math.ceil((Number.parseInt(amount, 10) * replicas) / 100);
}

/** The status of a budget over one workload whose replicas are all Ready. */
export function countAt(spec: BudgetSpec, replicas: number): BudgetStatus {
  return countBudget(spec, { pods: replicas, healthy: replicas, replicas });
}

/** `spec.replicas` is a 32-bit number. */
const MAX_REPLICAS = 2 ** 31;

export function blocksAtEverySize(spec: BudgetSpec): boolean {
  return countAt(spec, MAX_REPLICAS).allowed === 0;
}

/** The controller's last count, read from the budget's status. Undefined until it has seen the current spec. */
export function reportedSelection(budget: KubeObject): Selected | undefined {
  const { status } = typed<V1PodDisruptionBudget>(budget);
  const failure = syncFailureOf(budget);
  // When a sync fails, the controller does not update `observedGeneration`, so a failure counts even if that is old.
  const isBehind = (status?.observedGeneration ?? 0) < (budget.metadata.generation ?? 1);
  if (isBehind && failure === undefined) return undefined;
  const { expectedPods = 0, currentHealthy = 0 } = status ?? {};
  return { pods: expectedPods, replicas: expectedPods, healthy: currentHealthy, failure };
}

/** The controller's message, if it reports that it cannot compute the budget. */
export function syncFailureOf(budget: KubeObject): string | undefined {
  const condition = allowedConditionOf(budget);
  return condition?.reason === 'SyncFailed' ? (condition.message ?? '') : undefined;
}

export function hasBeenCounted(budget: KubeObject): boolean {
  return allowedConditionOf(budget) !== undefined;
}

/** Since when the budget has allowed no eviction for want of Ready pods, in milliseconds since the epoch. */
export function spentSince(budget: KubeObject): number | undefined {
  const condition = allowedConditionOf(budget);
  return (condition?.reason === 'InsufficientPods' && Date.parse(condition.lastTransitionTime ?? '')) || undefined;
}

function allowedConditionOf(
  budget: KubeObject,
): { reason?: string; message?: string; lastTransitionTime?: string } | undefined {
  return typed<V1PodDisruptionBudget>(budget).status?.conditions?.find((each) => each?.type === 'DisruptionAllowed');
}

export function describeAmount({ minAvailable = 0, maxUnavailable }: BudgetSpec): string {
  return maxUnavailable === undefined ? `minAvailable: ${minAvailable}` : `maxUnavailable: ${maxUnavailable}`;
}
