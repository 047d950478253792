/** The PodDisruptionBudget itself. */
import { companionName } from '../../engine/ledger/companions.js';
import { formatLedger, readLedger, undoEdits, type Edit } from '../../engine/ledger/ledger.js';
import type { Policy } from '../../engine/policies/compile.js';
import type { LabelSelector } from '../../engine/policies/fields.js';
import { isMap, own, sameJson, valueAt, withValueAt } from '../../model/json.js';
import { LEDGER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { nameOf } from '../../model/workloads.js';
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
  const owner = {
    apiVersion: workload.apiVersion,
    kind: workload.kind,
    name: workload.metadata.name ?? '',
    uid,
    controller: true,
  };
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
  return isMap(companion.spec) ? companion.spec : {};
}

export function withBudget(companion: KubeObject, { minAvailable, maxUnavailable }: Budget): KubeObject {
  return { ...companion, spec: { ...budgetOf(companion), minAvailable, maxUnavailable } };
}

/** A budget that a finalizer keeps from going must at least cover nothing. */
export function withoutSelector(companion: KubeObject): KubeObject {
  const path = ['spec', 'selector'];
  return valueAt(companion, path) === undefined ? companion : withValueAt(companion, path, undefined);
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
