/**
 * The policies under which a command judges a cluster. A namespace's admin may not read the cluster-scoped ones, whose
 * status names objects of every namespace, so those can come from files.
 */
import { BEHAVIOURS } from '../behaviours/index.js';
import { policyIdOf } from '../engine/contract/policy.js';
import { apiVersionFaults, policiesAmong } from '../engine/policies/api-version.js';
import { policyKindsOf } from '../engine/policies/registry.js';
import { refuseFaults } from '../files/faults.js';
import { readManifests } from '../files/manifests.js';
import { InputError } from '../model/errors.js';
import { formatFault } from '../model/faults.js';
import type { ApiResource, KubeObject } from '../model/objects.js';
import type { ClusterReader } from '../views/cluster-reader.js';
import { placeManifests } from '../views/static-view.js';
import { listPolicies, type StoredPolicies } from './session.js';

export interface PolicySourceFlags {
  /** From `clusterPoliciesOption`. */
  readonly clusterPolicies?: readonly string[];
}

/** What to tell a user who may not list a cluster-scoped kind of policy. */
export const CLUSTER_POLICIES_REMEDY =
  "pass copies of the cluster's policies with --cluster-policies PATH, or ask for a ClusterRoleBinding to chaperone-policy-reader";

/** The cluster-scoped policies, and those of the given namespaces or of all. */
export async function readPolicies(
  reader: ClusterReader,
  namespaces: readonly string[] | undefined,
  { clusterPolicies = [] }: PolicySourceFlags,
  kinds: readonly ApiResource[] = policyKindsOf(BEHAVIOURS),
): Promise<StoredPolicies> {
  const kindsWhere = (namespaced: boolean): ApiResource[] => kinds.filter((kind) => kind.namespaced === namespaced);
  const parts: StoredPolicies[] = [
    clusterPolicies.length > 0
      ? { objects: await readCopies(clusterPolicies, kindsWhere(false)), unknownKinds: new Set() }
      : await listPolicies(reader, undefined, kindsWhere(false)),
  ];
  const separate: ApiResource[] = [];
  for (const kind of kindsWhere(true)) {
    const objects = await reader.tryTogether(kind, namespaces ?? [], (policy) => policy);
    if (objects === undefined) separate.push(kind);
    else parts.push({ objects, unknownKinds: new Set() });
  }
  for (const namespace of namespaces ?? [undefined]) parts.push(await listPolicies(reader, namespace, separate));
  return {
    objects: parts.flatMap(({ objects }) => objects),
    unknownKinds: new Set(parts.flatMap(({ unknownKinds }) => [...unknownKinds])),
  };
}

/** Subfolders are read too, since a policy that was left out would let its objects pass. */
async function readCopies(paths: readonly string[], kinds: readonly ApiResource[]): Promise<KubeObject[]> {
  const policies = policiesAmong(await readManifests(paths, { recursive: true }), BEHAVIOURS);
  refuseFaults(
    policies.flatMap(({ object, locate }) =>
      apiVersionFaults(object).map((fault) => `${locate(fault.path)}: ${formatFault(fault)}`),
    ),
  );
  const copies = placeManifests(policies, 'default', BEHAVIOURS)
    .map(({ object }) => object)
    .filter((object) => kinds.some(({ kind }) => kind === object.kind));
  if (copies.length === 0) throw new InputError(`no cluster-scoped policy to judge by in ${paths.join(', ')}`);
  return [...new Map(copies.map((object) => [policyIdOf(object), object])).values()];
}
