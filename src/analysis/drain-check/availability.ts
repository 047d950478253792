/** Whether a workload keeps a Ready pod through the drain, and whether a surge sees to that. */
import type { Eligibility } from '../../behaviours/surge/eligibility.js';
import { parseKey } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import { kubectlNames } from '../../model/shell.js';
import type { BudgetEffect } from './budgets.js';
import { replicasIn, wasReleased, type DrainPod, type Inventory, type Workload } from './inventory.js';
import { DRAIN_REASONS, type Cause } from './report.js';

/** `ready` are the workload's Ready pods on the node. Each cause is about all of them. */
export function availabilityCauses(
  workload: Workload,
  ready: readonly DrainPod[],
  effects: ReadonlyMap<KubeObject, BudgetEffect>,
  inventory: Inventory,
): Cause[] {
  const [pod] = ready;
  if (pod === undefined || pod.budgets.length > 1 || workload.isGone || workload.kind === 'Job') return [];
  const effect = pod.budgets[0] && effects.get(pod.budgets[0]);
  const held = effect?.held.get(pod);
  if (held && DRAIN_REASONS[held.reason] === 'blocks') return [];

  const hasAll = ready.length === workload.counts.ready;
  if (!hasAll && !isSurged(ready, effect)) return [];
  // A budget that holds the pods until another of the workload's is Ready prevents the downtime.
  const awaitsSibling = held !== undefined && workload.counts.live - workload.counts.stuck > ready.length;
  const goTogether = hasAll && !awaitsSibling && ready.length <= (effect?.spare ?? Infinity);
  const surge = inventory.surgeOf(pod);
  if (surge.state === 'on') return surgeCauses(surge, pod, workload, goTogether ? ready.length : 0, inventory);
  return goTogether ? [downtime(pod, workload, ready.length, whySkipped(surge))] : [];
}

/** `atOnce` is how many Ready pods would go together and leave none, or 0 if a budget or another node keeps one. */
function surgeCauses(
  surge: Extract<Eligibility, { state: 'on' }>,
  pod: DrainPod,
  workload: Workload,
  atOnce: number,
  inventory: Inventory,
): Cause[] {
  const budgets = pod.budgets.map(({ metadata }) => metadata.name ?? '');
  const unreplaced = inventory.whyNotReplaced(pod);
  if (unreplaced !== undefined) {
    const message = `${surge.by} holds the eviction for the whole ${surge.timeout}, since no replacement can start: ${unreplaced}`;
    const fix = 'let the pod run on other nodes, or annotate the Deployment with chaperone.dev/surge=off';
    return [
      { reason: 'Surge', budgets, message, fix },
      ...(atOnce > 0 ? [downtime(pod, workload, atOnce, 'surge cannot prevent that')] : []),
    ];
  }
  const message = `${surge.by} starts a replacement first, and holds the eviction until that is available, for at most ${surge.timeout}`;
  const waits: Cause = {
    reason: 'Surge',
    budgets,
    message,
    fix: 'none is needed, if another node has room for the replacement',
  };
  if (atOnce <= 1) return [waits];
  return [
    waits,
    downtime(pod, workload, atOnce, 'surge holds only the last, and evictions that arrive together can all pass'),
  ];
}

function isSurged(ready: readonly DrainPod[], effect: BudgetEffect | undefined): boolean {
  return ready.some((pod) => wasReleased(pod) || effect?.surged.includes(pod));
}

function whySkipped(surge: Eligibility): string | undefined {
  return surge.state === 'skipped' ? `surge is skipped: ${surge.why}` : undefined;
}

function downtime(pod: DrainPod, workload: Workload, count: number, aboutSurge?: string): Cause {
  const { key, kind } = workload;
  const { namespace, name } = parseKey(key);
  const what =
    count === 1
      ? 'its only Ready pod is on the node'
      : `all ${count} of its Ready pods are on the node, and can go at once`;
  const message = aboutSurge === undefined ? what : `${what}; ${aboutSurge}`;
  if (count > 1) {
    // A second budget would block every eviction, so one that exists is tightened.
    const budgets = pod.budgets.map(({ metadata }) => metadata.name ?? '');
    const fix =
      budgets.length === 0
        ? 'give it a PodDisruptionBudget with maxUnavailable: 1, or spread its pods over nodes'
        : `spread its pods over nodes, or tighten its budget: kubectl edit ${kubectlNames('pdb', budgets)} -n ${namespace}`;
    return { reason: 'Downtime', message, fix };
  }
  // With more replicas the others are just not Ready, and the command would scale the workload down.
  const scale =
    replicasIn(workload) === 1
      ? `: kubectl scale ${kubectlNames(kind.toLowerCase(), [name])} -n ${namespace} --replicas=2`
      : '';
  const surge =
    kind === 'Deployment' && aboutSurge === undefined
      ? 'match it with a ClusterDisruptionPolicy that has surge, or '
      : '';
  return { reason: 'Downtime', message, fix: `${surge}have a second pod Ready on another node${scale}` };
}
