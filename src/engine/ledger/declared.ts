/** A value that users have put into a manifest that they apply is theirs, even when it equals ours. */
import { isMap, own, parseJson, valueAt } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { LAST_APPLIED_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { HELM_MANAGERS, POD_TEMPLATE_LABELS, templateLabelsPath } from '../../model/workloads.js';
import { LEDGER_SLOT, ledgerText, readLedger } from './ledger.js';
import { hasOurManager, managedByAny, manages } from './managed-fields.js';
import type { Slot } from './slot-kind.js';
import { readSlot, SLOT_KINDS, slotId, slotKind } from './slot.js';

export type Declared = (slot: Slot, value: string) => boolean;

/** What a cache keeps in place of managedFields and the last-applied configuration, which it drops. */
export interface Digest {
  /** The slots of the ledger whose values the user's manifest declares. */
  readonly declared: readonly string[];
  /** The slots that come from any manifest that the user applies, including a Helm chart. */
  readonly applied: readonly string[];
  readonly droppedAnnotationBytes: number;
  /** The object has our field manager. Our webhook removes that, so a write of ours must have bypassed the webhook. */
  readonly hasOurManager: boolean;
}

/** A symbol, so that a digest can neither be forged in JSON nor leak into it. */
export const DIGEST = Symbol('digest');
export type DigestedObject = KubeObject & { readonly [DIGEST]?: Digest };

/**
 * Returns a test of whether the user's applied manifest sets a value. A manifest that includes the ledger was exported
 * from the cluster with our edits in it, so it counts as declaring nothing.
 */
export function declaredIn(object: DigestedObject): Declared {
  const digest = object[DIGEST];
  if (digest !== undefined)
    return (slot, value) => digest.declared.includes(slotId(slot)) && readSlot(object, slot) === value;

  const appliers = object.metadata.managedFields?.filter(
    (entry) => entry.operation === 'Apply' && !manages(entry, LEDGER_SLOT),
  );
  const isApplied = appliers && managedByAny(appliers);
  let manifest: KubeObject | null | undefined;
  return (slot, value) => {
    // Owner references never count as declared. Otherwise anyone who can patch the object could declare ours, and
    // Chaperone would never remove it.
    if (slotKind(slot).isReference) return false;
    if (isApplied?.(slot) && readSlot(object, slot) === value) return true;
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
 * Returns a test of whether a key that is not in the ledger comes from the user's manifest. Helm 3 counts too, though
 * it does not use apply. It sends a key only when the chart changes it, so it would not restore one that we removed.
 */
export function appliedIn(object: DigestedObject): (slot: Slot) => boolean {
  const digest = object[DIGEST];
  // A digest covers template labels only at their usual path. A label at any other path is assumed to be applied.
  if (digest !== undefined)
    return (slot) =>
      digest.applied.includes(slotId(slot)) || (slot.path !== undefined && slot.path !== usualTemplatePath(object));
  const declared = declaredIn(object);
  const relayed = object.metadata.managedFields?.filter(({ manager }) => relaysManifest(manager, object)) ?? [];
  const isRelayed = managedByAny(relayed);
  return (slot) => declared(slot, readSlot(object, slot) ?? '') || isRelayed(slot);
}

/**
 * Whether this field manager writes a user's manifest without using apply. Helm does. So does the StatefulSet
 * controller: on a claim, it manages exactly the keys of the claim template, since keys from webhooks have no manager.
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
