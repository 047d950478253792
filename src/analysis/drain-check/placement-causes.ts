/** Findings for what becomes of a pod's replacement. */
import type { Pod } from '../../drain/members.js';
import type { NoPlace, Starts } from '../../drain/starter.js';
import type { Cause } from './report.js';
import { isMeantToServe } from './workload-causes.js';

/** The fix for each filter, looked up by the first words of the filter's reason. */
const FIXES: readonly (readonly [reason: string, fix: string])[] = [
  ['without enough', 'add a node that has room for it, or lower its requests'],
  ['with too many pods', 'add a node, or raise the most pods that a node may have'],
  ['with the host port', 'add a node on which that port is free'],
  ['exceeding the max volume count', 'add a node, or use a type of node that can attach more volumes'],
  ['out of reach', 'add a node where its volume is; a local volume must be moved or given up'],
  [
    'not matching its spread',
    'set nodeTaintsPolicy: Honor in its spread, so that a cordoned node does not count, or add a node to the emptiest domain',
  ],
  ['not matching its pod affinity', 'add a node beside the pods that it must run with'],
  ['ruled out by', 'add a node outside the domains of those pods, or make the anti-affinity a preference'],
];

/** `holds` names the budget that waits for the pod, if one does. */
export function noPlaceCause(pod: Pod, { cause, why, mostly = '' }: NoPlace, holds?: string): Cause {
  const byFilter = FIXES.find(([reason]) => mostly.startsWith(reason))?.[1];
  const fixes: Record<NoPlace['cause'], string> = {
    quota: 'raise the quota, or make the pod fit it',
    order: 'see to the earlier pod, or give the StatefulSet podManagementPolicy: Parallel',
    'did not pack': 'add a node, since whether it fits depends on the order in which pods move',
    'fits nowhere': byFilter ?? 'add a node that its node selector, affinity and tolerations allow',
  };
  // Only a StatefulSet's pod is named, so that the pods of any other workload share one finding.
  const subject = pod.workload?.facts.kind === 'StatefulSet' ? pod.name : 'a replacement';
  const waits = holds === undefined ? '' : `, and PodDisruptionBudget/${holds} waits for it`;
  return {
    reason: 'NoPlace',
    severity: holds === undefined ? 'strands' : 'blocks',
    budgets: holds === undefined ? [] : [holds],
    message: `${subject} ${why}${waits}`,
    fix: fixes[cause],
  };
}

const NEEDS_NODE: Cause = {
  reason: 'NeedsNode',
  message: 'a replacement fits only a node that the autoscaler will add',
  fix: 'none is needed',
};

const TOLERATES_CORDON: Cause = {
  reason: 'ToleratesCordon',
  message: 'it tolerates the cordon, so its replacement may start on the drained node, and go down with that',
  fix: 'narrow its tolerations to the taints that it needs',
};

export function notJudgedCause(why: string): Cause {
  return {
    reason: 'NotJudged',
    message: `whether a replacement can start is not judged: ${why}`,
    fix: 'make sure of it yourself, and accept the finding with --ignore',
  };
}

const ADD_NODE = 'add a node, so that no pod has to be preempted';
const PREEMPTS = 'a pod of higher priority that has to move preempts';

/** A preempted pod is not replaced if it is a bare pod, or a DaemonSet's, whose node no longer has room for it. */
function preemptionCause({ workload }: Pod, isReplaced: boolean, { down }: Starts): Cause | undefined {
  if (!isReplaced) {
    return workload?.facts.kind === 'DaemonSet'
      ? { reason: 'NoPlace', message: `${PREEMPTS} its pod, for which that node then has no room`, fix: ADD_NODE }
      : { reason: 'BarePod', message: `${PREEMPTS} it, and nothing will start it again`, fix: ADD_NODE };
  }
  const isDown = workload !== undefined && down.has(workload) && isMeantToServe(workload);
  return isDown ? { reason: 'Downtime', message: `${PREEMPTS} its last Ready pod`, fix: ADD_NODE } : undefined;
}

export function startCauses(starts: Starts): { cause: Cause; pod: Pod }[] {
  return [
    ...[...starts.neededNode].map((pod) => ({ cause: NEEDS_NODE, pod })),
    ...[...starts.returned].map((pod) => ({ cause: TOLERATES_CORDON, pod })),
    ...[...starts.notJudged].map(([pod, why]) => ({ cause: notJudgedCause(why), pod })),
    ...[...starts.preempted].flatMap(([pod, isReplaced]) => {
      const cause = preemptionCause(pod, isReplaced, starts);
      return cause ? [{ cause, pod }] : [];
    }),
  ];
}
