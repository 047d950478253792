/**
 * `kubectl rollout undo` gives a StatefulSet or a DaemonSet the template of a ControllerRevision, which has our old
 * labels but no ledger. The revision's annotations have a copy of the old ledger, which tells our labels from the
 * user's.
 */
import type { CarryOverRules } from '../../engine/contract/behaviour.js';
import type { Watch } from '../../engine/contract/declarations.js';
import { isIntact, ledgerText, parseLedger, undoEdits } from '../../engine/ledger/ledger.js';
import { manages } from '../../engine/ledger/managed-fields.js';
import { hasSlot, slotKind } from '../../engine/ledger/slot.js';
import { sameJson, valueAt } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { managersOf, POD_TEMPLATE_LABELS } from '../../model/workloads.js';

const REVISION_LABELS = `data.${POD_TEMPLATE_LABELS}`;

export const REVISION_WATCH: Watch = { kind: 'ControllerRevision', fields: [REVISION_LABELS], atAdmission: true };

export const rollback: CarryOverRules = {
  before(update, view) {
    const { object, oldObject, request } = update;
    const kind = kindOf(object);
    // A rollback comes from kubectl and names no field manager. What `kubectl patch`, `edit` or `apply` write is the
    // user's.
    if (!managersOf('ControllerRevision').includes(kind) || request.fieldManager !== undefined) return update;
    const labels = valueAt(object, POD_TEMPLATE_LABELS.split('.'));
    if (sameJson(labels, valueAt(oldObject, POD_TEMPLATE_LABELS.split('.')))) return update;

    const where = (revision: KubeObject): boolean =>
      controllerOf(revision)?.uid === object.metadata.uid &&
      sameJson(valueAt(revision, REVISION_LABELS.split('.')), labels);
    const revisions = view.find({ kind: 'ControllerRevision', namespace: object.metadata.namespace ?? '', where });
    if (revisions.state === 'unknown') return update;
    const ledgers = revisions.objects.map((revision) => parseLedger(ledgerText(revision) ?? '', kind).edits);
    const byKubectl =
      object.metadata.managedFields?.filter(({ manager = '' }) => /^(?:kubectl|oc)\b/.test(manager)) ?? [];
    // Several revisions may have these labels. If one of them had a label from the user, it is the user's.
    const revived = (ledgers[0] ?? []).filter(
      (edit) =>
        slotKind(edit).isInPodTemplate &&
        byKubectl.some((entry) => manages(entry, edit)) &&
        isIntact(object, edit) &&
        !isIntact(oldObject, edit) &&
        ledgers.every((edits) => hasSlot(edits, edit)),
    );
    return { ...update, object: undoEdits(object, revived) };
  },
};
