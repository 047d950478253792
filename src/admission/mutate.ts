import type { Skip } from '../engine/contract/findings.js';
import { isPolicy } from '../engine/contract/policy.js';
import { edited, LEDGER_SLOT } from '../engine/ledger/ledger.js';
import { releaseFields } from '../engine/ledger/managed-fields.js';
import { jsonPatch } from '../engine/planning/patch.js';
import { OUTRANKED } from '../engine/planning/settle.js';
import { exemptionOf } from '../engine/planning/subject.js';
import { companionOf } from '../engine/policies/registry.js';
import { planWrite } from '../engine/updates/plan-write.js';
import { withStoredLedger } from '../engine/updates/read-update.js';
import { withStandIns } from '../engine/updates/stand-ins.js';
import { kindOf } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import type { Settings } from '../model/settings.js';
import { isOwnWrite, type AdmissionContext } from './context.js';
import type { AdmissionResponse, Write } from './review.js';

export async function mutate(
  { object, request, subresource }: Write,
  context: AdmissionContext,
): Promise<AdmissionResponse> {
  if (isPolicy(object)) return {};
  if (isOwnWrite(request, context)) {
    // The reconciler has already planned this write, so it is not planned again. Only `managedFields` changes: if we
    // owned the fields, the user's next server-side apply would conflict with us.
    if (companionOf(context.behaviours, object)) return { patch: [] };
    const handedBack = withStandIns(edited(object), request.oldObject && edited(request.oldObject));
    return { patch: jsonPatch(object, releaseFields(handedBack, [])) };
  }
  if (subresource !== '') {
    const { oldObject } = request;
    if (subresource !== 'status' || oldObject === undefined) return {};
    const guarded = await context.withView(request, (view) => guardLedger(object, oldObject, view.settings));
    return { patch: jsonPatch(object, guarded) };
  }

  const plan = await context.withView(request, (view) => planWrite(object, request, view));
  return {
    patch: jsonPatch(object, plan.object),
    warnings: plan.skips.filter(concernsWriter).map(({ by, message }) => `${by}: ${message}`),
    edits: plan.changes.length,
  };
}

function guardLedger(object: KubeObject, oldObject: KubeObject, settings: Settings): KubeObject {
  if (exemptionOf(object, kindOf(object), settings) !== undefined) return object;
  const restored = withStoredLedger(object, oldObject);
  return restored === object ? object : releaseFields(restored, [LEDGER_SLOT]);
}

/**
 * Returns whether to warn the client of a skip. When one policy outranks another, only their authors can act, and they
 * see it in status.
 */
function concernsWriter({ severity, reason }: Skip): boolean {
  return severity !== 'note' && reason !== OUTRANKED;
}
