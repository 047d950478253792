/** A value that users have put into a manifest that they apply is theirs, even when it equals ours. */
import { isMap, own, parseJson, valueAt } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { LAST_APPLIED_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { HELM_MANAGERS, POD_TEMPLATE_LABELS, templateLabelsPath } from '../../model/workloads.js';
import { LEDGER_SLOT, ledgerText, readLedger } from './ledger.js';
import { hasOurManager, manages } from './managed-fields.js';
import type { Slot } from './slot-kind.js';
import { readSlot, SLOT_KINDS, slotId, slotKind } from './slot.js';

export type Declared = (slot: Slot, value: string) => boolean;

/** What a cache keeps in place of managedFields and the last-applied configuration, which it drops. */
export interface Digest {
  /** The slots of the ledger whose values the user's manifest declares. */
  readonly declared: readonly string[];
  /** The slots that any applied manifest holds, a Helm chart included. */
  readonly applied: readonly string[];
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

/**
 * Tests whether a key that is not in the ledger comes from a manifest that the user applies. Helm 3 uses no apply, but
 * it sends a key only when the chart changes it, so a key of its own that we took back would stay lost.
 */
export function appliedIn(object: DigestedObject): (slot: Slot) => boolean {
  const digest = object[DIGEST];
  // A cache knows only the usual path of a template's labels.
  if (digest !== undefined)
    return (slot) =>
      digest.applied.includes(slotId(slot)) || (slot.path !== undefined && slot.path !== usualTemplatePath(object));
  const declared = declaredIn(object);
  const relayed = object.metadata.managedFields?.filter(({ manager }) => relaysManifest(manager, object)) ?? [];
  return (slot) => declared(slot, readSlot(object, slot) ?? '') || relayed.some((entry) => manages(entry, slot));
}

/**
 * Whether this field manager writes a user's manifest with no apply. A StatefulSet's claim has no owner to compare it
 * with, but its manager holds exactly the keys of the claim template: what a webhook adds has no manager.
 */
function relaysManifest(manager: string | undefined, { kind }: KubeObject): boolean {
  return (
    HELM_MANAGERS.includes(manager ?? '') || (manager === 'kube-controller-manager' && kind === 'PersistentVolumeClaim')
  );
}

function usualTemplatePath(object: KubeObject): string {
  return templateLabelsPath(kindOf(object)) ?? POD_TEMPLATE_LABELS;
}

function keysOf(object: KubeObject): Slot[] {
  const places = [{ at: 'label' }, { at: 'annotation' }, { at: 'template', path: usualTemplatePath(object) }] as const;
  return places.flatMap((place) => {
    const map = valueAt(object, SLOT_KINDS[place.at].parentPath({ ...place, key: '' }));
    return Object.keys(isMap(map) ? map : {}).map((key) => ({ ...place, key }));
  });
}

/** What a cache must remember of the fields that it drops. Undefined when that is nothing. */
export function digestOf(object: KubeObject): Digest | undefined {
  const { annotations, managedFields } = object.metadata;
  const applied = own(annotations, LAST_APPLIED_ANNOTATION);
  const mayDeclare =
    applied !== undefined ||
    managedFields?.some(({ operation, manager }) => operation === 'Apply' || relaysManifest(manager, object));
  const isDeclared = declaredIn(object);
  const edits = mayDeclare ? readLedger(object).edits : [];
  const digest = {
    declared: edits.filter((edit) => isDeclared(edit, edit.set)).map(slotId),
    applied: mayDeclare ? keysOf(object).filter(appliedIn(object)).map(slotId) : [],
    droppedAnnotationBytes: applied === undefined ? 0 : Buffer.byteLength(LAST_APPLIED_ANNOTATION + applied),
    hasOurManager: hasOurManager(object),
  };
  return mayDeclare || digest.hasOurManager ? digest : undefined;
}
