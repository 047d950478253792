/**
 * Whether one pod's eviction is allowed, held for a surge, or refused. The part about budgets follows the Eviction API
 * (pkg/registry/core/pod/storage/eviction.go). Everything that predicts or decides an eviction asks this.
 */
import type { BudgetStatus } from './budget.js';
import type { PodState } from './pod.js';

export type Refusal = 'MultipleBudgets' | 'BudgetSyncFailed' | 'ExpectsNoPods' | 'BudgetSpent';

export type Decision =
  | { readonly type: 'allow' }
  /**
   * `available` pods of the Deployment must remain once this one has gone. `isRefusedAnyway` is true if the budget
   * would refuse the eviction even without the hold.
   */
  | { readonly type: 'hold'; readonly available: number; readonly isRefusedAnyway: boolean }
  | { readonly type: 'refuse'; readonly reason: Refusal };

/** The Deployment of a pod that may get a surge: a policy gives it one, and the pod's node is being emptied. */
export interface SurgeFacts {
  readonly replicas: number;
  /** Its Ready pods, this one included. */
  readonly ready: number;
  /** How many of those Ready pods this pod's budget selects. */
  readonly readyUnderBudget: number;
  readonly budgetSelectsReplacement: boolean;
  /**
   * Whether another Ready pod can be relied on to stay. It is a function because the answer may cost reads of nodes.
   */
  readonly hasPodThatStays: () => boolean;
}

const ALLOW: Decision = { type: 'allow' };

/** `budgets` are all those that select the pod. */
export function decideEviction(state: PodState, budgets: readonly BudgetStatus[], surge?: SurgeFacts): Decision {
  const reason = refusalOf(state, budgets);
  const withoutSurge: Decision = reason === undefined ? ALLOW : { type: 'refuse', reason };
  if (surge === undefined || state !== 'Ready') return withoutSurge;
  const [budget] = budgets;
  if (reason === undefined) {
    // A drainer sends its evictions in parallel, so each request may still see the other pods as Ready. A budget counts
    // the evictions, so it keeps a pod up if it allows fewer than the Deployment has Ready pods under it.
    const budgetKeepsOne = budget !== undefined && budget.allowed < surge.readyUnderBudget;
    return budgetKeepsOne || surge.hasPodThatStays() ? ALLOW : { type: 'hold', available: 1, isRefusedAnyway: false };
  }
  // A surge adds one pod, so it helps only if the budget is exactly one pod short of allowing an eviction. If the
  // Deployment already lacks Ready pods, the eviction should wait for those instead.
  const lacksOnePod = reason === 'BudgetSpent' && budget?.healthy === budget?.desired;
  return lacksOnePod && surge.budgetSelectsReplacement && surge.ready >= surge.replicas
    ? { type: 'hold', available: surge.ready, isRefusedAnyway: true }
    : withoutSurge;
}

/** The Eviction API consults no budget for a Pending, finished or terminating pod. */
export function isGuarded(state: PodState): boolean {
  return state === 'Ready' || state === 'NotReady';
}

function refusalOf(state: PodState, budgets: readonly BudgetStatus[]): Refusal | undefined {
  const [budget, second] = budgets;
  if (budget === undefined || !isGuarded(state)) return undefined;
  if (second !== undefined) return 'MultipleBudgets';
  if (budget.allowed > 0 || (state === 'NotReady' && admitsUnhealthy(budget))) return undefined;
  if (budget.syncFailure !== undefined) return 'BudgetSyncFailed';
  return budget.expected === 0 ? 'ExpectsNoPods' : 'BudgetSpent';
}

/** Whether a running pod that is not Ready may go without using up the budget. */
export function admitsUnhealthy({ alwaysAllowsUnhealthy, desired, healthy }: BudgetStatus): boolean {
  return alwaysAllowsUnhealthy || (desired > 0 && healthy >= desired);
}
