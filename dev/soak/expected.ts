/** What the policies should make of users' manifests. It shares no code with the engine, so that it can judge it. */
import type { StringMap } from '../../src/model/objects.js';
import type { Json } from '../control-plane/index.js';
import {
  idOf,
  lookUp,
  OWNER_ANNOTATION,
  POOL_LABEL,
  ROLLING_NAMESPACE,
  WORKLOAD_KINDS,
  type UserRecord,
} from './record.js';

function enforced(record: UserRecord, kind: string, name: string, namespace?: string): Json {
  const spec = record.policies.get(idOf({ kind, metadata: { name, namespace } }))?.spec;
  return spec?.mode === 'Enforce' ? spec : undefined;
}

export function selects(selector: Json, labels: StringMap = {}): boolean {
  return Object.entries(selector.matchLabels).every(([key, value]) => labels[key] === value);
}

export function expectedLabels(record: UserRecord, { kind, metadata }: Json): StringMap {
  const own = metadata.labels ?? {};
  if (kind === 'Node') return applyInOrder(own, [enforced(record, 'NodePoolLabelSet', own[POOL_LABEL])]);
  const cluster = enforced(record, 'ClusterMetadataPolicy', 'tier');
  const team = enforced(record, 'MetadataPolicy', 'team', metadata.namespace);
  const ranked = cluster?.onConflict === 'Overwrite' ? [cluster, team] : [team, cluster];
  const matching = (spec: Json): boolean =>
    spec?.match.kinds.includes(kind) && (!spec.match.selector || selects(spec.match.selector, own));
  return applyInOrder(own, ranked.filter(matching));
}

/** The first policy that has a key decides it. */
function applyInOrder(own: StringMap, specs: Json[]): StringMap {
  const labels = { ...own };
  for (const spec of specs.filter(Boolean).reverse()) {
    for (const [key, value] of Object.entries<string>(spec.labels)) {
      labels[key] = spec.onConflict === 'Overwrite' ? value : (own[key] ?? value);
    }
  }
  return labels;
}

export function mayRollOut({ kind, metadata }: Json): boolean {
  return kind === 'Deployment' && metadata.namespace === ROLLING_NAMESPACE;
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
  const governed = WORKLOAD_KINDS.includes(kind) && enforced(record, 'ClusterDisruptionPolicy', 'budget');
  return { ...metadata.annotations, ...(governed && { 'chaperone.dev/disruption-policy': 'budget' }) };
}

export function expectedOwners(record: UserRecord, { kind, metadata }: Json): Json[] {
  const owners = [...(metadata.ownerReferences ?? [])];
  const [ownerKind, ownerName] = metadata.annotations?.[OWNER_ANNOTATION]?.split('/') ?? [];
  const named = ownerKind && lookUp(record, ownerKind, ownerName, metadata.namespace);
  if (named) owners.push({ uid: named.uid });
  const claim = kind === 'ConfigMap' && enforced(record, 'OwnershipClaim', 'claim', metadata.namespace);
  if (claim && selects(claim.children.selector, metadata.labels)) {
    owners.push({ uid: lookUp(record, kind, 'parent', metadata.namespace)?.uid, controller: true });
  }
  return owners;
}

/** The budget of the workload's companion, if it is to have one. It always allows an eviction. */
export function expectedBudget(record: UserRecord, { metadata, spec: { replicas } }: Json): Json {
  const spec = enforced(record, 'ClusterDisruptionPolicy', 'budget');
  if (!spec || replicas < spec.minReplicas) return undefined;
  if (lookUp(record, 'PodDisruptionBudget', metadata.name, metadata.namespace)) return undefined;
  const { minAvailable, maxUnavailable } = spec;
  if (minAvailable === undefined) return { maxUnavailable };
  const staying =
    typeof minAvailable === 'string' ? Math.ceil((parseInt(minAvailable) * replicas) / 100) : minAvailable;
  return staying < replicas ? { minAvailable } : { maxUnavailable: 1 };
}
