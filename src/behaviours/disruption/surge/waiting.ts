/** What a surge is waiting for. The 429 response, the Events, status and `explain` all use this wording. */
import type { V1Pod, V1ReplicaSet } from '@kubernetes/client-node';
import type { Note } from '../../../drain/note.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { byName, nameOf } from '../../../model/keys.js';
import { typed, type KubeObject } from '../../../model/objects.js';
import { isReady, isUnschedulable, whyNotReady } from '../../../model/pods.js';
import { livePodsOf, whenReplaced } from './live.js';
import { isReleasedPod } from './marks.js';

const MAX_CAUSE_LENGTH = 500;

export interface Wait {
  /** `Room`: no node takes the replacement, or it cannot be created. That needs an autoscaler or a person. */
  readonly on: 'Release' | 'Creation' | 'Room' | 'Start' | 'Readiness' | 'MinReadySeconds' | 'Eviction';
  readonly cause: string;
  /** The old pod's node. */
  readonly node: string | undefined;
}

/** Undefined while the pods cannot be read. */
export function waitOf(pod: KubeObject, note: Note, deployment: KubeObject, view: ClusterView): Wait | undefined {
  const pods = livePodsOf(deployment, view);
  if (pods.state === 'unknown') return undefined;
  const isIt = ({ metadata }: KubeObject): boolean => metadata.uid === pod.metadata.uid;
  const node = typed<V1Pod>(pods.objects.find(isIt) ?? pod).spec?.nodeName;
  const wait = (on: Wait['on'], cause: string): Wait => ({ on, cause: cause.slice(0, MAX_CAUSE_LENGTH), node });

  const at = whenReplaced(pod, note, pods.objects, deployment, view);
  if (at <= view.now) return wait('Eviction', 'the replacement is available, but the pod has not been evicted');
  if (at < Infinity) return wait('MinReadySeconds', 'the replacement has not been Ready for minReadySeconds');
  if (!isReleasedPod(pod)) return wait('Release', 'the pod has not been released from its ReplicaSet');

  const unready = pods.objects.filter((other) => !isReady(other) && !isIt(other)).sort(byName);
  const other = unready.find(isUnschedulable) ?? unready[0];
  if (other !== undefined) {
    const on = typed<V1Pod>(other).status?.phase === 'Running' ? 'Readiness' : 'Start';
    return wait(isUnschedulable(other) ? 'Room' : on, `${nameOf(other)} ${whyNotReady(other)}`);
  }

  const { namespace = '' } = pod.metadata;
  const sets = view.find({ kind: 'ReplicaSet', namespace, name: note.replicaSet.name, live: true });
  if (sets.state === 'unknown') return undefined;
  const conditions = sets.objects.flatMap((set) => typed<V1ReplicaSet>(set).status?.conditions ?? []);
  const refusal = conditions.find((condition) => condition.type === 'ReplicaFailure');
  return refusal
    ? wait('Room', `no replacement can be created: ${refusal.message}`)
    : wait('Creation', 'no replacement has been created');
}

export function describeWait({ by, until }: Note, deployment: KubeObject | undefined, wait?: Wait): string {
  const owner = deployment ? nameOf(deployment) : 'its Deployment';
  const deadline = until.replace(/\.\d+/, '');
  // kubectl prints every 429, so the message gives the cause only if it needs attention. The others are normal steps.
  const cause = wait?.on === 'Room' ? `: ${wait.cause}` : '';
  return `${by} waits for a replacement pod of ${owner} to be available, until ${deadline} at the latest${cause}`;
}
