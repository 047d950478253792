/** What a pod, or the node itself, does to a drain whatever the budgets say. */
import type { V1Node } from '@kubernetes/client-node';
import type { Pod } from '../../drain/members.js';
import { hasLapsed } from '../../drain/note.js';
import { isLive, PATIENCE_SECONDS } from '../../drain/pod.js';
import { isLeaving, type Eligibility } from '../../drain/surge.js';
import { isReleased } from '../../drain/workload.js';
import { typed, type KubeObject } from '../../model/objects.js';
import { kubectlNames } from '../../model/shell.js';
import type { Cause } from './report.js';

const OUT_OF_SERVICE_TAINT = 'node.kubernetes.io/out-of-service';

export function podCauses(pod: Pod): Cause[] {
  const { gracePeriodSeconds, emptyDirs } = pod.traits;
  const target = (): string => `${kubectlNames('pod', [pod.name])} -n ${pod.namespace}`;
  if (pod.state === 'Terminating' && pod.stuck) {
    const message = `${pod.name} is long past its grace period and ${pod.stuck}; kubectl waits until it is gone`;
    return [{ reason: 'StuckTerminating', message, fix: `find what holds it: kubectl describe ${target()}` }];
  }
  const causes: Cause[] = [];
  if (pod.state !== 'Finished' && gracePeriodSeconds > PATIENCE_SECONDS) {
    causes.push({
      reason: 'LongGracePeriod',
      message: `a pod may take ${gracePeriodSeconds} seconds to stop`,
      fix: "allow for that in the drain's timeout, or lower terminationGracePeriodSeconds",
    });
  }
  if (!isLive(pod)) return causes;
  if (pod.workload === undefined || pod.workload.facts.isGone) {
    causes.push({
      reason: 'BarePod',
      message: `${pod.workload ? 'its controller is gone' : 'it has no controller'}, so nothing will start it again`,
      fix: `run it from a Deployment or a Job, or save it first: kubectl get ${target()} -o yaml`,
    });
  }
  if (emptyDirs.length > 0) {
    causes.push({
      reason: 'LocalStorage',
      message: `the data in emptyDir ${emptyDirs.join(', ')} is deleted with the pod`,
      fix: 'none is needed for scratch data; keep anything else in a PersistentVolumeClaim',
    });
  }
  return causes;
}

/** Rollouts and scaling do not see a released pod, so one that no surge is looking after would run forever. */
export function releasedCauses(pod: Pod, surge: Eligibility, now: number): Cause[] {
  const { traits, note, workload } = pod;
  const isLookedAfter = surge.state === 'on' && note !== undefined && !hasLapsed(note, now);
  if (!isReleased(traits.controller, traits.labels) || !isLive(pod) || isLookedAfter || !workload) return [];
  const others = [...workload.pods].filter((other) => other.state === 'Ready' && !isLeaving(other));
  const fix =
    others.length >= (workload.facts.replicas ?? Infinity)
      ? `kubectl delete ${kubectlNames('pod', [pod.name])} -n ${pod.namespace}`
      : "delete the pod once the Deployment's other pods are Ready";
  return [{ reason: 'ReleasedPod', message: `a surge left ${pod.name} outside its ReplicaSet`, fix }];
}

export function nodeCauses(node: KubeObject, evicted: readonly Pod[]): Cause[] {
  const { name = '' } = node.metadata;
  const { spec, status } = typed<V1Node>(node);
  const target = kubectlNames('node', [name]);
  const causes: Cause[] = [];
  const isSilent = status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'Unknown');
  // The API server itself removes a pod that has finished or has no grace period. Any other needs its kubelet, unless
  // the node is marked as out of service.
  const needsKubelet = evicted.some(({ state, traits }) => state !== 'Finished' && traits.gracePeriodSeconds > 0);
  if (isSilent && needsKubelet && !spec?.taints?.some(({ key }) => key === OUT_OF_SERVICE_TAINT)) {
    causes.push({
      reason: 'NodeUnreachable',
      message: 'the kubelet has stopped reporting, so evicted pods stay Terminating',
      fix: `bring the node back, or, once it is surely powered off: kubectl taint ${target} ${OUT_OF_SERVICE_TAINT}=nodeshutdown:NoExecute`,
    });
  }
  return causes;
}
