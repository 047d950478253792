/**
 * The API server defaults a Job with no labels to its pod template's labels, and shares one map between the two. The
 * `job-name` and `controller-uid` that it adds to the template after admission therefore reach the Job too. Any patch
 * from a webhook ends that sharing.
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

/**
 * Whether a new Job's labels were defaulted. Labels that equal the template's count, unless a manifest declares them.
 */
export function hasDefaultedLabels(object: KubeObject): boolean {
  if (kindOf(object) !== 'Job' || valueAt(object, ['spec', 'manualSelector']) === true) return false;
  const { labels = {} } = object.metadata;
  const declared = declaredIn(object);
  const isUsers = Object.entries(labels).some(([key, value]) => declared({ at: 'label', key }, value));
  return !isUsers && (isEmpty(labels) || sameJson(labels, templateLabelsOf(object)));
}

/** Postpones edits to the Job's own metadata, which the reconciler can make later. Its template can change only now. */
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
