import type { Skip } from '../../engine/contract/findings.js';
import type { Change } from '../../engine/contract/subject.js';
import { readLedger } from '../../engine/ledger/ledger.js';
import { readSlot, slotKind } from '../../engine/ledger/slot.js';
import type { Audit } from '../../engine/planning/audit.js';
import { sameJson } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import { rollsOutTemplate } from '../../model/workloads.js';

/** What becomes of one object. Only a companion can lack `before` or `after`. */
export interface Effect {
  readonly before: KubeObject | undefined;
  readonly after: KubeObject | undefined;
  readonly changes: readonly Change[];
  readonly skips: readonly Skip[];
  readonly audits: readonly Audit[];
  /** What a new pod of this workload would get, a new Job of a CronJob, and a StatefulSet's new claims. */
  readonly children?: readonly Effect[];
  /** For such a claim, the name of its template. */
  readonly template?: string;
}

export interface Report {
  readonly effects: readonly Effect[];
  /** The faults of each write that the webhook would refuse. */
  readonly refusals: readonly (readonly string[])[];
  readonly warnings: readonly string[];
  /** How many objects were planned. */
  readonly examined: number;
}

export function noEffect(object: KubeObject | undefined): Effect {
  return { before: object, after: object, changes: [], skips: [], audits: [] };
}

export function differs({ before, after }: Effect): boolean {
  return !sameJson(before, after);
}

/**
 * Returns whether the object or its simulated children would change. Children count only for a new workload: a stored
 * one already has pods, and its template does not show what they hold.
 */
export function wouldChange(effect: Effect): boolean {
  return differs(effect) || (!effect.before?.metadata.uid && (effect.children ?? []).some(differs));
}

/** Whether a stored workload's pod template changes, so that its controller replaces its pods. */
export function restartsPods({ before, after }: Effect): boolean {
  if (!before?.metadata.uid || after === undefined || !rollsOutTemplate(kindOf(after))) return false;
  const edits = [before, after].flatMap((object) => readLedger(object).edits);
  return edits.some((edit) => slotKind(edit).isInPodTemplate && readSlot(before, edit) !== readSlot(after, edit));
}

/** A StatefulSet may have several claim templates, so a new claim is told by its template's name. */
export function childNameOf({ after, template }: Effect): string {
  return template === undefined ? `${after?.kind}` : `${after?.kind} ${quote(template)}`;
}

export function titleOf({ before, after }: Pick<Effect, 'before' | 'after'>): string {
  const object = (after ?? before) as KubeObject;
  const { namespace } = object.metadata;
  return namespace === undefined ? nameOf(object) : `${nameOf(object)} in ${namespace}`;
}
