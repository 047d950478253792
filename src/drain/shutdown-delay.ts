/**
 * How long a pod goes on serving after it is told to stop, and the record that admission leaves of giving it that time.
 */
import type { V1Container, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { isMap, own, parseJson, valueAt } from '../model/json.js';
import { GROUP } from '../model/names.js';
import { typed, type KubeObject, type Raw } from '../model/objects.js';

/** On a workload: the length of the delay, which overrides the policy's. */
export const SHUTDOWN_DELAY_ANNOTATION = `${GROUP}/shutdown-delay`;
/**
 * On a pod: its `DelayRecord`, as JSON. The caches drop pods' specs, so this is the only trace of the delay in them.
 */
export const SHUTDOWN_DELAYED_ANNOTATION = `${GROUP}/shutdown-delayed`;

export const DEFAULT_GRACE_SECONDS = 30;

export interface DelayRecord {
  readonly by: string;
  /** Zero if the delay had to be taken off again. */
  readonly seconds: number;
  /** The pod's grace period after admission. */
  readonly gracePeriodSeconds: number;
  /** The containers that got the sleep. The others had a `preStop` of their own. */
  readonly containers: readonly string[];
}

/** Anyone can write the annotation, so one of another shape counts as none. */
export function delayRecordOf({ metadata }: KubeObject): DelayRecord | undefined {
  const text = own(metadata.annotations, SHUTDOWN_DELAYED_ANNOTATION);
  const record = text === undefined ? undefined : parseJson(text);
  if (!isMap(record)) return undefined;
  const { by, seconds, gracePeriodSeconds, containers } = record;
  if (typeof by !== 'string' || !isCount(seconds) || !isCount(gracePeriodSeconds)) return undefined;
  if (!Array.isArray(containers) || !containers.every((name) => typeof name === 'string')) return undefined;
  return { by, seconds, gracePeriodSeconds, containers };
}

function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** A manifest from a file has not been validated, so its containers may be anything. */
export function containersIn(spec: Raw<V1PodSpec> | undefined): readonly Raw<V1Container>[] {
  return spec?.containers instanceof Array ? spec.containers : [];
}

export function hasPreStop(container: Raw<V1Container>): boolean {
  return isMap(valueAt(container, ['lifecycle', 'preStop']));
}

export function hasRecordedSleep(container: Raw<V1Container>, { containers, seconds }: DelayRecord): boolean {
  return (
    valueAt(container, ['lifecycle', 'preStop', 'sleep', 'seconds']) === seconds &&
    containers.includes(container.name ?? '')
  );
}

export function hasPreStopEverywhere(spec: Raw<V1PodSpec> | undefined): boolean {
  return containersIn(spec).length > 0 && containersIn(spec).every(hasPreStop);
}

/**
 * The pod's shutdown delay in seconds. It is undefined if each container has a `preStop` of its own, since such a pod
 * needs no delay. If only the pod's metadata was read, the annotation is trusted.
 */
export function delayOfPod(pod: KubeObject): number | undefined {
  const record = delayRecordOf(pod);
  const { spec } = typed<V1Pod>(pod);
  if (spec === undefined ? record === undefined : !hasPreStopEverywhere(spec)) return 0;
  return record?.containers.length === 0 && record.seconds > 0 ? undefined : record?.seconds;
}

/** Status, `explain` and the drain checks all say it in these words. */
export function describeLackingPods(count: number): string {
  return count === 1 ? '1 running pod does not have it yet' : `${count} running pods do not have it yet`;
}
