/** Which budgets select a pod, and which workloads a budget selects. Both go through an index, not the namespace. */
import { budgetSelectorOf, covers, PDB_KIND } from '../../../drain/budget.js';
import {
  BUILT_IN_WORKLOADS,
  newPodLabels,
  NO_CUSTOM_KINDS,
  replicasOf,
  templateLabelsOf,
  type Kinds,
} from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { findAll, selectorOf } from '../../../engine/contract/lookups.js';
import type { Listing, Query } from '../../../engine/contract/view.js';
import type { KindId } from '../../../model/kinds.js';
import type { KubeObject, StringMap } from '../../../model/objects.js';
import { selects, type LabelSelector } from '../../../model/selector.js';

/** A custom workload may have no template, and then its selector is all that is known of its pods. */
export function newPodLabelsOf(workload: KubeObject, view: Kinds): StringMap {
  return newPodLabels(workload, templateLabelsOf(workload) ?? selectorOf(workload, view)?.matchLabels) ?? {};
}

/** An index must read nothing but its object, and only a custom kind's selector depends on the view. */
function builtInPodLabelsOf(workload: KubeObject): StringMap {
  return newPodLabelsOf(workload, NO_CUSTOM_KINDS);
}

/** Asks for the budgets that select any of these sets of labels. */
export function budgetQuery(labelSets: readonly (StringMap | undefined)[], namespace: string): Query {
  const distinct = [...new Set(labelSets)];
  const where = (budget: KubeObject): boolean => distinct.some((labels) => covers(budget, labels));
  return { kind: PDB_KIND, namespace, search: { labelSets: distinct, selectorOf: budgetSelectorOf }, where };
}

export function budgetsSelecting(
  labelSets: readonly (StringMap | undefined)[],
  namespace: string,
  view: ClusterView,
): Listing {
  return view.find(budgetQuery(labelSets, namespace));
}

/** The workloads that want pods and whose template the selector matches, so it needs no pod to exist. */
export function workloadsSelected(
  selector: LabelSelector,
  kinds: readonly KindId[],
  query: Pick<Query, 'namespace' | 'limit'>,
  view: ClusterView,
): Listing {
  const isBuiltIn = kinds.every((kind) => BUILT_IN_WORKLOADS.includes(kind));
  const search = isBuiltIn ? { selector, labelsOf: builtInPodLabelsOf } : undefined;
  const where = (workload: KubeObject): boolean =>
    selects(selector, newPodLabelsOf(workload, view)) && replicasOf(workload, view) > 0;
  return findAll(view, kinds, { ...query, search, where });
}
