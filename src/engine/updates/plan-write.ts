/** Planning a write at admission, where the request's ledger is only a claim and this replica's policies may lag. */
import { kindOf } from '../../model/kinds.js';
import { FIELD_MANAGER } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import type { WriteRequest } from '../contract/behaviour.js';
import type { ClusterView } from '../contract/view.js';
import { companionMarkOf } from '../ledger/companions.js';
import { declaredIn, type Declared } from '../ledger/declared.js';
import {
  bySlot,
  formatLedger,
  isIntact,
  LEDGER_SLOT,
  ledgerText,
  readLedger,
  sameEdit,
  undoEdits,
  type Edit,
} from '../ledger/ledger.js';
import { releaseFields, withStoredTimes } from '../ledger/managed-fields.js';
import { readSlot, writeSlot } from '../ledger/slot.js';
import { exceedsAnnotationLimit } from '../planning/annotation-limit.js';
import { planObject, type Plan, type PlanOptions } from '../planning/plan.js';
import { exemptionOf } from '../planning/subject.js';
import { addedByAdmission, carryOver, claimedEdits, revivedEdits, withStoredLedger } from './carry-over.js';
import { forgetDropped, withStandIns } from './stand-ins.js';

export function planWrite(object: KubeObject, request: WriteRequest, view: ClusterView): Plan {
  const { oldObject } = request;
  if (exemptionOf(object, kindOf(object), view.settings) !== undefined || companionMarkOf(oldObject ?? object)) {
    return planObject(object, view, { request });
  }
  const plan =
    oldObject === undefined ? planCreate(object, request, view) : planAfterDrops(object, oldObject, request, view);
  const ours = plan.edits.length > 0 ? [LEDGER_SLOT, ...plan.edits] : [];
  const changed = plan.changes.filter(({ to }) => to === undefined);
  const released = releaseFields(withStandIns(plan.object, oldObject), [...ours, ...changed]);
  const isEdited = ours.length > 0 || changed.length > 0;
  return { ...plan, object: oldObject && isEdited ? withStoredTimes(released, oldObject) : released };
}

function planCreate(object: KubeObject, request: WriteRequest, view: ClusterView): Plan {
  const options = { request, creating: true };
  const plan = planObject(object, view, options);
  // A stale owner reference cannot wait for the reconciler: the garbage collector would come first.
  // Nor can a recorded value: the request's ledger is its author's, and must not make us write for them later.
  const reverted = plan.changes.filter(
    ({ undoes, at, to }) => undoes !== undefined && at !== 'owner' && to === undefined,
  );
  if (reverted.length === 0) return plan;
  const disputed = readLedger(object).edits.filter((edit) => reverted.some((change) => bySlot(change, edit) === 0));
  return planObject(object, view, { ...options, keep: among(disputed) });
}

function planAfterDrops(object: KubeObject, oldObject: KubeObject, request: WriteRequest, view: ClusterView): Plan {
  const stored = forgetDropped(oldObject, object, request.fieldManager);
  const carriesLedger = ledgerText(object) === ledgerText(oldObject);
  return planUpdate(carriesLedger ? withStoredLedger(object, stored) : object, stored, request, view);
}

function planUpdate(object: KubeObject, oldObject: KubeObject, request: WriteRequest, view: ClusterView): Plan {
  const stored = readLedger(oldObject);
  const options = { request, declared: declaredByWrite(object, request) };
  if (stored.state === 'unreadable') {
    // Dropping it is how a user starts afresh. Nothing else may take its place.
    return planObject(ledgerText(object) === undefined ? object : withStoredLedger(object, oldObject), view, options);
  }

  const revived = revivedEdits(object, oldObject, stored.edits);
  const planWithout = (undone: readonly Edit[]): Plan => {
    const carried = carryOver(undoEdits(object, [...revived, ...undone]), oldObject, stored.edits, request, view);
    const plan = planKeepingDisputed(carried, oldObject, view, options);
    if (request.fieldManager === FIELD_MANAGER) return plan;
    const removed = stored.edits.filter((edit) => isIntact(oldObject, edit) && readSlot(carried, edit) === edit.was);
    return withVoidEntries(plan, removed);
  };
  const claimed = claimedEdits(object, oldObject, [...stored.edits, ...revived]);
  const plan = planWithout(claimed);
  const genuine = claimed.filter(
    (edit) => plan.edits.some((planned) => sameEdit(planned, edit)) || addedByAdmission(object, oldObject, edit),
  );
  return genuine.length === claimed.length ? plan : planWithout(genuine);
}

/**
 * The entries of edits that the writer has undone by hand stay until the reconciler drops them. Without them, a
 * reinvocation would take the write for a replacement, and put those edits back.
 */
function withVoidEntries(plan: Plan, removed: readonly Edit[]): Plan {
  const entries = removed.filter(
    (edit) => !isIntact(plan.object, edit) && !plan.edits.some((planned) => bySlot(planned, edit) === 0),
  );
  if (entries.length === 0) return plan;
  const object = writeSlot(plan.object, LEDGER_SLOT, formatLedger(kindOf(plan.object), [...plan.edits, ...entries]));
  return exceedsAnnotationLimit(object) ? plan : { ...plan, object };
}

/**
 * `kubectl replace` leaves no record of its manifest, but the request is that manifest. The keys that its ledger
 * lists are not: they come from an export, or from our own first pass.
 */
function declaredByWrite(object: KubeObject, { fieldManager }: WriteRequest): Declared {
  const declared = declaredIn(object);
  if (fieldManager !== 'kubectl-replace') return declared;
  const { state, edits } = readLedger(object);
  if (state !== 'none' && state !== 'read') return declared;
  return (slot, value) =>
    slot.at === 'owner' || edits.some((edit) => bySlot(edit, slot) === 0)
      ? declared(slot, value)
      : readSlot(object, slot) === value;
}

/**
 * An edit that this replica would also take back from the stored object may be the work of a policy that it has not
 * seen yet, so that is left to the reconciler. One that only this write undoes is taken back at once.
 */
function planKeepingDisputed(object: KubeObject, oldObject: KubeObject, view: ClusterView, options: PlanOptions): Plan {
  const plan = planObject(object, view, options);
  const survives = (edit: Edit, { edits }: Plan): boolean => edits.some((planned) => sameEdit(planned, edit));
  if (ledgerText(plan.object) === ledgerText(object)) return plan;
  const lost = readLedger(object).edits.filter((edit) => isIntact(object, edit) && !survives(edit, plan));
  if (lost.length === 0) return plan;
  const storedPlan = planObject(oldObject, view, { request: options.request });
  const disputed = lost.filter((edit) => !survives(edit, storedPlan));
  return disputed.length === 0 ? plan : planObject(object, view, { ...options, keep: among(disputed) });
}

function among(edits: readonly Edit[]): PlanOptions['keep'] {
  return ({ at, key, path }) => edits.some((edit) => edit.at === at && edit.key === key && edit.path === path);
}
