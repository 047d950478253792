import { budgetSelectorOf, countAt, describeAmount, specOf, type BudgetSpec } from '../../../drain/budget.js';
import { BUILT_IN_WORKLOADS, replicasOf } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { ownAnnotations } from '../../../engine/contract/copies.js';
import { conflict, note, skip, want, type Finding, type Reason } from '../../../engine/contract/findings.js';
import { selectorOf } from '../../../engine/contract/lookups.js';
import { byPrecedence, type Policy } from '../../../engine/contract/policy.js';
import type { Subject } from '../../../engine/contract/subject.js';
import { companionMarkOf } from '../../../engine/ledger/companions.js';
import { sameSlot } from '../../../engine/ledger/slot.js';
import type { Slot } from '../../../engine/ledger/slot-kind.js';
import { matching } from '../../../engine/policies/match.js';
import { own, sameJson, valueAt } from '../../../model/json.js';
import { builtInResource } from '../../../model/kinds.js';
import type { KubeObject, StringMap } from '../../../model/objects.js';
import { requirementsOf } from '../../../model/selector.js';
import {
  DISRUPTION_POLICY_ANNOTATION,
  MAX_UNAVAILABLE_ANNOTATION,
  MIN_AVAILABLE_ANNOTATION,
  PDB_ANNOTATION,
  type DisruptionSpec,
} from '../policy.js';
import { annotatedBudget, annotationFaults, LOOSENED_BUDGET, noBudget, policyBudget } from './amount.js';
import { buildCompanion, findCompanion, withAmount, withoutSelector, withSelector } from './companion.js';
import { coverageOf } from './overlap.js';
import { withoutRepair } from './repair.js';
import { countedReplicas, unfitForBudget } from './scale.js';
import { keepUsable } from './unmet.js';
import { blockerReasons, companionBlockerReasons, firstMatch, restate, usersBudgetsOn } from './users-budgets.js';

const SETTINGS = [PDB_ANNOTATION, MIN_AVAILABLE_ANNOTATION, MAX_UNAVAILABLE_ANNOTATION];
const POLICY_SLOT: Slot = { at: 'annotation', key: DISRUPTION_POLICY_ANNOTATION };

interface Situation {
  readonly subject: Subject;
  readonly view: ClusterView;
  readonly name: string;
  /** Our budget for this workload, if it has one. */
  readonly existing?: KubeObject | undefined;
  /** Why the name cannot be used. */
  readonly problem?: Reason | undefined;
  /** Those of the workload's settings that are not a controller's copies. */
  readonly annotations: StringMap;
}

interface Decision {
  readonly desired: KubeObject | undefined;
  readonly reasons: readonly Reason[];
}

const OPTED_OUT: Decision = {
  desired: undefined,
  reasons: [noBudget('OptedOut', `${PDB_ANNOTATION} is "off"`, 'note')],
};

export function planBudget(
  subject: Subject,
  policies: readonly Policy<DisruptionSpec>[],
  view: ClusterView,
): Finding[] {
  const { kind, object } = subject;
  if (!mayHaveBudget(kind)) return [];
  const findings: Finding[] = [];
  const [policy, ...outranked] = matching(policies, subject, view, findings);
  if (object.metadata.namespace === undefined) return findings;

  const situation = situationOf(subject, view);
  const { existing } = situation;
  const maker = existing && companionMarkOf(existing)?.by;
  const governor = subject.edits.find((edit) => sameSlot(edit, POLICY_SLOT))?.by ?? maker;
  // An audited or paused policy that is only assumed to be in force has reported blockers in the real plan already.
  const isAssumed = policies.some(({ spec }) => spec.mode !== 'Enforce');
  const reporter = isAssumed ? undefined : (policy ?? firstMatch(subject.written, view));
  const report = (by: string, { desired, reasons }: Decision): Finding[] => {
    // A workload gets a companion only if no user's budget covers it, so then there is none to judge.
    const theirs = desired === undefined && (policy ?? reporter) ? usersBudgetsOn(subject, view) : undefined;
    const restated = theirs && reasons.length > 0 ? restate(reasons, theirs, subject, view) : reasons;
    const blockers = theirs && reporter ? blockerReasons(theirs).map((reason) => skip(reporter.id, reason)) : [];
    const ours = desired ? companionBlockerReasons(desired, subject, view) : [];
    return [...findings, ...findingsOf(by, { desired, reasons: [...restated, ...ours] }, situation), ...blockers];
  };

  const optedOut = own(situation.annotations, PDB_ANNOTATION) === 'off';
  if (governor !== undefined && isHeld(governor, policy, situation, findings))
    return report(governor, optedOut ? OPTED_OUT : keepHarmless(governor, situation));
  if (policy === undefined) return report(maker ?? '', { desired: undefined, reasons: [] });
  if (optedOut) return report(policy.id, OPTED_OUT);
  findings.push(want(policy, POLICY_SLOT, policy.name, true));
  for (const { id } of outranked)
    findings.push(skip(id, note('Outranked', `its PodDisruptionBudget is decided by ${policy.id}`)));
  return report(policy.id, decide(policy, situation));
}

/** The pods of a workload that cannot be planned may still have to be drained, so its budget is kept from blocking. */
export function planCompanionAlone(subject: Subject, view: ClusterView): Finding[] {
  if (!mayHaveBudget(subject.kind) || subject.object.metadata.namespace === undefined) return [];
  const situation = situationOf(subject, view);
  const maker = situation.existing && companionMarkOf(situation.existing)?.by;
  return maker === undefined ? [] : findingsOf(maker, keepHarmless(maker, situation), situation);
}

function mayHaveBudget(kind: string): boolean {
  return builtInResource(kind) === undefined || BUILT_IN_WORKLOADS.includes(kind);
}

function findingsOf(by: string, decision: Decision, { subject, view, existing }: Situation): Finding[] {
  // Admission has no pods to look at, and writes no companion.
  const repair =
    decision.desired && !subject.request ? keepUsable(decision.desired, existing, subject.object, view) : undefined;
  const wanted =
    repair?.desired ??
    decision.desired ??
    (existing?.metadata.deletionTimestamp ? withoutSelector(existing) : undefined);
  const desired = sameJson(wanted, existing) ? existing : wanted;
  const findings = [...decision.reasons, ...(repair?.reasons ?? [])].map((reason) => skip(by, reason));
  if (repair?.requeueAt !== undefined && repair.requeueAt < Infinity)
    findings.push({ type: 'requeue', at: repair.requeueAt });
  return (existing ?? desired) ? [...findings, { type: 'companion', by, existing, desired }] : findings;
}

function situationOf(subject: Subject, view: ClusterView): Situation {
  const annotations = ownAnnotations(subject.written, SETTINGS, view);
  return { subject, view, annotations, ...findCompanion(subject.object, view) };
}

function isHeld(
  governor: string,
  challenger: Policy | undefined,
  { subject, view }: Situation,
  findings: readonly Finding[],
): boolean {
  const held =
    subject.isKept({ by: governor }) || findings.some((finding) => finding.type === 'hold' && finding.by === governor);
  const stored = view.policies.get(governor);
  return held && (challenger === undefined || !stored?.valid || byPrecedence(stored, challenger) <= 0);
}

/** A policy that is paused or unreadable keeps its budget as it is, short of letting it block a drain. */
function keepHarmless(governor: string, { subject, view, name, existing }: Situation): Decision {
  if (existing === undefined) return { desired: undefined, reasons: [] };
  // Drift is not repaired here, so what counts is what the budget selects, not what the workload does.
  const selector = budgetSelectorOf(existing);
  const coverage = selector && coverageOf({ subject, selector, name, exists: true }, view);
  if (coverage?.obstacle?.severity === 'conflict') return { desired: undefined, reasons: [coverage.obstacle] };
  const narrowed = coverage && coverage.selector !== selector ? withSelector(existing, coverage.selector) : existing;

  const stored = view.policies.get(governor);
  const mayBlock = stored === undefined || valueAt(stored.object, ['spec', 'allowBlocking']) === true;
  return keepDrainable(narrowed, replicasOf(subject.object, view), mayBlock);
}

function keepDrainable(stored: KubeObject, replicas: number, mayBlock: boolean): Decision {
  const existing = withoutRepair(stored);
  if (mayBlock || replicas === 0 || countAt(specOf(existing), replicas).allowed > 0)
    return { desired: existing, reasons: [] };
  return { desired: withAmount(existing, LOOSENED_BUDGET), reasons: [loosened(specOf(existing), replicas)] };
}

function decide(
  policy: Policy<DisruptionSpec>,
  { subject, view, name, existing, problem, annotations }: Situation,
): Decision {
  const { kind, object: workload } = subject;
  const replicas = replicasOf(workload, view);
  const withheld = (reason: Reason): Decision => {
    if (reason.severity !== 'unknown' || existing === undefined) return { desired: undefined, reasons: [reason] };
    const kept = keepDrainable(existing, replicas, policy.spec.allowBlocking);
    return { desired: kept.desired, reasons: [reason, ...kept.reasons] };
  };

  const unfit = unfitForBudget(kind, view.kind(kind));
  if (unfit !== undefined) return withheld(conflict('UnsuitableKind', unfit));
  if (replicas < policy.spec.minReplicas)
    return withheld(tooFewReplicas(subject, replicas, policy.spec.minReplicas, view));
  const whole = selectorOf(workload, view);
  if (whole === undefined || requirementsOf(whole).length === 0) {
    // An operator publishes its selector in status, after the object is created.
    const cause = 'it has no selector, in spec.selector or on its scale subresource';
    return withheld(noBudget('NoSelector', cause, subject.creating ? 'note' : 'conflict'));
  }
  if (problem !== undefined) return withheld(problem);
  const { selector, obstacle } = coverageOf(
    { subject, selector: whole, name, exists: existing !== undefined },
    view,
    existing,
  );
  if (obstacle !== undefined) return withheld(obstacle);

  const faults = annotationFaults(annotations);
  const reasons = faults.map(({ key, message }) => conflict('InvalidAnnotation', `${key} is ignored: ${message}`));
  const overrideIsSound = faults.every(({ key }) => key === PDB_ANNOTATION);
  let budget = (overrideIsSound ? annotatedBudget(annotations) : undefined) ?? policyBudget(policy.spec);
  const counted = countedReplicas(workload, selector, view);
  const blockedAt = [replicas, counted ?? replicas].find((count) => countAt(budget, Math.max(count, 1)).allowed === 0);
  if (!policy.spec.allowBlocking && blockedAt !== undefined) {
    if (blockedAt > 0) reasons.push(loosened(budget, blockedAt));
    budget = LOOSENED_BUDGET;
  }
  return { desired: buildCompanion({ workload, name, policy, selector, budget }, existing), reasons };
}

function tooFewReplicas({ request }: Subject, replicas: number, minReplicas: number, view: ClusterView): Reason {
  const isNews = request?.oldObject === undefined || replicasOf(request.oldObject, view) !== replicas;
  return noBudget(
    'TooFewReplicas',
    `it has ${countReplicas(replicas)}, and minReplicas is ${minReplicas}`,
    isNews ? 'notice' : 'note',
  );
}

function loosened(budget: BudgetSpec, replicas: number): Reason {
  const blocking = `${describeAmount(budget)} would allow no eviction at ${countReplicas(replicas)}`;
  const message = `its PodDisruptionBudget is loosened to ${describeAmount(LOOSENED_BUDGET)}: ${blocking}`;
  return conflict('BudgetLoosened', message);
}

function countReplicas(count: number): string {
  return count === 1 ? '1 replica' : `${count} replicas`;
}
