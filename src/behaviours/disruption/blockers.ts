/** Budgets that stop a drain although every pod is healthy. Status, warnings, `explain` and `drain-check` share this. */
import { companionMarkOf } from '../../engine/ledger/companions.js';
import { byName, nameOf } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import { kubectlNames } from '../../model/shell.js';
import { blocks, describeBudget } from './budget.js';
import { budgetOf } from './companion.js';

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
    const fix = `keep one, and narrow or delete the others: kubectl delete ${kubectlNames('pdb', names.slice(1))} -n ${namespace}`;
    return { reason: 'MultipleBudgets', budgets: names, message, fix, yieldsToSurge: false };
  }
  const spec = budgetOf(budget);
  if (expected === 0 || !blocks(spec, expected)) return undefined;
  const pods = expected === 1 ? 'its one pod is' : `all ${expected} pods are`;
  const message = `${nameOf(budget)} allows no eviction even when ${pods} Ready (${describeBudget(spec)})`;
  const patch = JSON.stringify({ spec: { minAvailable: null, maxUnavailable: 1 } });
  // Chaperone would repair a change to its own budget, which blocks only because its policy allows that.
  const by = companionMarkOf(budget)?.by;
  const fix = by
    ? `add replicas, or take allowBlocking out of ${by}`
    : `kubectl patch ${kubectlNames('pdb', names)} -n ${namespace} --type merge -p '${patch}'`;
  const yieldsToSurge = typeof spec.minAvailable !== 'number' || spec.minAvailable <= expected;
  return { reason: 'BlockingBudget', budgets: names, message, fix, yieldsToSurge };
}
