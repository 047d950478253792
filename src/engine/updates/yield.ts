/** Some writers repeat a write for as long as its result differs from what they sent. Against those we give way. */
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { isIntact, ledgerText, readLedger, sameEdit, undoEdits, withLedger, type Edited } from '../ledger/ledger.js';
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
 * pass for the user's, so they are taken back with it. Those that this writer may not be able to change stay on record.
 */
export function yieldToWriter(object: KubeObject, old: Edited): KubeObject {
  if (ledgerText(object) === ledgerText(old.object)) return object;
  const sent = readLedger(object);
  const intact = old.edits.filter((edit) => isIntact(object, edit));
  const isFixed = (edit: Edit): boolean =>
    slotKind(edit).isReference === true || (slotKind(edit).isInPodTemplate === true && kindOf(object) === 'Job');
  const fixed = intact.filter(isFixed);
  const result = undoEdits(
    object,
    intact.filter((edit) => !isFixed(edit) && !sent.edits.some((other) => sameEdit(other, edit))),
  );
  const isHarmless = sent.state !== 'unreadable' && !sent.edits.some((edit) => slotKind(edit).isReference);
  return fixed.length === 0 && isHarmless
    ? result
    : withLedger(
        result,
        intact.filter((edit) => isIntact(result, edit)),
      );
}
