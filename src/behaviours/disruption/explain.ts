/** A workload's companion PodDisruptionBudget, or why there is none. */
import type { ClusterView, PlanSummary } from '../../engine/contract/behaviour.js';
import type { Section } from '../../engine/contract/declarations.js';
import { companionMarkOf } from '../../engine/ledger/companions.js';
import { parseKey } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { describeBudget, type Budget } from './budget.js';
import { budgetOf, findCompanion, PDB_KIND } from './companion.js';
import { CLUSTER_DISRUPTION_POLICY } from './policy.js';
import { BUILT_IN_WORKLOADS } from './scale.js';

type BudgetReport =
  | ({ readonly state: 'present'; readonly name: string; readonly by: string } & Budget)
  | { readonly state: 'absent' | 'unknown'; readonly why: string };

export function budgetSection(object: KubeObject, plan: PlanSummary, view: ClusterView): Section {
  const data = budgetReportOf(object, plan, view);
  return { field: 'budget', data, title: PDB_KIND, lines: data ? [budgetLine(data)] : [] };
}

function budgetLine(budget: BudgetReport): string {
  if (budget.state === 'present') return `${budget.by}: ${budget.name}, ${describeBudget(budget)}`;
  return `${budget.state === 'absent' ? 'none' : 'unknown'}: ${budget.why}`;
}

/** Null for a kind that cannot have a budget. */
function budgetReportOf(object: KubeObject, plan: PlanSummary, view: ClusterView): BudgetReport | null {
  if (kindOf(object) === PDB_KIND && companionMarkOf(object)) return present(object);
  const kind = kindOf(object);
  const isWorkload = BUILT_IN_WORKLOADS.includes(kind) || view.kind(kind)?.definition?.scale !== undefined;
  const { namespace } = object.metadata;
  if (namespace === undefined || (!isWorkload && plan.companions.length === 0)) return null;

  const { existing, problem } = findCompanion(object, view);
  if (problem?.severity === 'unknown') return { state: 'unknown', why: problem.message };
  if (existing !== undefined) return present(existing);
  return { state: 'absent', why: whyNone(plan, view.policies.unknownKinds) };
}

function present(budget: KubeObject): BudgetReport {
  const { minAvailable, maxUnavailable } = budgetOf(budget);
  const by = companionMarkOf(budget)?.by ?? '';
  return { state: 'present', name: budget.metadata.name ?? '', by, minAvailable, maxUnavailable };
}

function whyNone({ companions, skips }: PlanSummary, unknownKinds: ReadonlySet<string>): string {
  const { kind } = CLUSTER_DISRUPTION_POLICY;
  if (companions.some(({ desired }) => desired !== undefined)) return 'it has not been created yet';
  const obstacle = skips.find(
    ({ by, reason }) =>
      (parseKey(by).kind === kind && reason !== 'Outranked') ||
      ['Exempt', 'KindNotGiven', 'UnreadableLedger'].includes(reason),
  );
  if (obstacle !== undefined) return obstacle.cause ?? obstacle.message;
  return unknownKinds.has(kind)
    ? `the reason is in a ${kind}, if any, which you may not list`
    : `no enforced ${kind} matches it`;
}
