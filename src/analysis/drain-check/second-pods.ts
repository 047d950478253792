/**
 * Finds the single-replica workloads whose downtime a second replica would end, as it is sure to start on another node.
 */
import type { Cluster } from '../../drain/cluster.js';
import type { Pod, Workload } from '../../drain/members.js';
import { CORDON_TAINT } from '../../drain/node.js';
import { replacementOf } from '../../drain/replacements.js';
import type { Settings } from '../../model/settings.js';

/** A second pod is tried on this many of the nodes that could take it, since each try looks at every node. */
const MAX_NODES_TRIED = 10;

/** A surge is the better fix for a single replica, wherever a policy can give one. */
export function canGetSurge({ namespace }: Pod, settings: Settings): boolean {
  return settings.seesEvictions && !settings.excludedNamespaces.has(namespace);
}

/**
 * The user runs the command on the cluster as it is now, so call this before any rehearsal. `together` names the nodes
 * that are drained at once.
 */
export function workloadsToScale(cluster: Cluster, settings: Settings, together: ReadonlySet<string>): Set<Workload> {
  const { scheduler } = cluster;
  const landsElsewhere = (workload: Workload): boolean => {
    const [pod] = workload.pods;
    const node = pod && cluster.nodeOf(pod);
    if (workload.facts.replicas !== 1 || !pod || !node || canGetSurge(pod, settings)) return false;
    const second = replacementOf(pod, workload);
    // A preference is only one of the scheduler's scores, so it takes a required rule to keep the two pods apart.
    const isKeptOut = [scheduler.spread, scheduler.podAffinity].some((filter) => filter.testFor(second)?.(node));
    if (!isKeptOut || scheduler.quotas.whyExceeded(second) || pod.traits.constraints.notJudged) return false;
    const nodes = scheduler.feasibleNodes(second);
    if (nodes.length === 0 || nodes.some(({ name }) => together.has(name))) return false;
    return nodes.slice(0, MAX_NODES_TRIED).every(({ name }) =>
      cluster.tryOut(() => {
        cluster.add(second);
        cluster.update(second, { node: name, state: 'Ready' });
        return [pod, second].every((each) => canMove(each, workload, cluster));
      }),
    );
  };
  return new Set(cluster.knowsRoom ? [...cluster.workloads.values()].filter(landsElsewhere) : []);
}

/** The rule that keeps two pods apart can also leave one with nowhere to go when its own node is drained. */
function canMove(pod: Pod, workload: Workload, cluster: Cluster): boolean {
  return cluster.tryOut(() => {
    const node = cluster.nodeOf(pod);
    if (node !== undefined) cluster.close(node, CORDON_TAINT);
    cluster.remove(pod);
    return cluster.scheduler.feasibleNodes(replacementOf(pod, workload)).length > 0;
  });
}
