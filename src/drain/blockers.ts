/**
 * Budgets that stop a drain although every pod is Ready. Status, warnings, `explain`, `check` and `drain-check` ask
 * this.
 */
import { byName, nameOf } from '../model/keys.js';
import { nameSome } from '../model/lists.js';
import type { KubeObject } from '../model/objects.js';
import {
  blocksAtEverySize,
  countBudget,
  countsReplicas,
  describeAmount,
  setsNoAmount,
  specOf,
  type Selected,
} from './budget.js';
import { amountFix, keepOneFix, type BudgetFacts, type Fix } from './budget-fixes.js';
import { decideEviction, type Refusal } from './eviction.js';
import { rulingAtFullHealth } from './operators.js';
import type { Ruling } from './ruling.js';
import { atFullHealth } from './shares.js';

export interface Blocker {
  readonly reason: 'BlockingBudget' | 'MultipleBudgets' | 'BudgetSyncFailed' | 'OperatorBudget';
  /** The names of the budgets, sorted. */
  readonly budgets: readonly string[];
  readonly message: string;
  readonly fix: Fix;
  /** One more Ready pod would allow an eviction, so a surge gets past it. */
  readonly yieldsToSurge: boolean;
  /** What the operator that keeps the budget does about it. */
  readonly operator?: Ruling['state'];
}

/** How a message warns that its fix trades a stuck drain for an outage. */
export const DOWN_WHILE_IT_MOVES = 'down while it moves';

/**
 * `budgets` are all those that select one pod. If there is just one, `selectsReplacement` says whether it would also
 * select that pod's replacement.
 */
export function blockerOf(budgets: readonly BudgetFacts[], selectsReplacement: boolean): Blocker | undefined {
  const sorted = budgets.toSorted((a, b) => byName(a.object, b.object));
  const [budget] = sorted;
  if (budget === undefined) return undefined;
  const names = sorted.map(({ object }) => object.metadata.name ?? '');
  const statuses = sorted.map(({ object, shares }) => countBudget(specOf(object), atFullHealth(shares)));
  const decision = decideEviction('Ready', statuses);
  if (decision.type !== 'refuse') return undefined;

  if (decision.reason === 'MultipleBudgets') {
    const message = `the PodDisruptionBudgets ${nameSome(names, ' and ')} select the same pods, and Kubernetes evicts no pod that has two`;
    const fix = keepOneFix(sorted, (kept) => blockerOf([kept], false)?.fix);
    return { reason: 'MultipleBudgets', budgets: names, message, fix, yieldsToSurge: false };
  }
  const selected = atFullHealth(budget.shares);
  // A budget that selects no pod at full health, such as one over a Job's pods, stops blocking when they finish.
  if (selected.pods === 0 && decision.reason !== 'BudgetSyncFailed') return undefined;
  const surge = {
    replicas: 1,
    ready: 1,
    readyUnderBudget: 1,
    budgetSelectsReplacement: selectsReplacement,
    hasPodThatStays: () => false,
  };
  const fix = amountFix(budget);
  const goesDown = fix.changes !== undefined && selected.pods === 1;
  return {
    reason: decision.reason === 'BudgetSyncFailed' ? 'BudgetSyncFailed' : 'BlockingBudget',
    budgets: names,
    message:
      describe(decision.reason, budget.object, selected) +
      (goesDown ? `; once it allows one, that pod is ${DOWN_WHILE_IT_MOVES}` : ''),
    fix,
    yieldsToSurge: decideEviction('Ready', statuses, surge).type === 'hold',
  };
}

/**
 * If an operator manages the blocking budget, replaces the blocker's message and fix with what that operator does. A
 * rehearsal knows where each pod runs, so it uses `operatorRuling` instead.
 */
export function withOperator(blocker: Blocker, { object, by, shares }: BudgetFacts): Blocker {
  const ruling = blocker.reason === 'BlockingBudget' && by === undefined && rulingAtFullHealth(object, shares);
  if (!ruling) return blocker;
  const message =
    ruling.state === 'unknown' ? `${blocker.message}; it ${ruling.why}` : `${nameOf(object)} ${ruling.why}`;
  return { ...blocker, reason: 'OperatorBudget', message, fix: { text: ruling.fix }, operator: ruling.state };
}

function describe(reason: Refusal, budget: KubeObject, { pods, replicas, failure }: Selected): string {
  const spec = specOf(budget);
  const [name, amount] = [nameOf(budget), describeAmount(spec)];
  if (reason === 'BudgetSyncFailed')
    return `${name} allows no eviction, because Kubernetes cannot count its pods: ${failure}`;
  if (setsNoAmount(spec)) return `${name} allows no eviction: it sets neither minAvailable nor maxUnavailable`;
  if (reason === 'ExpectsNoPods')
    return `${name} allows no eviction: ${amount} counts the replicas of controllers, and its pods have none`;
  if (blocksAtEverySize(spec)) return `${name} never allows an eviction (${amount})`;
  if (countsReplicas(spec) && pods < replicas)
    return `${name} allows no eviction: ${amount} counts all ${replicas} replicas, and it selects only ${pods}`;
  return `${name} allows no eviction even when ${pods === 1 ? 'its one pod is' : `all ${pods} pods are`} Ready (${amount})`;
}
