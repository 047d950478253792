/**
 * When we overwrite a value, its field manager must lose the field, or its next apply would conflict. It gets a
 * stand-in field instead, such as `f:chaperone.dev/overwritten:team`, which is not a valid key on any object.
 *
 * A server-side apply replaces all of its manager's fields. So if the stand-in disappears and the manager does not get
 * the real field, its manifest no longer has the key.
 */
import { FIELD_MANAGER, KEY_PREFIX } from '../../model/names.js';
import { withMetadata, type KubeObject, type ManagedFieldsEntry } from '../../model/objects.js';
import type { Update } from '../contract/subject.js';
import { isIntact, withLedger, type Edited } from '../ledger/ledger.js';
import { manages, releaseFields, withFields } from '../ledger/managed-fields.js';
import type { Edit, Slot } from '../ledger/slot-kind.js';
import { readSlot, slotFinder } from '../ledger/slot.js';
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

/**
 * Forgets the overwritten values that this write's manifest no longer declares, so that they do not come back on undo.
 */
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

/**
 * Gives a stand-in to the managers of each value that `planned` overwrites. Where it restores a value, the holders of
 * the stand-in get the real field back.
 */
export function withStandIns(planned: Edited, old: Edited | undefined): KubeObject {
  const oldObject = old?.object;
  const before = old ? overwritesOn(old) : [];
  const after = overwritesOn(planned);
  if (before.length + after.length === 0) return planned.object;
  const { object } = planned;
  const [earlier, still] = [slotFinder(before), slotFinder(after)];
  const grants: Grant[] = [];
  const reassigned: Slot[] = [];
  for (const edit of after) {
    const isKnown = earlier(edit)?.was === edit.was;
    // In a write by the reconciler, the API server has already taken the field from its managers, so read the old
    // object.
    const displaced = oldObject && readSlot(oldObject, edit) === edit.was ? holders(oldObject, edit) : [];
    // In Kubernetes, repeating an unchanged value makes a manager a co-owner only in an apply. Stand-ins do the same.
    const writers = holders(object, edit).filter(({ operation }) => !isKnown || operation === 'Apply');
    const owners = [...displaced, ...writers];
    if (!isKnown && owners.length > 0) reassigned.push(standInFor(edit));
    for (const owner of owners) grants.push([owner, standInFor(edit)]);
  }
  const ended = before.filter((edit) => !still(edit));
  for (const edit of ended) {
    if (readSlot(object, edit) === edit.was)
      for (const owner of holders(object, standInFor(edit))) grants.push([owner, edit]);
  }
  return release(grant(release(object, reassigned), grants), ended.map(standInFor));
}

/** The object with these fields held by whoever held them before the write, and by nobody else. */
export function withEarlierManagers(object: KubeObject, oldObject: KubeObject, slots: readonly Slot[]): KubeObject {
  const grants = slots.flatMap((slot) => holders(oldObject, slot).map((owner): Grant => [owner, slot]));
  return grant(release(object, slots), grants);
}

/**
 * The reconciler sometimes changes an annotation without a ledger entry, as when an expiry restores an earlier value.
 * That value is the user's, so its field managers are kept. Otherwise removing it from the manifest would not delete
 * it.
 */
export function withUsersManagers(planned: Edited, old: Edited): KubeObject {
  const isOurs = slotFinder([...planned.edits, ...old.edits]);
  const changed = Object.entries(planned.object.metadata.annotations ?? {})
    .filter(([key, value]) => !key.startsWith(KEY_PREFIX) && old.object.metadata.annotations?.[key] !== value)
    .map(([key]): Slot => ({ at: 'annotation', key }))
    .filter((slot) => !isOurs(slot) && holders(old.object, slot).length > 0);
  return withEarlierManagers(planned.object, old.object, changed);
}

type Grant = readonly [owner: ManagedFieldsEntry, slot: Slot];

function release(object: KubeObject, slots: readonly Slot[]): KubeObject {
  return slots.length === 0 ? object : releaseFields(object, slots);
}

function grant(object: KubeObject, grants: readonly Grant[]): KubeObject {
  if (grants.length === 0) return object;
  const entries = [...(object.metadata.managedFields ?? [])];
  for (const owner of new Set(grants.map(([each]) => each))) {
    const slots = grants.filter(([each]) => each === owner).map(([, slot]) => slot);
    const index = entries.findIndex((entry) => sameManager(entry, owner));
    // The manager's entry may have been removed along with its last field, and is then created again.
    entries[index < 0 ? entries.length : index] = withFields(
      entries[index] ?? { ...owner, fieldsV1: undefined },
      slots,
    );
  }
  return withMetadata(object, 'managedFields', entries);
}

function sameManager(a: ManagedFieldsEntry, b: ManagedFieldsEntry): boolean {
  const sameVersion = a.operation === 'Apply' || a.apiVersion === b.apiVersion;
  return a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource && sameVersion;
}
