/** When Longhorn deletes the budget of a node's instance manager, as its instance manager controller decides. */
import { valueAt } from '../model/json.js';
import { kindOf } from '../model/kinds.js';
import { addTo } from '../model/multimap.js';
import type { Cluster } from './cluster.js';
import type { Pod } from './members.js';
import { CORDON_TAINT } from './node.js';
import { blocks, lifts, NEEDS_CORDON, notKnown, type Ruling } from './ruling.js';

export const LONGHORN_REPLICA = 'Replica.longhorn.io';
export const LONGHORN_SETTING = 'Setting.longhorn.io';
export const DRAIN_POLICY_SETTING = 'node-drain-policy';
const LONGHORN_LIFTS = lifts(
  "deletes it once the node's volumes are detached, and each has a healthy replica on another node",
);
const DRIVER = 'driver.longhorn.io';

interface Replica {
  readonly volume: string;
  readonly node: string;
  readonly isHealthy: boolean;
  /** Its volume is attached. Longhorn rebuilds the lost replicas of such a volume. */
  readonly isRunning: boolean;
}

interface Storage {
  readonly onNode: Map<string, Replica[]>;
  readonly ofVolume: Map<string, Replica[]>;
  readonly hasVolumes: boolean;
}

const storages = new WeakMap<Cluster, Storage>();

function storageOf(cluster: Cluster): Storage {
  const known = storages.get(cluster);
  if (known !== undefined) return known;
  const { objects } = cluster.facts;
  const storage: Storage = { onNode: new Map(), ofVolume: new Map(), hasVolumes: objects.some(isLonghornVolume) };
  for (const object of objects.filter((each) => kindOf(each) === LONGHORN_REPLICA)) {
    const field = (...path: string[]): string => {
      const value = valueAt(object, path);
      return typeof value === 'string' ? value : '';
    };
    const replica = {
      volume: field('spec', 'volumeName'),
      node: field('spec', 'nodeID'),
      isHealthy: field('spec', 'healthyAt') !== '' && field('spec', 'failedAt') === '',
      isRunning: field('status', 'currentState') !== 'stopped',
    };
    addTo(storage.onNode, replica.node, replica);
    addTo(storage.ofVolume, replica.volume, replica);
  }
  storages.set(cluster, storage);
  return storage;
}

function isLonghornVolume(object: unknown): boolean {
  return valueAt(object, ['spec', 'csi', 'driver']) === DRIVER;
}

/** Whether Longhorn would now let the instance manager go. Call it after the node's other pods have been evicted. */
export function longhornRuling(manager: Pod, cluster: Cluster): Ruling {
  const node = cluster.nodeOf(manager);
  if (node?.closedBy !== CORDON_TAINT) return NEEDS_CORDON;
  const user = node.daemons.find((pod) =>
    cluster.scheduler.volumes.volumesOf(pod).some(({ volume }) => isLonghornVolume(volume)),
  );
  if (user !== undefined)
    return blocks(
      `waits until the node's volumes are detached, and ${user.name} uses one and is never evicted`,
      'take that pod off the node before the drain',
    );

  const setting = cluster.get({ kind: LONGHORN_SETTING, namespace: manager.namespace, name: DRAIN_POLICY_SETTING });
  const policy = setting?.value;
  if (policy === 'always-allow') return lifts("deletes it once the node's volumes are detached");
  const { onNode, ofVolume, hasVolumes } = storageOf(cluster);
  if (hasVolumes && ofVolume.size === 0)
    return notKnown('deletes it only if each volume has a healthy replica elsewhere, and no Replica was read');

  const here = (onNode.get(node.name) ?? []).filter(
    ({ isRunning }) => isRunning || policy !== 'allow-if-replica-is-stopped',
  );
  const isSafe = ({ node: name, isHealthy, isRunning }: Replica): boolean => {
    const other = cluster.nodes.get(name);
    return isHealthy && other !== undefined && (other.isGone ? isRunning : other.closedBy === undefined);
  };
  const last = here.find(({ volume, isHealthy }) => isHealthy && !ofVolume.get(volume)?.some(isSafe));
  const moves =
    policy === 'block-for-eviction' ? here[0] : policy === 'block-for-eviction-if-contains-last-replica' && last;
  if (moves)
    return notKnown(`first moves the replica of ${moves.volume}, for which another node's disk must have room`);
  if (last === undefined) return LONGHORN_LIFTS;
  return blocks(
    `keeps it while the volume ${last.volume} has no healthy replica on another node that is not cordoned`,
    "give the volume another replica, or change Longhorn's node-drain-policy",
  );
}
