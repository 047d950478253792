/** What undoing means for one object: the usual plan, under no policies. */
import { withoutSelector } from '../../behaviours/disruption/companion.js';
import type { Change } from '../../engine/contract/behaviour.js';
import type { ClusterView } from '../../engine/contract/view.js';
import { companionMarkOf } from '../../engine/ledger/companions.js';
import { formatLedger, isIntact, LEDGER_SLOT, readLedger, type Edit } from '../../engine/ledger/ledger.js';
import { decodeReference, describeSlot, readSlot, writeSlot } from '../../engine/ledger/slot.js';
import { planObject } from '../../engine/planning/plan.js';
import { exemptionOf } from '../../engine/planning/subject.js';
import { namespaceOf } from '../../engine/policies/match.js';
import { OWNER_SLOT } from '../../engine/updates/carry-over.js';
import { sameJson } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { isOwnerAlive, nameOf } from '../../model/workloads.js';

export interface Reversal {
  /** The object itself when there is nothing to write, and undefined for a companion that is to be deleted. */
  readonly after: KubeObject | undefined;
  readonly changes: readonly Change[];
  /** Why something stays. */
  readonly left: readonly string[];
}

/** Why the edits of this policy or annotation must stay, if they must. */
export type Hold = (by: string) => string | undefined;

export function planReversal(object: KubeObject, view: ClusterView, hold: Hold): Reversal {
  const kind = kindOf(object);
  const mark = companionMarkOf(object);
  const isExcluded = view.settings.excludedNamespaces.has(namespaceOf(object) ?? '');
  if (mark !== undefined && !isExcluded) return reverseCompanion(object, hold(mark.by));
  const ledger = readLedger(object);
  if (ledger.state === 'none' || ledger.state === 'foreign') return staying(object);
  const exemption = exemptionOf(object, kind, view.settings);
  if (exemption !== undefined) return object.metadata.deletionTimestamp ? staying(object) : staying(object, exemption);
  if (ledger.state === 'unreadable') return staying(object, `its ledger is unreadable: ${ledger.fault}`);

  const whyKept = (edit: Edit): string | undefined => hold(edit.by) ?? ownerObstacle(edit, object, view);
  // The annotation is the user's and stays, but the plan must not grant what it asks for.
  const plan = planObject(writeSlot(object, OWNER_SLOT, undefined), view, {
    keep: ({ by, ...slot }) =>
      ledger.edits.some((edit) => edit.by === by && edit.key === slot.key && whyKept(edit) !== undefined),
  });
  // The plan forgets these. Here the cause may be a flag that went with the server, so they stay on record.
  const distrusted = ledger.edits.filter(
    (edit) =>
      isIntact(object, edit) && view.policies.behaviours.some((each) => each.distrusts?.(edit, kind, view.settings)),
  );
  const recorded = writeSlot(plan.object, LEDGER_SLOT, formatLedger(kind, [...plan.edits, ...distrusted]));
  const after = writeSlot(recorded, OWNER_SLOT, readSlot(object, OWNER_SLOT));

  const whySkipped = ({ by }: Edit): string =>
    [...new Set(plan.skips.filter((skip) => skip.by === by).map(({ message }) => message))].join('; ');
  const hint = kind === 'Node' ? '; pass the --allow-node-label that the server had' : '';
  return {
    after: sameJson(after, object) ? object : after,
    changes: plan.changes,
    left: [
      ...plan.edits.map((edit) => `${describeEdit(edit)} stays: ${whyKept(edit) ?? whySkipped(edit)}`),
      ...distrusted.map((edit) => `${describeEdit(edit)} stays: it is reserved${hint}`),
    ],
  };
}

function staying(object: KubeObject, ...left: string[]): Reversal {
  return { after: object, changes: [], left };
}

function reverseCompanion(companion: KubeObject, held: string | undefined): Reversal {
  if (held !== undefined) return staying(companion, held);
  if (!companion.metadata.deletionTimestamp) return { after: undefined, changes: [], left: [] };
  return staying(withoutSelector(companion), 'a finalizer keeps it from going');
}

/** Releasing the child of an owner that is going would save it from a deletion that the user asked for. */
function ownerObstacle({ at, key, set }: Edit, object: KubeObject, view: ClusterView): string | undefined {
  if (at !== 'owner') return undefined;
  const alive = isOwnerAlive(view, object, decodeReference(key, set));
  if (typeof alive !== 'boolean') return alive.why;
  return alive ? undefined : 'its owner is being deleted or is gone';
}

function describeEdit(edit: Edit): string {
  return describeReversal({ ...edit, from: edit.set });
}

export function describeReversal(change: Pick<Change, 'at' | 'key' | 'path' | 'from'>): string {
  if (change.at !== 'owner') return describeSlot(change);
  return `owner reference to ${nameOf(decodeReference(change.key, change.from ?? ''))}`;
}
