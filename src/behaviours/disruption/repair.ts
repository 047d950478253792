/**
 * For a percentage or `maxUnavailable`, the disruption controller asks every selected pod's controller for its scale.
 * If one cannot answer, the budget is `SyncFailed` and allows no eviction. A whole-number `minAvailable` needs no scale,
 * so the budget is rewritten as the equal one of those for as long as the trouble lasts.
 */
import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Reason } from '../../engine/contract/findings.js';
import { controllerChain } from '../../engine/contract/lookups.js';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { readSlot, writeSlot } from '../../engine/ledger/slot.js';
import { byName, nameOf } from '../../model/keys.js';
import { controllerOf, typed, type KubeObject } from '../../model/objects.js';
import { describeBudget, podsIn } from './budget.js';
import { budgetOf, budgetSelectorOf, withBudget } from './companion.js';
import { REPAIRED_FROM_ANNOTATION, SYNC_FAILED_ANNOTATION } from './policy.js';
import { countedReplicas, replicasOf } from './scale.js';

const SYNC_FAILED_SLOT: Slot = { at: 'annotation', key: SYNC_FAILED_ANNOTATION };
const REPAIRED_FROM_SLOT: Slot = { at: 'annotation', key: REPAIRED_FROM_ANNOTATION };
/** A budget's status lags behind our last change to it, so a failure counts only once it has lasted this long. */
const CONFIRM_MS = 3000;
/** A repaired budget no longer shows whether the cause has gone. The only way to know is to try the real one again. */
const RETRY_MS = 5 * 60_000;

export interface Repair {
  readonly desired: KubeObject;
  readonly reasons: readonly Reason[];
  readonly requeueAt?: number;
}

/** The companion with the budget that it had before any repair. A paused policy's budget is known from nowhere else. */
export function withoutRepair(companion: KubeObject): KubeObject {
  const [, field = '', text = ''] =
    /^(minAvailable|maxUnavailable): (\d{1,9}%?)$/.exec(readSlot(companion, REPAIRED_FROM_SLOT) ?? '') ?? [];
  return field === '' ? companion : withBudget(companion, { [field]: text.endsWith('%') ? text : Number(text) });
}

export function keepComputable(
  wanted: KubeObject,
  existing: KubeObject | undefined,
  workload: KubeObject,
  view: ClusterView,
): Repair {
  const desired = without(wanted, REPAIRED_FROM_SLOT);
  const unmarked = without(desired, SYNC_FAILED_SLOT);
  if (!needsScale(desired)) return { desired: unmarked, reasons: [] };
  const orphan = podWithoutController(desired, view);
  if (orphan === 'unknown' && existing && !needsScale(existing))
    return { ...repaired(desired, workload, '', view), reasons: [] };
  if (orphan !== undefined && orphan !== 'unknown')
    return repaired(unmarked, workload, `the controller of ${nameOf(orphan)} is gone`, view);
  if (existing === undefined) return { desired, reasons: [] };

  const marked = Date.parse(readSlot(existing, SYNC_FAILED_SLOT) ?? '');
  const since = marked <= view.now ? marked : view.now;
  const isFailing = needsScale(existing) ? syncFailureOf(existing) !== undefined : marked <= view.now;
  if (!isFailing || view.now >= since + RETRY_MS) return { desired: unmarked, reasons: [] };
  const withMark = writeSlot(desired, SYNC_FAILED_SLOT, new Date(since).toISOString());
  if (view.now < since + CONFIRM_MS) return { desired: withMark, reasons: [], requeueAt: since + CONFIRM_MS };
  return {
    ...repaired(withMark, workload, 'the disruption controller reported SyncFailed', view),
    requeueAt: since + RETRY_MS,
  };
}

function without(object: KubeObject, slot: Slot): KubeObject {
  return readSlot(object, slot) === undefined ? object : writeSlot(object, slot, undefined);
}

function needsScale(budget: KubeObject): boolean {
  return typeof budgetOf(budget).minAvailable !== 'number';
}

/** The disruption controller's message, if it cannot compute the budget. */
export function syncFailureOf(budget: KubeObject): string | undefined {
  const failure = typed<V1PodDisruptionBudget>(budget).status?.conditions?.find(
    (each) => each?.reason === 'SyncFailed',
  );
  return failure && (failure.message ?? '');
}

/** A terminating pod counts too: its ReplicaSet may be deleted long before its grace period ends. */
function podWithoutController(budget: KubeObject, view: ClusterView): KubeObject | 'unknown' | undefined {
  const selector = budgetSelectorOf(budget);
  const pods = selector && view.find({ kind: 'Pod', namespace: budget.metadata.namespace ?? '', selector });
  if (pods?.state !== 'found') return pods?.state;
  const onePerController = new Map(pods.objects.toSorted(byName).map((pod) => [controllerOf(pod)?.uid, pod]));
  return [...onePerController.values()].find((pod) => controllerChain(pod, view).broken?.lookup.state === 'absent');
}

function repaired(desired: KubeObject, workload: KubeObject, cause: string, view: ClusterView): Repair {
  const { minAvailable = 0, maxUnavailable } = budgetOf(desired);
  const replicas = countedReplicas(workload, budgetSelectorOf(desired) ?? {}, view) ?? replicasOf(workload, view);
  const pods =
    maxUnavailable === undefined ? podsIn(minAvailable, replicas) : replicas - podsIn(maxUnavailable, replicas);
  const budget = { minAvailable: Math.max(pods, 0) };
  const message = `its PodDisruptionBudget is ${describeBudget(budget)} for now, because ${cause}, and ${describeBudget(budgetOf(desired))} would then allow no eviction`;
  const recorded = writeSlot(withBudget(desired, budget), REPAIRED_FROM_SLOT, describeBudget(budgetOf(desired)));
  return { desired: recorded, reasons: [{ severity: 'warning', reason: 'BudgetRepaired', message }] };
}
