/** The policies as users write them: a field that has a default may be left out. The types follow from the schemas. */
import type { ClusterDisruptionPolicySpec } from '../behaviours/disruption/policy.js';
import type { ClusterInheritancePolicySpec } from '../behaviours/inheritance/policy.js';
import type { ClusterMetadataPolicySpec, MetadataPolicySpec } from '../behaviours/metadata/policy.js';
import type { NodePoolLabelSetSpec } from '../behaviours/node-pools/policy.js';
import type { OwnershipClaimSpec } from '../behaviours/ownership/policy.js';
import type { API_VERSION } from '../model/names.js';
import type { ObjectMeta } from '../model/objects.js';

type PolicyOf<Kind extends string, Spec> = {
  apiVersion: typeof API_VERSION;
  kind: Kind;
  metadata: ObjectMeta;
  spec: Spec;
};

export type MetadataPolicy = PolicyOf<'MetadataPolicy', MetadataPolicySpec>;
export type ClusterMetadataPolicy = PolicyOf<'ClusterMetadataPolicy', ClusterMetadataPolicySpec>;
export type ClusterInheritancePolicy = PolicyOf<'ClusterInheritancePolicy', ClusterInheritancePolicySpec>;
export type ClusterDisruptionPolicy = PolicyOf<'ClusterDisruptionPolicy', ClusterDisruptionPolicySpec>;
export type NodePoolLabelSet = PolicyOf<'NodePoolLabelSet', NodePoolLabelSetSpec>;
export type OwnershipClaim = PolicyOf<'OwnershipClaim', OwnershipClaimSpec>;

export type Policy =
  | MetadataPolicy
  | ClusterMetadataPolicy
  | ClusterInheritancePolicy
  | ClusterDisruptionPolicy
  | NodePoolLabelSet
  | OwnershipClaim;
