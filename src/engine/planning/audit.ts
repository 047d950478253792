import { sameJson } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import type { ClusterView } from '../contract/behaviour.js';
import type { Companion, Skip } from '../contract/findings.js';
import type { PolicyId } from '../contract/policy.js';
import type { Change } from '../contract/subject.js';
import { ownerNameIn } from '../ledger/owner-slots.js';
import { describeSlot, hasSlot, slotKind } from '../ledger/slot.js';
import { planObject, type Plan } from './plan.js';

/** What an audited or paused policy would do to one object if it were enforced. */
export interface Audit {
  readonly by: PolicyId;
  readonly matched: boolean;
  readonly changes: readonly Change[];
  /** The changes in words, in the same order, and then what would happen to companions and to new pods. */
  readonly wouldChange: readonly string[];
  readonly skips: readonly Skip[];
  readonly newPods?: Skip['newPods'];
}

export function auditsOf(plan: Plan, view: ClusterView): Audit[] {
  return plan.idle.map(({ id }) => {
    const enforced = planObject(plan.object, view, { assume: id });
    const isNew = ({ desired }: Companion): boolean =>
      !plan.companions.some((other) => sameJson(other.desired, desired));
    const companions = enforced.companions.filter(
      (companion) => companion.by === id && companion.desired !== companion.existing && isNew(companion),
    );
    const changes = enforced.changes.filter(({ by, undoes }) => by === id || undoes === id);
    const skips = enforced.skips.filter(({ by }) => by === id);
    return {
      by: id,
      changes,
      matched: enforced.matched.includes(id),
      wouldChange: [
        ...changes.map(describeChange),
        ...enforced.edits
          .filter((edit) => edit.by === id && !hasSlot([...plan.edits, ...changes], edit))
          .map((edit) => `adopt ${describeSlot(edit)}`),
        ...companions.map(describeCompanion),
        ...skips.flatMap(({ newPods }) => newPods?.step ?? []),
      ],
      skips: skips.filter(({ newPods }) => newPods === undefined),
      newPods: skips.find(({ newPods }) => newPods)?.newPods,
    };
  });
}

/** In the infinitive: `set label "team" to "payments"`. */
export function describeChange(change: Change): string {
  const { from, to } = change;
  if (slotKind(change).isReference)
    return `${to === undefined ? 'remove' : 'add'} the owner ${ownerNameIn(to ?? from ?? '')}`;
  return to === undefined ? `remove ${describeSlot(change)}` : `set ${describeSlot(change)} to ${quote(to)}`;
}

export function describeCompanion({ existing, desired }: Companion): string {
  const verb = desired === undefined ? 'delete' : existing === undefined ? 'create' : 'update';
  return `${verb} ${nameOf((desired ?? existing) as KubeObject)}`;
}
