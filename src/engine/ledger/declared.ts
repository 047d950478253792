/** A value that users have put into a manifest that they apply is theirs, even when it equals ours. */
import { isMap, own, parseJson } from '../../model/json.js';
import { LAST_APPLIED_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { LEDGER_SLOT, ledgerText, readLedger } from './ledger.js';
import { hasOurManager, manages } from './managed-fields.js';
import type { Slot } from './slot-kind.js';
import { readSlot, slotId, slotKind } from './slot.js';

export type Declared = (slot: Slot, value: string) => boolean;

/** What a cache keeps in place of managedFields and the last-applied configuration, which it drops. */
export interface Digest {
  /** The slots of the ledger whose values the user's manifest declares. */
  readonly declared: readonly string[];
  readonly droppedAnnotationBytes: number;
  /** A write of ours did not pass our webhook, which would have dropped its field manager. */
  readonly hasOurManager: boolean;
}

/** A symbol, so that no JSON can bring one in or take one out. */
export const DIGEST = Symbol('digest');
export type DigestedObject = KubeObject & { readonly [DIGEST]?: Digest };

/** Tests what the user's applied manifest declares. A manifest that holds the ledger too is an export, and declares nothing. */
export function declaredIn(object: DigestedObject): Declared {
  const digest = object[DIGEST];
  if (digest !== undefined)
    return (slot, value) => digest.declared.includes(slotId(slot)) && readSlot(object, slot) === value;

  const appliers = object.metadata.managedFields?.filter(
    (entry) => entry.operation === 'Apply' && !manages(entry, LEDGER_SLOT),
  );
  let manifest: KubeObject | null | undefined;
  return (slot, value) => {
    // Anyone who can patch could declare our reference, and so keep the object from ever being released.
    if (slotKind(slot).isReference) return false;
    if (appliers?.some((entry) => manages(entry, slot)) && readSlot(object, slot) === value) return true;
    if (manifest === undefined) manifest = lastApplied(object);
    return manifest !== null && readSlot(manifest, slot) === value;
  };
}

function lastApplied(object: KubeObject): KubeObject | null {
  const text = own(object.metadata.annotations, LAST_APPLIED_ANNOTATION);
  const parsed = text && parseJson(text);
  if (!isMap(parsed) || !isMap(parsed.metadata)) return null;
  return ledgerText(parsed as KubeObject) === undefined ? (parsed as KubeObject) : null;
}

/** What a cache must remember of the fields that it drops. Undefined when that is nothing. */
export function digestOf(object: KubeObject): Digest | undefined {
  const { annotations, managedFields } = object.metadata;
  const applied = own(annotations, LAST_APPLIED_ANNOTATION);
  const mayDeclare = applied !== undefined || managedFields?.some(({ operation }) => operation === 'Apply');
  const isDeclared = declaredIn(object);
  const edits = mayDeclare ? readLedger(object).edits : [];
  const digest = {
    declared: edits.filter((edit) => isDeclared(edit, edit.set)).map(slotId),
    droppedAnnotationBytes: applied === undefined ? 0 : Buffer.byteLength(LAST_APPLIED_ANNOTATION + applied),
    hasOurManager: hasOurManager(object),
  };
  return digest.declared.length > 0 || applied !== undefined || digest.hasOurManager ? digest : undefined;
}
