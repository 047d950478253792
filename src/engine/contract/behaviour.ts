/**
 * The contract between the engine and a behaviour. A behaviour says what it wants, and the engine alone edits. The
 * three main interfaces refer to each other, so they share this file.
 */
import type { Fault, FieldPath } from '../../model/faults.js';
import type { KindId } from '../../model/kinds.js';
import type { KubeObject, StringMap } from '../../model/objects.js';
import type { Settings } from '../../model/settings.js';
import type { Draft } from '../ledger/slot.js';
import type { Edit } from '../ledger/slot-kind.js';
import type { CommonSpec } from '../schema/fields.js';
import type { PolicyKind } from '../schema/policy-kind.js';
import type { Activity, CompanionKind, Permission, Section, Watch } from './declarations.js';
import type { Companion, Finding, Reason, Skip } from './findings.js';
import type { Policy, PolicyId, Reach, StoredPolicy } from './policy.js';
import type { Change, EvictionAnswer, EvictionRequest, Subject, Update } from './subject.js';
import type { ClusterReader } from './view.js';

export interface ClusterView extends ClusterReader {
  readonly policies: Policies;
}

/** Every policy at one moment. */
export interface Policies {
  readonly behaviours: readonly Behaviour[];
  readonly all: readonly StoredPolicy[];
  /** Policy kinds that could not be listed. Their policies are unknown, not absent. */
  readonly unknownKinds: ReadonlySet<string>;
  get(id: PolicyId): StoredPolicy | undefined;
  /** The behaviour's valid policies in every mode, in order of precedence. */
  of(behaviour: Behaviour): readonly Policy[];
  /**
   * The valid policies that may apply to the object, in order of precedence. `namespaceLabels` returns undefined if the
   * namespace's labels are unknown.
   */
  candidates(kind: KindId, object: KubeObject, namespaceLabels: () => StringMap | undefined): readonly Policy[];
  /** Whether the policy's edits stay as they are: it is paused, invalid, or of an unknown kind. */
  isFrozen(id: PolicyId): boolean;
}

export interface Review {
  readonly faults: readonly Fault[];
  readonly warnings: readonly string[];
  /** Things that the author of a correct policy should know, such as that it restarts pods. `check` omits these. */
  readonly notices?: readonly string[];
}

/** Why a write is refused. `check` lists one with no `by` and `reason` as an `InvalidAnnotation`. */
export interface Refusal extends Fault {
  readonly by?: PolicyId;
  readonly reason?: string;
  /** The same as `Reason.on`. `path` does not show it, since a key that pods inherit is fixed on their workload. */
  readonly on?: string | undefined;
}

/** Something in the cluster that keeps a well-formed policy from working. */
export interface Obstacle {
  readonly path: FieldPath;
  readonly reason: string;
  readonly message: string;
  /** The obstacle will not go away by itself, so the policy is refused. */
  readonly fatal?: boolean;
  /** The policy still works, so the obstacle is reported but the policy stays Ready. */
  readonly harmless?: boolean;
}

export interface Behaviour<Spec extends CommonSpec = CommonSpec> {
  readonly policyKinds: readonly PolicyKind<Spec>[];
  /** The `chaperone.dev/` annotations that it reads or writes. */
  readonly annotations?: readonly string[];
  readonly watches?: readonly Watch[];
  readonly permissions?: readonly Permission[];
  readonly companions?: readonly CompanionKind[];

  reach(spec: Spec): Reach;
  /** Checks that need no cluster, beyond the schema's. Defaults may be missing from the spec. */
  checkPolicy?(spec: Spec, context: { kind: PolicyKind; name: string; settings: Settings }): Review;
  obstacles?(policy: Policy<Spec>, view: ClusterView): Obstacle[];
  /**
   * Reasons to refuse a write of an ordinary object. Only what the write sets or changes may count. `policies` are all
   * of the behaviour's, in whatever mode.
   */
  checkObject?(subject: Subject, policies: readonly Policy<Spec>[], view: ClusterView): Refusal[];
  /** Warnings for the writer of an ordinary object, which may be of a kind that Chaperone is not given. */
  warnOfWrite?(subject: Subject, view: ClusterView): string[];

  /** May make an eviction wait. */
  holdEviction?(eviction: EvictionRequest, view: ClusterView): EvictionAnswer;

  /** `policies` are those in force that may reach the subject, in order of precedence. */
  plan(subject: Subject, policies: readonly Policy<Spec>[], view: ClusterView): readonly Finding[];
  /**
   * Called instead of `plan` for an object that must not be edited, such as one with an unreadable ledger. Its
   * companions must still be kept up to date, and an action that is under way must still be finished.
   */
  planCompanions?(subject: Subject, view: ClusterView): readonly Finding[];
  /**
   * May veto a change, whichever behaviour wants it. `draft` has the changes allowed so far, and reading its object
   * costs a copy.
   */
  guard?(change: Change, subject: Subject, draft: Draft, view: ClusterView): Reason | undefined;
  /**
   * Anyone who can edit an object can forge its ledger, and Chaperone undoes entries with its own rights. Returns a
   * reason to ignore this entry if undoing it could do something that the forger may not do.
   */
  distrusts?(edit: Edit, kind: KindId, settings: Settings): string | undefined;
  /**
   * Whether this behaviour is in the middle of acting on the object. `undo` then plans it even if it has no ledger, and
   * the reconciler takes it ahead of all other work. It is asked of every cached object, so it must be cheap.
   */
  hasActedOn?(object: KubeObject): boolean;
  readonly carryOver?: CarryOverRules;

  readonly activity?: Activity;
  readonly explain?: Explainer;
}

/** When an UPDATE lacks our edits, the engine puts them back. These hooks let a behaviour adjust that. */
export interface CarryOverRules {
  /** Runs first. Removes from the request what an old export or a rollback must not bring back. */
  before(update: Update, view: ClusterView): Update;
  allows?(edit: Edit, draft: Draft, view: ClusterView): boolean;
  /** Runs last. Adjusts the result so that the API server will accept it from this requester. */
  after?(result: KubeObject, update: Update): KubeObject;
}

export interface Explainer {
  /** The kinds that a policy names, in a spec that may be invalid. The default is `spec.match.kinds`. */
  namedKinds?(spec: unknown): unknown;
  /** How the policy affects an object that it does not edit, such as a workload whose pods it edits. */
  bearing?(policy: Policy, object: KubeObject, view: ClusterView): Bearing | undefined;
  section?(object: KubeObject, plan: PlanSummary, view: ClusterView): Section | readonly Section[];
}

export interface Bearing {
  /** The policy applies to the object's pods. */
  readonly matchesPods?: true;
  readonly why: string;
}

export interface PlanSummary {
  readonly skips: readonly Skip[];
  readonly companions: readonly Companion[];
}
