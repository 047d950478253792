/**
 * Finds the cases in which the old pod itself keeps its replacement from starting or from being placed well. A surge
 * would then only time out, or leave the workload badly spread.
 */
import type { V1NodeSelector, V1PersistentVolume } from '@kubernetes/client-node';
import { typed, type Raw } from '../model/objects.js';
import type { Cluster } from './cluster.js';
import type { Node, Pod } from './members.js';
import { CORDON_TAINT, HOSTNAME_LABEL } from './node.js';
import type { Filter } from './placement/filter.js';
import { replacementOf } from './replacements.js';
import { isLeaving } from './surge.js';

/**
 * Free room on the nodes is not checked, since an autoscaler may add nodes, so the pods of other workloads need not be
 * in `cluster`. `isDrained` is false if the node still takes new pods, as it does when VPA evicts.
 */
export function whySurgeIsHopeless(pod: Pod, cluster: Cluster, isDrained = true): string | undefined {
  const node = cluster.nodeOf(pod);
  if (pod.workload === undefined || node === undefined) return undefined;
  const replacement = replacementOf(pod, pod.workload);
  const byQuota = cluster.scheduler.quotas.whyExceeded(replacement, 'after surges');
  if (byQuota !== undefined) return `${byQuota} for one more pod`;
  if (isDrained && isTiedToNode(pod, cluster)) return `only the node ${node.name} can take the pod`;
  const { spread, antiAffinity } = pod.traits.constraints;
  if (spread.length + antiAffinity.length === 0 || cluster.facts.unread.has('Node')) return undefined;
  return cluster.tryOut(() => {
    if (isDrained && node.closedBy === undefined) cluster.close(node, CORDON_TAINT);
    // Pods that are terminating or being replaced will soon be gone, so they do not count against the replacement.
    for (const other of [...(pod.workload?.pods ?? [])])
      if (other !== pod && (other.state === 'Terminating' || isLeaving(other))) cluster.remove(other);
    const nodes = cluster.scheduler.candidates.for(pod.traits.constraints);
    return whyTopologyForbids(
      pod,
      replacement,
      nodes.filter((each) => !each.isGone && (each !== node || !isDrained)),
      cluster,
    );
  });
}

function whyTopologyForbids(pod: Pod, replacement: Pod, nodes: readonly Node[], cluster: Cluster): string | undefined {
  const { podAffinity, spread } = cluster.scheduler;
  const passing = (filter: Filter): Node[] => {
    const test = filter.testFor(replacement);
    return nodes.filter((each) => test?.(each) === undefined);
  };
  // An autoscaler can satisfy an anti-affinity over hostnames by adding a node, but it cannot add a zone.
  const key = podAffinity.selfRepellingKeys(replacement).find((each) => each !== HOSTNAME_LABEL);
  if (key !== undefined && passing(podAffinity).length === 0)
    return `its required anti-affinity over ${key} keeps a replacement out while the old pod runs`;

  const withOldPod = passing(spread);
  cluster.remove(pod);
  const withoutIt = new Set(passing(spread));
  const isMisled = withOldPod.some((each) => !withoutIt.has(each)) || (withOldPod.length === 0 && withoutIt.size > 0);
  if (!isMisled) return undefined;
  const advice = pod.traits.constraints.spread.every((each) => each.honorsTaints)
    ? ''
    : '; set nodeTaintsPolicy: Honor';
  return `its hard spread would count the old pod, and so misplace the replacement${advice}`;
}

/** Whether the pod can run only on its current node, because of its template, its node affinity or a local volume. */
export function isTiedToNode(pod: Pod, cluster: Cluster): boolean {
  const { nodeSelector = {}, nodeAffinity } = pod.traits.constraints;
  const node = pod.node ?? '';
  const ofVolumes = cluster.scheduler.volumes
    .volumesOf(pod)
    .map(({ volume }) => volume && typed<V1PersistentVolume>(volume).spec?.nodeAffinity?.required);
  return (
    pod.workload?.namedNode !== undefined ||
    Object.entries(nodeSelector).some(([key, value]) => key === HOSTNAME_LABEL || value === node) ||
    [nodeAffinity, ...ofVolumes].some((selector) => allowsOnly(selector, node))
  );
}

/**
 * Whether a selector that the node is known to match can match no other node. That is so if it requires the hostname,
 * or a label whose value is the node's name, as local storage drivers do. A pool's label does not count, since other
 * nodes can have it too.
 */
function allowsOnly(selector: Raw<V1NodeSelector> | undefined, node: string): boolean {
  const named = (selector?.nodeSelectorTerms ?? []).map(
    ({ matchExpressions = [], matchFields = [] }) =>
      [...matchExpressions, ...matchFields].find(
        ({ key, operator, values = [] }) =>
          operator === 'In' && values.length === 1 && (key === HOSTNAME_LABEL || values[0] === node),
      )?.values?.[0],
  );
  return named[0] !== undefined && named.every((name) => name === named[0]);
}
