/** The first steps of an UPDATE: parse its two ledgers, and sort out what the request's ledger claims. */
import { sameJson, valueAt } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { FIELD_MANAGER } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import type { Update, WriteRequest } from '../contract/subject.js';
import { declaredIn, type Declared } from '../ledger/declared.js';
import { amongEdits, isIntact, LEDGER_SLOT, ledgerText, readLedger, type Edited } from '../ledger/ledger.js';
import { manages } from '../ledger/managed-fields.js';
import type { Edit, Slot } from '../ledger/slot-kind.js';
import { readSlot, slotFinder, slotKind, writeSlot } from '../ledger/slot.js';

export function readUpdate(object: KubeObject, old: Edited, request: WriteRequest): Update {
  const { object: oldObject, edits: stored } = old;
  const changesLedger = ledgerText(object) !== ledgerText(oldObject);
  const template = ['spec', 'template'];
  return {
    request,
    object,
    oldObject,
    stored,
    sent: changesLedger ? readLedger(object).edits : stored,
    changesLedger,
    replaces: changesLedger && request.fieldManager !== FIELD_MANAGER,
    mayRollBack:
      changesLedger &&
      kindOf(object) === 'Deployment' &&
      !sameJson(valueAt(object, template), valueAt(oldObject, template)),
  };
}

/** The request with the stored ledger in place of its own. It is the same object if the two agree. */
export function withStoredLedger(object: KubeObject, oldObject: KubeObject): KubeObject {
  const stored = ledgerText(oldObject);
  return ledgerText(object) === stored ? object : writeSlot(object, LEDGER_SLOT, stored);
}

/** The entries of a changed ledger whose values the request has too. The ownership behaviour handles owner entries. */
function sentEdits({ object, sent, changesLedger }: Update): Edit[] {
  return changesLedger ? sent.filter((edit) => !slotKind(edit).isReference && isIntact(object, edit)) : [];
}

/**
 * Old edits of ours that a rollback or an old export brings back, together with the ledger that recorded them. The
 * stored object lacks these values, so undoing them touches only keys that the request changes anyway.
 */
export function revivedEdits(update: Update): Edit[] {
  const { oldObject, stored, mayRollBack } = update;
  const storedEdit = slotFinder(stored);
  const isOutdated = (edit: Edit): boolean => storedEdit(edit)?.by === edit.by;
  return sentEdits(update).filter((edit) => !isIntact(oldObject, edit) && (mayRollBack || isOutdated(edit)));
}

/**
 * Entries that only the request's ledger has. The API server calls us again after another webhook's patch, so they may
 * come from our own first call. If the ledger has a field manager, the writer sent them, and they are ignored.
 */
export function claimedEdits(update: Update, revived: readonly Edit[]): Edit[] {
  const [isStored, isRevived] = [amongEdits(update.stored), amongEdits(revived)];
  const claimed = sentEdits(update).filter((edit) => !isStored(edit) && !isRevived(edit));
  return claimed.length > 0 && hasManager(update.object, LEDGER_SLOT) ? [] : claimed;
}

/**
 * The API server gives a manager to whatever the requester changes, so a changed value with none came from admission.
 */
export function addedByAdmission({ object, oldObject }: Update, edit: Edit): boolean {
  return Boolean(object.metadata.managedFields?.length) && !isIntact(oldObject, edit) && !hasManager(object, edit);
}

function hasManager(object: KubeObject, slot: Slot): boolean {
  return object.metadata.managedFields?.some((entry) => manages(entry, slot)) === true;
}

/**
 * Returns a test of what the user declares in this write. `kubectl replace` records no manifest, so the request itself
 * counts as one, except for the keys in its ledger. Those come from an export or from our own first call.
 */
export function declaredByWrite({ object, sent, request }: Update): Declared {
  const declared = declaredIn(object);
  const isManifest = request.fieldManager === 'kubectl-replace' && ['none', 'read'].includes(readLedger(object).state);
  if (!isManifest) return declared;
  const sentEdit = slotFinder(sent);
  return (slot, value) =>
    slotKind(slot).isReference || sentEdit(slot) ? declared(slot, value) : readSlot(object, slot) === value;
}
