/** Whether a Deployment can run one more pod, and when a pod that waits for its replacement can go. */
import type { V1Deployment, V1PersistentVolumeClaim, V1Volume } from '@kubernetes/client-node';
import { compareText } from '../model/json.js';
import { typed, type KubeObject, type Raw } from '../model/objects.js';
import { isUnderWay, MAX_OVERTIME_MS, type Note } from './note.js';
import type { PodFacts } from './pod.js';
import { isReleased } from './workload.js';

/** What the policies say of a workload's surge. `by` names the policy. */
export type Eligibility =
  | { readonly state: 'on'; readonly by: string; readonly timeout: string; readonly always?: true }
  | {
      readonly state: 'skipped';
      readonly by: string;
      readonly reason: 'SurgeSkipped' | 'SurgeOptedOut';
      readonly why: string;
    }
  | { readonly state: 'unknown'; readonly by: string; readonly why: string }
  | { readonly state: 'off' };

/** Disks that a pod names without a claim, and that one node at a time can mount. */
export const EXCLUSIVE_DISKS = [
  'awsElasticBlockStore',
  'azureDisk',
  'cinder',
  'gcePersistentDisk',
  'iscsi',
  'rbd',
  'vsphereVolume',
] as const;

export function whyStrategyForbidsTwo(deployment: KubeObject): string | undefined {
  const { strategy } = typed<V1Deployment>(deployment).spec ?? {};
  if (strategy?.type === 'Recreate') return 'its strategy is Recreate, so two pods must not run at once';
  const allowsNoMore = /^0+%?$/.test(String(strategy?.rollingUpdate?.maxSurge));
  return allowsNoMore ? 'its maxSurge is 0, so no extra pod may run' : undefined;
}

/** `claim` is the PersistentVolumeClaim that the volume refers to, if there is one. */
export function whyVolumeForbidsTwo(volume: Raw<V1Volume>, claim: KubeObject | undefined): string | undefined {
  const disk = EXCLUSIVE_DISKS.find((source) => volume[source]);
  if (disk !== undefined) return `its volume ${volume.name} is a ${disk} disk, which one node at a time can mount`;
  const modes = (claim && typed<V1PersistentVolumeClaim>(claim).spec?.accessModes) ?? [];
  const mode = modes.includes('ReadWriteMany')
    ? undefined
    : modes.find((each) => each === 'ReadWriteOnce' || each === 'ReadWriteOncePod');
  return mode && `its claim ${claim?.metadata.name} is ${mode}, so a second pod could not use it`;
}

/** A pod that has had a surge may go at any moment, so no other pod's eviction can rely on it. */
export function isLeaving({ note, traits }: PodFacts): boolean {
  return note !== undefined || isReleased(traits.controller, traits.labels);
}

/** Limits how many nodes are read for one eviction. At worst this starts a needless surge, which ends at once. */
const MAX_NODES_ASKED = 5;

/**
 * The workload's other Ready pods, one for each node. If any of them is on a node that is not being drained, the
 * workload stays up without a surge.
 */
export function podsThatMayStay<Pod extends PodFacts>(name: string, pods: Iterable<Pod>): Pod[] {
  const byNode = new Map<string | undefined, Pod>();
  for (const other of pods) {
    if (other.state === 'Ready' && other.name !== name && !isLeaving(other)) byNode.set(other.node, other);
    if (byNode.size === MAX_NODES_ASKED) break;
  }
  return [...byNode.values()];
}

/** Drainers retry within seconds. An eviction that comes this long after a timeout therefore belongs to a new drain. */
const SAME_DRAIN_MS = 120_000;

/** Whether a pod whose surge has timed out gets another. The drain that already waited must not be held again. */
export function deservesNewSurge(note: Note, pods: readonly PodFacts[], isEmptied: boolean, now: number): boolean {
  const timedOutAt = Date.parse(note.until);
  const replacements = pods.filter(({ state }) => state === 'Pending' || state === 'NotReady');
  // A replacement got a node after the timeout, so there is room now. Condition times are cut to whole seconds.
  if (replacements.some(({ scheduledAt = 0 }) => scheduledAt + 1000 > timedOutAt)) return true;
  // A replacement has been running and is still not Ready, so waiting for it again would not help.
  if (replacements.some(({ state }) => state === 'NotReady')) return false;
  // The descheduler and VPA, which drain no node, retry only after minutes. With the short limit, each of their retries
  // would start a new surge, and the eviction would never pass.
  return Math.abs(now - timedOutAt) >= (isEmptied ? SAME_DRAIN_MS : MAX_OVERTIME_MS);
}

export interface Replacing {
  readonly name: string;
  readonly note: Pick<Note, 'since' | 'available'>;
  /** The Deployment's pods. This one may be among them. */
  readonly pods: Iterable<PodFacts>;
  /** How many more are available and stay, besides `pods`. */
  readonly more?: number;
  readonly replicas: number;
  readonly minReadySeconds: number;
}

/**
 * The time from which the pod can be evicted and leave enough others available, or Infinity if too few are Ready. Pods
 * that wait for their own replacements go in the order of their requests, so later ones count as available.
 */
export function replacedAt({ name, note, pods, more = 0, replicas, minReadySeconds }: Replacing, now: number): number {
  const goesLater = (other: PodFacts): boolean =>
    isUnderWay(other.note, now) &&
    (compareText(other.note?.since ?? '', note.since) || compareText(other.name, name)) > 0;
  // `readySince` comes from the node's clock, which may differ from ours, so it is used only with `minReadySeconds`.
  const times = [...pods]
    .filter((other) => other.state === 'Ready' && other.name !== name && (!isLeaving(other) || goesLater(other)))
    .map(({ readySince = 0 }) => (minReadySeconds === 0 ? 0 : readySince + minReadySeconds * 1000));
  const needed = Math.max(1, Math.min(note.available, replicas));
  return more >= needed ? 0 : (times.sort((a, b) => a - b)[needed - more - 1] ?? Infinity);
}
