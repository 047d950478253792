/** The little that a drain depends on in a pod. A large cluster's pods would not fit in memory whole. */
import type { V1NodeSelector, V1Pod, V1PodSpec, V1Volume } from '@kubernetes/client-node';
import { own } from '../../model/json.js';
import { MIRROR_POD_ANNOTATION } from '../../model/names.js';
import {
  controllerOf,
  typed,
  type KubeObject,
  type OwnerReference,
  type Raw,
  type StringMap,
} from '../../model/objects.js';
import { isActive, isReady, whyNotReady } from '../../model/pods.js';

export interface PodSummary {
  readonly namespace: string;
  readonly name: string;
  readonly node: string | undefined;
  readonly state: 'Ready' | 'NotReady' | 'Pending' | 'Terminating' | 'Finished';
  /** Why the pod is not expected to become Ready, or to finish terminating, by itself. */
  readonly stuck: string | undefined;
  readonly traits: PodTraits;
}

/** What the pods of a workload usually have in common, so that one copy can serve them all. */
export interface PodTraits {
  readonly labels: StringMap | undefined;
  readonly controller: OwnerReference | undefined;
  readonly isMirror: boolean;
  readonly gracePeriodSeconds: number;
  readonly emptyDirs: readonly string[];
  /** Claims and disks. */
  readonly volumes: readonly Raw<V1Volume>[];
  /** The annotation that keeps an autoscaler from draining the pod's node. */
  readonly doNotDisrupt: string | undefined;
  /** Its own scheduling constraints allow no other node. */
  readonly isPinned: boolean;
  readonly toleratesCordon: boolean;
}

/** Most pods start or stop well within this time. The docs name it. */
export const PATIENCE_SECONDS = 300;
const DEFAULT_GRACE_SECONDS = 30;
const HOSTNAME_LABEL = 'kubernetes.io/hostname';
const CORDON_TAINT = 'node.kubernetes.io/unschedulable';
const FAILING = /BackOff$|^Err|Error$|^InvalidImageName$/;
const NOT_STORAGE = ['projected', 'configMap', 'secret', 'downwardAPI', 'emptyDir', 'hostPath'] as const;
const DO_NOT_DISRUPT = [
  ['karpenter.sh/do-not-disrupt', 'true'],
  ['karpenter.sh/do-not-evict', 'true'],
  ['cluster-autoscaler.kubernetes.io/safe-to-evict', 'false'],
] as const;

/** `share` may return an equal value in place of the one that it is given. */
export function summarizePod(pod: KubeObject, now: number, share = (traits: PodTraits) => traits): PodSummary {
  const { namespace = '', name = '', labels, annotations } = pod.metadata;
  const { spec = {} } = typed<V1Pod>(pod);
  const { volumes = [], tolerations = [], nodeName } = spec;
  const state = stateOf(pod);
  const traits = share({
    labels,
    controller: controllerOf(pod),
    isMirror: own(annotations, MIRROR_POD_ANNOTATION) !== undefined,
    gracePeriodSeconds: spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS,
    emptyDirs: volumes.filter((volume) => volume.emptyDir).map((volume) => volume.name ?? ''),
    volumes: volumes.filter((volume) => !NOT_STORAGE.some((source) => volume[source])),
    doNotDisrupt: DO_NOT_DISRUPT.find(([key, value]) => own(annotations, key) === value)?.[0],
    isPinned: isPinned(spec),
    toleratesCordon: tolerations.some(
      ({ key, operator, effect }) =>
        (key ? key === CORDON_TAINT : operator === 'Exists') && (!effect || effect === 'NoSchedule'),
    ),
  });
  return { namespace, name, node: nodeName, state, stuck: whyStuck(pod, state, now), traits };
}

/** Whether the pod counts towards its controller's replicas. */
export function isLive({ state }: PodSummary): boolean {
  return state !== 'Terminating' && state !== 'Finished';
}

function stateOf(pod: KubeObject): PodSummary['state'] {
  if (!isActive(pod)) return pod.metadata.deletionTimestamp ? 'Terminating' : 'Finished';
  if (typed<V1Pod>(pod).status?.phase === 'Pending') return 'Pending';
  return isReady(pod) ? 'Ready' : 'NotReady';
}

function whyStuck(pod: KubeObject, state: PodSummary['state'], now: number): string | undefined {
  if (state === 'Ready' || state === 'Finished') return undefined;
  const { creationTimestamp, deletionTimestamp, finalizers = [] } = pod.metadata;
  const isLongAgo = (time = ''): boolean => now - Date.parse(time) > PATIENCE_SECONDS * 1000;
  if (state === 'Terminating') {
    // The deletion timestamp is the end of the grace period, not its start.
    if (!isLongAgo(deletionTimestamp)) return undefined;
    return finalizers.length > 0
      ? `has the finalizers ${finalizers.join(', ')}`
      : 'has not been stopped by its kubelet';
  }
  const { conditions = [], initContainerStatuses = [], containerStatuses = [] } = typed<V1Pod>(pod).status ?? {};
  const isFailing =
    conditions.some(({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable') ||
    [...initContainerStatuses, ...containerStatuses].some((status) =>
      FAILING.test(status.state?.waiting?.reason ?? ''),
    );
  const since = conditions.find(({ type }) => type === 'Ready')?.lastTransitionTime ?? creationTimestamp;
  return isFailing || isLongAgo(since) ? whyNotReady(pod) : undefined;
}

function isPinned({ nodeName = '', nodeSelector = {}, affinity }: Raw<V1PodSpec>): boolean {
  return (
    Object.entries(nodeSelector).some(([key, value]) => key === HOSTNAME_LABEL || value === nodeName) ||
    allowsOnly(affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution, nodeName)
  );
}

/**
 * Whether a selector that the node is known to satisfy names that node alone. Local storage drivers do so with labels
 * of their own, whose value is the node's name. A label such as a pool's does not count: another node can be given it.
 */
export function allowsOnly(selector: Raw<V1NodeSelector> | undefined, node: string): boolean {
  const named = (selector?.nodeSelectorTerms ?? []).map(
    ({ matchExpressions = [], matchFields = [] }) =>
      [...matchExpressions, ...matchFields].find(
        ({ key, operator, values = [] }) =>
          operator === 'In' && values.length === 1 && (key === HOSTNAME_LABEL || values[0] === node),
      )?.values?.[0],
  );
  return named[0] !== undefined && named.every((name) => name === named[0]);
}
