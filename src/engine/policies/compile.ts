import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import type { Behaviour, Reach } from '../contract/behaviour.js';
import type { Settings } from '../contract/view.js';
import { compareText } from '../ledger/ledger.js';
import type { CommonSpec } from './fields.js';
import { parseSpec, type Fault } from './parse.js';
import type { PolicyKind } from './policy-kind.js';
import { policyIdOf, type PolicyId } from './registry.js';

/** Whatever can want an edit, with its place in the order of precedence. */
export interface Source {
  readonly id: string;
  readonly tier: number;
  readonly priority: number;
  readonly name: string;
}

const TIER = { clusterOverwrite: 0, namespaced: 1, clusterDefault: 2 };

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
  readonly behaviour: Behaviour;
  readonly reach: Reach;
  readonly warnings: readonly string[];
}

export interface InvalidPolicy {
  readonly valid: false;
  readonly id: PolicyId;
  readonly object: KubeObject;
  readonly faults: readonly Fault[];
}

export type StoredPolicy = Policy | InvalidPolicy;

/** Runs every check that needs no cluster. */
export function compilePolicy(object: KubeObject, behaviours: readonly Behaviour[], settings: Settings): StoredPolicy {
  const id = policyIdOf(object);
  const isKind = (candidate: PolicyKind): boolean => candidate.kind === object.kind;
  const behaviour = behaviours.find(({ policyKinds }) => policyKinds.some(isKind));
  const kind = behaviour?.policyKinds.find(isKind);
  if (behaviour === undefined || kind === undefined) {
    return {
      valid: false,
      id,
      object,
      faults: [{ path: ['kind'], message: `${quote(object.kind)} is not a kind of policy` }],
    };
  }

  const name = object.metadata.name ?? '';
  const { spec, faults: schemaFaults } = parseSpec(kind, object.spec);
  const review = spec && behaviour.checkPolicy(spec, { kind, name, settings });
  const faults = [...schemaFaults, ...(review?.faults ?? [])];
  if (spec === undefined || faults.length > 0) return { valid: false, id, object, faults };

  const namespace = kind.namespaced ? (object.metadata.namespace ?? '') : undefined;
  const overwrites = 'onConflict' in spec && spec.onConflict === 'Overwrite';
  const clusterTier = overwrites ? TIER.clusterOverwrite : TIER.clusterDefault;
  return {
    valid: true,
    id,
    name,
    namespace,
    object,
    kind,
    spec,
    behaviour,
    tier: kind.namespaced ? TIER.namespaced : clusterTier,
    priority: spec.priority,
    reach: { ...behaviour.reach(spec), ...(namespace !== undefined && { namespaces: [namespace] }) },
    warnings: review?.warnings ?? [],
  };
}
