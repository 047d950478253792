/** Findings for running pods that lack the shutdown delay that a policy gives their workload. */
import type { Cluster } from '../../drain/cluster.js';
import type { Pod, Workload } from '../../drain/members.js';
import { isLive } from '../../drain/pod.js';
import { describeLackingPods } from '../../drain/shutdown-delay.js';
import { addCount } from '../../model/multimap.js';
import type { PolicyAnswers } from './policies.js';
import type { Cause } from './report.js';

const FIX =
  'let a release replace its pods before the upgrade, or restart it at a quiet time; if new pods lack it too, chaperone explain says why';

/** A rehearsal replaces pods as it goes, so they are counted before it starts. */
export function delayCausesIn(cluster: Cluster, delayOf: PolicyAnswers['delayOf']): (pod: Pod) => Cause | undefined {
  const lacks = (pod: Pod): boolean => {
    const asked = (pod.workload && delayOf(pod.workload)?.seconds) ?? 0;
    return isLive(pod) && !pod.isForeseen && (pod.traits.shutdownDelaySeconds ?? asked) < asked;
  };
  const counts = new Map<Workload, number>();
  for (const pod of cluster.pods) if (pod.workload && lacks(pod)) addCount(counts, pod.workload, 1);

  return (pod) => {
    const count = pod.workload && counts.get(pod.workload);
    const delay = pod.workload && count && lacks(pod) ? delayOf(pod.workload) : undefined;
    if (delay === undefined) return undefined;
    const message = `${delay.by} gives each new pod a shutdown delay of ${delay.seconds}s; ${describeLackingPods(count ?? 0)}, and may drop requests when evicted`;
    return { reason: 'NoShutdownDelay', message, fix: FIX };
  };
}
