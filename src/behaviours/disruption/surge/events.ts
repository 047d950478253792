/** The Events and metrics of a surge. */
import { noteOf, REPLACING_ANNOTATION } from '../../../drain/note.js';
import { TEMPLATE_HASH_LABEL } from '../../../drain/workload.js';
import type { Activity } from '../../../engine/contract/declarations.js';
import type { ObjectEvent } from '../../../engine/contract/findings.js';
import { own, withKey } from '../../../model/json.js';
import { nameOf } from '../../../model/keys.js';
import { controllerOf, type KubeObject, type StringMap } from '../../../model/objects.js';
import { deploymentOf } from '../ownership.js';
import { wantsPods } from './live.js';
import { isReleasedPod } from './marks.js';

/** An Event on the pod's Deployment. The pod is about to be deleted, and its own Events would be hard to find. */
export function eventOn(
  deployment: KubeObject | undefined,
  type: ObjectEvent['type'],
  reason: string,
  message: string,
): ObjectEvent | undefined {
  return deployment && { object: deployment, type, reason, message };
}

export const SURGE_ACTIVITY: Activity = {
  name: 'surge',
  results: ['replaced', 'timeout', 'cancelled'],
  outline(object) {
    const { name, namespace, uid, deletionTimestamp } = object.metadata;
    const controller = controllerOf(object);
    const only = (map: StringMap | undefined, key: string): StringMap => withKey({}, key, own(map, key));
    const marks = noteOf(object) && {
      labels: only(object.metadata.labels, TEMPLATE_HASH_LABEL),
      annotations: only(object.metadata.annotations, REPLACING_ANNOTATION),
      ownerReferences: controller && [controller],
    };
    const metadata = { name, namespace, uid, deletionTimestamp, ...marks };
    return { apiVersion: object.apiVersion, kind: object.kind, metadata };
  },
  ended(before, after, openView) {
    const note = noteOf(before);
    if (note === undefined || note.failure !== undefined || before.metadata.deletionTimestamp) return undefined;
    const view = openView();
    const seconds = Math.max(0, view.now - Date.parse(note.since)) / 1000;
    if (after !== undefined && !after.metadata.deletionTimestamp) {
      const next = noteOf(after);
      return next && next.failure === undefined ? undefined : { result: next ? 'timeout' : 'cancelled', seconds };
    }
    const owner = deploymentOf(before, view);
    const deployment = owner.state === 'found' ? owner.object : undefined;
    if (view.now >= Date.parse(note.until)) {
      // A drainer's retry can come before the reconciler has recorded the timeout.
      const message = `${note.by}: ${nameOf(before)} was not replaced in time, and has been evicted`;
      return { result: 'timeout', seconds, event: eventOn(deployment, 'Warning', 'SurgeTimedOut', message) };
    }
    if (!isReleasedPod(before) || !deployment || !wantsPods(deployment, view)) return { result: 'cancelled', seconds };
    const message = `${note.by}: ${nameOf(before)} has gone, which ends its surge`;
    return { result: 'replaced', seconds, event: eventOn(deployment, 'Normal', 'SurgeCompleted', message) };
  },
};
