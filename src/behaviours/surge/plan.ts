/** The reconciler's steps for a pod with a note: release it, wait, and then evict it or hand it back. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import {
  conflict,
  skip,
  unknownReason,
  type Action,
  type Finding,
  type ObjectEvent,
} from '../../engine/contract/findings.js';
import { sameJson } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { surgeFor } from './eligibility.js';
import { budgetsOf, waitsFor, whyCancelled } from './eviction.js';
import { isReleased, isUnderWay, noteOf, withController, withNote, type Note } from './note.js';
import { deploymentOf, livePodsOf, replacedAt, whyNotReplaced } from './replacement.js';

/** A drain that is still under way must not be held again. A later one gets a new surge. */
const PASS_AFTER_TIMEOUT_MS = 3600_000;

export function planPod(pod: KubeObject, view: ClusterView): Finding[] {
  if (pod.metadata.deletionTimestamp) return [];
  const note = noteOf(pod);
  if (note === undefined) return isReleased(pod) ? handBackUnnoted(pod, view) : [];
  const { by } = note;
  const owner = deploymentOf(pod, view);
  const deployment = owner.state === 'found' ? owner.object : undefined;
  const cause = whyCancelled(note, owner, view);
  if (cause !== undefined) {
    const event =
      note.failure === undefined
        ? eventOn(deployment, 'Normal', 'SurgeCancelled', `${by}: ${nameOf(pod)} stays, because ${cause}`)
        : undefined;
    return [handBack(pod, note, undefined, event)];
  }
  if (!isUnderWay(note, view.now)) return planTimedOut(pod, note, deployment, view);

  const deadline: Finding = { type: 'requeue', at: Date.parse(note.until) };
  if (deployment === undefined || surgeFor(deployment, view).state === 'unknown')
    return [deadline, skip(by, unknownReason('its Deployment could not be read'))];
  const progress = skip(by, { severity: 'progress', reason: 'Surging', message: waitsFor(note, deployment) });
  return [deadline, progress, ...nextStep(pod, note, deployment, view)];
}

function nextStep(pod: KubeObject, note: Note, deployment: KubeObject, view: ClusterView): Finding[] {
  const { by } = note;
  if (!isReleased(pod)) {
    const event = eventOn(
      deployment,
      'Normal',
      'SurgeStarted',
      `${by}: starting a replacement for ${nameOf(pod)}, whose eviction waits`,
    );
    const rewrite = (object: KubeObject): KubeObject => withController(object, 'Deployment', deployment.metadata);
    return [{ type: 'action', by, description: 'release the pod from its ReplicaSet', rewrite, event }];
  }
  const pods = livePodsOf(deployment, view);
  if (pods.state === 'unknown') return [skip(by, unknownReason(pods.why))];
  // The pod may have finished. If it has been evicted, or the cache lags, the precondition of this write stops it.
  if (!pods.objects.some((live) => sameJson(noteOf(live), note))) return [handBack(pod, note, undefined, undefined)];
  const at = replacedAt(pod, note, pods.objects, deployment, view);
  if (at > view.now) return [{ type: 'requeue', at }];
  // A budget may refuse the eviction. Asking for it has the pod planned again as soon as the budget allows one.
  view.find(budgetsOf(pod));
  return [{ type: 'action', by, description: 'evict the pod, which has been replaced', evicts: true }];
}

function planTimedOut(pod: KubeObject, note: Note, deployment: KubeObject | undefined, view: ClusterView): Finding[] {
  const { by } = note;
  const expiry = Date.parse(note.until) + PASS_AFTER_TIMEOUT_MS;
  if (view.now >= expiry || view.now < Date.parse(note.since)) return [handBack(pod, note, undefined, undefined)];
  const failure =
    note.failure ?? (deployment && whyNotReplaced(pod, note, deployment, view)) ?? 'the cause could not be read';
  const message = `${nameOf(pod)} was not replaced in time, so its evictions pass as they would without a surge: ${failure}`;
  const report: Finding[] = [
    skip(by, { severity: 'warning', reason: 'SurgeTimedOut', message }),
    { type: 'requeue', at: expiry },
  ];
  if (note.failure !== undefined && !isReleased(pod)) return report;
  const event = eventOn(deployment, 'Warning', 'SurgeTimedOut', `${by}: ${message}`);
  return [...report, handBack(pod, note, { ...note, failure: failure.slice(0, 1000) }, event)];
}

/**
 * The ReplicaSet then has one pod too many, and drops the one that is least ready. If it has been deleted meanwhile, the
 * garbage collector deletes the pod, as it would have done without a surge.
 */
function handBack(
  pod: KubeObject,
  { by, replicaSet }: Note,
  next: Note | undefined,
  event: ObjectEvent | undefined,
): Action {
  const released = isReleased(pod);
  const description = released
    ? 'hand the pod back to its ReplicaSet'
    : `${next ? 'update' : 'remove'} the note of its surge`;
  const rewrite = (object: KubeObject): KubeObject =>
    withNote(released ? withController(object, 'ReplicaSet', replicaSet) : object, next);
  return { type: 'action', by, description, rewrite, event };
}

/** Someone has removed the note from a released pod. Its ReplicaSet is the Deployment's one with the same hash. */
function handBackUnnoted(pod: KubeObject, view: ClusterView): Finding[] {
  const { namespace = '', labels } = pod.metadata;
  const owner = deploymentOf(pod, view);
  // With no note, only a surge policy on the Deployment shows that it was Chaperone that released the pod.
  const surge = owner.state === 'found' && labels?.['pod-template-hash'] ? surgeFor(owner.object, view) : undefined;
  if (surge === undefined || surge.state === 'off') return [];
  const { by } = surge;
  const selector = { matchLabels: { 'pod-template-hash': labels?.['pod-template-hash'] ?? '' } };
  const where = (set: KubeObject): boolean => controllerOf(set)?.uid === controllerOf(pod)?.uid;
  const sets = view.find({ kind: 'ReplicaSet', namespace, selector, where });
  if (sets.state === 'unknown') return [skip(by, unknownReason(sets.why))];
  if (sets.objects.length === 0)
    return [skip(by, conflict('ReleasedPod', 'it has lost both its note and its ReplicaSet; delete it'))];
  return sets.objects.slice(0, 1).map(({ metadata }) => ({
    type: 'action',
    by,
    description: 'hand the pod back to its ReplicaSet',
    rewrite: (object) => withController(object, 'ReplicaSet', metadata),
  }));
}

/** The pod is about to go, and its Events would be hard to find, so they are the Deployment's. */
export function eventOn(
  deployment: KubeObject | undefined,
  type: ObjectEvent['type'],
  reason: string,
  message: string,
): ObjectEvent | undefined {
  return deployment && { object: deployment, type, reason, message };
}
