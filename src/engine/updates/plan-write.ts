/** Plans a write at admission, where the request's ledger cannot be trusted and this replica's policies may lag. */
import { parseKey } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { FIELD_MANAGER } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import type { ClusterView } from '../contract/behaviour.js';
import { ledgerCopier } from '../contract/copies.js';
import type { Change, Update, WriteRequest } from '../contract/subject.js';
import {
  amongEdits,
  edited,
  isIntact,
  LEDGER_SLOT,
  ledgerText,
  readLedger,
  undoEdits,
  withLedger,
  type Edited,
  type Ledger,
} from '../ledger/ledger.js';
import { releaseFields, withStoredTimes } from '../ledger/managed-fields.js';
import type { Edit, Slot } from '../ledger/slot-kind.js';
import { readSlot, slotFinder, slotKind } from '../ledger/slot.js';
import { exceedsAnnotationLimit } from '../planning/annotation-limit.js';
import { planObject, planOf, type Plan, type PlanOptions } from '../planning/plan.js';
import { exemptionOf } from '../planning/subject.js';
import { companionOf, policyKindsOf } from '../policies/registry.js';
import { carryOver } from './carry-over.js';
import { hasDefaultedLabels, withDefaultedLabels, withholdMetadata } from './job-labels.js';
import {
  addedByAdmission,
  claimedEdits,
  declaredByWrite,
  readUpdate,
  revivedEdits,
  withStoredLedger,
} from './read-update.js';
import { forgetDropped, withStandIns } from './stand-ins.js';
import { yieldToWriter } from './yield.js';

export function planWrite(object: KubeObject, request: WriteRequest, view: ClusterView): Plan {
  const { oldObject } = request;
  const isCompanion = companionOf(view.policies.behaviours, oldObject ?? object) !== undefined;
  if (isCompanion || exemptionOf(object, kindOf(object), view.settings) !== undefined) {
    return planObject(object, view, { request });
  }
  if (oldObject === undefined) return withFieldManagers(planCreate(object, request, view), undefined);

  const { state, edits } = readLedger(oldObject);
  // A controller may copy its own ledger to its child. If we replaced or removed the copy, it would write it again
  // forever, so we give way.
  const sendsCopy = ledgerText(object) !== ledgerText(oldObject) && readLedger(object).state === 'foreign';
  const isCopiedOver = sendsCopy && edits.length > 0 && ledgerCopier(object, view)?.state === 'found';
  if (isCopiedOver || (request.mustYield && state !== 'unreadable')) {
    const stored = { object: oldObject, edits };
    const result = edited(yieldToWriter(object, stored, view));
    const held = result.edits.filter((edit) => isIntact(result.object, edit));
    return withFieldManagers({ ...planOf(result.object, []), edits: held }, stored);
  }
  const old = { object: withAcceptedLedger(oldObject, state, object, sendsCopy), edits };
  // Dropping an unreadable ledger is how a user starts afresh. No other ledger may take its place.
  if (state === 'unreadable' && ledgerText(object) !== undefined) {
    return withFieldManagers(planObject(withStoredLedger(object, oldObject), view, { request }), old);
  }
  return withFieldManagers(planUpdate(readUpdate(object, old, request), view), old);
}

/**
 * If the stored object has no valid ledger of its own, and the request has none or a controller's copy, there is
 * nothing to protect. The stored object is then given the request's ledger, so that the write seems not to change it.
 */
function withAcceptedLedger(
  oldObject: KubeObject,
  state: Ledger['state'],
  object: KubeObject,
  sendsCopy: boolean,
): KubeObject {
  const isAccepted = sendsCopy || ledgerText(object) === undefined;
  return state !== 'read' && isAccepted ? withStoredLedger(oldObject, object) : oldObject;
}

/**
 * A new object may come with a ledger, as a restored one does. If no policy wants one of its edits, this replica may
 * not have seen the policy yet, so the removal is left to the reconciler.
 *
 * Two things cannot wait. A stale owner reference could get the object garbage collected first. And an entry's `was`
 * may be forged, so it is restored now, with the requester's rights, and not later with ours.
 */
function planCreate(object: KubeObject, request: WriteRequest, view: ClusterView): Plan {
  const isDefaulted = hasDefaultedLabels(object);
  const options = { request, creating: true, withhold: isDefaulted ? withholdMetadata : undefined };
  const first = planObject(object, view, options);
  // Most controllers copy their ledger to a child only once, so ours normally replaces it. If this one copied it again,
  // our edits would be taken back, which for a template's label restarts the pods. So such an edit is not made.
  if (
    first.changes.some((change) => slotKind(change).isInPodTemplate) &&
    ledgerCopier(object, view)?.state === 'found'
  ) {
    return planObject(object, view, { ...options, keepsCopiedLedger: true });
  }
  const disputed = first.changes.filter((change) => canWait(change, object, view));
  const plan = disputed.length === 0 ? first : planObject(object, view, { ...options, keep: among(disputed) });
  return isDefaulted ? withDefaultedLabels(plan) : plan;
}

function canWait(change: Change, object: KubeObject, view: ClusterView): boolean {
  const { undoes, to, by } = change;
  if (undoes === undefined || slotKind(change).isReference) return false;
  if (to === undefined) return true;
  // Restoring a template's label would restart the pods, so that may wait if the policy is merely missing so far. The
  // entry may be forged, so this is only for a requester who could set the same value by creating a policy.
  const { namespace } = parseKey(undoes);
  const isAwaited = slotKind(change).isInPodTemplate && by === undoes && view.policies.get(undoes) === undefined;
  const own = view.kind(kindOf(object));
  if (!isAwaited || own === undefined || (namespace ?? object.metadata.namespace) !== object.metadata.namespace)
    return false;
  const kinds = policyKindsOf(view.policies.behaviours).filter(
    ({ namespaced }) => namespaced === (namespace !== undefined),
  );
  const rights = [
    { verb: 'patch', resource: own, namespace },
    ...kinds.map((resource) => ({ verb: 'create', resource, namespace })),
  ];
  return rights.map((access) => view.permits(access)).every(Boolean);
}

/** The steps are those of the diagram in docs/architecture.md. */
function planUpdate(read: Update, view: ClusterView): Plan {
  const update = forgetDropped(read);
  const revived = revivedEdits(update);
  const claimed = claimedEdits(update, revived);
  const planWithout = (undone: readonly Edit[]): Plan => {
    const carried = carryOver({ ...update, object: undoEdits(update.object, [...revived, ...undone]) }, view);
    return withVoidEntries(planKeepingDisputed(carried, update, view), carried, update);
  };
  // If the plan would not make a claimed edit again, the entry is forged, and its value is treated as the writer's own.
  const plan = planWithout(claimed);
  const isPlanned = amongEdits(plan.edits);
  const genuine = claimed.filter((edit) => isPlanned(edit) || addedByAdmission(update, edit));
  return genuine.length === claimed.length ? plan : planWithout(genuine);
}

/**
 * Plans the update, but keeps any edit that this replica would also take back from the stored object. Such an edit may
 * come from a policy that this replica has not seen yet, so the reconciler decides. An edit that is no longer wanted
 * because of this very write is taken back at once.
 */
function planKeepingDisputed(object: KubeObject, update: Update, view: ClusterView): Plan {
  const { oldObject, stored, request } = update;
  const ledger: Ledger | undefined = stored.length > 0 ? { state: 'read', edits: stored } : undefined;
  const options = { request, ledger, declared: declaredByWrite(update) };
  const plan = planObject(object, view, options);
  if (ledgerText(plan.object) === ledgerText(object)) return plan;
  const lost = missingFrom(plan, stored).filter((edit) => isIntact(object, edit));
  if (lost.length === 0) return plan;
  const storedPlan = planObject(oldObject, view, { request, ledger });
  const disputed = missingFrom(storedPlan, lost);
  return disputed.length === 0 ? plan : planObject(object, view, { ...options, keep: among(disputed) });
}

/**
 * Keeps the ledger entries of edits that the writer has undone by hand, until the reconciler drops them. If the API
 * server called the webhook again and saw a changed ledger, it would look like a replacement, and the edits would
 * return.
 */
function withVoidEntries(plan: Plan, carried: KubeObject, { oldObject, stored, request }: Update): Plan {
  const wasUndone = (edit: Edit): boolean => isIntact(oldObject, edit) && readSlot(carried, edit) === edit.was;
  const planned = slotFinder(plan.edits);
  const entries = stored.filter((edit) => wasUndone(edit) && !isIntact(plan.object, edit) && !planned(edit));
  if (entries.length === 0 || request.fieldManager === FIELD_MANAGER) return plan;
  const object = withLedger(plan.object, [...plan.edits, ...entries]);
  return exceedsAnnotationLimit(object) ? plan : { ...plan, object };
}

/** Removes all field managers from the keys that we have set or removed, so that no later apply conflicts on them. */
function withFieldManagers(plan: Plan, old: Edited | undefined): Plan {
  const removed = plan.changes.filter(({ to }) => to === undefined);
  const slots = plan.edits.length > 0 ? [LEDGER_SLOT, ...plan.edits, ...removed] : removed;
  const released = releaseFields(withStandIns(plan, old), slots);
  return { ...plan, object: old && slots.length > 0 ? withStoredTimes(released, old.object) : released };
}

function missingFrom(plan: Plan, edits: readonly Edit[]): Edit[] {
  const isPlanned = amongEdits(plan.edits);
  return edits.filter((edit) => !isPlanned(edit));
}

function among(slots: readonly Slot[]): PlanOptions['keep'] {
  const find = slotFinder(slots);
  return ({ at, key, path }) => at !== undefined && key !== undefined && find({ at, key, path }) !== undefined;
}
