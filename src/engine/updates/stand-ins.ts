/**
 * A manager whose value we overwrite loses the field, or its next apply could conflict. It holds a stand-in instead:
 * a key beside the real one, which no object can have. Each server-side apply replaces its manager's whole field set,
 * so a stand-in that goes while the real key does not come back proves that the manifest has dropped the key.
 */
import { FIELD_MANAGER } from '../../model/names.js';
import { withMetadata, type KubeObject, type ManagedFieldsEntry } from '../../model/objects.js';
import type { Update } from '../contract/subject.js';
import { isIntact, withLedger, type Edited } from '../ledger/ledger.js';
import { manages, releaseFields, withField } from '../ledger/managed-fields.js';
import type { Edit, Slot } from '../ledger/slot-kind.js';
import { hasSlot, readSlot, sameSlot } from '../ledger/slot.js';
import { readUpdate } from './read-update.js';

function standInFor({ at, path, key }: Slot): Slot {
  return { at, path, key: `chaperone.dev/overwritten:${key}` };
}

function holders(object: KubeObject, slot: Slot): ManagedFieldsEntry[] {
  return (
    object.metadata.managedFields?.filter((entry) => entry.manager !== FIELD_MANAGER && manages(entry, slot)) ?? []
  );
}

function overwritesOn({ object, edits }: Edited): Edit[] {
  return edits.filter((edit) => edit.was !== undefined && isIntact(object, edit));
}

/** Forgets the overwritten values that this write's manifest no longer declares, so that they do not come back on undo. */
export function forgetDropped(update: Update): Update {
  const { object, oldObject, stored, request } = update;
  // A request that resets managedFields proves nothing.
  if (!object.metadata.managedFields?.length) return update;
  const dropped = overwritesOn({ object: oldObject, edits: stored }).filter(
    (edit) =>
      holders(oldObject, standInFor(edit)).some(
        ({ manager, operation }) => operation === 'Apply' && manager === request.fieldManager,
      ) &&
      isIntact(object, edit) &&
      [edit, standInFor(edit)].every((slot) => holders(object, slot).length === 0),
  );
  if (dropped.length === 0) return update;
  const edits = stored.map((edit) => (dropped.includes(edit) ? { ...edit, was: undefined } : edit));
  const old = { object: withLedger(oldObject, edits), edits };
  return readUpdate(update.changesLedger ? object : withLedger(object, edits), old, request);
}

/** Hands out stand-ins for the values that `planned` overwrites, and trades them back for those that it restores. */
export function withStandIns(planned: Edited, old: Edited | undefined): KubeObject {
  const oldObject = old?.object;
  const before = old ? overwritesOn(old) : [];
  const after = overwritesOn(planned);
  let result = planned.object;
  for (const edit of after) {
    const isKnown = before.some((known) => sameSlot(known, edit) && known.was === edit.was);
    // The API server has already taken the field from them when the write is the reconciler's.
    const displaced = oldObject && readSlot(oldObject, edit) === edit.was ? holders(oldObject, edit) : [];
    // Writing a value again wins a share of its field only in an apply.
    const writers = holders(result, edit).filter(({ operation }) => !isKnown || operation === 'Apply');
    const owners = [...displaced, ...writers];
    if (!isKnown && owners.length > 0) result = releaseFields(result, [standInFor(edit)]);
    result = grant(result, owners, standInFor(edit));
  }
  for (const edit of before) {
    if (hasSlot(after, edit)) continue;
    if (readSlot(result, edit) === edit.was) result = grant(result, holders(result, standInFor(edit)), edit);
    result = releaseFields(result, [standInFor(edit)]);
  }
  return result;
}

function grant(object: KubeObject, owners: readonly ManagedFieldsEntry[], slot: Slot): KubeObject {
  if (owners.length === 0) return object;
  const entries = [...(object.metadata.managedFields ?? [])];
  for (const owner of owners) {
    const index = entries.findIndex((entry) => sameManager(entry, owner));
    // An entry goes with its last field.
    entries[index < 0 ? entries.length : index] = withField(entries[index] ?? { ...owner, fieldsV1: undefined }, slot);
  }
  return withMetadata(object, 'managedFields', entries);
}

function sameManager(a: ManagedFieldsEntry, b: ManagedFieldsEntry): boolean {
  const sameVersion = a.operation === 'Apply' || a.apiVersion === b.apiVersion;
  return a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource && sameVersion;
}
