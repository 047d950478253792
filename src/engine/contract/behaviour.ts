/** The contract between the engine and a behaviour. A behaviour says what it wants; the engine alone edits. */
import type { KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import type { Edit } from '../ledger/ledger.js';
import type { Slot } from '../ledger/slot.js';
import type { Policy } from '../policies/compile.js';
import type { CommonSpec, LabelSelector } from '../policies/fields.js';
import type { Fault, FieldPath } from '../policies/parse.js';
import type { PolicyKind } from '../policies/policy-kind.js';
import type { Finding, Reason } from './findings.js';
import type { ClusterView, Settings } from './view.js';

export interface WriteRequest {
  readonly username: string;
  readonly groups: readonly string[];
  readonly fieldManager?: string | undefined;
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
  readonly withhold?: ((change: Change) => Reason | undefined) | undefined;
  /** The object is not stored yet. */
  readonly creating: boolean;
  /** Present at admission, where our patch is judged as the requester's own. */
  readonly request?: WriteRequest | undefined;
}

/** The objects that a policy could edit. It may say too much, never too little. */
export interface Reach {
  readonly kinds: readonly KindId[];
  readonly namespaces?: readonly string[] | undefined;
  readonly names?: readonly string[] | undefined;
  readonly selector?: LabelSelector | undefined;
  readonly namespaceSelector?: LabelSelector | undefined;
}

export interface Change extends Slot {
  readonly from: string | undefined;
  readonly to: string | undefined;
  readonly by: string;
  /** The policy whose edit this change takes back or replaces. */
  readonly undoes?: string | undefined;
}

export interface Review {
  readonly faults: readonly Fault[];
  readonly warnings: readonly string[];
}

/** Something in the cluster that keeps a well-formed policy from working. */
export interface Obstacle {
  readonly path: FieldPath;
  readonly reason: string;
  readonly message: string;
  /** It will not pass by itself, so the policy is refused. */
  readonly fatal?: boolean;
}

export interface Behaviour<Spec extends CommonSpec = CommonSpec> {
  readonly policyKinds: readonly PolicyKind<Spec>[];
  /** What the author of a namespaced policy must be allowed to do to the kinds in its reach. */
  readonly authorVerbs?: readonly string[];

  reach(spec: Spec): Reach;
  /** Checks that need no cluster, beyond the schema's. Defaults may be missing from the spec. */
  checkPolicy(spec: Spec, context: { kind: PolicyKind; name: string; settings: Settings }): Review;
  obstacles(policy: Policy<Spec>, view: ClusterView): Obstacle[];

  /** `policies` are those in force that may reach the subject, in order of precedence. */
  plan(subject: Subject, policies: readonly Policy<Spec>[], view: ClusterView): readonly Finding[];
  /** For an object that may not be edited, because it is being deleted or its ledger is unreadable: its companions. */
  planCompanions?(subject: Subject, view: ClusterView): readonly Finding[];
  /** May forbid a change, whoever wants it. `draft` holds the changes allowed so far. */
  guard?(change: Change, subject: Subject, draft: KubeObject, view: ClusterView): Reason | undefined;
  /** Whether acting on this ledger entry could do for its writer what they could not do themselves. */
  distrusts?(edit: Edit, kind: KindId, settings: Settings): boolean;
  /** Reasons to refuse a write of an ordinary object. Only what the write sets or changes may count. */
  checkObject?(subject: Subject, policies: readonly Policy<Spec>[], view: ClusterView): Fault[];
}
