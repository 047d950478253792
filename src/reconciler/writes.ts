/** Carrying out a plan. Every write has a precondition, so two leaders that overlap do no harm. */
import type { Behaviour } from '../engine/contract/behaviour.js';
import type { Companion } from '../engine/contract/findings.js';
import { hasOurManager, releaseFields } from '../engine/ledger/managed-fields.js';
import { mergePatch } from '../engine/planning/patch.js';
import { needsOnlyMetadata } from '../engine/policies/registry.js';
import type { KubeClient } from '../kube/client.js';
import { hasStatus, ignoring, isNotFound } from '../kube/errors.js';
import { objectPath, targetOf } from '../kube/target.js';
import { kindOf, resourceOf } from '../model/kinds.js';
import type { ApiResource, KubeObject } from '../model/objects.js';
import { isStale } from './write-errors.js';

export interface Writer {
  readonly client: KubeClient;
  readonly behaviours: readonly Behaviour[];
  readonly signal?: AbortSignal;
}

/** Rejects with a conflict if the object has changed since `before`. */
export function patchObject(
  writer: Writer,
  resource: ApiResource,
  before: KubeObject,
  after: KubeObject,
): Promise<KubeObject> {
  const { client, behaviours, signal } = writer;
  const options = { metadataOnly: needsOnlyMetadata(behaviours, kindOf(before)), signal };
  const changes = mergePatch(before, after);
  const metadata = { ...(changes.metadata as object), resourceVersion: before.metadata.resourceVersion };
  return client.patch(targetOf(before, resource), 'merge', { ...changes, metadata }, options);
}

/**
 * Removes our entry from `managedFields`, and returns the stored object. Our webhook normally removes it during the
 * write itself, so this sends a patch only if the webhook was not called.
 */
export async function dropOurManager(writer: Writer, resource: ApiResource, stored: KubeObject): Promise<KubeObject> {
  return hasOurManager(stored) ? patchObject(writer, resource, stored, releaseFields(stored, [])) : stored;
}

/** Patches the object, drops our field manager from it, and resolves with the object as it is stored. */
export async function patchAndRelease(
  writer: Writer,
  resource: ApiResource,
  before: KubeObject,
  after: KubeObject,
): Promise<KubeObject> {
  const patched = await patchObject(writer, resource, before, after);
  // If someone changes the object now, the edit has still succeeded. If they undid the edit, `Fights` must still count
  // it, so this is not a failure. The next reconcile drops our field manager.
  return (await dropOurManager(writer, resource, patched).catch(ignoring(isStale))) ?? patched;
}

/** Resolves with the companion as it is stored, or undefined once it is deleted. */
export async function writeCompanion(
  writer: Writer,
  { existing, desired }: Pick<Companion, 'existing' | 'desired'>,
): Promise<KubeObject | undefined> {
  const { client, signal } = writer;
  const object = desired ?? existing;
  if (object === undefined) return undefined;
  const resource = resourceOf(kindOf(object));
  if (existing === undefined) return client.create({ resource }, object, { signal });
  if (desired !== undefined) return patchObject(writer, resource, existing, desired);
  const { uid, resourceVersion } = existing.metadata;
  await client.delete(targetOf(existing, resource), { preconditions: { uid, resourceVersion }, signal });
  return undefined;
}

/** A budget's refusal may ask us to wait ten seconds, which the work queue does better than a request. */
const EVICTION_TIMEOUT_MS = 5000;

/** Resolves with false if a budget refuses. A budget counts a replacement only a moment after that has become Ready. */
export async function evict({ client, signal }: Writer, pod: KubeObject): Promise<boolean> {
  const { namespace, name, uid } = pod.metadata;
  const deleteOptions = { preconditions: { uid } };
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name }, deleteOptions };
  const path = objectPath({ resource: resourceOf('Pod'), namespace, name, subresource: 'eviction' });
  const request = client
    .request('POST', path, { body, signal, timeoutMs: EVICTION_TIMEOUT_MS })
    .catch(ignoring(isNotFound));
  const evicted = await request.then(
    () => true,
    ignoring((error) => hasStatus(error, 429)),
  );
  return evicted === true;
}
