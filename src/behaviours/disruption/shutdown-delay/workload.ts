/** What a workload's plan says of its shutdown delay. Nothing is edited here: only a new pod can get the delay. */
import { describeLackingPods, hasPreStopEverywhere, SHUTDOWN_DELAY_ANNOTATION } from '../../../drain/shutdown-delay.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { conflict, note, skip, type Finding, type Reason } from '../../../engine/contract/findings.js';
import type { Policy, PolicyId } from '../../../engine/contract/policy.js';
import type { Subject } from '../../../engine/contract/subject.js';
import { delayAnnotationFault } from '../policy.js';
import { annotationOf, asksForDelay, delayForWorkload, templateSpecOf, whyNoDelay, type Delay } from './eligibility.js';
import { countLacking } from './running-pods.js';

/**
 * The fields of a workload that the caches must keep. A cache keeps the maps along a path even if its last field is
 * absent. So the made-up field `nothing` records that there is a `preStop`, without keeping its command.
 */
export const DELAY_FIELDS = ['terminationGracePeriodSeconds', 'containers.*.lifecycle.preStop.nothing'].map(
  (path) => `spec.template.spec.${path}`,
);

export function planDelayOfWorkload(subject: Subject, policies: readonly Policy[], view: ClusterView): Finding[] {
  const { object, request, assume } = subject;
  if (request !== undefined || !policies.some((policy) => asksForDelay(policy, assume))) return [];
  const delay = delayForWorkload(object, view, assume);
  // If the policy matches an owner of this workload, that owner's plan counts the pods.
  if (delay?.workload !== object) return [];
  const annotated = annotationOf(object, view);
  const fault = annotated === undefined ? undefined : delayAnnotationFault(annotated);
  const ignored = fault ? [conflict('InvalidAnnotation', `${SHUTDOWN_DELAY_ANNOTATION} is ignored: ${fault}`)] : [];
  return [...ignored, ...reasonsOf(delay, view, assume)].map((reason) => skip(delay.by, reason));
}

function reasonsOf(delay: Delay, view: ClusterView, assume: PolicyId | undefined): Reason[] {
  const why = whyNoDelay(delay);
  if (why !== undefined) return [note('ShutdownDelaySkipped', `no shutdown delay: ${why}`)];
  const { lacking, trouble } = countLacking(delay, view, assume);
  const wouldChangePods = delay.by === assume && !hasPreStopEverywhere(templateSpecOf(delay.workload));
  if (lacking === 0 && !wouldChangePods) return [];
  const what = `a shutdown delay of ${delay.seconds}s${lacking > 0 ? `; ${describeLackingPods(lacking)}` : ''}`;
  const pending = note('ShutdownDelayPending', `each new pod gets ${what}`);
  return [{ ...pending, newPods: { step: `give each new pod ${what}`, lacking } }, ...(trouble ? [trouble] : [])];
}
