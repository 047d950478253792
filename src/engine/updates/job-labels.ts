/**
 * A Job with no labels gets its pod template's. The API server shares one map between the two, so the `job-name` and
 * `controller-uid` that it adds to the template after admission reach the Job too. Any patch ends that sharing.
 */
import { isEmpty, sameJson, valueAt } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { withMetadata, type KubeObject, type StringMap } from '../../model/objects.js';
import { isStringMap } from '../../model/selector.js';
import { POD_TEMPLATE_LABELS } from '../../model/workloads.js';
import { note, type Reason } from '../contract/findings.js';
import type { Change } from '../contract/subject.js';
import { declaredIn } from '../ledger/declared.js';
import { withLedger } from '../ledger/ledger.js';
import type { Edit } from '../ledger/slot-kind.js';
import { describeSlot, hasSlot, slotKind } from '../ledger/slot.js';
import type { Plan } from '../planning/plan.js';

function templateLabelsOf(job: KubeObject): StringMap {
  const labels = valueAt(job, POD_TEMPLATE_LABELS.split('.'));
  return isStringMap(labels) ? labels : {};
}

/** For a new object. Labels that equal the template's may also be the user's, but only an applied manifest shows that. */
export function hasDefaultedLabels(object: KubeObject): boolean {
  if (kindOf(object) !== 'Job' || valueAt(object, ['spec', 'manualSelector']) === true) return false;
  const { labels = {} } = object.metadata;
  const declared = declaredIn(object);
  const isUsers = Object.entries(labels).some(([key, value]) => declared({ at: 'label', key }, value));
  return !isUsers && (isEmpty(labels) || sameJson(labels, templateLabelsOf(object)));
}

/** The reconciler can edit the Job's own metadata once the Job is stored. Its template can change only now. */
export function withholdMetadata(change: Change): Reason | undefined {
  const { isInPodTemplate, isReference } = slotKind(change);
  if (isInPodTemplate ?? isReference) return undefined;
  return note(
    'LeftToReconciler',
    `${describeSlot(change)} follows in a moment, so that the Job keeps its default labels`,
  );
}

/** Our template labels will be defaulted onto the Job too. They are recorded there, so that they can be taken back. */
export function withDefaultedLabels(plan: Plan): Plan {
  const copies = plan.edits
    .filter((edit) => slotKind(edit).isInPodTemplate)
    .map(({ key, set, was, by }): Edit => ({ at: 'label', key, set, was, by }))
    .filter((copy) => !hasSlot(plan.edits, copy));
  if (copies.length === 0) return plan;
  const edits = [...plan.edits, ...copies];
  return {
    ...plan,
    edits,
    object: withLedger(withMetadata(plan.object, 'labels', templateLabelsOf(plan.object)), edits),
  };
}
