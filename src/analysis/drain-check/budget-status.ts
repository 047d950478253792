/** A budget's numbers, as pkg/registry/core/pod/storage/eviction.go reads them. */
import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import { podsIn } from '../../behaviours/disruption/budget.js';
import { budgetOf } from '../../behaviours/disruption/companion.js';
import { typed, type KubeObject } from '../../model/objects.js';
import type { BudgetPods } from './inventory.js';

export interface BudgetStatus {
  readonly expected: number;
  readonly desired: number;
  readonly healthy: number;
  readonly allowed: number;
  readonly alwaysAllowsUnhealthy: boolean;
  /** The disruption controller's error, if it cannot count the pods. */
  readonly syncFailure: string | undefined;
}

export function budgetStatusOf(budget: KubeObject, pods: BudgetPods): BudgetStatus {
  const { spec, status = {} } = typed<V1PodDisruptionBudget>(budget);
  const { expectedPods = 0, desiredHealthy = 0, currentHealthy = 0, disruptionsAllowed = 0 } = status;
  const failure = status.conditions?.find(({ reason }) => reason === 'SyncFailed');
  const common = {
    alwaysAllowsUnhealthy: spec?.unhealthyPodEvictionPolicy === 'AlwaysAllow',
    syncFailure: failure && (failure.message ?? ''),
    healthy: currentHealthy,
  };
  const isCurrent = (status.observedGeneration ?? 0) >= (budget.metadata.generation ?? 0);
  if (isCurrent || failure)
    return { ...common, expected: expectedPods, desired: desiredHealthy, allowed: disruptionsAllowed };

  // Until the controller has seen a new spec, the API server allows nothing. What will follow is estimated.
  const expected = pods.ready + pods.starting + pods.stuck.length + pods.missing;
  const { minAvailable = 0, maxUnavailable } = budgetOf(budget);
  const desired =
    maxUnavailable === undefined
      ? podsIn(minAvailable, expected)
      : Math.max(0, expected - podsIn(maxUnavailable, expected));
  return { ...common, expected, desired, allowed: 0 };
}

/** Whether a running pod that is not Ready may go without using the budget, while `healthy` others are Ready. */
export function admitsUnhealthy({ alwaysAllowsUnhealthy, desired }: BudgetStatus, healthy: number): boolean {
  return alwaysAllowsUnhealthy || (desired > 0 && healthy >= desired);
}
