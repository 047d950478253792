/** Adds the delay to a new pod. This is our only edit to a pod's spec, and Kubernetes allows it only at CREATE. */
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import {
  containersIn,
  DEFAULT_GRACE_SECONDS,
  delayRecordOf,
  hasPreStop,
  hasPreStopEverywhere,
  hasRecordedSleep,
  SHUTDOWN_DELAYED_ANNOTATION,
  type DelayRecord,
} from '../../../drain/shutdown-delay.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import type { Finding } from '../../../engine/contract/findings.js';
import type { Subject } from '../../../engine/contract/subject.js';
import { exceedsAnnotationLimit } from '../../../engine/planning/annotation-limit.js';
import { isEmpty, isMap, valueAt, withKey, withValueAt } from '../../../model/json.js';
import { typed, type KubeObject, type Raw } from '../../../model/objects.js';
import { delayForPod, templateSpecOf, whyUnfit, type Delay } from './eligibility.js';

const GRACE_PERIOD = ['spec', 'terminationGracePeriodSeconds'];
const RECORD = ['metadata', 'annotations', SHUTDOWN_DELAYED_ANNOTATION];

export function planDelayOfPod({ object: pod, creating }: Subject, view: ClusterView): Finding[] {
  const delay = creating ? delayForPod(pod, view) : undefined;
  if (delay === undefined || (delay.seconds === 0 && delayRecordOf(pod) === undefined)) return [];
  const description = `delay its shutdown by ${delay.seconds}s`;
  return [{ type: 'action', by: delay.by, description, rewrite: (object) => redelayed(object, delay) }];
}

/**
 * The pod may have a delay already, because the API server calls again after another webhook's patch, or because the
 * pod is being restored. So any recorded delay is removed first, and the delay is worked out afresh.
 */
function redelayed(pod: KubeObject, delay: Delay): KubeObject {
  const record = delayRecordOf(pod);
  if (record === undefined || !containersOf(pod).some((container) => hasRecordedSleep(container, record)))
    return withDelay(pod, delay);
  const plain = withValueAt(withoutSleep(pod, record), RECORD, undefined);
  // Another webhook has lowered the grace period, and may do so again. A sleep would then use up the application's time
  // to stop, or exceed the period, which makes the pod invalid. So the pod gets none.
  const gracePeriodSeconds = gracePeriodOf(pod);
  if (gracePeriodSeconds < record.gracePeriodSeconds)
    return withValueAt(plain, RECORD, JSON.stringify({ by: delay.by, seconds: 0, gracePeriodSeconds, containers: [] }));
  return withDelay(withValueAt(plain, GRACE_PERIOD, Math.max(gracePeriodSeconds - record.seconds, 0)), delay);
}

/** Adds the sleep to `containers` only. The kubelet stops native sidecars after those, so they need none. */
function withDelay(pod: KubeObject, { by, seconds, workload }: Delay): KubeObject {
  if (seconds === 0 || whyUnfit(typed<V1Pod>(pod).spec, workload) !== undefined) return pod;
  const all = containersOf(pod);
  const lacks = (container: Raw<V1Container>): boolean => isMap(container) && !hasPreStop(container);
  const containers = all.filter(lacks).map(({ name = '' }) => name);
  // If the template gives every container a `preStop`, status can see that the pod needs no delay, without a record.
  if (containers.length === 0 && hasPreStopEverywhere(templateSpecOf(workload))) return pod;

  const gracePeriodSeconds = gracePeriodOf(pod) + (containers.length > 0 ? seconds : 0);
  const record: DelayRecord = { by, seconds, gracePeriodSeconds, containers };
  const recorded = withValueAt(pod, RECORD, JSON.stringify(record));
  if (exceedsAnnotationLimit(recorded) || !Number.isSafeInteger(gracePeriodSeconds)) return pod;
  const sleeping = all.map((container) =>
    lacks(container) ? withValueAt(container, ['lifecycle', 'preStop'], { sleep: { seconds } }) : container,
  );
  return withValueAt(withValueAt(recorded, ['spec', 'containers'], sleeping), GRACE_PERIOD, gracePeriodSeconds);
}

/**
 * Removes our sleep. Another webhook may have added its own handler beside it, though a `preStop` takes only one. Or it
 * may have copied a container into an init container, which may have no `preStop`. Either makes the pod invalid.
 */
function withoutSleep(pod: KubeObject, record: DelayRecord): KubeObject {
  const containers = containersOf(pod).map((each) => (hasRecordedSleep(each, record) ? awake(each) : each));
  const result = withValueAt(pod, ['spec', 'containers'], containers);
  const { initContainers } = typed<V1Pod>(pod).spec ?? {};
  if (!(initContainers instanceof Array)) return result;
  const isCopy = (each: Raw<V1Container>): boolean =>
    valueAt(each, ['lifecycle', 'preStop', 'sleep', 'seconds']) === record.seconds && each.restartPolicy !== 'Always';
  return withValueAt(
    result,
    ['spec', 'initContainers'],
    initContainers.map((each) => (isCopy(each) ? awake(each) : each)),
  );
}

function awake(container: Raw<V1Container>): Raw<V1Container> {
  const preStop = withKey<unknown>(container.lifecycle?.preStop, 'sleep', undefined);
  const lifecycle = withKey<unknown>(container.lifecycle, 'preStop', isEmpty(preStop) ? undefined : preStop);
  return withKey<unknown>(container, 'lifecycle', isEmpty(lifecycle) ? undefined : lifecycle);
}

function containersOf(pod: KubeObject): readonly Raw<V1Container>[] {
  return containersIn(typed<V1Pod>(pod).spec);
}

/**
 * The API server sets the default before admission, but a file may lack it. Kubernetes treats a negative period as 1.
 */
function gracePeriodOf(pod: KubeObject): number {
  const seconds = typed<V1Pod>(pod).spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
  return seconds < 0 ? 1 : seconds;
}
