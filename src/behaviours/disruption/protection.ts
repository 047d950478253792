/** What the budgets on a workload's pods do in a drain. Status, admission warnings and `explain` all ask this. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { controllerChain, selectorOf } from '../../engine/contract/lookups.js';
import { companionMarkOf } from '../../engine/ledger/companions.js';
import { byName, nameOf } from '../../model/keys.js';
import type { KubeObject, StringMap } from '../../model/objects.js';
import { isActive } from '../../model/pods.js';
import { requirementsOf } from '../../model/selector.js';
import { surgeFor } from '../surge/eligibility.js';
import { blockerOf, expectsNoPods, setsNoAmount, wholeNumberFix, type Blocker } from './blockers.js';
import { blocksAtEverySize, describeBudget } from './budget.js';
import { budgetOf, budgetSelectorOf } from './companion.js';
import { blockerFor, coversWhole, groupPods, groupsUnder, type PodGroup } from './expected.js';
import { replicasOf } from './scale.js';
import { budgetsSelecting, covers, newPodLabelsOf } from './selection.js';

export interface Protection {
  /** Those that select any of the pods, by name. */
  readonly budgets: readonly KubeObject[];
  readonly blockers: readonly Blocker[];
  /** Budgets that allow no eviction, which a surge gets past. */
  readonly passedBySurge: readonly Blocker[];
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

const NONE: Protection = { budgets: [], blockers: [], passedBySurge: [] };

export function protectionOf(workload: KubeObject, view: ClusterView, options: ProtectionOptions = {}): Protection {
  const pods = podsOf(workload, view);
  if (pods === undefined && !options.atAdmission) return { ...NONE, unknown: 'pods could not be listed' };
  const group = { workload, pods: pods ?? [] };
  const labelSets = [newPodLabelsOf(workload, view), ...group.pods.map(({ metadata }) => metadata.labels)];
  const protection = judge(group, labelSets, workload.metadata.namespace ?? '', view, options);
  const { budgets } = protection;
  const replicas = replicasOf(workload, view);
  if (replicas === 0 && group.pods.length === 0) return { ...NONE, budgets };
  if (budgets.length === 0 || budgets.some((budget) => coversWhole(budget, group, view))) return protection;
  const covered = group.pods.filter(({ metadata }) => budgets.some((each) => covers(each, metadata.labels))).length;
  const of = Math.max(replicas, group.pods.length);
  return covered < of ? { ...protection, partial: { covered, of } } : protection;
}

/** The budgets that decide this one pod's eviction, Chaperone's included. */
export function protectionOfPod(pod: KubeObject, view: ClusterView): Protection {
  const { namespace = '', labels } = pod.metadata;
  const workload = groupPods([pod], view)[0]?.workload;
  const pods = workload ? podsOf(workload, view) : barePodsBeside(pod, view);
  if (pods === undefined) return { ...NONE, unknown: 'pods could not be listed' };
  return judge({ workload, pods }, [labels], namespace, view, { withCompanions: true });
}

function judge(
  group: PodGroup,
  labelSets: readonly (StringMap | undefined)[],
  namespace: string,
  view: ClusterView,
  { withCompanions, incoming }: ProtectionOptions,
): Protection {
  const stored = budgetsSelecting(labelSets, namespace, view);
  if (stored.state === 'unknown') return { ...NONE, unknown: 'PodDisruptionBudgets could not be listed' };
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
    .map(([, some]) => (some.length === 1 && some[0] ? soleBlocker(some[0], group, view) : blockerOf(some, 0)));
  if (answers.includes('unknown')) return { ...NONE, budgets, unknown: 'workloads could not be listed' };
  const found = answers.filter((answer) => typeof answer === 'object');

  const mayYield = found.some(({ yieldsToSurge }) => yieldsToSurge);
  const surge = mayYield && group.workload ? surgeFor(group.workload, view) : undefined;
  if (surge?.state === 'unknown') return { ...NONE, budgets, unknown: surge.why };
  const isPassed = ({ yieldsToSurge }: Blocker): boolean => yieldsToSurge && surge?.state === 'on';
  return { budgets, blockers: found.filter((each) => !isPassed(each)), passedBySurge: found.filter(isPassed) };
}

/** Why a pod's only budget allows no eviction, with a fix that suits the pods that it selects. */
function soleBlocker(budget: KubeObject, group: PodGroup, view: ClusterView): Blocker | 'unknown' | undefined {
  if (setsNoAmount(budget)) return expectsNoPods(budget, countSelected(budget, group, view));
  const spec = budgetOf(budget);
  const countsPods = typeof spec.minAvailable === 'number';
  if (!countsPods && group.workload === undefined) {
    const groups = groupsUnder(budget, view);
    if (groups === undefined) return 'unknown';
    if (!groups.some(({ workload }) => workload)) return expectsNoPods(budget, countSelected(budget, group, view));
  }
  const blocker = blockerFor(budget, group, view);
  if (typeof blocker !== 'object' || coversWhole(budget, group, view)) return blocker;
  return countsPods || blocksAtEverySize(spec)
    ? { ...blocker, fix: wholeNumberFix(budget, countSelected(budget, group, view)) }
    : blocker;
}

/** At admission the group's pods may not exist yet, or not be cached, so its replicas stand for them. */
function countSelected(budget: KubeObject, group: PodGroup, view: ClusterView): number {
  const selector = budgetSelectorOf(budget) ?? {};
  const pods = view.find({ kind: 'Pod', namespace: budget.metadata.namespace ?? '', selector });
  const live = pods.state === 'found' ? pods.objects.filter(isActive).length : 0;
  return Math.max(live, group.workload && coversWhole(budget, group, view) ? replicasOf(group.workload, view) : 0);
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
  return groupPods(pods.objects, view).flatMap((group) => (group.workload && isOwn(group.workload) ? group.pods : []));
}

/** The pods of the namespace that have no scalable controller, this one included. */
function barePodsBeside(pod: KubeObject, view: ClusterView): readonly KubeObject[] | undefined {
  const pods = view.find({ kind: 'Pod', namespace: pod.metadata.namespace ?? '' });
  if (pods.state === 'unknown') return undefined;
  const bare = groupPods(pods.objects, view).find(({ workload }) => workload === undefined)?.pods ?? [];
  return [pod, ...bare.filter(({ metadata }) => metadata.name !== pod.metadata.name)];
}

/** As in `PodDisruptionBudget/web (maxUnavailable: 1)`. */
export function describeBudgets(budgets: readonly KubeObject[]): string {
  return budgets.map((budget) => `${nameOf(budget)} (${describeBudget(budgetOf(budget))})`).join(' and ');
}

export function describeBlocker({ message, fix }: Blocker): string {
  return `${message}. To fix it: ${fix}`;
}

export function describeSurgePast({ message }: Blocker): string {
  return `${message}, but surge gets a drain past it by starting a replacement first`;
}

export function describePartial(budgets: readonly KubeObject[], partial: { covered: number; of: number }): string {
  return `only ${partial.covered} of its ${partial.of} pods are under ${describeBudgets(budgets)}, and the rest are unprotected`;
}
