/** What the budgets on a workload's pods do in a drain. Status, admission warnings and `explain` all ask this. */
import { blockerOf, withOperator, type Blocker } from '../../../drain/blockers.js';
import { covers, describeAmount, specOf } from '../../../drain/budget.js';
import { selectsEveryPod, selectsReplacement } from '../../../drain/shares.js';
import { replicasOf } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { controllerChain, selectorOf } from '../../../engine/contract/lookups.js';
import { companionMarkOf } from '../../../engine/ledger/companions.js';
import { byName, nameOf } from '../../../model/keys.js';
import { nameSome } from '../../../model/lists.js';
import type { KubeObject, StringMap } from '../../../model/objects.js';
import { requirementsOf } from '../../../model/selector.js';
import { surgeFor } from '../surge/eligibility.js';
import { foreseeSurge } from '../surge/hopeless.js';
import { budgetFacts, groupOf, groupPods, type Group } from './groups.js';
import { budgetsSelecting } from './selection.js';

export interface Protection {
  /** Those that select any of the pods, by name. */
  readonly budgets: readonly KubeObject[];
  readonly blockers: readonly Blocker[];
  /** Budgets that allow no eviction, which a surge gets past. */
  readonly passedBySurge: readonly Blocker[];
  /** Budgets that allow no eviction, which a known operator lifts in a drain. */
  readonly lifted: readonly Blocker[];
  /** Present when some of the pods have a budget and others have none. */
  readonly partial?: { readonly covered: number; readonly of: number } | undefined;
  /** What could not be read, if that leaves the answer open. */
  readonly unknown?: string | undefined;
}

export interface ProtectionOptions {
  /** Chaperone withdraws its budget when a user's appears, so by default only users' budgets count. */
  readonly withCompanions?: boolean;
  /** A budget that is being written. It takes the place of the stored one. */
  readonly incoming?: KubeObject;
  /** Only the leader caches pods, so admission judges by templates where it must. */
  readonly atAdmission?: boolean;
}

const NONE: Protection = { budgets: [], blockers: [], passedBySurge: [], lifted: [] };

export function protectionOf(workload: KubeObject, view: ClusterView, options: ProtectionOptions = {}): Protection {
  const pods = podsOf(workload, view);
  if (pods === undefined && !options.atAdmission) return { ...NONE, unknown: 'pods could not be listed' };
  const group = groupOf(workload, pods ?? [], view);
  const labelSets = [group.newPodLabels, ...group.pods];
  const protection = judge(group, labelSets, workload.metadata.namespace ?? '', view, options);
  const { budgets } = protection;
  const replicas = replicasOf(workload, view);
  if (replicas === 0 && group.pods.length === 0) return { ...NONE, budgets };
  // An operator that guards only its primary means its replicas to go freely.
  if (protection.lifted.length > 0) return protection;
  if (budgets.length === 0 || budgets.some((budget) => selectsEveryPod(budget, group))) return protection;
  const covered = group.pods.filter((labels) => budgets.some((each) => covers(each, labels))).length;
  const of = Math.max(replicas, group.pods.length);
  return covered < of ? { ...protection, partial: { covered, of } } : protection;
}

/** The budgets that decide this one pod's eviction, Chaperone's included. */
export function protectionOfPod(pod: KubeObject, view: ClusterView): Protection {
  const { namespace = '', labels } = pod.metadata;
  const [alone] = groupPods([pod], view);
  // A pod that is terminating needs no eviction.
  if (alone === undefined) return NONE;
  // A custom workload may publish no selector, and its pods are then found by owner.
  const selected = alone.workload ? podsOf(alone.workload, view) : [];
  const pods = selected?.length === 0 ? podsBeside(pod, alone, view) : selected;
  if (pods === undefined) return { ...NONE, unknown: 'pods could not be listed' };
  const group = alone.workload ? groupOf(alone.workload, pods, view) : (groupPods(pods, view)[0] ?? alone);
  return judge(group, [labels], namespace, view, { withCompanions: true });
}

function judge(
  group: Group,
  labelSets: readonly (StringMap | undefined)[],
  namespace: string,
  view: ClusterView,
  { withCompanions, incoming, atAdmission }: ProtectionOptions,
): Protection {
  const stored = budgetsSelecting(labelSets, namespace, view);
  if (stored.state === 'unknown') return { ...NONE, unknown: stored.why };
  const budgets = [
    ...stored.objects.filter(({ metadata }) => metadata.name !== incoming?.metadata.name),
    ...(incoming && labelSets.some((labels) => covers(incoming, labels)) ? [incoming] : []),
  ]
    .filter((budget) => withCompanions || !companionMarkOf(budget))
    .sort(byName);

  // Pods that have the same budgets have the same answer.
  const perPod = [...new Set(labelSets)].map((labels) => budgets.filter((budget) => covers(budget, labels)));
  const answers = [...new Map(perPod.map((some) => [some.map(nameOf).join(), some]))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, some]) => blockerOn(some, group, view));
  if (answers.includes('unknown')) return { ...NONE, budgets, unknown: 'workloads could not be listed' };
  const all = answers.filter((answer) => typeof answer === 'object');
  const lifted = all.filter(({ operator }) => operator === 'lifts');
  const found = all.filter(({ operator }) => operator !== 'lifts');

  const mayYield = found.some(({ yieldsToSurge }) => yieldsToSurge);
  const surge = mayYield && group.workload ? (atAdmission ? surgeFor : foreseeSurge)(group.workload, view) : undefined;
  if (surge?.state === 'unknown') return { ...NONE, budgets, unknown: surge.why };
  const isPassed = ({ yieldsToSurge }: Blocker): boolean => yieldsToSurge && surge?.state === 'on';
  return { budgets, blockers: found.filter((each) => !isPassed(each)), passedBySurge: found.filter(isPassed), lifted };
}

/** `budgets` are all those on one pod of the group. */
function blockerOn(budgets: readonly KubeObject[], group: Group, view: ClusterView): Blocker | 'unknown' | undefined {
  const facts = budgets.flatMap((budget) => budgetFacts(budget, group, view) ?? []);
  if (facts.length < budgets.length) return 'unknown';
  const blocker = blockerOf(
    facts,
    budgets.every((budget) => selectsReplacement(budget, group)),
  );
  return blocker && facts[0] && withOperator(blocker, facts[0]);
}

/** Undefined when pods cannot be listed. A selector may also catch the pods of others, which are left out. */
function podsOf(workload: KubeObject, view: ClusterView): KubeObject[] | undefined {
  const selector = selectorOf(workload, view);
  if (selector === undefined || requirementsOf(selector).length === 0) return [];
  const pods = view.find({ kind: 'Pod', namespace: workload.metadata.namespace ?? '', selector });
  if (pods.state === 'unknown') return undefined;
  const self = nameOf(workload);
  const isOwn = (owner: KubeObject): boolean =>
    nameOf(owner) === self || controllerChain(owner, view).ancestors.some((ancestor) => nameOf(ancestor) === self);
  return groupPods(pods.objects, view).flatMap((group) =>
    group.workload && isOwn(group.workload) ? group.members : [],
  );
}

/** The pods of this one's namespace that have the same controller, or none. */
function podsBeside(pod: KubeObject, { name }: Group, view: ClusterView): readonly KubeObject[] | undefined {
  const pods = view.find({ kind: 'Pod', namespace: pod.metadata.namespace ?? '' });
  if (pods.state === 'unknown') return undefined;
  const members = groupPods(pods.objects, view).find((group) => group.name === name)?.members ?? [];
  return [pod, ...members.filter(({ metadata }) => metadata.name !== pod.metadata.name)];
}

/** As in `PodDisruptionBudget/web (maxUnavailable: 1)`. */
export function describeBudgets(budgets: readonly KubeObject[]): string {
  const described = budgets.map((budget) => `${nameOf(budget)} (${describeAmount(specOf(budget))})`);
  return nameSome(described, ' and ');
}

export function describeBlocker({ message, fix }: Blocker): string {
  return `${message}. To fix it: ${fix.text}`;
}

export function describeSurgePast({ message }: Blocker): string {
  return `${message}, but surge gets a drain past it by starting a replacement first`;
}

export function describePartial(budgets: readonly KubeObject[], partial: { covered: number; of: number }): string {
  return `only ${partial.covered} of its ${partial.of} pods are under ${describeBudgets(budgets)}, and the rest are unprotected`;
}
