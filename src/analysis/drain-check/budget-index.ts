import { budgetSelectorOf } from '../../behaviours/disruption/companion.js';
import type { KubeObject, StringMap } from '../../model/objects.js';
import { requirementsOf, selects, type LabelSelector } from '../../model/selector.js';

/**
 * Finds a pod's budgets without trying every budget of its namespace. Each is filed under the label that it requires
 * and the fewest others do. One that requires no particular value is tried for every pod of the namespace.
 */
export class BudgetIndex {
  private readonly filed = new Map<string, { budget: KubeObject; selector: LabelSelector }[]>();

  constructor(budgets: readonly KubeObject[]) {
    const entries = budgets.flatMap((budget) => {
      const selector = budgetSelectorOf(budget);
      if (selector === undefined) return [];
      const { namespace = '' } = budget.metadata;
      const choices = requirementsOf(selector)
        .filter(({ operator }) => operator === 'In')
        .map(({ key, values }) => [...new Set(values)].map((value) => labelKey(namespace, key, value)));
      return [{ budget, selector, choices: choices.length > 0 ? choices : [[namespace]] }];
    });
    const uses = new Map<string, number>();
    for (const key of entries.flatMap(({ choices }) => choices.flat())) uses.set(key, (uses.get(key) ?? 0) + 1);
    const cost = (keys: readonly string[]): number => keys.reduce((sum, key) => sum + (uses.get(key) ?? 0), 0);
    for (const { budget, selector, choices } of entries) {
      const rarest = choices.reduce((best, keys) => (cost(keys) < cost(best) ? keys : best));
      for (const key of rarest) addTo(this.filed, key, { budget, selector });
    }
  }

  selecting(namespace: string, labels: StringMap = {}): KubeObject[] {
    return [namespace, ...Object.entries(labels).map(([key, value]) => labelKey(namespace, key, value))]
      .flatMap((key) => this.filed.get(key) ?? [])
      .filter(({ selector }) => selects(selector, labels))
      .map(({ budget }) => budget);
  }
}

function labelKey(namespace: string, key: string, value: string): string {
  return `${namespace} ${key}=${value}`;
}

export function addTo<Key, Value>(groups: Map<Key, Value[]>, key: Key, value: Value): void {
  const group = groups.get(key);
  if (group === undefined) groups.set(key, [value]);
  else group.push(value);
}
