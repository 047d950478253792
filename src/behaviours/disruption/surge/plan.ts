/** The reconciler's steps for a pod with a note: release it, wait, and then evict it or hand it back. */
import { isUnderWay, noteOf, type Note } from '../../../drain/note.js';
import { BUILT_IN_WORKLOADS, replicasOf } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { conflict, note as remark, skip, unknownReason, type Finding } from '../../../engine/contract/findings.js';
import type { Subject } from '../../../engine/contract/subject.js';
import { sameJson } from '../../../model/json.js';
import { nameOf } from '../../../model/keys.js';
import { builtInResource } from '../../../model/kinds.js';
import type { KubeObject } from '../../../model/objects.js';
import { protectionOf } from '../budgets/protection.js';
import { deploymentOf } from '../ownership.js';
import { surgeFor } from './eligibility.js';
import { eventOn } from './events.js';
import { whyCancelled } from './eviction.js';
import { evictReplaced, handBack, planUnnoted } from './hand-back.js';
import { foreseeSurge, mayBeHopeless } from './hopeless.js';
import { livePodsOf, whenReplaced } from './live.js';
import { isReleasedPod, withController } from './marks.js';
import { planTimedOut } from './timeout.js';
import { describeWait, waitOf } from './waiting.js';

/** Says why a workload that a policy gives a surge cannot have one. */
export function planSurgeOfWorkload({ kind, object, request }: Subject, view: ClusterView): Finding[] {
  const eligibility = builtInResource(kind) && !BUILT_IN_WORKLOADS.includes(kind) ? undefined : surgeFor(object, view);
  if (eligibility?.state === 'on' && request === undefined) return planHopeless(object, view);
  if (eligibility?.state !== 'skipped') return [];
  const { by, reason, why } = eligibility;
  // Only a single replica needs a surge to stay up, so only then is the skip a conflict. Opting out never is.
  const isProblem = reason === 'SurgeSkipped' && kind === 'Deployment' && replicasOf(object, view) === 1;
  return [skip(by, (isProblem ? conflict : remark)(reason, `no surge: ${why}`))];
}

/**
 * Predicting a hopeless surge costs live reads. So it is done only for a Deployment that needs a surge in every drain:
 * one with a single replica, or with a budget that blocks without a surge.
 */
function planHopeless(deployment: KubeObject, view: ClusterView): Finding[] {
  const isNeeded = (): boolean => protectionOf(deployment, view).blockers.some(({ yieldsToSurge }) => yieldsToSurge);
  if (!mayBeHopeless(deployment, view) || (replicasOf(deployment, view) !== 1 && !isNeeded())) return [];
  const surge = foreseeSurge(deployment, view);
  return surge.state === 'skipped' ? [skip(surge.by, conflict(surge.reason, `no surge: ${surge.why}`))] : [];
}

/**
 * Only the reconciler takes these steps. At admission, the requester may lack the right to change the pod's controller.
 */
export function planSurgeOfPod({ object: pod, request }: Subject, view: ClusterView): Finding[] {
  if (request !== undefined || pod.metadata.deletionTimestamp) return [];
  const note = noteOf(pod);
  if (note === undefined) return planUnnoted(pod, view);
  const { by } = note;
  const owner = deploymentOf(pod, view);
  const deployment = owner.state === 'found' ? owner.object : undefined;
  const cause = whyCancelled(note, owner, view);
  if (cause !== undefined) {
    const event = eventOn(deployment, 'Normal', 'SurgeCancelled', `${by}: ${nameOf(pod)} stays, because ${cause}`);
    return handBack(pod, note, note, view, note.failure === undefined ? event : undefined);
  }
  if (!isUnderWay(note, view.now)) return planTimedOut(pod, note, deployment, view);

  const deadline: Finding = { type: 'requeue', at: Date.parse(note.until) };
  if (deployment === undefined || surgeFor(deployment, view).state === 'unknown')
    return [deadline, skip(by, unknownReason('its Deployment could not be read'))];
  return [deadline, progressOf(pod, note, deployment, view), ...nextStep(pod, note, deployment, view)];
}

function progressOf(pod: KubeObject, note: Note, deployment: KubeObject, view: ClusterView): Finding {
  const { by, since } = note;
  // The release is the first step, and must not wait for a read.
  const wait = isReleasedPod(pod) ? waitOf(pod, note, deployment, view) : undefined;
  const message = describeWait(note, deployment, wait);
  const surge = { node: wait?.node, since, waitsFor: wait?.cause ?? 'a replacement' };
  const warning = `${by}: the eviction of ${nameOf(pod)} waits, because ${surge.waitsFor}`;
  const event = wait?.on === 'Room' ? eventOn(deployment, 'Warning', 'SurgeWaiting', warning) : undefined;
  return skip(by, { severity: 'progress', reason: 'Surging', message, surge, event });
}

function nextStep(pod: KubeObject, note: Note, deployment: KubeObject, view: ClusterView): Finding[] {
  const { by } = note;
  if (!isReleasedPod(pod)) {
    const message = `${by}: starting a replacement for ${nameOf(pod)}, whose eviction waits`;
    const event = eventOn(deployment, 'Normal', 'SurgeStarted', message);
    const rewrite = (object: KubeObject): KubeObject => withController(object, 'Deployment', deployment.metadata);
    return [{ type: 'action', by, description: 'release the pod from its ReplicaSet', rewrite, event }];
  }
  const pods = livePodsOf(deployment, view);
  if (pods.state === 'unknown') return [skip(by, unknownReason(pods.why))];
  // No active pod has this note, so the pod may have finished. If instead it was evicted or the cache lags, the write
  // fails on its resourceVersion.
  if (!pods.objects.some((live) => sameJson(noteOf(live), note))) return handBack(pod, note, note, view);
  const at = whenReplaced(pod, note, pods.objects, deployment, view);
  return [at > view.now ? { type: 'requeue', at } : evictReplaced(pod, by, view)];
}
