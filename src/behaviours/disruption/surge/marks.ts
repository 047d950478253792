/** What a surge writes on a pod: its note, Karpenter's annotation, and its controller. */
import {
  ADDED_ANNOTATION,
  DO_NOT_DISRUPT_ANNOTATION,
  hasOurDoNotDisrupt,
  noteOf,
  REPLACING_ANNOTATION,
  type Note,
} from '../../../drain/note.js';
import { isReleased } from '../../../drain/workload.js';
import { readSlot, writeSlot } from '../../../engine/ledger/slot.js';
import type { Slot } from '../../../engine/ledger/slot-kind.js';
import { kindOf } from '../../../model/kinds.js';
import { controllerOf, withOwnerReferences, type KubeObject, type ObjectMeta } from '../../../model/objects.js';

export const NOTE_SLOT: Slot = { at: 'annotation', key: REPLACING_ANNOTATION };
const DO_NOT_DISRUPT_SLOT: Slot = { at: 'annotation', key: DO_NOT_DISRUPT_ANNOTATION };
const ADDED_SLOT: Slot = { at: 'annotation', key: ADDED_ANNOTATION };

export function hasMarks(object: KubeObject): boolean {
  return (
    kindOf(object) === 'Pod' && (noteOf(object) !== undefined || hasOurDoNotDisrupt(object) || isReleasedPod(object))
  );
}

export function isReleasedPod(pod: KubeObject): boolean {
  return isReleased(controllerOf(pod), pod.metadata.labels);
}

export function withNote(pod: KubeObject, note: Note): KubeObject {
  return writeSlot(pod, NOTE_SLOT, JSON.stringify(note));
}

/**
 * Karpenter starts new nodes for the pods of a node that it drains, except for pods with its do-not-disrupt annotation.
 * Without the annotation, it would make room for both this pod and its replacement. It would then consolidate the spare
 * room away, which starts another drain, and so on forever.
 */
export function withDoNotDisrupt(pod: KubeObject): KubeObject {
  if (readSlot(pod, DO_NOT_DISRUPT_SLOT) !== undefined) return pod;
  return writeSlot(writeSlot(pod, DO_NOT_DISRUPT_SLOT, 'true'), ADDED_SLOT, DO_NOT_DISRUPT_ANNOTATION);
}

/**
 * Sets the pod's note to `note`, and removes the do-not-disrupt annotation if we added it. Karpenter would otherwise
 * never evict the pod.
 */
export function withoutHold(pod: KubeObject, note: Note | undefined): KubeObject {
  const noted = writeSlot(pod, NOTE_SLOT, note && JSON.stringify(note));
  if (!hasOurDoNotDisrupt(pod)) return noted;
  const unmarked = writeSlot(noted, ADDED_SLOT, undefined);
  // Any other value is one that a user has set since.
  return readSlot(pod, DO_NOT_DISRUPT_SLOT) === 'true' ? writeSlot(unmarked, DO_NOT_DISRUPT_SLOT, undefined) : unmarked;
}

export function withController(
  pod: KubeObject,
  kind: 'Deployment' | 'ReplicaSet',
  { name = '', uid = '' }: ObjectMeta,
): KubeObject {
  const controller = { apiVersion: 'apps/v1', kind, name, uid, controller: true, blockOwnerDeletion: true };
  const others =
    pod.metadata.ownerReferences?.filter((reference) => !reference.controller && reference.uid !== uid) ?? [];
  return withOwnerReferences(pod, [controller, ...others]);
}
