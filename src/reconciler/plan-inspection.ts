/** What the reconciler needs to know of a plan before it carries it out. */
import { hash } from 'node:crypto';
import type { Companion } from '../engine/contract/findings.js';
import type { Change } from '../engine/contract/subject.js';
import { companionMarkOf } from '../engine/ledger/companions.js';
import { ledgerText } from '../engine/ledger/ledger.js';
import { slotKind } from '../engine/ledger/slot.js';
import { describeChange, describeCompanion } from '../engine/planning/audit.js';
import type { Plan } from '../engine/planning/plan.js';
import type { KubeObject } from '../model/objects.js';

/** `subject` is the object that was planned: the cached one, or that object in full if the plan needed more of it. */
export type Planned = Plan & { readonly subject: KubeObject };

export function companionsToWrite({ companions }: Plan): Companion[] {
  return companions.filter(({ existing, desired }) => existing !== desired);
}

/**
 * Two concurrent plans do not see each other's writes. Two new owner references could then form a cycle, and two new
 * budgets could cover one pod. Returns whether the plan makes such a write, and so must run alone in its namespace.
 */
export function needsNamespaceLock(plan: Plan): boolean {
  return (
    plan.changes.some((change) => slotKind(change).isReference && change.to !== undefined) ||
    companionsToWrite(plan).some(({ existing }) => existing === undefined)
  );
}

/** The ledger does not record the removal of a user's own key, so that change cannot be undone. */
export function isIrreversible({ to, undoes, by }: Change): boolean {
  return to === undefined && undoes !== by;
}

/**
 * Returns the policies whose edits or companions the plan takes back or replaces, and those for which it makes an
 * irreversible change. It is empty when the plan only adds.
 */
export function undoneBy(plan: Plan): string[] {
  const replaced = companionsToWrite(plan).flatMap(({ existing }) => (existing && companionMarkOf(existing)?.by) ?? []);
  const irreversible = plan.changes.filter(isIrreversible).map(({ by }) => by);
  return [...new Set([...plan.changes.flatMap(({ undoes }) => undoes ?? []), ...irreversible, ...replaced])];
}

/**
 * Returns whether the plan only adds labels or annotations to the object's own metadata, with nothing skipped. Planning
 * the result would then find the same and change nothing. Any other write can alter what the next plan finds.
 */
export function onlyAddsMetadata({ changes, skips, actions, companions }: Plan): boolean {
  const isAddition = (change: Change): boolean => {
    const { isReference, isInPodTemplate } = slotKind(change);
    return change.to !== undefined && change.undoes === undefined && !isReference && !isInPodTemplate;
  };
  return changes.length > 0 && changes.every(isAddition) && skips.length + actions.length + companions.length === 0;
}

/** Returns the policies that change the object itself. If only its ledger changes, returns those in the ledger. */
export function editorsOf({ changes, actions, edits }: Plan): string[] {
  const steps = [...changes, ...actions];
  return [...new Set((steps.length > 0 ? steps : edits).map(({ by }) => by))];
}

/** Returns a string that is equal for two plans that make the same writes. It is a hash, as a ledger can be large. */
export function fingerprint(plan: Plan): string {
  const companions = companionsToWrite(plan).map(({ desired }) => {
    const { labels, annotations, ownerReferences } = desired?.metadata ?? {};
    return [desired?.spec, labels, annotations, ownerReferences];
  });
  const actions = plan.actions.map(({ description }) => description);
  const changes = plan.changes.map(({ at, key, to }) => [at, key, to]);
  return hash('sha256', JSON.stringify([actions, changes, ledgerText(plan.object), companions]), 'binary');
}

export function describeWrites(plan: Plan): string {
  const writes = [
    ...plan.actions.map(({ description }) => description),
    ...plan.changes.map(describeChange),
    ...companionsToWrite(plan).map(describeCompanion),
  ];
  return writes.length > 0 ? writes.join(', ') : 'write the ledger';
}

/**
 * The API server refuses a whole patch when one change in it is invalid. Returns the changes to leave out of a retry:
 * those whose key the refusal names, or else those to a template. It is empty when there are no such changes, or when
 * leaving them out would leave nothing to retry.
 */
export function likelyRefusedChanges({ changes }: Plan, refusal: string): Change[] {
  const named = changes.filter(({ key }) => refusal.includes(`[${key}]`));
  const refused = named.length > 0 ? named : changes.filter((change) => slotKind(change).isInPodTemplate);
  return refused.length < changes.length ? refused : [];
}

/** Returns the policies behind any of the plan's writes, to the object or to its companions. */
export function writersOf(plan: Plan): string[] {
  const companions = companionsToWrite(plan).map(({ by }) => by);
  return [...new Set([...(plan.changes.length > 0 || companions.length === 0 ? editorsOf(plan) : []), ...companions])];
}
