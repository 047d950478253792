/**
 * cluster-autoscaler's status ConfigMap, which is the only place in a cluster that tells which node groups it may grow.
 */
import { own, valueAt } from '../model/json.js';
import type { KubeObject } from '../model/objects.js';
import { poolOf } from '../model/pools.js';
import { settingsFrom } from '../model/settings.js';

export const AUTOSCALER_STATUS = { kind: 'ConfigMap', namespace: 'kube-system', name: 'cluster-autoscaler-status' };

export interface NodeGroup {
  readonly name: string;
  /** How many more nodes the autoscaler may add to the group now. */
  readonly room: number;
}

/** cluster-autoscaler writes its status every ten seconds. An old status means that the autoscaler no longer runs. */
const STALE_MS = 15 * 60_000;
const DEFAULT_SETTINGS = settingsFrom();

/**
 * The status is YAML since cluster-autoscaler 1.30, and was free text before. Both forms use the same words, so the
 * same regular expressions read both.
 */
export function nodeGroupsIn(configMap: KubeObject | undefined, now: number): NodeGroup[] {
  const status = valueAt(configMap, ['data', 'status']);
  if (typeof status !== 'string') return [];
  const [clusterWide = '', ...groups] = status.split(/^ {0,4}(?:- )?name: +/im);
  const [, day, time, hours, minutes] =
    /(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)\S* ([+-]\d\d)(\d\d)/.exec(clusterWide) ?? [];
  if (!(now - Date.parse(`${day}T${time}${hours}:${minutes}`) < STALE_MS)) return [];
  return groups.map((text) => {
    const count = (key: string): number => Number(new RegExp(`${key}(?:: |=)(\\d+)`).exec(text)?.[1]);
    const isAble = !/\b(?:Unhealthy|Backoff)\b/.test(clusterWide + text);
    const room = isAble ? count('maxSize') - count('cloudProviderTarget') || 0 : 0;
    return { name: /^["']?([^\s"']*)/.exec(text)?.[1] ?? '', room };
  });
}

/** The status does not list a group's nodes, so nodes are matched to groups by each provider's naming scheme. */
export function isInGroup(node: KubeObject, { name }: NodeGroup): boolean {
  const { name: nodeName = '', labels } = node.metadata;
  // On GKE, the node gke-shop-general-1a2b3c4d-x7k2 is in the group that ends with /gke-shop-general-1a2b3c4d-grp.
  if (name.endsWith('-grp')) return name.endsWith(`/${nodeName.slice(0, nodeName.lastIndexOf('-'))}-grp`);
  // On AKS, the node aks-general-12345678-vmss00000a is in the group aks-general-12345678-vmss.
  if (name.endsWith('-vmss')) return nodeName.startsWith(name);
  const managed = own(labels, 'eks.amazonaws.com/nodegroup');
  if (managed !== undefined) return name.replace(/-[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/, '') === `eks-${managed}`;
  // eksctl puts the pool's name in the middle, and kops puts the cluster's name after it.
  const pool = poolOf(node, DEFAULT_SETTINGS);
  return pool !== undefined && (name.split('.')[0] === pool || name.includes(`-nodegroup-${pool}-NodeGroup-`));
}
