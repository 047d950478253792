/** What becomes of our owner references when a writer replaces the object. */
import type { CarryOverRules } from '../../engine/contract/behaviour.js';
import { isOwnerAlive, mayChangeOwners } from '../../engine/contract/lookups.js';
import type { Update } from '../../engine/contract/subject.js';
import { isIntact, undoEdits } from '../../engine/ledger/ledger.js';
import { isOwnerEdit, referenceIn } from '../../engine/ledger/owner-slots.js';
import type { Edit } from '../../engine/ledger/slot-kind.js';
import { hasSlot, readSlot, sameSlot, writeSlot } from '../../engine/ledger/slot.js';
import { sameJson } from '../../model/json.js';
import { OWNER_ANNOTATION } from '../../model/names.js';
import { withOwnerReferences, type KubeObject } from '../../model/objects.js';
import { OWNER_SLOT } from './policy.js';

export const carryOver: CarryOverRules = {
  before(update) {
    if (!update.replaces) return update;
    const { oldObject, stored, sent, mayRollBack } = update;
    const stale = sent.filter((edit) => isStale(edit, update));
    let object = undoEdits(update.object, stale);
    // A rollback brings old annotations back. It must not return the object to an owner that the user has removed.
    if (mayRollBack && sent.some((edit) => edit.by === OWNER_ANNOTATION && !hasSlot(stored, edit))) {
      object = writeSlot(object, OWNER_SLOT, readSlot(oldObject, OWNER_SLOT));
    }
    return { ...update, object, sent: sent.filter((edit) => !stale.includes(edit)) };
  },

  // The garbage collector orphans a child by removing its reference to an owner that is being deleted, so that is not
  // put back. A writer who may not delete the child is not the collector, and would be refused if it were not put back.
  allows: (edit, draft, view) =>
    !isOwnerEdit(edit) ||
    isOwnerAlive(view, draft.object, referenceIn(edit)) !== false ||
    !mayChangeOwners(view, draft.object),

  after: (result, update) => withStoredOrder(withOneController(result, update.stored), update),
};

/** An old export can bring back a reference of ours that has since changed, or whose owner has been re-created. */
function isStale(edit: Edit, { object, oldObject, stored }: Update): boolean {
  if (!isOwnerEdit(edit) || !isIntact(object, edit)) return false;
  const hasChanged = stored.some(
    (entry) => sameSlot(entry, edit) && entry.set !== edit.set && isIntact(oldObject, entry),
  );
  return hasChanged || readSlot(oldObject, edit) === undefined;
}

/**
 * The API server refuses an object with two controllers, so ours gives way to the writer's, even while it is paused.
 */
function withOneController(object: KubeObject, stored: readonly Edit[]): KubeObject {
  const controllers = object.metadata.ownerReferences?.filter(({ controller }) => controller) ?? [];
  if (controllers.length < 2) return object;
  return undoEdits(
    object,
    stored.filter((edit) => isOwnerEdit(edit) && isIntact(object, edit) && referenceIn(edit).controller),
  );
}

/** OwnerReferencesPermissionEnforcement treats reordered references as a change, which needs the delete verb. */
function withStoredOrder(result: KubeObject, { object, oldObject }: Update): KubeObject {
  if (result.metadata.ownerReferences === object.metadata.ownerReferences) return result;
  const references = result.metadata.ownerReferences ?? [];
  const before = oldObject.metadata.ownerReferences ?? [];
  const same =
    before.length === references.length && before.every((old) => references.some((kept) => sameJson(old, kept)));
  return same ? withOwnerReferences(result, before) : result;
}
