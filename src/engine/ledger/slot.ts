/** A slot is one place that holds one value: a label, an annotation, a pod template's label or an owner reference. */
import { isEmpty, isMap, own, valueAt, withKey, withValueAt, type JsonMap } from '../../model/json.js';
import type { KubeObject, OwnerReference } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';

export interface Slot {
  readonly at: 'label' | 'annotation' | 'template' | 'owner';
  /** For an owner reference, the owner's UID. */
  readonly key: string;
  /** For a template, the dotted path of its labels. */
  readonly path?: string | undefined;
}

export function slotId({ at, key, path }: Slot): string {
  return path === undefined ? `${at} ${key}` : `${at} ${path} ${key}`;
}

export function describeSlot({ at, key }: Slot): string {
  return at === 'owner' ? 'owner reference' : `${at === 'template' ? 'pod template label' : at} ${quote(key)}`;
}

const LABELS = ['metadata', 'labels'];
export const ANNOTATIONS = ['metadata', 'annotations'];

/** The path of the map that holds the slot, which is not an owner reference. */
export function mapPath({ at, path }: Slot): readonly string[] {
  return path?.split('.') ?? (at === 'label' ? LABELS : ANNOTATIONS);
}

export function readSlot(object: KubeObject, slot: Slot): string | undefined {
  const { labels, annotations, ownerReferences } = object.metadata;
  switch (slot.at) {
    case 'label':
      return own(labels, slot.key);
    case 'annotation':
      return own(annotations, slot.key);
    case 'template': {
      const value = valueAt(object, [...mapPath(slot), slot.key]);
      return value === undefined || typeof value === 'string' ? value : JSON.stringify(value);
    }
    case 'owner': {
      const reference = ownerReferences?.find(({ uid }) => uid === slot.key);
      return reference && encodeReference(reference);
    }
  }
}

/** `made` is the number of maps on a template's path that exist only for our labels, and so go with the last of them. */
export function writeSlot(object: KubeObject, slot: Slot & { made?: number }, value: string | undefined): KubeObject {
  const { metadata } = object;
  if (slot.at === 'template') return writeTemplateLabel(object, slot, value);
  if (slot.at === 'owner')
    return withOwnerReferences(object, writeReference(metadata.ownerReferences ?? [], slot.key, value));
  const field = slot.at === 'label' ? 'labels' : 'annotations';
  const map = withKey(metadata[field], slot.key, value);
  return withMetadata(object, field, value === undefined && isEmpty(map) ? undefined : map);
}

export function withMetadata(object: KubeObject, field: keyof KubeObject['metadata'], value: unknown): KubeObject {
  return { ...object, metadata: withKey(object.metadata as JsonMap, field, value) };
}

export function withOwnerReferences(object: KubeObject, references: readonly OwnerReference[]): KubeObject {
  return withMetadata(object, 'ownerReferences', references.length > 0 ? references : undefined);
}

function writeTemplateLabel(object: KubeObject, slot: Slot & { made?: number }, value: string | undefined): KubeObject {
  const path = mapPath(slot);
  let result = withValueAt(object, [...path, slot.key], value);
  for (let length = path.length; length > path.length - (slot.made ?? 0); length--) {
    const map = valueAt(result, path.slice(0, length));
    if (isMap(map) && isEmpty(map)) result = withValueAt(result, path.slice(0, length), undefined);
  }
  return result;
}

/** How many maps at the end of the slot's path do not exist. */
export function missingMaps(object: KubeObject, slot: Slot): number {
  const path = mapPath(slot);
  const firstMissing = path.findIndex((_, index) => !isMap(valueAt(object, path.slice(0, index + 1))));
  return firstMissing < 0 ? 0 : path.length - firstMissing;
}

function writeReference(
  references: readonly OwnerReference[],
  uid: string,
  value: string | undefined,
): OwnerReference[] {
  if (value === undefined) return references.filter((reference) => reference.uid !== uid);
  const index = references.findIndex((reference) => reference.uid === uid);
  return index < 0 ? [...references, decodeReference(uid, value)] : references.with(index, decodeReference(uid, value));
}

/** A reference without its UID, as the ledger holds it: `apps/v1 Deployment web controller blocking`. */
export function encodeReference({ apiVersion, kind, name, controller, blockOwnerDeletion }: OwnerReference): string {
  return `${apiVersion} ${kind} ${name}${controller ? ' controller' : ''}${blockOwnerDeletion ? ' blocking' : ''}`;
}

export function decodeReference(uid: string, value: string): OwnerReference {
  const [apiVersion = '', kind = '', name = '', ...flags] = value.split(' ');
  const reference = { apiVersion, kind, name, uid };
  const blockOwnerDeletion = flags.includes('blocking');
  return flags.includes('controller') ? { ...reference, controller: true, blockOwnerDeletion } : reference;
}
