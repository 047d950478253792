/** What a behaviour can say about an object. */
import type { KubeObject } from '../../model/objects.js';
import type { Slot } from '../ledger/slot-kind.js';
import type { Surge } from '../schema/status.js';
import type { Source } from './policy.js';

/**
 * - `conflict`: the policy cannot have its way here. Reported, and final until something changes.
 * - `blocked`: it waits for something that a user must supply. Reported, and tried again.
 * - `unknown`: it waits for something that could not be read. Tried again.
 * - `warning`: done, at a risk. Reported.
 * - `progress`: work is under way, as intended. Counted in status.
 * - `notice`: as intended, but the writer may not expect it. Said at admission only.
 * - `note`: all is as intended, but worth explaining.
 */
export type Severity = 'conflict' | 'blocked' | 'unknown' | 'warning' | 'progress' | 'notice' | 'note';

export interface Reason {
  readonly severity: Severity;
  /** One CamelCase word, as Events and conditions have. */
  readonly reason: string;
  readonly message: string;
  /** The message without its consequence, for output that has already stated the consequence. */
  readonly cause?: string;
  /** The slot that the message is about. It may quote that slot's value. */
  readonly slot?: Slot;
  /** Set if the slot is not on the subject but on objects that it would create. It is their kind, such as `Pod`. */
  readonly on?: string | undefined;
  /** For `progress`: the subject's entry in the policy's `status.surges`. */
  readonly surge?: Omit<Surge, 'pod'>;
  /** For a `note` about a change that pods get only at creation: the change, and how many running pods lack it. */
  readonly newPods?: { readonly step: string; readonly lacking: number };
  /** For `progress`, which has no Event by default: an Event to record each time the message changes. */
  readonly event?: ObjectEvent | undefined;
}

export interface Skip extends Reason {
  /** The policy, or the annotation, that the skip concerns. */
  readonly by: string;
}

export interface Want {
  readonly type: 'want';
  readonly source: Source;
  readonly slot: Slot;
  /** Undefined asks for the key to be removed. The ledger does not record removals, so they are never taken back. */
  readonly value: string | undefined;
  readonly overwrite: boolean;
  /** If the slot has this value already, record it as ours. */
  readonly adopt?: boolean;
}

/** An object that should exist beside the subject. If `desired` and `existing` are the same, nothing is written. */
export interface Companion {
  readonly type: 'companion';
  readonly by: string;
  readonly existing: KubeObject | undefined;
  readonly desired: KubeObject | undefined;
}

export interface ObjectEvent {
  readonly object: KubeObject;
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

/** A step that the ledger cannot record. Its behaviour keeps its own record, and asks for any step that reverses it. */
export interface Action {
  readonly type: 'action';
  readonly by: string;
  /** In the infinitive, as in `evict the pod`. */
  readonly description: string;
  readonly rewrite?: (object: KubeObject) => KubeObject;
  /** Evicts the subject, which is a pod, through the Eviction API. */
  readonly evicts?: true;
  /** Recorded once the step has been taken. */
  readonly event?: ObjectEvent | undefined;
}

export type Finding =
  | Action
  | Want
  | Companion
  | { readonly type: 'match'; readonly by: string }
  /**
   * The policy's requirements apply to the object. `isExempt`: it fails one, but the policy has an exemption for it.
   */
  | { readonly type: 'judged'; readonly by: string; readonly isExempt: boolean }
  | { readonly type: 'mismatch'; readonly by: string; readonly why: string }
  /** Keeps the policy's edits, or its one edit in `slot`, although nothing wants them now. */
  | { readonly type: 'hold'; readonly by: string; readonly slot?: Slot }
  /** The plan depends on a policy that may not match the object, so it must be made again when that policy changes. */
  | { readonly type: 'consult'; readonly policy: string }
  /** Asks for another plan at this time, in milliseconds since the epoch, even if nothing changes. */
  | { readonly type: 'requeue'; readonly at: number }
  | ({ readonly type: 'skip' } & Skip);

export function want(source: Source, slot: Slot, value: string | undefined, overwrite: boolean): Want {
  return { type: 'want', source, slot, value, overwrite };
}

export function skip(by: string, reason: Reason): Finding {
  return { type: 'skip', by, ...reason };
}

export function conflict(reason: string, message: string): Reason {
  return { severity: 'conflict', reason, message };
}

export function blocked(reason: string, message: string): Reason {
  return { severity: 'blocked', reason, message };
}

export function note(reason: string, message: string): Reason {
  return { severity: 'note', reason, message };
}

export function unknownReason(message: string): Reason {
  return { severity: 'unknown', reason: 'Unknown', message };
}

/** The findings for a policy that may or may not apply, because something could not be read. Its edits stay for now. */
export function holdWhileUnknown(by: string, why: string): Finding[] {
  return [{ type: 'hold', by }, skip(by, unknownReason(why))];
}

/** Several problems can share a reason code, such as one for each key, so the messages are compared too. */
export function isSameProblem(a: Pick<Reason, 'reason' | 'message'>, b: typeof a): boolean {
  return a.reason === b.reason && a.message === b.message;
}
