/** A pod under two PodDisruptionBudgets cannot be evicted at all, and one that counts strangers counts wrongly. */
import { budgetSelectorOf } from '../../../drain/budget.js';
import { BUILT_IN_WORKLOADS, CONTROLLER_LABELS, lacksScale, replicasOf } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { unknownReason, type Reason } from '../../../engine/contract/findings.js';
import { controllerChain } from '../../../engine/contract/lookups.js';
import type { Subject } from '../../../engine/contract/subject.js';
import { companionMarkOf } from '../../../engine/ledger/companions.js';
import { compareText, own, sameJson } from '../../../model/json.js';
import { nameOf } from '../../../model/keys.js';
import { kindOf } from '../../../model/kinds.js';
import { controllerOf, type KubeObject, type OwnerReference } from '../../../model/objects.js';
import { selectsOn, type LabelSelector, type Requirement } from '../../../model/selector.js';
import { noBudget } from './amount.js';
import { budgetsSelecting, newPodLabelsOf, workloadsSelected } from './selection.js';

export interface Coverage {
  readonly subject: Subject;
  readonly selector: LabelSelector;
  /** The name that its budget has or would have. */
  readonly name: string;
  readonly exists: boolean;
}

const NO_JOBS: Requirement = { key: 'batch.kubernetes.io/job-name', operator: 'DoesNotExist' };

/**
 * The selector for the workload's budget, or why it must do without one. A chart often gives a Job the labels of its
 * Deployment. Where one more requirement tells the workload's pods from the others, the selector is narrowed with it.
 */
export function coverageOf(
  coverage: Coverage,
  view: ClusterView,
  existing?: KubeObject,
): { selector: LabelSelector; obstacle?: Reason } {
  const { subject, selector } = coverage;
  const key = own(CONTROLLER_LABELS, subject.kind);
  const requirement: Requirement = key === undefined ? NO_JOBS : { key, operator: 'Exists' };
  const narrowed = { ...selector, matchExpressions: [...(selector.matchExpressions ?? []), requirement] };
  // A CronJob's or a hook's pods come again, so a selector that has been narrowed stays so.
  if (
    !existing ||
    !sameJson(budgetSelectorOf(existing)?.matchExpressions?.at(-1), requirement) ||
    selectsOn(selector, requirement.key)
  ) {
    const obstacle = overlapOf(coverage, view);
    if (!obstacle || !['OverlappingSelector', 'OverlappingBudget'].includes(obstacle.reason))
      return { selector, obstacle };
  }
  const remaining = overlapOf({ ...coverage, selector: narrowed }, view);
  return remaining === undefined ? { selector: narrowed } : { selector, obstacle: remaining };
}

function overlapOf(coverage: Coverage, view: ClusterView): Reason | undefined {
  const { subject, selector } = coverage;
  const workload = subject.object;
  const namespace = workload.metadata.namespace ?? '';
  const pods = view.find({ kind: 'Pod', namespace, selector });
  // Only the leader caches pods. Admission only warns, and for that the templates are enough.
  if (pods.state === 'unknown' && !subject.request) return unknownReason(pods.why);
  const known = pods.state === 'found' ? pods.objects : [];
  return (
    otherBudget(coverage, known, view) ??
    otherWorkload(workload, selector, view) ??
    otherPods(workload, known, view) ??
    onlyBarePods(workload, known, view)
  );
}

/** Thousands of workloads may share a selector, so this sorts nothing, and tests only an object that would be first. */
function firstByName(objects: readonly KubeObject[], test?: (object: KubeObject) => boolean): KubeObject | undefined {
  let first: { object: KubeObject; name: string } | undefined;
  for (const object of objects) {
    const name = nameOf(object);
    if ((first === undefined || name < first.name) && (test?.(object) ?? true)) first = { object, name };
  }
  return first?.object;
}

function otherBudget(coverage: Coverage, pods: readonly KubeObject[], view: ClusterView): Reason | undefined {
  const { name, exists } = coverage;
  const workload = coverage.subject.object;
  const labelSets = [newPodLabelsOf(workload, view), ...pods.map(({ metadata }) => metadata.labels)];
  const budgets = budgetsSelecting(labelSets, workload.metadata.namespace ?? '', view);
  if (budgets.state === 'unknown') return unknownReason(budgets.why);
  // If two budgets of ours each gave way to the other, both would go and then come back. So the first by name stays.
  const rival = firstByName(
    budgets.objects
      .filter(({ metadata }) => metadata.name !== name)
      .filter((budget) => !exists || !companionMarkOf(budget) || compareText(budget.metadata.name ?? '', name) < 0),
  );
  return rival && noBudget('OverlappingBudget', `${nameOf(rival)} already covers its pods`);
}

function selectsOthers(other: string): Reason {
  return noBudget('OverlappingSelector', `its selector also catches the pods of ${other}`);
}

/** Looks at templates, so that the overlap is known before the other workload's first pod exists. */
function otherWorkload(workload: KubeObject, selector: LabelSelector, view: ClusterView): Reason | undefined {
  const self = nameOf(workload);
  const namespace = workload.metadata.namespace ?? '';
  const selected = workloadsSelected(selector, BUILT_IN_WORKLOADS, { namespace }, view);
  if (selected.state === 'unknown') return unknownReason(selected.why);
  const isOther = (each: KubeObject): boolean => ![each, controllerOf(each) ?? each].map(nameOf).includes(self);
  const other = firstByName(selected.objects, isOther);
  return other && selectsOthers(nameOf(other));
}

function otherPods(workload: KubeObject, pods: readonly KubeObject[], view: ClusterView): Reason | undefined {
  const self = nameOf(workload);
  const onePerController = new Map(pods.map((pod) => [controllerOf(pod)?.uid, pod]));
  const reasons = [...onePerController.values()].flatMap((pod): Reason[] => {
    const direct = controllerOf(pod);
    if (direct === undefined || nameOf(direct) === self) return [];
    const { ancestors, broken } = controllerChain(pod, view);
    const chain = [direct, ...ancestors.map(controllerOf)].filter((link) => link !== undefined);
    if (chain.some((link) => nameOf(link) === self)) return uncountable(direct, view);
    if (broken?.lookup.state === 'absent') return [];
    if (broken?.lookup.lasting === false) return [unknownReason(broken.lookup.why)];
    return [selectsOthers(nameOf(chain.at(-1) ?? direct))];
  });
  return reasons.sort((a, b) => compareText(a.severity, b.severity) || compareText(a.message, b.message))[0];
}

/** The disruption controller asks each pod's own controller for its scale. */
function uncountable(controller: OwnerReference, view: ClusterView): Reason[] {
  const kind = kindOf(controller);
  if (!lacksScale(kind, view.kind(kind))) return [];
  return [noBudget('UncountablePods', `its pods belong to ${nameOf(controller)}, which has no scale`)];
}

/** With no controller to ask, the disruption controller expects no pods, and then lets none go. */
function onlyBarePods(workload: KubeObject, pods: readonly KubeObject[], view: ClusterView): Reason | undefined {
  const willHaveItsOwn = BUILT_IN_WORKLOADS.includes(kindOf(workload)) && replicasOf(workload, view) > 0;
  if (willHaveItsOwn || pods.some((pod) => controllerOf(pod) !== undefined)) return undefined;
  const bare = firstByName(pods);
  return bare && noBudget('UncountablePods', `its pods, such as ${nameOf(bare)}, have no controller`);
}
