/** The scheduler's VolumeBinding and VolumeZone filters, for claims that are bound. */
import type { V1PersistentVolume, V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { own } from '../../model/json.js';
import type { ObjectRef } from '../../model/keys.js';
import { typed, type KubeObject } from '../../model/objects.js';
import type { Node, Pod } from '../members.js';
import { ZONE_LABEL } from '../node.js';
import type { Filter, NodeTest } from './filter.js';
import { selectsNode } from './node-affinity.js';

/** Older volumes have these labels in place of a node affinity. A node may have only the newer name of each. */
const ZONE_LABELS = new Map([
  [ZONE_LABEL, ZONE_LABEL],
  ['topology.kubernetes.io/region', 'topology.kubernetes.io/region'],
  ['failure-domain.beta.kubernetes.io/zone', ZONE_LABEL],
  ['failure-domain.beta.kubernetes.io/region', 'topology.kubernetes.io/region'],
]);

export class Volumes implements Filter {
  constructor(private readonly get: (ref: ObjectRef) => KubeObject | undefined) {}

  /** The volume of each of the pod's claims. It is undefined for a claim that is missing or not bound. */
  volumesOf({ namespace, traits }: Pod): { claim: string; volume: KubeObject | undefined }[] {
    return traits.volumes.flatMap(({ persistentVolumeClaim }) => {
      const claim = persistentVolumeClaim?.claimName;
      return claim === undefined ? [] : { claim, volume: this.boundTo(namespace, claim) };
    });
  }

  boundTo(namespace: string, claim: string): KubeObject | undefined {
    const object = this.get({ kind: 'PersistentVolumeClaim', namespace, name: claim });
    const name = object && typed<V1PersistentVolumeClaim>(object).spec?.volumeName;
    return name ? this.get({ kind: 'PersistentVolume', name }) : undefined;
  }

  testFor(pod: Pod): NodeTest | undefined {
    const bound = this.volumesOf(pod);
    if (bound.length === 0) return undefined;
    return (node) => {
      const away = bound.find(({ volume }) => volume && !reaches(volume, node));
      return away && `out of reach of the volume of its claim ${away.claim}`;
    };
  }
}

function reaches(volume: KubeObject, node: Node): boolean {
  const required = typed<V1PersistentVolume>(volume).spec?.nodeAffinity?.required;
  // The scheduler compares a volume's node affinity with the node's labels alone, and so ignores its `matchFields`.
  if (required !== undefined && !selectsNode(required, { labels: node.labels })) return false;
  // The scheduler takes a node with no zone or region label to be in a single-zone cluster, and lets it pass.
  if (![...ZONE_LABELS.keys()].some((key) => own(node.labels, key) !== undefined)) return true;
  return [...ZONE_LABELS].every(([key, newer]) => {
    const zones = own(volume.metadata.labels, key)?.split('__');
    return zones === undefined || zones.includes(own(node.labels, key) ?? own(node.labels, newer) ?? '');
  });
}
