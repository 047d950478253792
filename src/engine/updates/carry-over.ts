/** Which of our edits an UPDATE still holds, given the stored object and a request whose ledger is only a claim. */
import { sameJson, valueAt } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { FIELD_MANAGER, OWNER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { isOwnerAlive, mayChangeOwners } from '../../model/workloads.js';
import type { WriteRequest } from '../contract/behaviour.js';
import type { ClusterView } from '../contract/view.js';
import { declaredIn } from '../ledger/declared.js';
import {
  bySlot,
  isIntact,
  LEDGER_SLOT,
  ledgerText,
  readLedger,
  sameEdit,
  undoEdits,
  type Edit,
} from '../ledger/ledger.js';
import { manages } from '../ledger/managed-fields.js';
import { decodeReference, missingMaps, readSlot, withOwnerReferences, writeSlot } from '../ledger/slot.js';

export const OWNER_SLOT = { at: 'annotation', key: OWNER_ANNOTATION } as const;

/** A write through `/status` can change annotations, and must not change the ledger. */
export function withStoredLedger(object: KubeObject, oldObject: KubeObject): KubeObject {
  const stored = ledgerText(oldObject);
  return ledgerText(object) === stored ? object : writeSlot(object, LEDGER_SLOT, stored);
}

/** `kubectl rollout undo` sets a Deployment's template, and all its annotations, to those of an old ReplicaSet. */
function mayRollBack(object: KubeObject, oldObject: KubeObject): boolean {
  const template = ['spec', 'template'];
  return kindOf(object) === 'Deployment' && !sameJson(valueAt(object, template), valueAt(oldObject, template));
}

/**
 * Past edits of ours that a rollback or an old export brings back, with the ledger of their time. Undoing them changes
 * only what this very request would have changed.
 */
export function revivedEdits(object: KubeObject, oldObject: KubeObject, stored: readonly Edit[]): Edit[] {
  if (ledgerText(object) === ledgerText(oldObject)) return [];
  const rollsBack = mayRollBack(object, oldObject);
  const isOutdated = (edit: Edit): boolean => stored.some((entry) => bySlot(entry, edit) === 0 && entry.by === edit.by);
  return readLedger(object).edits.filter(
    (edit) =>
      edit.at !== 'owner' && isIntact(object, edit) && !isIntact(oldObject, edit) && (rollsBack || isOutdated(edit)),
  );
}

/** Entries that the request has and the stored ledger lacks: those of our own first pass, or forgeries. */
export function claimedEdits(object: KubeObject, oldObject: KubeObject, stored: readonly Edit[]): Edit[] {
  if (ledgerText(object) === ledgerText(oldObject)) return [];
  if (object.metadata.managedFields?.some((entry) => manages(entry, LEDGER_SLOT))) return [];
  return readLedger(object).edits.filter(
    (edit) => edit.at !== 'owner' && isIntact(object, edit) && !stored.some((old) => sameEdit(old, edit)),
  );
}

/** The API server gives a manager to whatever the requester changes, so a changed value with none came from admission. */
export function addedByAdmission(object: KubeObject, oldObject: KubeObject, edit: Edit): boolean {
  const { managedFields = [] } = object.metadata;
  return managedFields.length > 0 && !isIntact(oldObject, edit) && !managedFields.some((entry) => manages(entry, edit));
}

/**
 * The request with the stored ledger. A writer that replaces the object without knowing of our edits has not asked
 * for their removal, so they are put back; so are those on a Job's template, which may not change.
 */
export function carryOver(
  object: KubeObject,
  oldObject: KubeObject,
  stored: readonly Edit[],
  request: WriteRequest,
  view: ClusterView,
): KubeObject {
  const replaced = ledgerText(object) !== ledgerText(oldObject) && request.fieldManager !== FIELD_MANAGER;
  const isJob = kindOf(object) === 'Job';
  const stale = replaced ? staleOwners(object, oldObject, stored) : [];
  let result = undoEdits(object, stale);
  // A rollback must not hand the object to an owner that the user has since taken it from.
  const revivesOwner = (): boolean =>
    readLedger(object).edits.some(
      (edit) => edit.by === OWNER_ANNOTATION && !stored.some((entry) => bySlot(entry, edit) === 0),
    );
  if (replaced && mayRollBack(object, oldObject) && revivesOwner()) {
    result = writeSlot(result, OWNER_SLOT, readSlot(oldObject, OWNER_SLOT));
  }
  const known = replaced
    ? readLedger(object).edits.filter((edit) => !stale.some((old) => sameEdit(old, edit)))
    : stored;
  for (const edit of stored) {
    const overlooked = !known.some((entry) => bySlot(entry, edit) === 0);
    // Applying an unchanged manifest again must not undo what a paused policy keeps.
    const reapplied = edit.was !== undefined && view.policies.isFrozen(edit.by) && declaredIn(object)(edit, edit.was);
    const comesBack = (overlooked || reapplied || (isJob && edit.at === 'template')) && isIntact(oldObject, edit);
    if (comesBack && readSlot(result, edit) === edit.was && canComeBack(result, edit, view)) {
      result = writeSlot(result, edit, edit.set);
    }
  }
  return withStoredLedger(withOwnersInOrder(withOneController(result, stored), object, oldObject), oldObject);
}

function canComeBack(object: KubeObject, edit: Edit, view: ClusterView): boolean {
  if (edit.at === 'template') return missingMaps(object, edit) <= (edit.made ?? 0);
  if (edit.at !== 'owner') return true;
  // The garbage collector orphans a child by removing the reference, which must then stay removed.
  // A writer who may not delete the object is not the collector, and would be refused for the removal.
  return isOwnerAlive(view, object, decodeReference(edit.key, edit.set)) !== false || !mayChangeOwners(view, object);
}

/** An old export can bring back a reference of ours that has since changed, or whose owner has been re-created. */
function staleOwners(object: KubeObject, oldObject: KubeObject, stored: readonly Edit[]): Edit[] {
  const isOutdated = (edit: Edit): boolean =>
    readSlot(oldObject, edit) === undefined ||
    stored.some((entry) => bySlot(entry, edit) === 0 && entry.set !== edit.set && isIntact(oldObject, entry));
  return readLedger(object).edits.filter((edit) => edit.at === 'owner' && isIntact(object, edit) && isOutdated(edit));
}

/** Two controllers are invalid, so ours gives way to the writer's, even while its claim is paused. */
function withOneController(object: KubeObject, stored: readonly Edit[]): KubeObject {
  const controllers = object.metadata.ownerReferences?.filter(({ controller }) => controller) ?? [];
  if (controllers.length < 2) return object;
  const ours = stored.filter(
    (edit) => edit.at === 'owner' && isIntact(object, edit) && controllers.some(({ uid }) => uid === edit.key),
  );
  return undoEdits(object, ours);
}

/** A mere change of order needs the right to delete the object. */
function withOwnersInOrder(result: KubeObject, requested: KubeObject, oldObject: KubeObject): KubeObject {
  if (result.metadata.ownerReferences === requested.metadata.ownerReferences) return result;
  const references = result.metadata.ownerReferences ?? [];
  const before = oldObject.metadata.ownerReferences ?? [];
  const same =
    before.length === references.length && before.every((old) => references.some((kept) => sameJson(old, kept)));
  return same ? withOwnerReferences(result, before) : result;
}
