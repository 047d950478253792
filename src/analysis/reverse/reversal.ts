/** What undoing means for one object: the usual plan, under no policies. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { isOwnerAlive } from '../../engine/contract/lookups.js';
import type { Change } from '../../engine/contract/subject.js';
import { isIntact, readLedger, withLedger } from '../../engine/ledger/ledger.js';
import { isOwnerEdit, referenceIn } from '../../engine/ledger/owner-slots.js';
import { describeSlot, readSlot, writeSlot } from '../../engine/ledger/slot.js';
import type { Edit, Slot } from '../../engine/ledger/slot-kind.js';
import { planObject } from '../../engine/planning/plan.js';
import { exemptionOf, whyDistrusted } from '../../engine/planning/subject.js';
import { companionKindOf, companionOf } from '../../engine/policies/registry.js';
import { sameJson } from '../../model/json.js';
import { namespaceOf } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { OWNER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';

export interface Reversal {
  /** The object itself when there is nothing to write, and undefined for a companion that is to be deleted. */
  readonly after: KubeObject | undefined;
  readonly changes: readonly Change[];
  /** Steps that the ledger does not record, in words. */
  readonly steps?: readonly string[];
  /** Why something stays. */
  readonly left: readonly string[];
}

/** Why the edits of this policy or annotation must stay, if they must. */
export type Hold = (by: string) => string | undefined;

export function planReversal(object: KubeObject, view: ClusterView, hold: Hold): Reversal {
  const kind = kindOf(object);
  const { behaviours } = view.policies;
  const mark = companionOf(behaviours, object);
  const isExcluded = view.settings.excludedNamespaces.has(namespaceOf(object) ?? '');
  if (mark !== undefined && !isExcluded) return reverseCompanion(object, hold(mark.by), view);
  const ledger = readLedger(object);
  const wasActedOn = behaviours.some((behaviour) => behaviour.hasActedOn?.(object));
  if ((ledger.state === 'none' || ledger.state === 'foreign') && !wasActedOn) return staying(object);
  const exemption = exemptionOf(object, kind, view.settings);
  if (exemption !== undefined && wasActedOn) return staying(planObject(object, view).object);
  if (exemption !== undefined) return object.metadata.deletionTimestamp ? staying(object) : staying(object, exemption);
  if (ledger.state === 'unreadable')
    return staying(planObject(object, view).object, `its ledger is unreadable: ${ledger.fault}`);

  const whyKept = (edit: Edit): string | undefined => hold(edit.by) ?? whyOwnerStays(edit, object, view);
  // The owner annotation is the user's, and stays. It is hidden from the plan, which would otherwise keep the
  // reference.
  const ownerSlot: Slot = { at: 'annotation', key: OWNER_ANNOTATION };
  const plan = planObject(writeSlot(object, ownerSlot, undefined), view, {
    keep: ({ by, ...slot }) =>
      ledger.edits.some((edit) => edit.by === by && edit.key === slot.key && whyKept(edit) !== undefined),
  });
  // A plan drops entries that it distrusts. `undo` keeps them, as it may just lack the server's `--allow-node-label`.
  const distrusted = ledger.edits.filter((edit) => isIntact(object, edit) && whyDistrusted(edit, kind, view));
  const recorded = ledger.state === 'read' ? withLedger(plan.object, [...plan.edits, ...distrusted]) : plan.object;
  const after = writeSlot(recorded, ownerSlot, readSlot(object, ownerSlot));

  const whySkipped = ({ by }: Edit): string =>
    [...new Set(plan.skips.filter((skip) => skip.by === by).map(({ message }) => message))].join('; ');

  return {
    after: sameJson(after, object) ? object : after,
    changes: plan.changes,
    steps: plan.actions.filter(({ rewrite }) => rewrite).map(({ description }) => description),
    left: [
      ...(wasActedOn && behaviours.some((behaviour) => behaviour.hasActedOn?.(after))
        ? plan.skips.filter(({ severity }) => severity !== 'note').map(({ message }) => message)
        : []),
      ...plan.edits.map((edit) => `${describeSlot(edit, edit.set)} stays: ${whyKept(edit) ?? whySkipped(edit)}`),
      ...distrusted.map((edit) => `${describeSlot(edit, edit.set)} stays: ${whyDistrusted(edit, kind, view)}`),
    ],
  };
}

/** Releasing the child of an owner that is being deleted would save it from a deletion that the user asked for. */
function whyOwnerStays(edit: Edit, object: KubeObject, view: ClusterView): string | undefined {
  const alive = !isOwnerEdit(edit) || isOwnerAlive(view, object, referenceIn(edit));
  if (typeof alive !== 'boolean') return alive.why;
  return alive ? undefined : 'its owner is being deleted or is gone';
}

function staying(object: KubeObject, ...left: string[]): Reversal {
  return { after: object, changes: [], left };
}

function reverseCompanion(companion: KubeObject, held: string | undefined, view: ClusterView): Reversal {
  if (held !== undefined) return staying(companion, held);
  if (!companion.metadata.deletionTimestamp) return { after: undefined, changes: [], left: [] };
  const disabled = companionKindOf(view.policies.behaviours, kindOf(companion))?.disable(companion);
  return staying(disabled ?? companion, 'a finalizer keeps it from going');
}
