import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import type { ClusterView } from '../contract/behaviour.js';
import type { Update } from '../contract/subject.js';
import { declaredIn } from '../ledger/declared.js';
import { isIntact } from '../ledger/ledger.js';
import { missingMaps } from '../ledger/map-slots.js';
import type { Edit } from '../ledger/slot-kind.js';
import { hasSlot, readSlot, slotKind, writeSlot } from '../ledger/slot.js';
import { withStoredLedger } from './read-update.js';

/**
 * Returns the request with the stored ledger, and with the edits that its writer did not mean to remove. A writer who
 * replaces the object without knowing of our edits has not asked for their removal, so they are put back.
 */
export function carryOver(sent: Update, view: ClusterView): KubeObject {
  const rules = view.policies.behaviours.flatMap((behaviour) => behaviour.carryOver ?? []);
  const update = rules.reduce((result, rule) => rule.before(result, view), sent);
  let result = update.object;
  for (const edit of update.stored) {
    const isMissing = isIntact(update.oldObject, edit) && readSlot(result, edit) === edit.was;
    // If the writer has removed the pod template itself, our label must not bring it back.
    if (!isMissing || !isUnintended(edit, update, view) || missingMaps(result, edit) > (edit.made ?? 0)) continue;
    if (rules.every((rule) => rule.allows?.(edit, result, view) ?? true)) result = writeSlot(result, edit, edit.set);
  }
  return withStoredLedger(
    rules.reduce((object, rule) => rule.after?.(object, sent) ?? object, result),
    sent.oldObject,
  );
}

function isUnintended(edit: Edit, { object, sent, replaces }: Update, view: ClusterView): boolean {
  if (replaces && !hasSlot(sent, edit)) return true;
  // A Job's template is immutable, so the API server would refuse the write without our label.
  if (slotKind(edit).isInPodTemplate && kindOf(object) === 'Job') return true;
  // Applying an unchanged manifest again must not undo what a paused policy keeps.
  return edit.was !== undefined && view.policies.isFrozen(edit.by) && declaredIn(object)(edit, edit.was);
}
