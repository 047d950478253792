/** Some writers repeat a write for as long as its result differs from what they sent. Against those we give way. */
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import type { ClusterView } from '../contract/behaviour.js';
import { mayChangeOwners } from '../contract/lookups.js';
import { amongEdits, isIntact, ledgerText, readLedger, undoEdits, withLedger, type Edited } from '../ledger/ledger.js';
import type { Edit } from '../ledger/slot-kind.js';
import { slotKind } from '../ledger/slot.js';

/** Whether the request removes or changes something of ours that the stored object has. */
export function undoesEdits(object: KubeObject, old: Edited): boolean {
  return (
    ledgerText(object) !== ledgerText(old.object) ||
    old.edits.some((edit) => isIntact(old.object, edit) && !isIntact(object, edit))
  );
}

/**
 * The request with nothing of ours put back. If it drops or replaces the ledger, the edits that it still holds would
 * pass for the user's, so they are taken back with it.
 */
export function yieldToWriter(object: KubeObject, old: Edited, view: ClusterView): KubeObject {
  if (ledgerText(object) === ledgerText(old.object)) return object;
  const sent = readLedger(object);
  const [isSent, isStored] = [amongEdits(sent.edits), amongEdits(old.edits)];
  const intact = old.edits.filter((edit) => isIntact(object, edit));
  const unrecorded = intact.filter((edit) => !isSent(edit));
  // The API server refuses a change of references from a writer who may not delete, and any change to a Job's template.
  const references = unrecorded.some((edit) => slotKind(edit).isReference);
  const keepsReferences = references && !mayChangeOwners(view, object);
  const isFixed = (edit: Edit): boolean =>
    slotKind(edit).isReference ? keepsReferences : slotKind(edit).isInPodTemplate === true && kindOf(object) === 'Job';
  const result = undoEdits(
    object,
    unrecorded.filter((edit) => !isFixed(edit)),
  );
  // The reconciler undoes an entry that no policy wants. A new entry, whether forged or copied from a parent of the same
  // kind, is therefore let through only if that would neither write a value nor remove one of the user's.
  const isHarmless = (edit: Edit): boolean =>
    (edit.was === undefined && !slotKind(edit).isReference && !isIntact(object, edit)) || isStored(edit);
  const isAccepted = sent.state !== 'unreadable' && sent.companion === undefined && sent.edits.every(isHarmless);
  return isAccepted && !keepsReferences
    ? result
    : withLedger(
        result,
        intact.filter((edit) => isIntact(result, edit)),
      );
}
