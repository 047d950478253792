/**
 * Server-side apply conflicts on a field that another manager holds with another value. So nobody may hold a field
 * whose value is ours: not we, and not the user whose value we replaced.
 */
import { isEmpty, isMap, own, sameJson, valueAt, withKey, type JsonMap } from '../../model/json.js';
import { FIELD_MANAGER } from '../../model/names.js';
import { withMetadata, type KubeObject, type ManagedFieldsEntry } from '../../model/objects.js';
import type { Slot } from './slot-kind.js';
import { slotKind } from './slot.js';

function fieldPath(slot: Slot): string[] {
  const kind = slotKind(slot);
  return [...kind.parentPath(slot).map((step) => `f:${step}`), kind.fieldName(slot)];
}

export function manages(entry: ManagedFieldsEntry, slot: Slot): boolean {
  return valueAt(entry.fieldsV1, fieldPath(slot)) !== undefined;
}

export function withField(entry: ManagedFieldsEntry, slot: Slot): ManagedFieldsEntry {
  return manages(entry, slot) ? entry : { ...entry, fieldsV1: including(entry.fieldsV1, fieldPath(slot)) };
}

export function hasOurManager(object: KubeObject): boolean {
  return object.metadata.managedFields?.some(({ manager }) => manager === FIELD_MANAGER) === true;
}

/** The object with our manager gone, and with no manager on any of `slots`. */
export function releaseFields(object: KubeObject, slots: readonly Slot[]): KubeObject {
  const entries = object.metadata.managedFields;
  if (!entries?.some((entry) => entry.manager === FIELD_MANAGER || slots.some((slot) => manages(entry, slot)))) {
    return object;
  }
  const kept = entries.flatMap((entry) => {
    if (entry.manager === FIELD_MANAGER) return [];
    const held = slots.filter((slot) => manages(entry, slot));
    if (held.length === 0) return [entry];
    const fieldsV1 = held.reduce((fields, slot) => without(fields, fieldPath(slot)), entry.fieldsV1);
    return fieldsV1 === undefined ? [] : [{ ...entry, fieldsV1 }];
  });
  const placeholder = { ...PLACEHOLDER, apiVersion: object.apiVersion };
  return withMetadata(object, 'managedFields', kept.length > 0 ? kept : [placeholder]);
}

/**
 * The API server stamps the writer's entry and sorts the list by time before we put our values back. For a write
 * that then changes nothing, the new order alone would make a new resourceVersion.
 */
export function withStoredTimes(object: KubeObject, oldObject: KubeObject): KubeObject {
  const { managedFields: entries = [] } = object.metadata;
  const { managedFields: stored = [] } = oldObject.metadata;
  const isRestamped =
    entries.length === stored.length &&
    !sameJson(entries, stored) &&
    sameJson(contentOf(object), contentOf(oldObject)) &&
    entries.every((entry) => stored.some((old) => sameJson({ ...old, time: '' }, { ...entry, time: '' })));
  return isRestamped ? withMetadata(object, 'managedFields', stored) : object;
}

/** The parts of an object that a write to its main resource can change. */
function contentOf(object: KubeObject): JsonMap {
  const { labels = {}, annotations = {}, ownerReferences = [], finalizers = [] } = object.metadata;

  return { ...object, status: {}, metadata: { labels, annotations, ownerReferences, finalizers } };
}

/** With no entry at all, the next apply would give every field, ours too, to a manager named `before-first-apply`. */
const PLACEHOLDER: ManagedFieldsEntry = {
  manager: `${FIELD_MANAGER}-placeholder`,
  operation: 'Update',
  fieldsType: 'FieldsV1',
  fieldsV1: { 'f:metadata': { 'f:annotations': {} } },
};

/** In a field set, `{}` is a member with no children, and "." marks a member that has some. */
function without(fields: unknown, [step, ...rest]: readonly string[]): unknown {
  if (step === undefined || !isMap(fields)) return undefined;
  const remaining = withKey(fields, step, without(own(fields, step), rest));
  if (isEmpty(remaining)) return undefined;
  return isEmpty(withKey<unknown>(remaining, '.', undefined)) ? {} : remaining;
}

function including(fields: unknown, [step, ...rest]: readonly string[]): JsonMap {
  if (step === undefined) return {};
  const present = isMap(fields) ? fields : {};
  const member = isMap(fields) && isEmpty(fields) ? { '.': {} } : present;
  return withKey<unknown>(member, step, including(own(present, step), rest));
}
