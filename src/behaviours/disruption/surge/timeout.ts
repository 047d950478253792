/**
 * A surge that has run out of time. The replacement may be about to be Ready, so it is kept while the drain goes on.
 */
import { hasLapsed, MAX_OVERTIME_MS, type Note } from '../../../drain/note.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { skip, unknownReason, type Finding } from '../../../engine/contract/findings.js';
import { nameOf } from '../../../model/keys.js';
import type { KubeObject } from '../../../model/objects.js';
import { SURGE_ANNOTATION } from '../policy.js';
import { surgeFor } from './eligibility.js';
import { eventOn } from './events.js';
import { evictReplaced, handBack, stopHolding } from './hand-back.js';
import { isOnEmptiedNode, livePodsOf, whenReplaced } from './live.js';
import { isReleasedPod, withoutHold } from './marks.js';
import { waitOf } from './waiting.js';

const MAX_FAILURE_LENGTH = 1000;
/** If Chaperone does not watch nodes, it has to poll to notice an uncordon. */
const NODE_POLL_MS = 10_000;

export function planTimedOut(
  pod: KubeObject,
  note: Note,
  deployment: KubeObject | undefined,
  view: ClusterView,
): Finding[] {
  const { by } = note;
  if (hasLapsed(note, view.now)) return handBack(pod, note, note, view);
  const failure =
    note.failure ?? (deployment && whyNotReplaced(pod, note, deployment, view)) ?? 'the cause could not be read';
  const message = `${nameOf(pod)} was not replaced in time, so its evictions pass as they would without a surge: ${failure}`;
  const report: Finding[] = [
    skip(by, { severity: 'warning', reason: 'SurgeTimedOut', message }),
    { type: 'requeue', at: Date.parse(note.until) + MAX_OVERTIME_MS },
  ];
  if (note.failure === undefined) {
    const event = eventOn(deployment, 'Warning', 'SurgeTimedOut', `${by}: ${message}`);
    const rewrite = (object: KubeObject): KubeObject =>
      withoutHold(object, { ...note, failure: failure.slice(0, MAX_FAILURE_LENGTH) });
    return [...report, { type: 'action', by, description: 'note that its surge has timed out', rewrite, event }];
  }
  const steps = stopHolding(pod, by, note);
  if (steps.length > 0) return [...report, ...steps];
  if (deployment === undefined) return [...report, skip(by, unknownReason('its Deployment could not be read'))];
  return [...report, ...overtime(pod, note, deployment, view)];
}

function overtime(pod: KubeObject, note: Note, deployment: KubeObject, view: ClusterView): Finding[] {
  const pods = livePodsOf(deployment, view);
  if (pods.state === 'unknown') return [skip(note.by, unknownReason(pods.why))];
  const whole = pods.objects.find(({ metadata }) => metadata.uid === pod.metadata.uid);
  if (whole === undefined) return handBack(pod, note, note, view);
  const at = isReleasedPod(pod) ? whenReplaced(pod, note, pods.objects, deployment, view) : Infinity;
  if (at <= view.now) return [evictReplaced(pod, note.by, view)];

  const surge = surgeFor(deployment, view);
  const isEmptied = (surge.state === 'on' && surge.always) || isOnEmptiedNode(whole, view);
  if (isEmptied === false) return handBack(pod, note, note, view);
  if (isEmptied !== true) return [skip(note.by, unknownReason(isEmptied.why))];
  return [{ type: 'requeue', at: view.kind('Node')?.managed ? at : Math.min(at, view.now + NODE_POLL_MS) }];
}

/** Undefined while the pods cannot be read. */
function whyNotReplaced(pod: KubeObject, note: Note, deployment: KubeObject, view: ClusterView): string | undefined {
  if (!isReleasedPod(pod)) return 'it could not be released from its ReplicaSet, so no replacement was started';
  const wait = waitOf(pod, note, deployment, view);
  if (wait?.on === 'Eviction') return `${wait.cause}; check the PodDisruptionBudget`;
  if (wait?.on !== 'Readiness') return wait?.cause;
  return `${wait.cause}. If a second pod cannot become Ready, as under a lease, annotate the Deployment with ${SURGE_ANNOTATION}: "off"`;
}
