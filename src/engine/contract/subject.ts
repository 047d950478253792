/** What the engine tells a behaviour of the object that is being planned. */
import { own } from '../../model/json.js';
import type { KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import type { Edit, Slot } from '../ledger/slot-kind.js';
import type { ObjectEvent, Reason } from './findings.js';

export interface WriteRequest {
  readonly username: string;
  readonly groups: readonly string[];
  readonly fieldManager?: string | undefined;
  /** The writer keeps undoing our edits, so this UPDATE passes unchanged. The reconciler makes the edits later. */
  readonly mustYield?: boolean;
  /** Absent at CREATE. */
  readonly oldObject?: KubeObject | undefined;
}

export interface Subject {
  readonly kind: KindId;
  readonly object: KubeObject;
  /** The object as its users wrote it, with our edits undone. */
  readonly written: KubeObject;
  /** Our edits that the object still holds. */
  readonly edits: readonly Edit[];
  /** Whether the engine keeps this edit, or this policy's companion, whatever the behaviour wants. */
  readonly isKept: (edit: Pick<Edit, 'by'> & Partial<Edit>) => boolean;
  /** Gives a reason for a change that must be left out of this plan. */
  readonly withhold?: ((change: Change) => Reason | undefined) | undefined;
  /** The audited or paused policy that this plan treats as enforced, to see what it would do. */
  readonly assume?: string | undefined;
  /**
   * The caller needs only the resulting labels and annotations, so a behaviour may skip owners, companions and reports.
   */
  readonly keysOnly?: boolean | undefined;
  /** The object is not stored yet. */
  readonly creating: boolean;
  /** Present at admission, where the API server treats our patch as part of this request, with its user's rights. */
  readonly request?: WriteRequest | undefined;
}

export interface Change extends Slot {
  readonly from: string | undefined;
  readonly to: string | undefined;
  readonly by: string;
  /** The policy whose edit this change takes back or replaces. */
  readonly undoes?: string | undefined;
}

/** An UPDATE at admission, with both of its ledgers parsed. */
export interface Update {
  readonly request: WriteRequest;
  /** The object in the request. */
  readonly object: KubeObject;
  readonly oldObject: KubeObject;
  /** The entries of the stored ledger, which is the true one. */
  readonly stored: readonly Edit[];
  /** The entries of the request's ledger, which the writer may have changed or forged. */
  readonly sent: readonly Edit[];
  readonly changesLedger: boolean;
  /** Someone other than Chaperone sends a different ledger, or none. That is taken as replacing the whole object. */
  readonly replaces: boolean;
  /** It may be a `kubectl rollout undo`, which gives a Deployment the template and annotations of an old ReplicaSet. */
  readonly mayRollBack: boolean;
}

export function isKubelet(request: WriteRequest | undefined): boolean {
  return (
    request !== undefined && (request.groups.includes('system:nodes') || request.username.startsWith('system:node:'))
  );
}

/** The annotation's value, if this write sets or changes it. */
export function setByWrite({ object, request }: Subject, key: string): string | undefined {
  const value = own(object.metadata.annotations, key);
  return value === own(request?.oldObject?.metadata.annotations, key) ? undefined : value;
}

export interface EvictionRequest {
  readonly namespace: string;
  readonly name: string;
  /** The UID that the pod must have, if the evictor names one. */
  readonly uid?: string | undefined;
}

/** An eviction that has to wait. */
export interface EvictionHold {
  /** What it waits for. */
  readonly message: string;
  /** When the wait ends at the latest, in milliseconds since the epoch. */
  readonly until: number;
  /**
   * A write to the pod that must succeed before the eviction is held, since it starts the surge and sets its deadline.
   */
  readonly write?: {
    readonly before: KubeObject;
    readonly after: KubeObject;
    /** A smaller change to write if other admission control refuses `after`. */
    readonly fallback: KubeObject;
    /** The object that gets the Event if the write is refused. */
    readonly about: KubeObject;
  };
}

/** An eviction that could not be judged, because something could not be read. */
export interface EvictionUnknown {
  readonly why: string;
  /** The object that gets the Event if the eviction passes unjudged. Undefined if no policy could want to hold it. */
  readonly about: KubeObject | undefined;
}

/** The eviction passes, and this Event says why it was not held. */
export interface EvictionSkip {
  readonly passesWith: ObjectEvent | undefined;
}

/** Undefined lets the eviction pass. */
export type EvictionAnswer = EvictionHold | EvictionSkip | EvictionUnknown | undefined;
