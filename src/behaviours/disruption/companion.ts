/** The PodDisruptionBudget itself. */
import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import type { Policy } from '../../engine/contract/policy.js';
import { companionName } from '../../engine/ledger/companions.js';
import { formatLedger, readLedger, undoEdits } from '../../engine/ledger/ledger.js';
import type { Edit } from '../../engine/ledger/slot-kind.js';
import { own, sameJson, withValueAt } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { LEDGER_ANNOTATION } from '../../model/names.js';
import { typed, type KubeObject } from '../../model/objects.js';
import { readSelector, type LabelSelector } from '../../model/selector.js';
import type { Budget } from './budget.js';
import type { DisruptionSpec } from './policy.js';

export const PDB_KIND = 'PodDisruptionBudget';
const MANAGED_BY = 'app.kubernetes.io/managed-by';

export interface Blueprint {
  readonly workload: KubeObject;
  readonly policy: Policy<DisruptionSpec>;
  readonly selector: LabelSelector;
  readonly budget: Budget;
}

/** Gives `existing` itself when that is already right. Labels and annotations that others put on it stay. */
export function buildCompanion(
  { workload, policy, selector, budget }: Blueprint,
  existing: KubeObject | undefined,
): KubeObject {
  const name = companionName(nameOf(workload));
  const { namespace, labels, uid = '' } = workload.metadata;
  const copies = [...new Set(policy.spec.copyLabels)].flatMap((key): Edit[] => {
    const set = own(labels, key);
    return set === undefined || key === MANAGED_BY ? [] : [{ at: 'label', key, set, by: policy.id }];
  });
  const ledger = formatLedger(PDB_KIND, copies, { name, of: nameOf(workload), by: policy.id }) ?? '';
  const kept = existing && undoEdits(existing, readLedger(existing).edits).metadata;
  const { apiVersion, kind } = workload;
  const owner = { apiVersion, kind, name: workload.metadata.name ?? '', uid, controller: true };
  const otherOwners = kept?.ownerReferences?.filter(
    (reference) => !reference.controller && nameOf(reference) !== nameOf(owner),
  );

  const desired: KubeObject = {
    ...existing,
    apiVersion: 'policy/v1',
    kind: PDB_KIND,
    metadata: {
      ...kept,
      name,
      namespace,
      labels: {
        ...kept?.labels,
        ...Object.fromEntries(copies.map(({ key, set }) => [key, set])),
        [MANAGED_BY]: 'chaperone',
      },
      annotations: { ...kept?.annotations, [LEDGER_ANNOTATION]: ledger },
      ownerReferences: [owner, ...(otherOwners ?? [])],
    },
    spec: {
      ...budget,
      selector: asStored(selector),
      unhealthyPodEvictionPolicy: policy.spec.unhealthyPodEvictionPolicy,
    },
  };
  return existing !== undefined && sameJson(existing, desired) ? existing : desired;
}

export function budgetOf(companion: KubeObject): Budget {
  return typed<V1PodDisruptionBudget>(companion).spec ?? {};
}

export function withBudget(companion: KubeObject, { minAvailable, maxUnavailable }: Budget): KubeObject {
  return { ...companion, spec: { ...budgetOf(companion), minAvailable, maxUnavailable } };
}

/** In policy/v1, a budget with no selector covers no pod, and one with an empty selector covers all. */
export function budgetSelectorOf(budget: KubeObject): LabelSelector | undefined {
  return readSelector(typed<V1PodDisruptionBudget>(budget).spec?.selector);
}

export function withoutSelector(companion: KubeObject): KubeObject {
  return budgetSelectorOf(companion) ? withValueAt(companion, ['spec', 'selector'], undefined) : companion;
}

/** The API server drops empty maps and lists, and a difference from what it stores would be repaired for ever. */
function asStored({ matchLabels, matchExpressions }: LabelSelector): LabelSelector {
  const expressions = (matchExpressions ?? []).map(({ key, operator, values }) =>
    values?.length ? { key, operator, values } : { key, operator },
  );
  return {
    ...(Object.keys(matchLabels ?? {}).length > 0 && { matchLabels }),
    ...(expressions.length > 0 && { matchExpressions: expressions }),
  };
}
