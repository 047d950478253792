/**
 * Server-side apply reports a conflict if another manager holds a field with a different value. So a field whose value
 * is ours must have no manager: neither Chaperone, nor the user whose value we replaced.
 */
import { isEmpty, isMap, own, sameJson, valueAt, withKeys, type JsonMap } from '../../model/json.js';
import { memoized } from '../../model/multimap.js';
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

/** Returns a test of whether any of the entries manages a slot. Thousands of slots and entries cost only their sum. */
export function managedByAny(entries: readonly ManagedFieldsEntry[]): (slot: Slot) => boolean {
  if (entries.length <= FEW_ENTRIES) return (slot) => entries.some((entry) => manages(entry, slot));
  const root: Union = { sets: entries.map(({ fieldsV1 }) => fieldsV1) };
  return (slot) =>
    fieldPath(slot).reduce<Union | undefined>((at, step) => at && stepsOf(at).get(step), root) !== undefined;
}

const FEW_ENTRIES = 8;

/** What several field sets hold at one path. The next level is merged when it is first needed. */
interface Union {
  readonly sets: unknown[];
  steps?: Map<string, Union>;
}

function stepsOf(union: Union): Map<string, Union> {
  if (union.steps !== undefined) return union.steps;
  const steps = new Map<string, Union>();
  for (const set of union.sets.filter(isMap))
    for (const step in set) memoized(steps, step, (): Union => ({ sets: [] })).sets.push(set[step]);
  return (union.steps = steps);
}

export function withFields(entry: ManagedFieldsEntry, slots: readonly Slot[]): ManagedFieldsEntry {
  const missing = slots.filter((slot) => !manages(entry, slot));
  return missing.length === 0 ? entry : { ...entry, fieldsV1: including(entry.fieldsV1, missing.map(fieldPath)) };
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
    const fieldsV1 = without(entry.fieldsV1, held.map(fieldPath));
    return fieldsV1 === undefined ? [] : [{ ...entry, fieldsV1 }];
  });
  const placeholder = { ...PLACEHOLDER, apiVersion: object.apiVersion };
  return withMetadata(object, 'managedFields', kept.length > 0 ? kept : [placeholder]);
}

/**
 * Before admission, the API server updates the time of the writer's managedFields entry and sorts the list by time. If
 * putting our edits back makes the write a no-op, that alone would give a new resourceVersion, so the stored list is
 * restored.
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

/** If managedFields were empty, the next apply would give every field, ours included, to `before-first-apply`. */
const PLACEHOLDER: ManagedFieldsEntry = {
  manager: `${FIELD_MANAGER}-placeholder`,
  operation: 'Update',
  fieldsType: 'FieldsV1',
  fieldsV1: { 'f:metadata': { 'f:annotations': {} } },
};

/** Removes paths from a field set. In FieldsV1, `{}` is a field with no children, and "." marks one that has some. */
function without(fields: unknown, paths: readonly Path[]): unknown {
  if (paths.some(({ length }) => length === 0) || !isMap(fields)) return undefined;
  const remaining = withEachStep(fields, paths, without);
  if (isEmpty(remaining)) return undefined;
  return Object.keys(remaining).every((step) => step === '.') ? {} : remaining;
}

function including(fields: unknown, paths: readonly Path[]): JsonMap {
  if (paths.some(({ length }) => length === 0)) return {};
  const present = isMap(fields) ? fields : {};
  return withEachStep(isMap(fields) && isEmpty(fields) ? { '.': {} } : present, paths, including);
}

type Path = readonly string[];

/** Replaces the child at each first step of the paths, given the rest of the paths that go through it. */
function withEachStep(
  fields: JsonMap,
  paths: readonly Path[],
  change: (child: unknown, rest: Path[]) => unknown,
): JsonMap {
  const byStep = new Map<string, Path[]>();
  for (const [step = '', ...rest] of paths) if (!byStep.get(step)?.push(rest)) byStep.set(step, [rest]);
  return withKeys(fields, new Map([...byStep].map(([step, rest]) => [step, change(own(fields, step), rest)])));
}
