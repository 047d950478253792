/**
 * How to fix a budget that blocks a drain. People paste commands without reading them, so where a command could do
 * harm, the fix is advice in words.
 */
import type { KubeObject } from '../model/objects.js';
import { requirementsOf } from '../model/selector.js';
import { kubectlNames } from '../model/shell.js';
import { blocksAtEverySize, budgetSelectorOf, specOf, type BudgetSpec } from './budget.js';
import { keeperOf } from './operators.js';
import { atFullHealth, type Share } from './shares.js';

export interface BudgetFacts {
  readonly object: KubeObject;
  /** The policy that made it, if it is Chaperone's. */
  readonly by: string | undefined;
  readonly shares: readonly Share[];
  /** True if the budget selects so many workloads that `shares` leaves out some of those that it selects in full. */
  readonly selectsMore?: boolean;
}

export interface Fix {
  readonly text: string;
  /** Present if `text` is a command: the new spec of each budget by name, or undefined for one that it deletes. */
  readonly changes?: ReadonlyMap<string, BudgetSpec | undefined>;
}

/** An operator sets its budget on purpose, often to guard a database's primary, and would put back any change. */
export function operatorOf({ object, by }: Pick<BudgetFacts, 'object' | 'by'>): string | undefined {
  return by === undefined ? keeperOf(object) : undefined;
}

/** Makes the budget allow one eviction at full health. */
export function amountFix(budget: BudgetFacts): Fix {
  const { shares, by, selectsMore } = budget;
  if (by !== undefined && atFullHealth(shares).failure !== undefined)
    return { text: 'wait: a running Chaperone repairs its own budget within seconds' };
  // Chaperone would revert an edit to its own budget. That budget blocks only if its policy sets `allowBlocking`.
  if (by !== undefined) return { text: `add replicas, or take allowBlocking out of ${by}` };
  const change = (amount: BudgetSpec): Fix =>
    patchFix(budget, { minAvailable: undefined, maxUnavailable: undefined, ...amount });
  if (shares.every(({ isWhole }) => isWhole)) return change({ maxUnavailable: 1 });
  if (selectsMore) return { text: 'give each workload a budget of its own, in place of this one' };

  // Kubernetes measures maxUnavailable against the replicas of controllers, so it would still block bare pods, a Job's
  // pods or part of a workload. An integer minAvailable is measured against the selected pods themselves.
  const { pods } = atFullHealth(shares);
  if (pods > 1 || operatorOf(budget) || !shares.some(({ isPart }) => isPart))
    return change({ minAvailable: Math.max(0, pods - 1) });
  return {
    text: 'it guards one pod of the workload, such as a primary: hand that role to a pod on another node, or make the budget select them all',
  };
}

/** A fix that patches the budget's spec. A field that is undefined in `change` is removed from the spec. */
export function patchFix(budget: Pick<BudgetFacts, 'object' | 'by'>, change: BudgetSpec): Fix {
  const operator = operatorOf(budget);
  if (operator !== undefined)
    return { text: `${operator} keeps this budget, so do not edit it: see how its operator prepares for a drain` };
  const { name = '', namespace } = budget.object.metadata;
  const patch = JSON.stringify({ spec: change }, (_, value: unknown) => value ?? null);
  return {
    text: `kubectl patch ${kubectlNames('pdb', [name])} -n ${namespace} --type merge -p '${patch}'`,
    changes: new Map([[name, { ...specOf(budget.object), ...change }]]),
  };
}

/**
 * Kubernetes evicts no pod that has several budgets, so this fix deletes all but one. `fixOf` gives the fix that the
 * remaining budget still needs, if any.
 */
export function keepOneFix(budgets: readonly BudgetFacts[], fixOf: (kept: BudgetFacts) => Fix | undefined): Fix {
  const advice = { text: 'narrow or delete budgets until each pod has one' };
  // A budget on part of a workload may guard a primary, which a wider budget would not, so it is never deleted.
  const isDispensable = (budget: BudgetFacts): boolean =>
    !operatorOf(budget) && !budget.shares.some(({ isPart }) => isPart);
  const canDeleteAllBut = (kept: BudgetFacts): boolean =>
    budgets.every((other) => other === kept || (isDispensable(other) && selectsAllOf(kept.object, other.object)));
  const kept = budgets.toSorted(byWorthKeeping).find(canDeleteAllBut);
  const next = kept && fixOf(kept);
  if (kept === undefined || (next && next.changes === undefined)) return advice;
  const names = budgets.filter((each) => each !== kept).map(({ object }) => object.metadata.name ?? '');
  const deletion = `kubectl delete ${kubectlNames('pdb', names)} -n ${kept.object.metadata.namespace}`;
  return {
    text: next ? `${next.text} && ${deletion}` : deletion,
    changes: new Map([...names.map((name) => [name, undefined] as const), ...(next?.changes ?? [])]),
  };
}

/** Whether `wide` selects every pod that `narrow` can, so that deleting `narrow` leaves no pod unprotected. */
function selectsAllOf(wide: KubeObject, narrow: KubeObject): boolean {
  const requirements = requirementsOf(budgetSelectorOf(narrow) ?? {});
  return requirementsOf(budgetSelectorOf(wide) ?? {}).every((needed) =>
    requirements.some(({ key, operator, values = [] }) => {
      if (key !== needed.key) return false;
      if (needed.operator === 'Exists') return operator === 'Exists' || operator === 'In';
      const [some, all] = operator === 'In' ? [values, needed.values] : [needed.values ?? [], values];
      return operator === needed.operator && some.every((value) => all?.includes(value));
    }),
  );
}

/** Sorts users' budgets before Chaperone's, and then budgets that can allow an eviction before those that never do. */
function byWorthKeeping(a: BudgetFacts, b: BudgetFacts): number {
  const by = (isWorse: (budget: BudgetFacts) => boolean): number => Number(isWorse(a)) - Number(isWorse(b));
  return by((budget) => budget.by !== undefined) || by(({ object }) => blocksAtEverySize(specOf(object)));
}
