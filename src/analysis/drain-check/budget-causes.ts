/** The message and fix for each way in which a budget holds up a pod's eviction. */
import { blockerOf } from '../../drain/blockers.js';
import { operatorOf, patchFix, type BudgetFacts, type Fix } from '../../drain/budget-fixes.js';
import type { Budget, Pod } from '../../drain/members.js';
import type { Stop } from '../../drain/outcome.js';
import type { Eligibility } from '../../drain/surge.js';
import { companionMarkOf } from '../../engine/ledger/companions.js';
import { nameOf } from '../../model/keys.js';
import { kubectlNames } from '../../model/shell.js';
import type { Cause } from './report.js';

export type BudgetCause = Omit<Cause, 'fix'> & { readonly fix: Fix };

export function factsOf(budget: Budget): BudgetFacts {
  const { object } = budget;
  return { object, by: companionMarkOf(object)?.by, shares: budget.shares() };
}

export function spentCause({ object }: Budget, allowed: number, readyOnNode: number): Cause {
  const allows = allowed === 0 ? 'no eviction' : `${allowed} of the node's ${readyOnNode} Ready pods to go`;
  return {
    reason: 'BudgetSpent',
    budgets: [object.metadata.name ?? ''],
    message: `${nameOf(object)} allows ${allows} now, so the drain waits for other pods to become Ready`,
    fix: 'none is needed',
  };
}

export function stoppedCause(pod: Pod, budget: Budget, stop: Stop, surge: Eligibility): BudgetCause {
  const selectsReplacement = pod.workload !== undefined && budget.selectsReplacementOf(pod.workload);
  const blocker = blockerOf(pod.budgets.map(factsOf), selectsReplacement);
  if (blocker === undefined || (pod.stuck && stop.reason === 'BudgetSpent')) return shortageCause(pod, budget, stop);
  const { reason, budgets, message, fix, yieldsToSurge } = blocker;
  const skipped = yieldsToSurge && surge.state === 'skipped' ? `; surge is skipped: ${surge.why}` : '';
  return { reason, budgets, message: message + skipped, fix };
}

/** For a budget that would allow an eviction if all its pods were Ready, when some are not. */
function shortageCause(pod: Pod, budget: Budget, { status, lacks }: Stop): BudgetCause {
  const facts = factsOf(budget);
  const [title, budgets] = [nameOf(budget.object), [budget.object.metadata.name ?? '']];
  if (pod.stuck) {
    const message = `${title} has too few Ready pods to let go even of one that ${pod.stuck}`;
    const fix = facts.by
      ? { text: `repair the pod, or set unhealthyPodEvictionPolicy: AlwaysAllow in ${facts.by}` }
      : patchFix(facts, { unhealthyPodEvictionPolicy: 'AlwaysAllow' });
    return { reason: 'UnhealthyPods', budgets, message, fix };
  }
  const orLoosen = operatorOf(facts) ? '' : `, or loosen the budget${facts.by ? ` in ${facts.by}` : ''}`;
  const needs = `${title} needs ${status.desired} Ready pods to stay and has ${status.healthy}`;
  if (lacks === undefined) {
    const message = `${needs}, and no more are on their way`;
    return { reason: 'BlockingBudget', budgets, message, fix: { text: `add replicas${orLoosen}` } };
  }
  const { name, namespace, replaces, isFailing, isForeseen } = lacks.pod;
  if (lacks.hasGone) {
    const message = `${title} does not get back the pods that go, such as ${name}: ${lacks.why}`;
    return {
      reason: 'BlockingBudget',
      budgets,
      message,
      fix: { text: `run more of its pods on other nodes${orLoosen}` },
    };
  }
  const real = isFailing ? (replaces?.name ?? name) : isForeseen ? undefined : name;
  const text = real
    ? `repair the pods that are not Ready: kubectl describe ${kubectlNames('pod', [real])} -n ${namespace}`
    : `remove that cause${orLoosen}`;
  return { reason: 'UnhealthyPods', budgets, message: `${needs}, and ${name} ${lacks.why}`, fix: { text } };
}
