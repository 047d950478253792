import type { Skip } from '../engine/contract/findings.js';
import { isPolicy } from '../engine/contract/policy.js';
import { edited, LEDGER_SLOT, readLedger } from '../engine/ledger/ledger.js';
import { releaseFields } from '../engine/ledger/managed-fields.js';
import { readSlot } from '../engine/ledger/slot.js';
import { jsonPatch } from '../engine/planning/patch.js';
import { OUTRANKED } from '../engine/planning/settle.js';
import { exemptionOf } from '../engine/planning/subject.js';
import { companionOf } from '../engine/policies/registry.js';
import { hasDefaultedLabels } from '../engine/updates/job-labels.js';
import { planWrite } from '../engine/updates/plan-write.js';
import { withStoredLedger } from '../engine/updates/read-update.js';
import { withStandIns, withUsersManagers } from '../engine/updates/stand-ins.js';
import { undoesEdits } from '../engine/updates/yield.js';
import { kindOf } from '../model/kinds.js';
import { withMetadata, type KubeObject } from '../model/objects.js';
import type { Settings } from '../model/settings.js';
import { isOwnWrite, type AdmissionContext } from './context.js';
import { Restorations } from './restorations.js';
import type { AdmissionResponse, Write } from './review.js';

export async function mutate(
  { object, request, subresource, dryRun, deadlineMs }: Write,
  context: AdmissionContext,
  restorations: Restorations,
): Promise<AdmissionResponse> {
  if (isPolicy(object)) return {};
  if (isOwnWrite(request, context)) {
    // The reconciler has already planned this write, so it is not planned again. Only `managedFields` changes: if we
    // owned the fields, the user's next server-side apply would conflict with us.
    if (companionOf(context.behaviours, object)) return { patch: [] };
    const old = request.oldObject && edited(request.oldObject);
    const handedBack = withStandIns(edited(old ? withUsersManagers(edited(object), old) : object), old);
    return { patch: jsonPatch(object, releaseFields(handedBack, [])) };
  }
  if (subresource !== '') {
    const { oldObject } = request;
    if (subresource !== 'status' || oldObject === undefined) return {};
    const guarded = await context.withView(
      request,
      (view) => guardLedger(object, oldObject, view.settings),
      deadlineMs,
    );
    return { patch: jsonPatch(object, guarded) };
  }

  const { oldObject } = request;
  const mustYield = restorations.shouldYield(request);
  const plan = await context.withView(
    request,
    (view) => planWrite(object, mustYield ? { ...request, mustYield } : request, view),
    deadlineMs,
  );
  const patch = jsonPatch(object, plan.object);
  if (oldObject !== undefined && (mustYield || patch.length > 0) && !dryRun) {
    const revertsWriter = plan.changes.some((change) => readSlot(oldObject, change) === change.to);
    if (revertsWriter || undoesEdits(object, edited(oldObject))) restorations.record(request);
  }
  // The API server defaults a patched object again, which gives a Job with no labels the same ones as without us.
  const defaultsAgain = oldObject === undefined && patch.length > 0 && hasDefaultedLabels(object);
  return {
    patch: defaultsAgain ? jsonPatch(object, withMetadata(plan.object, 'labels', undefined)) : patch,
    warnings: plan.skips.filter(concernsWriter).map(({ by, message }) => `${by}: ${message}`),
    edits: plan.changes.length + plan.actions.length,
  };
}

function guardLedger(object: KubeObject, oldObject: KubeObject, settings: Settings): KubeObject {
  if (exemptionOf(object, kindOf(object), settings) !== undefined) return object;
  const isCopy = readLedger(object).state === 'foreign' && ['none', 'foreign'].includes(readLedger(oldObject).state);
  const restored = isCopy ? object : withStoredLedger(object, oldObject);
  return restored === object ? object : releaseFields(restored, [LEDGER_SLOT]);
}

/**
 * Returns whether to warn the client of a skip. When one policy outranks another, only their authors can act, and they
 * see it in status.
 */
function concernsWriter({ severity, reason }: Skip): boolean {
  return severity !== 'note' && reason !== OUTRANKED;
}
