import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import type { ClusterView } from '../contract/behaviour.js';
import type { Update } from '../contract/subject.js';
import { declaredIn } from '../ledger/declared.js';
import { isIntact } from '../ledger/ledger.js';
import { missingMaps } from '../ledger/map-slots.js';
import type { Edit } from '../ledger/slot-kind.js';
import { Draft, readSlot, slotFinder, slotKind } from '../ledger/slot.js';
import { withStoredLedger } from './read-update.js';

/**
 * Returns the request with the stored ledger, and with the edits that its writer did not mean to remove. A writer who
 * replaces the object without knowing of our edits has not asked for their removal, so they are put back.
 */
export function carryOver(sent: Update, view: ClusterView): KubeObject {
  const rules = view.policies.behaviours.flatMap((behaviour) => behaviour.carryOver ?? []);
  const update = rules.reduce((result, rule) => rule.before(result, view), sent);
  const draft = new Draft(update.object);
  const sentEdit = slotFinder(update.sent);
  for (const edit of update.stored) {
    const isMissing = isIntact(update.oldObject, edit) && readSlot(update.object, edit) === edit.was;
    if (!isMissing || !((update.replaces && !sentEdit(edit)) || mustStay(edit, update, view))) continue;
    // If the writer has removed the pod template itself, our label must not bring it back.
    const lacksTemplate = (object: KubeObject): boolean => missingMaps(object, edit) > (edit.made ?? 0);
    if (lacksTemplate(update.object) && lacksTemplate(draft.object)) continue;
    if (rules.every((rule) => rule.allows?.(edit, draft, view) ?? true)) draft.write(edit, edit.set);
  }
  return withStoredLedger(
    rules.reduce((object, rule) => rule.after?.(object, sent) ?? object, draft.object),
    sent.oldObject,
  );
}

function mustStay(edit: Edit, { object }: Update, view: ClusterView): boolean {
  // A Job's template is immutable, so the API server would refuse the write without our label.
  if (slotKind(edit).isInPodTemplate && kindOf(object) === 'Job') return true;
  // Applying an unchanged manifest again must not undo what a paused policy keeps.
  return edit.was !== undefined && view.policies.isFrozen(edit.by) && declaredIn(object)(edit, edit.was);
}
