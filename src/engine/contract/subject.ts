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
  /** The writer keeps undoing our edits, so this UPDATE must go through as it is. The reconciler follows. */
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
  /** The caller asks only which of users' keys the object ends up with, so owners, companions and reports may be left out. */
  readonly keysOnly?: boolean | undefined;
  /** The object is not stored yet. */
  readonly creating: boolean;
  /** Present at admission, where our patch is judged as the requester's own. */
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
  /** The entries of the request's ledger, which is only a claim. */
  readonly sent: readonly Edit[];
  readonly changesLedger: boolean;
  /** The request's ledger is not the stored one, and its writer is not Chaperone: it replaces the object. */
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
  /** A write to the pod that must succeed first, since it is what starts the work and bounds the wait. */
  readonly write?: {
    readonly before: KubeObject;
    readonly after: KubeObject;
    /** The least that will do, for when another admission rule refuses `after`. */
    readonly fallback: KubeObject;
    /** The object that gets the Event if the write is refused. */
    readonly about: KubeObject;
  };
}

/** An eviction that could not be judged, because something could not be read. */
export interface EvictionUnknown {
  readonly why: string;
  /** The object that gets the Event if the eviction has to be let go. With none, no policy can want it held. */
  readonly about: KubeObject | undefined;
}

/** The eviction passes, and this Event says why it was not held. */
export interface EvictionSkip {
  readonly passesWith: ObjectEvent | undefined;
}

/** Undefined lets the eviction pass. */
export type EvictionAnswer = EvictionHold | EvictionSkip | EvictionUnknown | undefined;
