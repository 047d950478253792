/** The note on a pod whose eviction waits for a replacement. It is all the state of a surge, so any replica can go on. */
import { z } from 'zod';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { readSlot, writeSlot } from '../../engine/ledger/slot.js';
import { parseJson } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { GROUP } from '../../model/names.js';
import { controllerOf, withOwnerReferences, type KubeObject, type ObjectMeta } from '../../model/objects.js';
import { MAX_SURGE_MS } from '../disruption/policy.js';

export const REPLACING_ANNOTATION = `${GROUP}/replacing`;
export const NOTE_SLOT: Slot = { at: 'annotation', key: REPLACING_ANNOTATION };

/** Replicas' clocks differ a little. */
const MAX_CLOCK_SKEW_MS = 60_000;

const schema = z.object({
  /** The pod's own UID, which nobody knows before the pod exists. A note in a template or a restored pod is void. */
  uid: z.string(),
  by: z.string().max(400),
  since: z.iso.datetime(),
  until: z.iso.datetime(),
  /** How many pods must be available once this one has gone. */
  available: z.int().min(1),
  replicaSet: z.object({ name: z.string(), uid: z.string() }),

  /** Why the replacement did not become available in time. */
  failure: z.string().optional(),
});

export type Note = z.output<typeof schema>;

export function noteOf(pod: KubeObject): Note | undefined {
  const text = readSlot(pod, NOTE_SLOT);
  const parsed = text === undefined ? undefined : schema.safeParse(parseJson(text)).data;
  return parsed !== undefined && parsed.uid === pod.metadata.uid ? parsed : undefined;
}

export function withNote(pod: KubeObject, value: Note | undefined): KubeObject {
  return writeSlot(pod, NOTE_SLOT, value && JSON.stringify(value));
}

/** Whether the surge is still under way. A note with times that no policy can give never is. */
export function isUnderWay(value: Note | undefined, now: number): value is Note {
  if (value === undefined || value.failure !== undefined) return false;
  const [since, until] = [Date.parse(value.since), Date.parse(value.until)];
  return now < until && since <= now + MAX_CLOCK_SKEW_MS && until - since <= MAX_SURGE_MS;
}

/** A released pod has its Deployment as its controller.  */
export function isReleased(pod: KubeObject): boolean {
  const controller = controllerOf(pod);
  return controller?.kind === 'Deployment' && kindOf(controller) === 'Deployment';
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
