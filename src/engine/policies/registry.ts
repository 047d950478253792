import { CLUSTER_DISRUPTION_POLICY } from '../../behaviours/disruption/policy.js';
import { CLUSTER_INHERITANCE_POLICY } from '../../behaviours/inheritance/policy.js';
import { CLUSTER_METADATA_POLICY, METADATA_POLICY } from '../../behaviours/metadata/policy.js';
import { NODE_POOL_LABEL_SET } from '../../behaviours/node-pools/policy.js';
import { OWNERSHIP_CLAIM } from '../../behaviours/ownership/policy.js';
import { GROUP } from '../../model/names.js';
import { groupOf, type KubeObject } from '../../model/objects.js';
import type { PolicyKind } from './policy-kind.js';

export const POLICY_KINDS: readonly PolicyKind[] = [
  METADATA_POLICY,
  CLUSTER_METADATA_POLICY,
  CLUSTER_INHERITANCE_POLICY,
  NODE_POOL_LABEL_SET,
  CLUSTER_DISRUPTION_POLICY,
  OWNERSHIP_CLAIM,
];

export function policyKindNamed(kind: string): PolicyKind | undefined {
  return POLICY_KINDS.find((candidate) => candidate.kind === kind);
}

export function isPolicy(object: KubeObject): boolean {
  return groupOf(object.apiVersion) === GROUP;
}

/** How ledgers and messages name a policy: `Kind/name`, or `Kind/namespace/name`. */
export type PolicyId = string;

export function policyIdOf({ kind, metadata }: KubeObject): PolicyId {
  const name = metadata.name ?? metadata.generateName ?? '';
  return policyKindNamed(kind)?.namespaced ? `${kind}/${metadata.namespace ?? ''}/${name}` : `${kind}/${name}`;
}

export function parsePolicyId(id: PolicyId): { kind: string; namespace: string | undefined; name: string } {
  const [kind = '', first = '', second] = id.split('/');
  return second === undefined ? { kind, namespace: undefined, name: first } : { kind, namespace: first, name: second };
}
