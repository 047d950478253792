/** A workload's companion PodDisruptionBudget, or why there is none. */
import type { ClusterView } from '../../engine/contract/view.js';
import { companionMarkOf, companionName } from '../../engine/ledger/companions.js';
import type { Plan } from '../../engine/planning/plan.js';
import { parsePolicyId } from '../../engine/policies/registry.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { nameOf } from '../../model/workloads.js';
import type { Budget } from './budget.js';
import { budgetOf, PDB_KIND } from './companion.js';
import { CLUSTER_DISRUPTION_POLICY } from './policy.js';
import { BUILT_IN_WORKLOADS } from './scale.js';

export type BudgetReport =
  | ({ readonly state: 'present'; readonly name: string; readonly by: string } & Budget)
  | { readonly state: 'absent' | 'unknown'; readonly why: string };

export function isAboutBudgets(by: string): boolean {
  return parsePolicyId(by).kind === CLUSTER_DISRUPTION_POLICY.kind;
}

export function budgetReportOf(
  object: KubeObject,
  plan: Plan,
  view: ClusterView,
  unknownKinds: ReadonlySet<string>,
): BudgetReport | null {
  if (companionMarkOf(object) !== undefined) return present(object);
  const kind = kindOf(object);
  const isWorkload = BUILT_IN_WORKLOADS.includes(kind) || view.kind(kind)?.definition?.scale !== undefined;
  const { namespace } = object.metadata;
  if (namespace === undefined || (!isWorkload && plan.companions.length === 0)) return null;

  const lookup = view.get({ kind: PDB_KIND, namespace, name: companionName(nameOf(object)) });
  if (lookup.state === 'unknown') return { state: 'unknown', why: lookup.why };
  if (lookup.state === 'found' && companionMarkOf(lookup.object)?.of === nameOf(object)) return present(lookup.object);
  return { state: 'absent', why: whyNone(plan, unknownKinds) };
}

function present(budget: KubeObject): BudgetReport {
  const { minAvailable, maxUnavailable } = budgetOf(budget);
  const by = companionMarkOf(budget)?.by ?? '';
  return { state: 'present', name: budget.metadata.name ?? '', by, minAvailable, maxUnavailable };
}

function whyNone({ companions, skips }: Plan, unknownKinds: ReadonlySet<string>): string {
  const { kind } = CLUSTER_DISRUPTION_POLICY;
  if (companions.some(({ desired }) => desired !== undefined)) return 'it has not been created yet';
  const obstacle = skips.find(
    ({ by, reason }) =>
      (isAboutBudgets(by) && reason !== 'Outranked') || ['Exempt', 'KindNotGiven', 'UnreadableLedger'].includes(reason),
  );
  if (obstacle !== undefined) return obstacle.message.replace(/^no PodDisruptionBudget: /, '');
  return unknownKinds.has(kind)
    ? `the reason is in a ${kind}, if any, which you may not list`
    : `no enforced ${kind} matches it`;
}
