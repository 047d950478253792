/** Some writers repeat a write until the result equals what they sent. To end that loop, we stop putting edits back. */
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
 * Accepts the request without putting our edits back. If it drops or replaces the ledger, the edits that it still has
 * would look like the user's own, so those are taken back too.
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
  // The reconciler undoes any entry that no policy wants, with Chaperone's rights. So a new entry, whether forged or
  // copied from a parent of the same kind, is accepted only if undoing it would write or remove nothing.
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
