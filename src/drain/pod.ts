/** The few fields of a pod that a drain depends on. The full pods of a large cluster would not fit in memory. */
import type { V1Pod, V1Volume } from '@kubernetes/client-node';
import { parseGoDuration } from '../model/duration.js';
import { own } from '../model/json.js';
import { MIRROR_POD_ANNOTATION } from '../model/names.js';
import {
  controllerOf,
  typed,
  type KubeObject,
  type OwnerReference,
  type Raw,
  type StringMap,
} from '../model/objects.js';
import { isActive, isReady, isUnschedulable, readySince, whyNotReady } from '../model/pods.js';
import { constraintsOf, type Constraints } from './constraints.js';
import { DO_NOT_DISRUPT_ANNOTATION, hasOurDoNotDisrupt, isUnderWay, noteOf, type Note } from './note.js';
import { DEFAULT_GRACE_SECONDS, delayOfPod } from './shutdown-delay.js';

export type PodState = 'Ready' | 'NotReady' | 'Pending' | 'Terminating' | 'Finished';

export interface PodFacts {
  readonly namespace: string;
  readonly name: string;
  readonly node: string | undefined;
  readonly state: PodState;
  /** When the pod became Ready, in milliseconds since the epoch, by the node's clock. */
  readonly readySince: number | undefined;
  /** When a pod that is not Ready got its node, in milliseconds since the epoch. */
  readonly scheduledAt: number | undefined;
  /** Why the pod is not expected to become Ready, or to finish terminating, by itself. */
  readonly stuck: string | undefined;
  /**
   * A container crashes, cannot be pulled, or runs without getting Ready, as a standby does. A replacement would too.
   */
  readonly isFailing: boolean;
  /** The pod is Pending only because no node has been found for it, so it starts once one has room. */
  readonly awaitsPlace: boolean;
  readonly note: Note | undefined;
  readonly traits: PodTraits;
}

/** What the pods of a workload usually have in common, so that one copy can serve them all. */
export interface PodTraits {
  readonly namespace: string;
  readonly labels: StringMap | undefined;
  readonly controller: OwnerReference | undefined;
  readonly isMirror: boolean;
  readonly gracePeriodSeconds: number;
  /** Undefined if each container has a `preStop` of its own. */
  readonly shutdownDelaySeconds: number | undefined;
  readonly emptyDirs: readonly string[];
  /** Claims, disks and host paths. */
  readonly volumes: readonly Raw<V1Volume>[];
  /** The value of Karpenter's annotation while it is in force: `true`, or a duration from the pod's start. */
  readonly doNotDisrupt: string | undefined;
  /** The value of cluster-autoscaler's annotation. */
  readonly safeToEvict: string | undefined;
  readonly constraints: Constraints;
}

/**
 * Most pods start or stop well within this time, so one that takes longer counts as stuck. The docs give this number.
 */
export const PATIENCE_SECONDS = 300;
const FAILING = /BackOff$|^Err|Error$|^InvalidImageName$/;
export const NOT_STORAGE = ['projected', 'configMap', 'secret', 'downwardAPI', 'emptyDir'] as const;
export const SAFE_TO_EVICT_ANNOTATION = 'cluster-autoscaler.kubernetes.io/safe-to-evict';

/** To save memory, `share` may swap a value for an equal one that it has seen before. */
export function podFacts(pod: KubeObject, now: number, share = <T>(value: T): T => value): PodFacts {
  const { namespace = '', name = '', labels, annotations } = pod.metadata;
  const { spec = {} } = typed<V1Pod>(pod);
  const { volumes = [], nodeName } = spec;
  const state = stateOf(pod);
  const note = noteOf(pod);
  const traits = share<PodTraits>({
    namespace,
    labels,
    controller: controllerOf(pod),
    isMirror: own(annotations, MIRROR_POD_ANNOTATION) !== undefined,
    gracePeriodSeconds: spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS,
    shutdownDelaySeconds: delayOfPod(pod),
    emptyDirs: volumes.filter((volume) => volume.emptyDir).map((volume) => volume.name ?? ''),
    volumes: volumes.filter((volume) => !NOT_STORAGE.some((source) => volume[source])),
    doNotDisrupt: doNotDisruptOf(pod, note, now),
    safeToEvict: own(annotations, SAFE_TO_EVICT_ANNOTATION),
    constraints: share(constraintsOf(pod)),
  });
  const stuck = whyStuck(pod, state, now);
  const isFailing = stuck !== undefined && (state === 'NotReady' || hasFailingContainer(pod));
  return {
    namespace,
    name,
    node: nodeName,
    state,
    readySince: readySince(pod),
    scheduledAt: state === 'Ready' ? undefined : scheduledAt(pod),
    stuck,
    isFailing,
    awaitsPlace: state === 'Pending' && isUnschedulable(pod) && traits.controller?.kind !== 'DaemonSet',
    note,
    traits,
  };
}

/** Whether the pod counts towards its controller's replicas. */
export function isLive({ state }: Pick<PodFacts, 'state'>): boolean {
  return state !== 'Terminating' && state !== 'Finished';
}

function doNotDisruptOf(pod: KubeObject, note: Note | undefined, now: number): string | undefined {
  const value = own(pod.metadata.annotations, DO_NOT_DISRUPT_ANNOTATION);
  // If a running surge added the annotation, the surge will remove it again, so it does not block the drain.
  if (value === undefined || (hasOurDoNotDisrupt(pod) && isUnderWay(note, now))) return undefined;
  if (value === 'true') return value;
  const started = Date.parse(typed<V1Pod>(pod).status?.startTime ?? '') || now;
  return now < started + (parseGoDuration(value) ?? -Infinity) ? value : undefined;
}

function stateOf(pod: KubeObject): PodState {
  if (!isActive(pod)) return pod.metadata.deletionTimestamp ? 'Terminating' : 'Finished';
  if (typed<V1Pod>(pod).status?.phase === 'Pending') return 'Pending';
  return isReady(pod) ? 'Ready' : 'NotReady';
}

function scheduledAt(pod: KubeObject): number | undefined {
  const { conditions = [] } = typed<V1Pod>(pod).status ?? {};
  const scheduled = conditions.find(({ type, status }) => type === 'PodScheduled' && status === 'True');
  return Date.parse(scheduled?.lastTransitionTime ?? '') || undefined;
}

function hasFailingContainer(pod: KubeObject): boolean {
  const { initContainerStatuses = [], containerStatuses = [] } = typed<V1Pod>(pod).status ?? {};
  return [...initContainerStatuses, ...containerStatuses].some(({ state }) =>
    FAILING.test(state?.waiting?.reason ?? ''),
  );
}

/** Since when a pod that is not Ready has been so, in milliseconds since the epoch. */
export function notReadySince(pod: KubeObject): number {
  const ready = typed<V1Pod>(pod).status?.conditions?.find(({ type }) => type === 'Ready');
  return Date.parse(ready?.lastTransitionTime ?? pod.metadata.creationTimestamp ?? '');
}

function whyStuck(pod: KubeObject, state: PodState, now: number): string | undefined {
  if (state === 'Ready' || state === 'Finished') return undefined;
  const { deletionTimestamp = '', finalizers = [] } = pod.metadata;
  const isLongAgo = (time: number): boolean => now - time > PATIENCE_SECONDS * 1000;
  if (state === 'Terminating') {
    // The deletion timestamp is the end of the grace period, not its start.
    if (!isLongAgo(Date.parse(deletionTimestamp))) return undefined;
    return finalizers.length > 0
      ? `has the finalizers ${finalizers.join(', ')}`
      : 'has not been stopped by its kubelet';
  }
  return hasFailingContainer(pod) || isUnschedulable(pod) || isLongAgo(notReadySince(pod))
    ? whyNotReady(pod)
    : undefined;
}
