/**
 * A value with an expiry is temporary. The value that it replaced comes back, and keeps its field manager meanwhile.
 */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { isCopied } from '../../engine/contract/copies.js';
import type { Finding } from '../../engine/contract/findings.js';
import type { Subject } from '../../engine/contract/subject.js';
import { appliedIn, declaredIn } from '../../engine/ledger/declared.js';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { readSlot, writeSlot } from '../../engine/ledger/slot.js';
import { exceedsAnnotationLimit } from '../../engine/planning/annotation-limit.js';
import { asWritten } from '../../engine/planning/subject.js';
import { withEarlierManagers } from '../../engine/updates/stand-ins.js';
import type { KubeObject } from '../../model/objects.js';
import {
  EXPIRES_ANNOTATION,
  EXPIRES_SLOT,
  expiriesOf,
  formatReturnValues,
  RETURNS_SLOT,
  returnValuesOf,
} from './expiry-annotations.js';

/** Records the values that a write makes temporary, and leaves their field managers in place. */
export function planTemporaryValues({ object, request }: Subject, view: ClusterView): Finding[] {
  if (request === undefined) return [];
  const { oldObject } = request;
  const changed = [EXPIRES_SLOT, RETURNS_SLOT].filter(
    (slot) => readSlot(object, slot) !== (oldObject && readSlot(oldObject, slot)),
  );
  if (changed.length === 0 || changed.some(({ key }) => isCopied(object, key, view) !== false)) return [];

  // We will write these values with our own rights. So they come from the stored object, whatever the request claims.
  const text = oldObject && returnValuesAfter(oldObject, object, view);
  const kept = oldObject ? temporaryChanges(oldObject, object) : [];
  const isRecorded = text === readSlot(object, RETURNS_SLOT);
  if (isRecorded && kept.length === 0) return [];
  const rewrite = (each: KubeObject): KubeObject => {
    const recorded = isRecorded ? each : writeSlot(each, RETURNS_SLOT, text);
    const fitting = exceedsAnnotationLimit(recorded) ? writeSlot(each, RETURNS_SLOT, undefined) : recorded;
    return oldObject ? withEarlierManagers(fitting, oldObject, kept) : fitting;
  };
  return [{ type: 'action', by: EXPIRES_ANNOTATION, description: 'record the values to return to', rewrite }];
}

/** The text of `chaperone.dev/returns-to` after a write that turns `stored` into `sent`. */
export function returnValuesAfter(stored: KubeObject, sent: KubeObject, view: ClusterView): string | undefined {
  const [expiring, earlier] = [expiriesOf(stored), returnValuesOf(stored)];
  const valueFor = (key: string): string | undefined => {
    if (expiring.has(key)) return earlier.get(key);
    const slot: Slot = { at: 'annotation', key };
    const value = readSlot(asWritten(stored, view), slot);
    if (value !== readSlot(sent, slot)) return value;
    // The write adds an expiry without changing the value, which normally asks for the key to be removed then. But a
    // value from a manifest is kept, unless the expiry is in a manifest too.
    return appliedIn(stored)(slot) && !appliedIn(sent)(EXPIRES_SLOT) ? value : undefined;
  };
  const values = [...expiriesOf(sent).keys()].flatMap((key) => {
    const value = valueFor(key);
    return value === undefined ? [] : [[key, value] as const];
  });
  return formatReturnValues(new Map(values));
}

/**
 * The keys that a write gives a temporary value, or returns to their earlier one. The API server hands such a field to
 * the writer, and the next server-side apply of the manifest that sets it, such as a Helm upgrade, would conflict.
 */
function temporaryChanges(stored: KubeObject, sent: KubeObject): Slot[] {
  const [before, after, earlier] = [expiriesOf(stored), expiriesOf(sent), returnValuesOf(stored)];
  const isDeclared = declaredIn(sent);
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((key): Slot => ({ at: 'annotation', key }))
    .filter((slot) => {
      const value = readSlot(sent, slot);
      if (value === undefined || value === readSlot(stored, slot) || isDeclared(slot, value)) return false;
      const hasNewExpiry = after.has(slot.key) && after.get(slot.key) !== before.get(slot.key);
      return hasNewExpiry || value === earlier.get(slot.key);
    });
}
