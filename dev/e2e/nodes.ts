import type { V1Node } from '@kubernetes/client-node';
import type { Cluster } from './cluster.js';
import { selectorOf, type Labels } from './names.js';

export function listNodes(cluster: Cluster, labels: Labels): Promise<V1Node[]> {
  return cluster.list<V1Node>('nodes', `--selector=${selectorOf(labels)}`);
}

/** The names of the nodes that take a pod with no tolerations: those that are Ready, and not cordoned or tainted. */
export function namesInService(nodes: readonly V1Node[]): string[] {
  return nodes
    .filter(({ spec }) => !spec?.unschedulable && (spec?.taints ?? []).every((t) => t.effect === 'PreferNoSchedule'))
    .filter(({ status }) => status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'))
    .map(({ metadata }) => metadata?.name ?? '');
}
