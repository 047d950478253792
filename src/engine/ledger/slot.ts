/** Reading, writing and comparing slots of any kind. */
import { compareText } from '../../model/json.js';
import type { KubeObject } from '../../model/objects.js';
import { annotationSlots, labelSlots, templateSlots } from './map-slots.js';
import { ownerSlots } from './owner-slots.js';
import type { Slot, SlotKind, Write } from './slot-kind.js';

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
  return slotKind(slot).write(object, [[slot, value]]);
}

/** Consecutive slots in the same map are written with one copy of that map, so pass them in the ledger's order. */
export function writeSlots(object: KubeObject, writes: readonly Write[]): KubeObject {
  let result = object;
  let start = 0;
  writes.forEach(([slot], index) => {
    const next = writes[index + 1]?.[0];
    if (next?.at === slot.at && next.path === slot.path) return;
    result = slotKind(slot).write(result, writes.slice(start, index + 1));
    start = index + 1;
  });
  return result;
}

/** An object that is being edited. Writes are queued until the object is read, so that many cost only one copy. */
export class Draft {
  private readonly pending: Write[] = [];

  constructor(private written: KubeObject) {}

  write(slot: Slot, value: string | undefined): void {
    this.pending.push([slot, value]);
  }

  get object(): KubeObject {
    return (this.written = writeSlots(this.written, this.pending.splice(0)));
  }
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

/** Returns a function that finds the entry for a slot. Unlike `hasSlot`, it suits a loop over many slots. */
export function slotFinder<T extends Slot>(entries: readonly T[]): (slot: Slot) => T | undefined {
  let byId: Map<string, T> | undefined;
  return (slot) => (byId ??= new Map(entries.map((entry) => [slotId(entry), entry]))).get(slotId(slot));
}

/** The order of a ledger's entries. */
export function bySlot(a: Slot, b: Slot): number {
  return compareText(a.at, b.at) || compareText(a.path ?? '', b.path ?? '') || compareText(a.key, b.key);
}
