/** Reads what the drain model needs to decide whether one pod's eviction starts a surge. */
import {
  budgetSelectorOf,
  countBudget,
  covers,
  reportedSelection,
  specOf,
  type BudgetStatus,
} from '../../../drain/budget.js';
import { decideEviction, type Decision, type SurgeFacts } from '../../../drain/eviction.js';
import { podFacts } from '../../../drain/pod.js';
import { selectsReplacement } from '../../../drain/shares.js';
import { podsThatMayStay } from '../../../drain/surge.js';
import { replicasOf } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import type { Unknown } from '../../../engine/contract/view.js';
import type { KubeObject } from '../../../model/objects.js';
import { isReady } from '../../../model/pods.js';
import { groupOf } from '../budgets/groups.js';
import { budgetsOf, isOnEmptiedNode, livePodsOf } from './live.js';

/**
 * From this many replicas, the pods are not listed if the status of a budget over just this Deployment rules out a
 * surge.
 */
const LARGE_DEPLOYMENT = 10;

/** With `always`, every node counts as being emptied. */
export function decideOn(
  pod: KubeObject,
  deployment: KubeObject,
  always: boolean,
  view: ClusterView,
): Decision | Unknown {
  const replicas = replicasOf(deployment, view);
  // The view fetches all unanswered queries together, so asking for everything first saves round trips.
  const isEmptied = always || isOnEmptiedNode(pod, view);
  const budgets = view.find({ ...budgetsOf(pod), live: true });
  if (replicas < LARGE_DEPLOYMENT) livePodsOf(deployment, view);
  if (isEmptied === false) return { type: 'allow' };
  if (isEmptied !== true) return isEmptied;
  if (budgets.state === 'unknown') return budgets;

  const [budget] = budgets.objects;
  const reported = budget && reportedSelection(budget);
  if (replicas >= LARGE_DEPLOYMENT && reported?.replicas === replicas) {
    const statuses = budgets.objects.map((each) => statusOf(each, 0, replicas));
    const { healthy } = reported;
    const estimate = { ready: healthy, readyUnderBudget: healthy, budgetSelectsReplacement: true };
    const decision = decideEviction('Ready', statuses, { ...estimate, replicas, hasPodThatStays: () => false });
    if (decision.type !== 'hold') return decision;
  }

  const pods = livePodsOf(deployment, view);
  if (pods.state === 'unknown') return pods;
  const ready = pods.objects.filter(isReady);
  const readyUnderBudget = ready.filter(({ metadata }) => budget && covers(budget, metadata.labels)).length;
  let unread: Unknown | undefined;
  const surge: SurgeFacts = {
    replicas,
    ready: ready.length,
    readyUnderBudget,
    budgetSelectsReplacement: !budget || selectsReplacement(budget, groupOf(deployment, pods.objects, view)),
    hasPodThatStays() {
      const facts = always ? [] : ready.map((object) => ({ ...podFacts(object, view.now), object }));
      const answers = podsThatMayStay(pod.metadata.name ?? '', facts).map(({ object }) =>
        isOnEmptiedNode(object, view),
      );
      if (answers.includes(false)) return true;
      unread = answers.find((answer) => typeof answer === 'object');
      return false;
    },
  };
  const statuses = budgets.objects.map((each) => statusOf(each, readyUnderBudget, replicas));
  const decision = decideEviction('Ready', statuses, surge);
  return unread ?? decision;
}

/**
 * After a timeout, only the budget protects the pod. Its status may still count a replacement that a rollout has just
 * deleted, so its pods are counted again. Returns the budget if the true count would refuse the eviction.
 */
export function budgetSpentByNow(pod: KubeObject, view: ClusterView): KubeObject | undefined {
  const budgets = view.find({ ...budgetsOf(pod), live: true });
  const [budget] = budgets.state === 'found' ? budgets.objects : [];
  const reported = budget && reportedSelection(budget);
  if (budget === undefined || reported === undefined) return undefined;
  const [namespace, selector] = [pod.metadata.namespace ?? '', budgetSelectorOf(budget)];
  const pods = view.find({ kind: 'Pod', namespace, selector, live: true });
  if (pods.state === 'unknown') return undefined;
  const status = countBudget(specOf(budget), { ...reported, healthy: pods.objects.filter(isReady).length });
  const isOverstated = status.healthy < reported.healthy && decideEviction('Ready', [status]).type === 'refuse';
  return isOverstated ? budget : undefined;
}

/**
 * A budget's status may lag behind our count of the Deployment's pods, but it also includes any other workload that the
 * budget selects. So each number is the larger of the two.
 */
function statusOf(budget: KubeObject, ready: number, replicas: number): BudgetStatus {
  const reported = reportedSelection(budget);
  return countBudget(specOf(budget), {
    pods: Math.max(reported?.pods ?? 0, ready),
    healthy: Math.max(reported?.healthy ?? 0, ready),
    replicas: Math.max(reported?.replicas ?? 0, replicas),
    failure: reported?.failure,
  });
}
