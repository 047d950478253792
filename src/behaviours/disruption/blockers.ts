/** Budgets that stop a drain although every pod is healthy. Status, warnings, `explain` and `drain-check` share this. */
import { companionMarkOf } from '../../engine/ledger/companions.js';
import { byName, nameOf } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import { requirementsOf } from '../../model/selector.js';
import { kubectlNames } from '../../model/shell.js';
import { blocks, blocksAtEverySize, describeBudget, type Budget } from './budget.js';
import { budgetOf, budgetSelectorOf } from './companion.js';

export interface Blocker {
  readonly reason: 'BlockingBudget' | 'MultipleBudgets';
  /** By name. */
  readonly budgets: readonly string[];
  readonly message: string;
  readonly fix: string;
  /** One more Ready pod would allow an eviction, so a surge gets past it. */
  readonly yieldsToSurge: boolean;
}

/** `budgets` are all those that select one pod. `expected` is how many pods such a budget has at full health. */
export function blockerOf(budgets: readonly KubeObject[], expected: number): Blocker | undefined {
  const sorted = budgets.toSorted(byName);
  const names = sorted.map(({ metadata }) => metadata.name ?? '');
  const [budget] = sorted;
  if (budget === undefined) return undefined;
  const { namespace } = budget.metadata;
  if (budgets.length > 1) {
    const message = `the PodDisruptionBudgets ${names.join(' and ')} select the same pods, and Kubernetes evicts no pod that has two`;
    const [, ...others] = sorted.toSorted(byWorthKeeping).map(({ metadata }) => metadata.name ?? '');
    const fix = `keep one, and narrow or delete the others: kubectl delete ${kubectlNames('pdb', others)} -n ${namespace}`;
    return { reason: 'MultipleBudgets', budgets: names, message, fix, yieldsToSurge: false };
  }
  const spec = budgetOf(budget);
  if (expected === 0 || !blocks(spec, expected)) return undefined;
  const pods = expected === 1 ? 'its one pod is' : `all ${expected} pods are`;
  const message = `${nameOf(budget)} allows no eviction even when ${pods} Ready (${describeBudget(spec)})`;
  const fix = changeTo(budget, { maxUnavailable: 1 });
  const yieldsToSurge = typeof spec.minAvailable !== 'number' || spec.minAvailable <= expected;
  return { reason: 'BlockingBudget', budgets: names, message, fix, yieldsToSurge };
}

/** Kubernetes expects no pods of a budget that sets no amount, and allows no eviction where it expects none. */
export function setsNoAmount(budget: KubeObject): boolean {
  const { minAvailable, maxUnavailable } = budgetOf(budget);
  return (minAvailable ?? maxUnavailable) === undefined;
}

/** For a budget that sets no amount, or that counts replicas where there are none. It selects `selected` pods. */
export function expectsNoPods(budget: KubeObject, selected: number): Blocker {
  const why = setsNoAmount(budget)
    ? 'it sets neither minAvailable nor maxUnavailable'
    : `${describeBudget(budgetOf(budget))} counts the replicas of controllers, and its pods have none`;
  return {
    reason: 'BlockingBudget',
    budgets: [budget.metadata.name ?? ''],
    message: `${nameOf(budget)} allows no eviction: ${why}`,
    fix: wholeNumberFix(budget, selected),
    yieldsToSurge: false,
  };
}

/**
 * maxUnavailable counts the replicas of controllers, so it goes on blocking a budget that selects bare pods, a Job's, or
 * part of a workload. A whole number as minAvailable counts the selected pods themselves.
 */
export function wholeNumberFix(budget: KubeObject, selected: number): string {
  return changeTo(budget, { minAvailable: Math.max(0, selected - 1) });
}

function changeTo(budget: KubeObject, amount: Budget): string {
  // Chaperone would repair a change to its own budget, which blocks only because its policy allows that.
  const by = companionMarkOf(budget)?.by;
  if (by) return `add replicas, or take allowBlocking out of ${by}`;
  const { name = '', namespace } = budget.metadata;
  const patch = JSON.stringify({ spec: { minAvailable: null, maxUnavailable: null, ...amount } });
  return `kubectl patch ${kubectlNames('pdb', [name])} -n ${namespace} --type merge -p '${patch}'`;
}

/** A user's before Chaperone's, then one that can allow an eviction, then the widest, which other pods may rely on. */
function byWorthKeeping(a: KubeObject, b: KubeObject): number {
  const by = (rank: (budget: KubeObject) => number | boolean): number => Number(rank(a)) - Number(rank(b));
  return (
    by((budget) => companionMarkOf(budget) !== undefined) ||
    by((budget) => setsNoAmount(budget) || blocksAtEverySize(budgetOf(budget))) ||
    by((budget) => requirementsOf(budgetSelectorOf(budget) ?? {}).length)
  );
}
