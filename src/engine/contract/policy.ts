/** A policy once it has been checked, and its place in the order of precedence. */
import type { Fault } from '../../model/faults.js';
import { compareText } from '../../model/json.js';
import { keyOf } from '../../model/keys.js';
import type { KindId } from '../../model/kinds.js';
import { GROUP } from '../../model/names.js';
import { groupOf, type KubeObject } from '../../model/objects.js';
import type { LabelSelector } from '../../model/selector.js';
import type { CommonSpec } from '../schema/fields.js';
import type { PolicyKind } from '../schema/policy-kind.js';

/** How ledgers and messages name a policy: `Kind/name`, or `Kind/namespace/name`. */
export type PolicyId = string;

export interface Filter {
  readonly namespaces?: readonly string[] | undefined;
  readonly names?: readonly string[] | undefined;
  readonly selector?: LabelSelector | undefined;
  readonly namespaceSelector?: LabelSelector | undefined;
}

/** The objects that a policy could edit. It may include objects that the policy leaves alone, but must miss none. */
export interface Reach extends Filter {
  readonly kinds: readonly KindId[];
  readonly exclude?: Filter | undefined;
  /** Kinds that the policy reports on without editing them. A requirement on pods is reported on their workloads. */
  readonly reportsOn?: readonly KindId[];
}

/** Whatever can want an edit, with its place in the order of precedence. */
export interface Source {
  readonly id: string;
  readonly tier: number;
  readonly priority: number;
  readonly name: string;
}

/** A source that no policy outranks. */
export function firstSource(id: string): Source {
  return { id, tier: -1, priority: 0, name: id };
}

export function byPrecedence(a: Source, b: Source): number {
  return a.tier - b.tier || b.priority - a.priority || compareText(a.name, b.name) || compareText(a.id, b.id);
}

export interface Policy<Spec extends CommonSpec = CommonSpec> extends Source {
  readonly valid: true;
  readonly object: KubeObject;
  readonly kind: PolicyKind;
  readonly namespace: string | undefined;
  readonly spec: Spec;
  readonly reach: Reach;
  readonly warnings: readonly string[];
  readonly notices: readonly string[];
}

export interface InvalidPolicy {
  readonly valid: false;
  readonly id: PolicyId;
  readonly object: KubeObject;
  readonly faults: readonly Fault[];
}

export type StoredPolicy = Policy | InvalidPolicy;

export function isPolicy(object: KubeObject): boolean {
  return groupOf(object.apiVersion) === GROUP;
}

/** `parseKey` takes it apart again. */
export function policyIdOf({ kind, metadata }: KubeObject): PolicyId {
  return keyOf({ kind, namespace: metadata.namespace, name: metadata.name ?? metadata.generateName ?? '' });
}
