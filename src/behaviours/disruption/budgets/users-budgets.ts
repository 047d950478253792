/** What is reported of users' own budgets: on the workload's plan, and to whoever writes such a budget. */
import { blockerOf } from '../../../drain/blockers.js';
import { PDB_KIND } from '../../../drain/budget.js';
import { shareOf } from '../../../drain/shares.js';
import { replicasOf } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { conflict, note, unknownReason, type Reason } from '../../../engine/contract/findings.js';
import { controllerChain } from '../../../engine/contract/lookups.js';
import type { Policy } from '../../../engine/contract/policy.js';
import type { Subject } from '../../../engine/contract/subject.js';
import { companionMarkOf } from '../../../engine/ledger/companions.js';
import { asWritten } from '../../../engine/planning/subject.js';
import { mismatchOf, namespaceLabelsOf } from '../../../engine/policies/match.js';
import { sameJson } from '../../../model/json.js';
import { byName, nameOf } from '../../../model/keys.js';
import { kindOf } from '../../../model/kinds.js';
import { nameSome } from '../../../model/lists.js';
import type { KubeObject } from '../../../model/objects.js';
import { CLUSTER_DISRUPTION_POLICY } from '../policy.js';
import { surgeFor } from '../surge/eligibility.js';
import { foreseeSurge } from '../surge/hopeless.js';
import { groupOf, groupsUnder } from './groups.js';
import {
  describeBlocker,
  describeBudgets,
  describePartial,
  describeSurgePast,
  protectionOf,
  type Protection,
} from './protection.js';

/** Reasons for having no companion that stop mattering once a user's budget covers the pods. */
const SUPERSEDED = ['OverlappingBudget', 'OverlappingSelector', 'NameTaken', 'UncountablePods'];
/** A budget with an empty selector can be wrong for every workload of its namespace. */
const MAX_WARNINGS = 5;

/** The first ClusterDisruptionPolicy that matches the workload, in any mode. */
export function firstMatch(written: KubeObject, view: ClusterView): Policy | undefined {
  return view.policies
    .candidates(kindOf(written), written, () => namespaceLabelsOf(written, view))
    .find(({ kind, reach }) => kind === CLUSTER_DISRUPTION_POLICY && mismatchOf(reach, written, view) === undefined);
}

export function usersBudgetsOn({ object, request }: Subject, view: ClusterView): Protection {
  return protectionOf(object, view, { atAdmission: request !== undefined });
}

function getsSurge({ object, request }: Subject, view: ClusterView): boolean {
  return (request ? surgeFor : foreseeSurge)(object, view).state === 'on';
}

export function blockerReasons({ blockers, passedBySurge, lifted }: Protection): Reason[] {
  return [
    ...blockers.map((blocker) => conflict(blocker.reason, describeBlocker(blocker))),
    ...lifted.map(({ reason, message }) => note(reason, message)),
    ...passedBySurge.map((blocker) => note('BudgetNeedsSurge', describeSurgePast(blocker))),
  ];
}

/** A companion blocks only under `allowBlocking`, so it is no conflict. It stops a drain all the same, so `check` lists it. */
export function companionBlockerReasons(companion: KubeObject, subject: Subject, view: ClusterView): Reason[] {
  const { object } = subject;
  const shares = [shareOf(companion, groupOf(object, [], view), true)];
  const blocker =
    replicasOf(object, view) > 0
      ? blockerOf([{ object: companion, by: companionMarkOf(companion)?.by, shares }], true)
      : undefined;
  if (blocker === undefined || (blocker.yieldsToSurge && getsSurge(subject, view))) return [];
  return [note(blocker.reason, describeBlocker(blocker))];
}

/** Restates why a workload has no companion, given what protects it instead. */
export function restate(
  reasons: readonly Reason[],
  protection: Protection,
  subject: Subject,
  view: ClusterView,
): Reason[] {
  const { budgets, unknown } = protection;
  if (unknown !== undefined) {
    const rest = reasons.filter(({ reason }) => !SUPERSEDED.includes(reason));
    return rest.some(({ severity }) => severity === 'unknown') ? rest : [...rest, unknownReason(unknown)];
  }
  if (budgets.length === 0) {
    return reasons.map((reason) =>
      reason.reason === 'TooFewReplicas' && getsSurge(subject, view)
        ? { ...reason, severity: 'note', message: `${reason.message}; surge protects it in a drain` }
        : reason,
    );
  }
  const rest = reasons.filter(({ reason }) => !SUPERSEDED.includes(reason));
  return [
    ...rest.map((reason): Reason => {
      const severity = reason.severity === 'notice' ? 'note' : reason.severity;
      return reason.cause ? { ...reason, severity, message: `Chaperone adds no budget: ${reason.cause}` } : reason;
    }),
    coverageReason(protection, rest.length < reasons.length),
  ];
}

/** `wantsCompanion`: the user's budget is all that keeps the workload from getting one. */
function coverageReason({ budgets, blockers, passedBySurge, partial }: Protection, wantsCompanion: boolean): Reason {
  const reason = 'OverlappingBudget';
  if (partial !== undefined) {
    const cause = describePartial(budgets, partial);
    if (!wantsCompanion) return { ...note(reason, cause), cause };
    return { ...conflict(reason, `${cause}; Chaperone adds no budget, since no pod may have two`), cause };
  }
  const cause = `${nameSome(budgets.map(nameOf), ' and ')} already ${budgets.length === 1 ? 'covers' : 'cover'} its pods`;
  const works = blockers.length + passedBySurge.length === 0;
  const message = works ? `it is protected by ${describeBudgets(budgets)}` : `Chaperone adds no budget: ${cause}`;
  return { ...note(reason, message), cause };
}

/** Warns the writer of a budget that would stop the drain of a workload that a policy matches. */
export function budgetWarnings({ kind, object: incoming, request }: Subject, view: ClusterView): string[] {
  if (kind !== PDB_KIND || companionMarkOf(incoming) || sameJson(incoming.spec, request?.oldObject?.spec)) return [];
  if (!view.policies.all.some((policy) => policy.valid && policy.kind === CLUSTER_DISRUPTION_POLICY)) return [];
  const workloads = (groupsUnder(incoming, view) ?? []).flatMap(({ workload }) => workload ?? []).sort(byName);
  const warnings = new Map<string, string>();
  for (const workload of workloads) {
    // A policy may match the custom resource that runs its pods through this workload.
    const policy = [workload, ...controllerChain(workload, view).ancestors]
      .map((each) => firstMatch(asWritten(each, view), view))
      .find((match) => match !== undefined);
    if (policy === undefined) continue;
    for (const blocker of protectionOf(workload, view, { incoming, atAdmission: true }).blockers) {
      if (!blocker.budgets.includes(incoming.metadata.name ?? '') || warnings.has(blocker.message)) continue;
      const outlook = blocker.operator === 'unknown' ? 'may not drain' : 'cannot be drained';
      warnings.set(blocker.message, `${nameOf(workload)} ${outlook}: ${describeBlocker(blocker)}`);
    }
    if (warnings.size >= MAX_WARNINGS) break;
  }
  return [...warnings.values()];
}
