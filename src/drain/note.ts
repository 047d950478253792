/**
 * The note is an annotation on a pod whose eviction waits for a replacement. It holds the whole state of the surge, so
 * any replica of Chaperone can continue it.
 */
import { z } from 'zod';
import { own, parseJson } from '../model/json.js';
import { GROUP } from '../model/names.js';
import type { KubeObject } from '../model/objects.js';

export const REPLACING_ANNOTATION = `${GROUP}/replacing`;
export const DO_NOT_DISRUPT_ANNOTATION = 'karpenter.sh/do-not-disrupt';
/**
 * Names the annotation that a surge added to the pod. It is separate from the note, so that Chaperone can still clean
 * up after someone removes the note by hand.
 */
export const ADDED_ANNOTATION = `${GROUP}/added`;

export const MAX_SURGE_MS = 24 * 3600_000;
/** After its timeout, a pod stays released for at most this long, in case its replacement still starts. */
export const MAX_OVERTIME_MS = 3600_000;
/** The clocks of Chaperone's replicas differ a little. */
const MAX_CLOCK_SKEW_MS = 60_000;

const schema = z.object({
  /** The pod's UID. A note that was copied from a template or restored from a backup has another, and is ignored. */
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
  const text = own(pod.metadata.annotations, REPLACING_ANNOTATION);
  const parsed = text === undefined ? undefined : schema.safeParse(parseJson(text)).data;
  return parsed !== undefined && parsed.uid === pod.metadata.uid ? parsed : undefined;
}

/**
 * Whether the surge is still under way. A note that starts in the future, or lasts longer than any policy allows, does
 * not count.
 */
export function isUnderWay(note: Note | undefined, now: number): boolean {
  if (note === undefined || note.failure !== undefined) return false;
  const [since, until] = [Date.parse(note.since), Date.parse(note.until)];
  return now < until && since <= now + MAX_CLOCK_SKEW_MS && until - since <= MAX_SURGE_MS;
}

/** Whether the note should be removed, because the surge timed out long ago or its times are impossible. */
export function hasLapsed(note: Note, now: number): boolean {
  const until = Date.parse(note.until);
  return !isUnderWay(note, now) && (now >= until + MAX_OVERTIME_MS || now < until - MAX_CLOCK_SKEW_MS);
}

export function hasOurDoNotDisrupt({ metadata }: KubeObject): boolean {
  return own(metadata.annotations, ADDED_ANNOTATION) === DO_NOT_DISRUPT_ANNOTATION;
}
