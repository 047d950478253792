/** Which CSI driver attaches a volume, and how many volumes of each driver a node can have. */
import type { V1CSINode, V1PersistentVolume } from '@kubernetes/client-node';
import { valueAt } from '../model/json.js';
import { typed, type KubeObject } from '../model/objects.js';

export const CSI_NODE = 'CSINode.storage.k8s.io';

/** Kubernetes hands these in-tree types of volume to a CSI driver, so they count against that driver's limit. */
export const MIGRATED_DRIVERS: Readonly<Record<string, string>> = {
  awsElasticBlockStore: 'ebs.csi.aws.com',
  azureDisk: 'disk.csi.azure.com',
  cinder: 'cinder.csi.openstack.org',
  gcePersistentDisk: 'pd.csi.storage.gke.io',
  portworxVolume: 'pxd.portworx.com',
};
const MIGRATED = Object.entries(MIGRATED_DRIVERS);

/** `source` is a pod's volume, or the spec of a PersistentVolume. */
export function migratedDriverOf(source: unknown): string | undefined {
  return MIGRATED.find(([type]) => valueAt(source, [type]))?.[1];
}

export function driverOf(volume: KubeObject): string | undefined {
  const { spec } = typed<V1PersistentVolume>(volume);
  return spec?.csi?.driver ?? migratedDriverOf(spec);
}

/** By driver. A driver that is not listed has no limit. */
export type VolumeCounts = ReadonlyMap<string, number>;

export function volumeLimitsIn(csiNode: KubeObject | undefined): VolumeCounts | undefined {
  const limits = ((csiNode && typed<V1CSINode>(csiNode).spec?.drivers) ?? []).flatMap(({ name = '', allocatable }) =>
    allocatable?.count === undefined ? [] : [[name, allocatable.count] as const],
  );
  return limits.length > 0 ? new Map(limits) : undefined;
}
