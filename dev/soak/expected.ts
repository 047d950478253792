/** What enforced policies should make of users' manifests. It shares no code with the engine, so that it can judge it. */
import type { StringMap } from '../../src/model/objects.js';
import type { Json } from '../control-plane/index.js';
import {
  idOf,
  kindOf,
  lookUp,
  OWNER_ANNOTATION,
  POOL_LABEL,
  POOLS,
  ROLLING_NAMESPACE,
  WORKLOAD_KINDS,
  type UserRecord,
} from './record.js';

export const LOOSENED = { maxUnavailable: 1 };

function enforced(record: UserRecord, kind: string, name: string, namespace?: string): Json {
  const spec = record.policies.get(idOf({ kind, metadata: { name, namespace } }))?.spec;
  return spec?.mode === 'Enforce' ? spec : undefined;
}

export function selects(selector: Json, labels: StringMap = {}): boolean {
  return Object.entries(selector.matchLabels).every(([key, value]) => labels[key] === value);
}

/** The IDs of the policies that may come to label the object. */
export function labelPolicies({ kind, metadata }: Json): string[] {
  if (kind === 'Node') return POOLS.map((pool) => `NodePoolLabelSet/${pool}`);
  if (kind === 'ReplicaSet') return ['ClusterMetadataPolicy/children'];
  if (kind === 'Pod') return ['ClusterMetadataPolicy/tier'];
  return ['ClusterMetadataPolicy/tier', `MetadataPolicy/${metadata.namespace}/team`];
}

/** By key. The first policy that has a key decides it. */
export function labelEdits(record: UserRecord, manifest: Json): Map<string, { value: string; by: string }> {
  const own = manifest.metadata.labels ?? {};
  const matches = ({ kind, metadata, spec: { match } }: Json): boolean =>
    kind === 'NodePoolLabelSet'
      ? metadata.name === own[POOL_LABEL]
      : match.kinds.includes(kindOf(manifest)) && (!match.selector || selects(match.selector, own));
  const policies = labelPolicies(manifest)
    .map((id) => record.policies.get(id))
    .filter((policy) => policy?.spec.mode === 'Enforce' && matches(policy));
  // A cluster policy comes before the namespace's only if it overwrites.
  const lastToFirst = policies[0]?.spec.onConflict === 'Overwrite' ? policies.toReversed() : policies;
  const edits = new Map<string, { value: string; by: string }>();
  for (const policy of lastToFirst) {
    for (const [key, value] of Object.entries<string>(policy.spec.labels)) {
      if (policy.spec.onConflict === 'Overwrite' || own[key] === undefined) edits.set(key, { value, by: idOf(policy) });
      else edits.delete(key);
    }
  }
  return edits;
}

export function expectedLabels(record: UserRecord, manifest: Json): StringMap {
  const labels = { ...manifest.metadata.labels };
  for (const [key, { value }] of labelEdits(record, manifest)) labels[key] = value;
  return labels;
}

export function mayRollOut({ kind, metadata }: Json): boolean {
  return kind !== 'StatefulSet' && metadata.namespace === ROLLING_NAMESPACE;
}

export function expectedTemplateLabels(record: UserRecord, workload: Json): StringMap {
  const mesh = mayRollOut(workload) ? enforced(record, 'ClusterMetadataPolicy', 'mesh') : undefined;
  return { ...workload.spec.template.metadata.labels, ...mesh?.labels };
}

export function expectedRunMode(record: UserRecord, workload: Json): string | undefined {
  const spec = enforced(record, 'ClusterInheritancePolicy', 'runmode');
  return spec && (workload.metadata.annotations.runmode ?? spec.annotations[0].default);
}

/** Less the ledger. */
export function expectedAnnotations(record: UserRecord, { kind, metadata }: Json): StringMap {
  const governed = WORKLOAD_KINDS.includes(kindOf({ kind })) && enforced(record, 'ClusterDisruptionPolicy', 'budget');
  return { ...metadata.annotations, ...(governed && { 'chaperone.dev/disruption-policy': 'budget' }) };
}

/** Those of its own references, and the one that its annotation names. */
export function usersOwners(record: UserRecord, { metadata }: Json): Json[] {
  const owners = [...(metadata.ownerReferences ?? [])];
  const [ownerKind, ownerName] = metadata.annotations?.[OWNER_ANNOTATION]?.split('/') ?? [];
  const named = ownerKind && lookUp(record, ownerKind, ownerName, metadata.namespace);
  if (named) owners.push({ uid: named.uid });
  return owners;
}

export function claimedOwners(record: UserRecord, { kind, metadata }: Json): Json[] {
  const claim = kind === 'ConfigMap' && enforced(record, 'OwnershipClaim', 'claim', metadata.namespace);
  if (!claim || !selects(claim.children.selector, metadata.labels)) return [];
  return [{ uid: lookUp(record, kind, 'parent', metadata.namespace)?.uid, controller: true }];
}

/** The budget of the workload's companion, if it is to have one. It always allows an eviction. */
export function expectedBudget(record: UserRecord, { metadata, spec: { replicas } }: Json): Json {
  const spec = enforced(record, 'ClusterDisruptionPolicy', 'budget');
  if (!spec || replicas < spec.minReplicas) return undefined;
  if (lookUp(record, 'PodDisruptionBudget', metadata.name, metadata.namespace)) return undefined;
  const { minAvailable, maxUnavailable } = spec;
  const budget = minAvailable === undefined ? { maxUnavailable } : { minAvailable };
  return allowsEviction(budget, replicas) ? budget : LOOSENED;
}

export function allowsEviction({ minAvailable = 0 }: Json, replicas: number): boolean {
  const staying =
    typeof minAvailable === 'string' ? Math.ceil((parseInt(minAvailable) * replicas) / 100) : minAvailable;
  return staying < replicas;
}
