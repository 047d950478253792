/** The slots that are keys of a map: labels, annotations and the labels of a pod template. */
import { isEmpty, isMap, own, valueAt, withKeys, withValueAt } from '../../model/json.js';
import { builtInResource } from '../../model/kinds.js';
import { LEDGER_ANNOTATION } from '../../model/names.js';
import { withMetadata, type KubeObject } from '../../model/objects.js';
import { inFull } from '../../model/omitted.js';
import { annotationKeyFault, labelKeyFault, labelsPathFault, labelValueFault, quote } from '../../model/syntax.js';
import { templateLabelsPath } from '../../model/workloads.js';
import type { Edit, Slot, SlotKind, Write } from './slot-kind.js';

export const ANNOTATIONS = ['metadata', 'annotations'];

const fieldName = ({ key }: Slot): string => `f:${key}`;

function valuesOf(writes: readonly Write[]): Map<string, string | undefined> {
  const values = new Map<string, string | undefined>();
  for (const [{ key }, value] of writes) values.set(key, value);
  return values;
}

function metadataSlots(field: 'labels' | 'annotations', validate: (edit: Edit) => boolean): SlotKind {
  const path = ['metadata', field];
  return {
    read: ({ metadata }, { key }) => inFull(own(metadata[field], key)),
    write(object, writes) {
      const map = withKeys(object.metadata[field], valuesOf(writes));
      return withMetadata(object, field, isEmpty(map) ? undefined : map);
    },
    validate: (edit) => edit.path === undefined && edit.made === undefined && validate(edit),
    describe: ({ at, key }) => `${at} ${quote(key)}`,
    parentPath: () => path,
    fieldName,
  };
}

function isLabel({ key, set, was = '' }: Edit): boolean {
  return (labelKeyFault(key) ?? labelValueFault(set) ?? labelValueFault(was)) === undefined;
}

export const labelSlots = metadataSlots('labels', isLabel);

export const annotationSlots: SlotKind = {
  ...metadataSlots('annotations', ({ key }) => annotationKeyFault(key) === undefined && key !== LEDGER_ANNOTATION),
  isFreeText: true,
};

const parentPath = ({ path }: Slot): string[] => path?.split('.') ?? [];

export const templateSlots: SlotKind = {
  isInPodTemplate: true,
  read(object, slot) {
    // A custom kind's schema may allow any value here.
    const value = inFull(valueAt(object, [...parentPath(slot), slot.key]));
    return value === undefined || typeof value === 'string' ? value : JSON.stringify(value);
  },
  write(object, writes) {
    const [slot] = writes.at(-1) ?? [];
    if (slot === undefined) return object;
    const path = parentPath(slot);
    const labels = valueAt(object, path);
    let result = withValueAt(object, path, withKeys(isMap(labels) ? labels : undefined, valuesOf(writes)));
    for (let length = path.length; length > path.length - (slot.made ?? 0); length--) {
      const map = valueAt(result, path.slice(0, length));
      if (isMap(map) && isEmpty(map)) result = withValueAt(result, path.slice(0, length), undefined);
    }
    return result;
  },
  validate(edit, kind) {
    const { path, made = 1 } = edit;
    if (typeof path !== 'string' || labelsPathFault(path) !== undefined) return false;
    if (builtInResource(kind) !== undefined && path !== templateLabelsPath(kind)) return false;
    return Number.isInteger(made) && made > 0 && made <= parentPath(edit).length && isLabel(edit);
  },
  describe: ({ key }) => `pod template label ${quote(key)}`,
  parentPath,
  fieldName,
};

/** How many maps at the end of a template slot's `path` are missing from the object. It is 0 for any other slot. */
export function missingMaps(object: KubeObject, slot: Slot): number {
  const path = parentPath(slot);
  const firstMissing = path.findIndex((_, index) => !isMap(valueAt(object, path.slice(0, index + 1))));
  return firstMissing < 0 ? 0 : path.length - firstMissing;
}
