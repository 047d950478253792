import type { ClusterView } from '../../engine/contract/behaviour.js';
import {
  conflict,
  note,
  skip,
  unknownReason,
  want,
  type Finding,
  type Reason,
} from '../../engine/contract/findings.js';
import { selectorOf } from '../../engine/contract/lookups.js';
import { byPrecedence, type Policy } from '../../engine/contract/policy.js';
import type { Subject } from '../../engine/contract/subject.js';
import { companionMarkOf, companionName } from '../../engine/ledger/companions.js';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { sameSlot } from '../../engine/ledger/slot.js';
import { matching } from '../../engine/policies/match.js';
import { own, valueAt } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { builtInResource } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { requirementsOf } from '../../model/selector.js';
import {
  annotatedBudget,
  annotationFaults,
  blocks,
  describeBudget,
  LOOSENED_BUDGET,
  noBudget,
  policyBudget,
  type Budget,
} from './budget.js';
import { budgetOf, budgetSelectorOf, buildCompanion, PDB_KIND, withBudget, withoutSelector } from './companion.js';
import { overlapOf } from './overlap.js';
import { DISRUPTION_POLICY_ANNOTATION, PDB_ANNOTATION, type DisruptionSpec } from './policy.js';
import { BUILT_IN_WORKLOADS, countedReplicas, replicasOf, unfitForBudget } from './scale.js';

const POLICY_SLOT: Slot = { at: 'annotation', key: DISRUPTION_POLICY_ANNOTATION };

interface Situation {
  readonly subject: Subject;
  readonly view: ClusterView;
  readonly name: string;
  /** Our budget for this workload, if it has one. */
  readonly existing: KubeObject | undefined;
  /** Why the name cannot be used. */
  readonly nameProblem: Reason | undefined;
}

interface Decision {
  readonly desired: KubeObject | undefined;
  readonly reasons: readonly Reason[];
}

const OPTED_OUT: Decision = {
  desired: undefined,
  reasons: [noBudget('OptedOut', `${PDB_ANNOTATION} is "off"`, 'note')],
};

export function plan(subject: Subject, policies: readonly Policy<DisruptionSpec>[], view: ClusterView): Finding[] {
  const { kind, object } = subject;
  if (!mayHaveBudget(kind)) return [];
  const findings: Finding[] = [];
  const [policy, ...outranked] = matching(policies, subject, view, findings);
  if (object.metadata.namespace === undefined) return findings;

  const situation = situationOf(subject, view);
  const { existing } = situation;
  const maker = existing && companionMarkOf(existing)?.by;
  const governor = subject.edits.find((edit) => sameSlot(edit, POLICY_SLOT))?.by ?? maker;
  const report = (by: string, decision: Decision): Finding[] => [...findings, ...findingsOf(by, decision, existing)];

  const optedOut = own(object.metadata.annotations, PDB_ANNOTATION) === 'off';
  if (governor !== undefined && isHeld(governor, policy, situation, findings))
    return report(governor, optedOut ? OPTED_OUT : keepHarmless(governor, situation));
  if (policy === undefined) return report(maker ?? '', { desired: undefined, reasons: [] });
  if (optedOut) return report(policy.id, OPTED_OUT);
  findings.push(
    want(policy, POLICY_SLOT, policy.name, true),
    ...outranked.map(({ id }) => skip(id, note('Outranked', `its PodDisruptionBudget is decided by ${policy.id}`))),
  );
  return report(policy.id, decide(policy, situation));
}

/** The pods of a workload that cannot be planned may still have to be drained, so its budget is kept from blocking. */
export function planCompanions(subject: Subject, view: ClusterView): Finding[] {
  if (!mayHaveBudget(subject.kind) || subject.object.metadata.namespace === undefined) return [];
  const situation = situationOf(subject, view);
  const maker = situation.existing && companionMarkOf(situation.existing)?.by;
  return maker === undefined ? [] : findingsOf(maker, keepHarmless(maker, situation), situation.existing);
}

function mayHaveBudget(kind: string): boolean {
  return builtInResource(kind) === undefined || BUILT_IN_WORKLOADS.includes(kind);
}

function findingsOf(by: string, decision: Decision, existing: KubeObject | undefined): Finding[] {
  const desired = decision.desired ?? (existing?.metadata.deletionTimestamp ? withoutSelector(existing) : undefined);
  const skips = decision.reasons.map((reason) => skip(by, reason));
  return (existing ?? desired) ? [...skips, { type: 'companion', by, existing, desired }] : skips;
}

function situationOf(subject: Subject, view: ClusterView): Situation {
  const { object } = subject;
  const name = companionName(nameOf(object));
  const lookup = view.get({ kind: PDB_KIND, namespace: object.metadata.namespace, name });
  const situation = { subject, view, name, existing: undefined, nameProblem: undefined };
  if (lookup.state === 'unknown') return { ...situation, nameProblem: unknownReason(lookup.why) };
  if (lookup.state === 'absent') return situation;
  if (companionMarkOf(lookup.object)?.of === nameOf(object)) return { ...situation, existing: lookup.object };
  const cause = `its name is taken by ${nameOf(lookup.object)}, which is not Chaperone's`;
  return { ...situation, nameProblem: noBudget('NameTaken', cause) };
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
  const overlap = selector && overlapOf({ subject, selector, name, exists: true }, view);
  if (overlap?.severity === 'conflict') return { desired: undefined, reasons: [overlap] };

  const stored = view.policies.get(governor);
  const mayBlock = stored === undefined || valueAt(stored.object, ['spec', 'allowBlocking']) === true;
  return keepDrainable(existing, replicasOf(subject.object, view), mayBlock);
}

function keepDrainable(existing: KubeObject, replicas: number, mayBlock: boolean): Decision {
  if (mayBlock || replicas === 0 || !blocks(budgetOf(existing), replicas)) return { desired: existing, reasons: [] };
  return { desired: withBudget(existing, LOOSENED_BUDGET), reasons: [loosened(budgetOf(existing), replicas)] };
}

function decide(policy: Policy<DisruptionSpec>, { subject, view, name, existing, nameProblem }: Situation): Decision {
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
  const selector = selectorOf(workload, view);
  if (selector === undefined || requirementsOf(selector).length === 0) {
    // An operator publishes its selector in status, after the object is created.
    const cause = 'it has no selector, in spec.selector or on its scale subresource';
    return withheld(noBudget('NoSelector', cause, subject.creating ? 'note' : 'conflict'));
  }
  const obstacle = nameProblem ?? overlapOf({ subject, selector, name, exists: existing !== undefined }, view);
  if (obstacle !== undefined) return withheld(obstacle);

  const { annotations } = workload.metadata;
  const faults = annotationFaults(annotations);
  const reasons = faults.map(({ key, message }) => conflict('InvalidAnnotation', `${key} is ignored: ${message}`));
  const overrideIsSound = faults.every(({ key }) => key === PDB_ANNOTATION);
  let budget = (overrideIsSound ? annotatedBudget(annotations) : undefined) ?? policyBudget(policy.spec);
  const counted = countedReplicas(workload, selector, view);
  const blockedAt = [replicas, counted ?? replicas].find((count) => blocks(budget, Math.max(count, 1)));
  if (!policy.spec.allowBlocking && blockedAt !== undefined) {
    if (blockedAt > 0) reasons.push(loosened(budget, blockedAt));
    budget = LOOSENED_BUDGET;
  }
  return { desired: buildCompanion({ workload, policy, selector, budget }, existing), reasons };
}

function tooFewReplicas({ request }: Subject, replicas: number, minReplicas: number, view: ClusterView): Reason {
  const isNews = request?.oldObject === undefined || replicasOf(request.oldObject, view) !== replicas;
  return noBudget(
    'TooFewReplicas',
    `it has ${countReplicas(replicas)}, and minReplicas is ${minReplicas}`,
    isNews ? 'notice' : 'note',
  );
}

function loosened(budget: Budget, replicas: number): Reason {
  const blocking = `${describeBudget(budget)} would allow no eviction at ${countReplicas(replicas)}`;
  const message = `its PodDisruptionBudget is loosened to ${describeBudget(LOOSENED_BUDGET)}: ${blocking}`;
  return conflict('BudgetLoosened', message);
}

function countReplicas(count: number): string {
  return count === 1 ? '1 replica' : `${count} replicas`;
}
