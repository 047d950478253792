/** What a node's cordon and taints mean for a pod. */
import type { V1Node, V1Taint, V1Toleration } from '@kubernetes/client-node';
import { own } from '../model/json.js';
import { typed, type KubeObject, type Raw, type StringMap } from '../model/objects.js';
import { poolOf } from '../model/pools.js';
import { settingsFrom } from '../model/settings.js';

export type Taint = Raw<V1Taint>;
export type Toleration = Raw<V1Toleration>;

export const CORDON_TAINT: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}

/**
 * Every drainer keeps new pods off a node before it evicts, with a cordon or with a taint of its own. The descheduler
 * and VPA do neither. They must be told apart, because they would go on to the next pod if an eviction were held.
 */
export function isBeingEmptied(node: KubeObject, tolerations: readonly Toleration[]): boolean {
  const { unschedulable, taints = [] } = typed<V1Node>(node).spec ?? {};
  return (
    unschedulable === true ||
    taints.some((taint) => taint.effect !== 'PreferNoSchedule' && !tolerates(tolerations, taint))
  );
}

export const HOSTNAME_LABEL = 'kubernetes.io/hostname';
export const ZONE_LABEL = 'topology.kubernetes.io/zone';

/** Taints that describe one machine's current state, which a new node of the same pool would not have. */
const PASSING_TAINT =
  /^(?:node\.kubernetes\.io\/|node\.cloudprovider\.kubernetes\.io\/|karpenter\.sh\/(?:disrupted|unregistered)$|ToBeDeletedByClusterAutoscaler$|DeletionCandidate)/;

/**
 * Returns a test of whether a node's label comes from its pool. If other nodes of the same pool and size lack the key,
 * it was set by hand, and a new node will not have it.
 */
export function poolKeysAmong(nodes: readonly KubeObject[]): (node: KubeObject) => (key: string) => boolean {
  const settings = settingsFrom();
  const groupOf = (node: KubeObject): string | undefined => {
    const pool = poolOf(node, settings);
    return pool && `${pool} ${own(node.metadata.labels, 'node.kubernetes.io/instance-type')}`;
  };
  const common = new Map<string | undefined, string[]>();
  for (const node of nodes) {
    const { labels = {} } = node.metadata;
    const keys = common.get(groupOf(node)) ?? Object.keys(labels);
    common.set(
      groupOf(node),
      keys.filter((key) => key in labels),
    );
  }
  return (node) => {
    const group = groupOf(node);
    return (key) => group === undefined || (common.get(group)?.includes(key) ?? true);
  };
}

/**
 * A new node of the same pool, zone and size. Local storage drivers label a node with its own name, so any label whose
 * value is the sibling's name gets the new name.
 */
export function nodeLike(sibling: KubeObject, name: string, isOfPool: (key: string) => boolean): KubeObject {
  const { labels = {}, name: old } = sibling.metadata;
  const { spec, status } = typed<V1Node>(sibling);
  const renamed = Object.entries(labels)
    .filter(([key]) => isOfPool(key))
    .map(([key, value]) => [key, key === HOSTNAME_LABEL || value === old ? name : value]);
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels: Object.fromEntries(renamed) as StringMap },
    spec: { taints: spec?.taints?.filter(({ key = '' }) => !PASSING_TAINT.test(key)) },
    status: { allocatable: status?.allocatable },
  };
}
