/**
 * The scheduler's NodeVolumeLimits filter: a node's CSINode says how many volumes of each driver it can attach. A volume
 * that several pods of the node use counts once. The scheduler also counts a volume that is still being detached, which
 * only delays a pod, so that is left out.
 */
import { memoized } from '../../model/multimap.js';
import { driverOf, migratedDriverOf } from '../csi.js';
import type { Node, Pod } from '../members.js';
import type { Filter, NodeTest } from './filter.js';
import type { Volumes } from './volumes.js';

/** A pod's volumes of one driver. */
interface Need {
  readonly driver: string;
  readonly volumes: string[];
  readonly lack: string;
}

const NO_NEEDS: readonly Need[] = [];

export class VolumeLimits implements Filter {
  /** For each node that has a limit, and each driver: how many of the node's pods use each volume. */
  private readonly attached = new WeakMap<Node, Map<string, Map<string, number>>>();
  private readonly needs = new WeakMap<Pod['traits'], readonly Need[]>();
  private readonly lacks = new Map<string, string>();

  constructor(private readonly volumes: Volumes) {}

  testFor(pod: Pod): NodeTest | undefined {
    const needs = this.needsOf(pod);
    if (needs.length === 0) return undefined;
    return (node) => {
      for (const { driver, volumes, lack } of needs) {
        const limit = node.volumeLimits?.get(driver);
        if (limit === undefined) continue;
        const users = this.attached.get(node)?.get(driver);
        let more = 0;
        for (const volume of volumes) if (!users?.has(volume)) more++;
        // A node that is over its limit already still takes a pod that needs no further volume.
        if (more > 0 && (users?.size ?? 0) + more > limit) return lack;
      }
      return undefined;
    };
  }

  mayYield(_pod: Pod, _node: Node, victims: readonly Pod[]): boolean {
    return victims.some((victim) => this.needsOf(victim).length > 0);
  }

  countPod(pod: Pod, node: Node, step: number): void {
    if (node.volumeLimits === undefined) return;
    for (const { driver, volumes } of this.needsOf(pod)) {
      const byDriver = memoized(this.attached, node, () => new Map<string, Map<string, number>>());
      const users = memoized(byDriver, driver, () => new Map<string, number>());
      for (const volume of volumes) {
        const count = (users.get(volume) ?? 0) + step;
        if (count > 0) users.set(volume, count);
        else users.delete(volume);
      }
    }
  }

  /** Pods with the same traits have the same volumes, except that each pod has its own ephemeral ones. */
  private needsOf(pod: Pod): readonly Need[] {
    const { traits } = pod;
    if (traits.volumes.length === 0) return NO_NEEDS;
    if (traits.volumes.some(({ ephemeral }) => ephemeral)) return this.findNeeds(pod);
    return memoized(this.needs, traits, () => this.findNeeds(pod));
  }

  private findNeeds(pod: Pod): Need[] {
    const needs: Need[] = [];
    for (const source of pod.traits.volumes) {
      const { driver, id } = this.identify(source, pod);
      if (driver === undefined) continue;
      const need = needs.find((each) => each.driver === driver);
      const lack = memoized(this.lacks, driver, () => `exceeding the max volume count of ${driver}`);
      if (need === undefined) needs.push({ driver, volumes: [id], lack });
      else if (!need.volumes.includes(id)) need.volumes.push(id);
    }
    return needs;
  }

  /**
   * The scheduler tells volumes apart by their handles, which may be private and are not read. Names serve instead, so
   * a disk that has two PersistentVolumes, or that two workloads name inline, counts twice.
   */
  private identify(source: Pod['traits']['volumes'][number], pod: Pod): { driver: string | undefined; id: string } {
    const { namespace, name, traits, replaces } = pod;
    // An ephemeral volume's claim is named after its pod. A replacement has none yet, and gets the old pod's driver.
    const claim = source.ephemeral
      ? `${(replaces ?? pod).name}-${source.name}`
      : source.persistentVolumeClaim?.claimName;
    if (claim === undefined)
      return { driver: migratedDriverOf(source), id: `${namespace}/${traits.controller?.name ?? name}/${source.name}` };
    const volume = this.volumes.boundTo(namespace, claim);
    const id = source.ephemeral ? `${namespace}/${name}/${source.name}` : (volume?.metadata.name ?? '');
    return { driver: volume && driverOf(volume), id };
  }
}
