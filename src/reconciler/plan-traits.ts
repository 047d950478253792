/** What the reconciler needs to know of a plan before it carries it out. */
import type { Change } from '../engine/contract/behaviour.js';
import type { Companion } from '../engine/contract/findings.js';
import { companionMarkOf } from '../engine/ledger/companions.js';
import { ledgerText } from '../engine/ledger/ledger.js';
import { describeChange, describeCompanion } from '../engine/planning/audit.js';
import type { Plan } from '../engine/planning/plan.js';

export function companionsToWrite({ companions }: Plan): Companion[] {
  return companions.filter(({ existing, desired }) => existing !== desired);
}

/** Two new owner references can close a cycle, and two new budgets can cover one pod, unless each sees the other. */
export function mustTakeTurns(plan: Plan): boolean {
  return (
    plan.changes.some(({ at, to }) => at === 'owner' && to !== undefined) ||
    companionsToWrite(plan).some(({ existing }) => existing === undefined)
  );
}

/** The removal of a user's annotation, which the ledger does not record. */
export function isForGood({ at, to, undoes, by }: Change): boolean {
  return at === 'annotation' && to === undefined && undoes !== by;
}

/** The policies whose edits or companions the plan takes back or replaces, or for which it removes something for good. */
export function undoneBy(plan: Plan): string[] {
  const replaced = companionsToWrite(plan).flatMap(({ existing }) => (existing && companionMarkOf(existing)?.by) ?? []);
  return [
    ...new Set([
      ...plan.changes.flatMap(({ undoes }) => undoes ?? []),
      ...plan.changes.filter(isForGood).map(({ by }) => by),
      ...replaced,
    ]),
  ];
}

/** The policies that the object itself is written for. With only the ledger to write, those that it names. */
export function editorsOf({ changes, edits }: Plan): string[] {
  return [...new Set((changes.length > 0 ? changes : edits).map(({ by }) => by))];
}

/** Equal for two plans that write the same. */
export function fingerprint(plan: Plan): string {
  const companions = companionsToWrite(plan).map(({ desired }) => {
    const { labels, annotations, ownerReferences } = desired?.metadata ?? {};
    return [desired?.spec, labels, annotations, ownerReferences];
  });
  return JSON.stringify([plan.changes.map(({ at, key, to }) => [at, key, to]), ledgerText(plan.object), companions]);
}

export function describeWrites(plan: Plan): string {
  const writes = [...plan.changes.map(describeChange), ...companionsToWrite(plan).map(describeCompanion)];
  return writes.length > 0 ? writes.join(', ') : 'write the ledger';
}

/** The changes that a refusal is likely to be about: those it names, or else those outside metadata. None if that is all. */
export function suspectsOf({ changes }: Plan, refusal: string): Change[] {
  const named = changes.filter(({ key }) => refusal.includes(`[${key}]`));
  const suspects = named.length > 0 ? named : changes.filter(({ at }) => at === 'template');
  return suspects.length < changes.length ? suspects : [];
}

export function writersOf(plan: Plan): string[] {
  const companions = companionsToWrite(plan).map(({ by }) => by);
  return [...new Set([...(plan.changes.length > 0 || companions.length === 0 ? editorsOf(plan) : []), ...companions])];
}
