/** Reading, writing and comparing slots of any kind. */
import { compareText } from '../../model/json.js';
import type { KubeObject } from '../../model/objects.js';
import { annotationSlots, labelSlots, templateSlots } from './map-slots.js';
import { ownerSlots } from './owner-slots.js';
import type { Slot, SlotKind } from './slot-kind.js';

export const SLOT_KINDS: Readonly<Record<Slot['at'], SlotKind>> = {
  label: labelSlots,
  annotation: annotationSlots,
  template: templateSlots,
  owner: ownerSlots,
};

export function slotKind({ at }: Slot): SlotKind {
  return SLOT_KINDS[at];
}

export function readSlot(object: KubeObject, slot: Slot): string | undefined {
  return slotKind(slot).read(object, slot);
}

export function writeSlot(object: KubeObject, slot: Slot, value: string | undefined): KubeObject {
  return slotKind(slot).write(object, slot, value);
}

export function describeSlot(slot: Slot, value?: string): string {
  return slotKind(slot).describe(slot, value);
}

export function slotId({ at, key, path }: Slot): string {
  return path === undefined ? `${at} ${key}` : `${at} ${path} ${key}`;
}

export function sameSlot(a: Slot, b: Slot): boolean {
  return a.key === b.key && a.at === b.at && a.path === b.path;
}

export function hasSlot(slots: readonly Slot[], slot: Slot): boolean {
  return slots.some((other) => sameSlot(other, slot));
}

/** The order of a ledger's entries. */
export function bySlot(a: Slot, b: Slot): number {
  return compareText(a.at, b.at) || compareText(a.path ?? '', b.path ?? '') || compareText(a.key, b.key);
}
