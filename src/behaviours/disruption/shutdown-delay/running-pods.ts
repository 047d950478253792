/** What a workload's plan and `explain` say of its shutdown delay: its length, and how many running pods lack it. */
import type { V1Pod } from '@kubernetes/client-node';
import {
  containersIn,
  delayOfPod,
  delayRecordOf,
  describeLackingPods,
  hasRecordedSleep,
  SHUTDOWN_DELAY_ANNOTATION,
} from '../../../drain/shutdown-delay.js';
import { replicasOf } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { ownAnnotations } from '../../../engine/contract/copies.js';
import { conflict, note, skip, unknownReason, type Finding, type Reason } from '../../../engine/contract/findings.js';
import { selectorOf } from '../../../engine/contract/lookups.js';
import type { Policy, PolicyId } from '../../../engine/contract/policy.js';
import type { Subject } from '../../../engine/contract/subject.js';
import type { Query } from '../../../engine/contract/view.js';
import { nameOf } from '../../../model/keys.js';
import { memoized } from '../../../model/multimap.js';
import { controllerOf, createdAt, typed, type KubeObject } from '../../../model/objects.js';
import { isActive } from '../../../model/pods.js';
import { delayAnnotationFault } from '../policy.js';
import { asksForDelay, delayForPod, ownDelay, templateSpecOf, whyUnfit, type Delay } from './eligibility.js';

/** What the caches must hold of a workload. No handler has the last field, so a `preStop` is kept without its command. */
export const DELAY_FIELDS = ['terminationGracePeriodSeconds', 'containers.*.lifecycle.preStop.nothing'].map(
  (path) => `spec.template.spec.${path}`,
);

export function planDelayOfWorkload(subject: Subject, policies: readonly Policy[], view: ClusterView): Finding[] {
  const { object, written, request, assume } = subject;
  if (request !== undefined || !policies.some((policy) => asksForDelay(policy, assume))) return [];
  const delay = ownDelay(object, view, assume);
  if (delay === undefined) return [];
  const { by, seconds } = delay;
  const annotated = ownAnnotations(written, [SHUTDOWN_DELAY_ANNOTATION], view)[SHUTDOWN_DELAY_ANNOTATION];
  const fault = annotated === undefined ? undefined : delayAnnotationFault(annotated);
  const reasons = fault ? [conflict('InvalidAnnotation', `${SHUTDOWN_DELAY_ANNOTATION} is ignored: ${fault}`)] : [];

  const why = whyNoDelay(delay);
  if (why !== undefined) {
    reasons.push(note('ShutdownDelaySkipped', `no shutdown delay: ${why}`));
    return reasons.map((reason) => skip(by, reason));
  }
  const { lacking, trouble } = countLacking(delay, view, assume);
  const lack = lacking > 0 ? `; ${describeLackingPods(lacking)}` : '';
  if (lacking > 0 || by === assume) {
    reasons.push({
      ...note('ShutdownDelayPending', `each new pod gets a shutdown delay of ${seconds}s${lack}`),
      newPods: { step: `give each new pod a shutdown delay of ${seconds}s${lack}`, lacking },
    });
  }
  return [...reasons, ...(trouble ? [trouble] : [])].map((reason) => skip(by, reason));
}

export function whyNoDelay({ seconds, workload }: Delay): string | undefined {
  return seconds === 0 ? `${SHUTDOWN_DELAY_ANNOTATION} is "0s"` : whyUnfit(templateSpecOf(workload), workload);
}

/** Pods that cannot be read are not taken to have the delay. */
export function countLacking(
  { seconds, workload }: Delay,
  view: ClusterView,
  assume?: PolicyId,
): { lacking: number; trouble?: Reason } {
  const replicas = replicasOf(workload, view);
  const selector = selectorOf(workload, view);
  if (selector === undefined) return { lacking: replicas };
  const template = templateSpecOf(workload);
  const lacks = (pod: KubeObject): boolean => (delayOfPod(pod, template) ?? seconds) < seconds;
  // Another workload's pods may have the same labels. The pods of one controller all have the same answer.
  const owned = new Map<string | undefined, boolean>();
  const isOwn = (pod: KubeObject): boolean =>
    memoized(
      owned,
      controllerOf(pod)?.uid,
      () => delayForPod(pod, view, assume)?.workload.metadata.uid === workload.metadata.uid,
    );

  const query: Query = { kind: 'Pod', namespace: workload.metadata.namespace ?? '', selector, where: isRunning };
  let listing = view.find({ ...query, onlyMembership: true });
  // The caches hold no pod's status. A finished pod stays beside its replacement, so only a surplus can hide one.
  if (listing.state === 'found' && listing.objects.length > replicas) {
    const own = listing.objects.filter(isOwn);
    if (own.length > replicas && own.some(lacks)) listing = view.find({ ...query, live: true });
  }
  if (listing.state === 'unknown')
    return { lacking: replicas, trouble: unknownReason('its pods could not be checked for their shutdown delay') };
  const pods = listing.objects.filter(isOwn);
  const trouble = droppedSleep(pods, view);
  return trouble ? { lacking: pods.length, trouble } : { lacking: pods.filter(lacks).length };
}

/** A pod that a preview has made up was never created. */
function isRunning(pod: KubeObject): boolean {
  return isActive(pod) && !Number.isNaN(createdAt(pod));
}

/**
 * An API server with the sleep action turned off drops it after the last webhook, and keeps our record. Only a stored pod
 * shows that. One pod that has kept its sleep speaks for the whole cluster.
 */
function droppedSleep(pods: readonly KubeObject[], view: ClusterView): Reason | undefined {
  const [newest] = pods
    .filter((pod) => delayRecordOf(pod)?.containers.length)
    .sort((a, b) => createdAt(b) - createdAt(a));
  if (newest === undefined) return undefined;
  const { namespace = '', name } = newest.metadata;
  const stored = view.find({ kind: 'Pod', namespace, name, live: true, speaksForAll: hasKeptSleep });
  if (stored.state === 'unknown' || stored.objects.every(hasKeptSleep)) return undefined;
  const cause = 'the API server drops it where the feature gate PodLifecycleSleepAction is off';
  return conflict('ShutdownDelayDropped', `${nameOf(newest)} was stored without its preStop sleep; ${cause}`);
}

function hasKeptSleep(pod: KubeObject): boolean {
  const record = delayRecordOf(pod);
  return record !== undefined && containersIn(typed<V1Pod>(pod).spec).some((each) => hasRecordedSleep(each, record));
}
