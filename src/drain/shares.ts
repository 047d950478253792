/** How much of each workload a budget selects once every pod is Ready. */
import type { KindId } from '../model/kinds.js';
import type { KubeObject, StringMap } from '../model/objects.js';
import { requirementsOf } from '../model/selector.js';
import { budgetSelectorOf, covers, type Selected } from './budget.js';
import type { Scale } from './workload.js';

/** A workload's pods, or pods that have no controller. */
export interface PodGroup {
  readonly kind: KindId | undefined;
  /** Undefined for pods with no controller. */
  readonly scale: Scale | undefined;
  /** The labels of a pod that the workload has yet to make, if its template is known. */
  readonly newPodLabels: StringMap | undefined;
  /** The labels of each pod that is neither finished nor terminating. */
  readonly pods: readonly (StringMap | undefined)[];
}

/** What a budget selects of one `PodGroup`. */
export interface Share extends Pick<Selected, 'pods' | 'replicas' | 'failure'> {
  /** The budget selects all of a workload whose replicas Kubernetes can count. */
  readonly isWhole: boolean;
  /** The budget selects some of a workload's pods and leaves out others. */
  readonly isPart: boolean;
  /** The budget picks those pods by a label that a pod gets after it starts, such as `role: primary`. */
  readonly isOnRole?: boolean;
}

/** Labels whose value differs for each pod of a StatefulSet, and which a pod's replacement has again. */
const PER_POD_LABELS = ['statefulset.kubernetes.io/pod-name', 'apps.kubernetes.io/pod-index'];

function namesPods(budget: KubeObject): boolean {
  return requirementsOf(budgetSelectorOf(budget) ?? {}).some(({ key }) => PER_POD_LABELS.includes(key));
}

/** Whether the budget selects all the pods that the workload has at full health, some of which may not exist yet. */
export function selectsEveryPod(budget: KubeObject, { scale, newPodLabels, pods }: PodGroup): boolean {
  if (scale === undefined) return false;
  const selectsLive = pods.every((labels) => covers(budget, labels));
  // After a rollout, every pod has the template's labels. A label that a pod gets later can exclude it only if the
  // selector uses `NotIn` or `DoesNotExist`.
  if (newPodLabels !== undefined && covers(budget, newPodLabels)) {
    const requirements = requirementsOf(budgetSelectorOf(budget) ?? {});
    return selectsLive || requirements.every(({ operator }) => operator === 'In' || operator === 'Exists');
  }
  // A label that every pod has and the template lacks comes from a webhook, so a new pod will get it too.
  return selectsLive && pods.length >= (namesPods(budget) ? (scale.replicas ?? 1) : 1);
}

/**
 * Whether the budget would select a pod's replacement. A label that only some pods have, such as `role: primary`, was
 * added after they started, so a replacement lacks it.
 */
export function selectsReplacement(budget: KubeObject, group: PodGroup): boolean {
  return namesPods(budget) || selectsEveryPod(budget, group);
}

export function shareOf(budget: KubeObject, group: PodGroup, hasEveryPod = selectsEveryPod(budget, group)): Share {
  const { kind, scale, newPodLabels } = group;
  const selected = group.pods.filter((labels) => covers(budget, labels)).length;
  // A Job's pods finish, so none counts at full health. A Job has no scale, so its `failure` is still passed on.
  const pods = kind === 'Job' ? 0 : hasEveryPod ? (scale?.replicas ?? selected) : selected;
  const isPart = scale !== undefined && kind !== 'Job' && !hasEveryPod;
  const isScaled = scale !== undefined && scale.failure === undefined;
  return {
    pods,
    replicas: isScaled ? (scale.replicas ?? group.pods.length) : 0,
    failure: scale?.failure,
    isWhole: isScaled && hasEveryPod,
    isPart,
    isOnRole: isPart && selected > 0 && !namesPods(budget) && !(newPodLabels && covers(budget, newPodLabels)),
  };
}

/** A share that records the disruption controller's sync failure, for when it is not known which pods cause it. */
export function failedShare(failure: string): Share {
  return { pods: 0, replicas: 0, failure, isWhole: false, isPart: false };
}

export function atFullHealth(shares: readonly Share[]): Selected {
  const sum = (field: 'pods' | 'replicas'): number => shares.reduce((total, share) => total + share[field], 0);
  const failure = shares.find((share) => share.failure !== undefined)?.failure;
  return { pods: sum('pods'), healthy: sum('pods'), replicas: sum('replicas'), failure };
}
