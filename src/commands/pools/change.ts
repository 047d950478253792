/** Bringing one pool's label set to what was asked for. */
import { createHash } from 'node:crypto';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { NODE_POOL_LABEL_SET as resource } from '../../behaviours/node-pools/policy.js';
import { mergePatch } from '../../engine/planning/patch.js';
import { compilePolicy } from '../../engine/policies/compile.js';
import { refuseFaults } from '../../files/faults.js';
import type { KubeClient } from '../../kube/client.js';
import { InputError } from '../../model/errors.js';
import { formatFault } from '../../model/faults.js';
import { isEmpty, sameJson, withValueAt, type JsonMap } from '../../model/json.js';
import { API_VERSION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { isDnsSubdomain } from '../../model/syntax.js';
import { labelsOf, setsOf, type Inventory } from './inventory.js';
import type { PoolRequest } from './requests.js';

export interface PoolChange {
  readonly action: 'created' | 'updated' | 'unchanged' | 'deleted' | 'absent';
  readonly sets: readonly string[];
}

const HASH_LENGTH = 8;

export async function changePool(
  client: KubeClient,
  request: PoolRequest,
  inventory: Inventory,
  dryRun: boolean,
): Promise<PoolChange> {
  refuseFaults(request.faults ?? []);
  const query: Record<string, string> = dryRun ? { dryRun: 'All' } : {};
  const stored = setsOf(request.pool, inventory);
  const sets = stored.map(({ metadata }) => metadata.name ?? '');
  const [existing] = stored;

  if (stored.length > 1 && !request.replaces) throw severalSets(sets);
  const labels = request.labels(labelsOf(existing));
  if (isEmpty(labels)) {
    for (const { metadata } of stored) {
      await client.delete({ resource, name: metadata.name }, { preconditions: { uid: metadata.uid }, query });
    }
    return { action: existing ? 'deleted' : 'absent', sets };
  }
  if (stored.length > 1) throw severalSets(sets);

  const desired = existing
    ? withValueAt(existing, ['spec', 'labels'], labels)
    : newSet(request.pool, labels, inventory);
  if (sameJson(existing, desired)) return { action: 'unchanged', sets };
  const policy = compilePolicy(desired, BEHAVIOURS, inventory.settings);
  if (!policy.valid) throw new InputError(policy.faults.map(formatFault).join('\n'));
  const { name = '', uid } = desired.metadata;
  if (existing === undefined) await client.create({ resource }, desired, { query });
  // Every status write changes the resourceVersion, so the patch omits it and sends only the labels that differ.
  else
    await client.patch({ resource, name }, 'merge', { ...mergePatch(existing, desired), metadata: { uid } }, { query });
  return { action: existing ? 'updated' : 'created', sets: [name] };
}

function severalSets(names: readonly string[]): Error {
  return new Error(
    `it has several label sets (${names.join(', ')}); change the one you mean with kubectl edit npls NAME`,
  );
}

function newSet(pool: string, labels: JsonMap, { sets }: Inventory): KubeObject {
  const typed = { apiVersion: API_VERSION, kind: resource.kind };
  if (isDnsSubdomain(pool) && !sets.some(({ metadata }) => metadata.name === pool)) {
    return { ...typed, metadata: { name: pool }, spec: { labels } };
  }
  // The hash gives the pools `GPU_a` and `gpu_a` different names, and keeps `gpu-a` free for a pool of that name.
  const hash = createHash('sha256').update(pool).digest('hex').slice(0, HASH_LENGTH);
  const name = `${pool.toLowerCase().replace(/[^a-z0-9]+/g, '-')}-${hash}`;
  return { ...typed, metadata: { name }, spec: { pool, labels } };
}
