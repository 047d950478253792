/** Findings for a surge, and for a workload that is left with no Ready pod. */
import type { Pod, Workload } from '../../drain/members.js';
import { HOSTNAME_LABEL } from '../../drain/node.js';
import { whyStrategyForbidsTwo, type Eligibility } from '../../drain/surge.js';
import { parseKey } from '../../model/keys.js';
import { controllerOf } from '../../model/objects.js';
import type { Settings } from '../../model/settings.js';
import { kubectlNames } from '../../model/shell.js';
import type { Cause } from './report.js';
import { canGetSurge } from './second-pods.js';

/** What decides the fix for a single replica. */
export interface Remedies {
  readonly settings: Settings;
  /** Why surges are skipped, if Chaperone has no Ready replica. */
  readonly whyDown: string | undefined;
  /** The workloads whose second pod is sure to start on another node. */
  readonly toScale: ReadonlySet<Workload>;
}

/** `failure` says why the replacement does not become Ready, if it does not. */
export function surgeCause(pod: Pod, surge: Extract<Eligibility, { state: 'on' }>, failure: string | undefined): Cause {
  const budgets = pod.budgets.map(({ object }) => object.metadata.name ?? '');
  if (failure !== undefined) {
    const message = `${surge.by} holds the eviction for the whole ${surge.timeout}, since ${failure}`;
    const fix = 'make room for the replacement, or annotate the Deployment with chaperone.dev/surge=off';
    return { reason: 'Surge', budgets, message, fix };
  }
  const message = `${surge.by} starts a replacement first, and holds the eviction until that is available, for at most ${surge.timeout}`;
  return { reason: 'Surge', budgets, message, fix: 'none is needed' };
}

/** Nobody expects a Job's pods to stay Ready, or those whose controller is gone. */
export function isMeantToServe({ facts }: Workload): boolean {
  return facts.kind !== 'Job' && facts.kind !== 'DaemonSet' && !facts.isGone && facts.hasReplicas;
}

/** `pod` is one of the workload's `count` Ready pods on the node. */
export function downtimeCause(
  pod: Pod,
  workload: Workload,
  count: number,
  surge: Eligibility,
  remedies: Remedies,
): Cause {
  const what =
    count === 1
      ? 'its only Ready pod is on the node'
      : `all ${count} of its Ready pods are on the node, and can go at once`;
  const aboutSurge =
    surge.state === 'skipped'
      ? `; surge is skipped: ${surge.why}`
      : surge.state === 'on'
        ? '; surge cannot prevent that'
        : '';
  if (surge.state === 'skipped' && surge.why === remedies.whyDown)
    return { reason: 'Downtime', message: what + aboutSurge, fix: 'get a replica of Chaperone Ready' };
  const fix = count === 1 ? secondPodFix(pod, workload, surge, remedies) : spreadFix(pod);
  return { reason: 'Downtime', message: what + aboutSurge, fix };
}

/** A second budget would block every eviction, so if there is one already, the advice is to tighten it. */
function spreadFix({ budgets: [budget] }: Pod): string {
  return budget === undefined
    ? 'give it a PodDisruptionBudget with maxUnavailable: 1, or spread its pods over nodes'
    : `spread its pods over nodes, or have the budget ${budget.object.metadata.name} keep one of them`;
}

function secondPodFix(pod: Pod, workload: Workload, surge: Eligibility, { settings, toScale }: Remedies): string {
  const { key, kind, object, replicas } = workload.facts;
  if (replicas !== undefined && replicas > 1) return 'repair its other pods, so that one is Ready on another node';
  const { volumes, emptyDirs, constraints } = pod.traits;
  const isPinned = constraints.nodeSelector?.[HOSTNAME_LABEL] !== undefined || workload.namedNode !== undefined;
  // A rolling update briefly runs two pods, so the application can stand a surge. It may not stand two replicas.
  const rollsWithTwo =
    kind === 'Deployment' && object !== undefined && surge.state === 'off' && !whyStrategyForbidsTwo(object);
  const hasClaim = volumes.some((volume) => !volume.hostPath);
  if (!rollsWithTwo || hasClaim || isPinned)
    return 'plan for a short outage, or make the application able to run a second pod, as its own docs describe';
  if (canGetSurge(pod, settings)) return 'match it with a ClusterDisruptionPolicy that has surge';
  // Scaling is not offered if a second pod would have separate data, or if an operator would scale it back.
  const isMadeForSeveral = toScale.has(workload) && volumes.length + emptyDirs.length === 0 && !controllerOf(object);
  return isMadeForSeveral
    ? `kubectl scale ${kubectlNames('deployment', [parseKey(key).name])} -n ${pod.namespace} --replicas=2`
    : 'run a second pod on another node, if the application allows two';
}
