/** Carrying out a plan. Every write has a precondition, so two leaders that overlap do no harm. */
import type { Companion } from '../engine/contract/findings.js';
import { hasOurManager, releaseFields } from '../engine/ledger/managed-fields.js';
import { mergePatch } from '../engine/planning/patch.js';
import type { CallOptions, KubeClient, Target } from '../kube/client.js';
import { kindOf, resourceOf } from '../model/kinds.js';
import type { ApiResource, KubeObject } from '../model/objects.js';
import { needsOnlyMetadata } from '../views/trim.js';

function targetOf({ metadata }: KubeObject, resource: ApiResource): Target {
  return { resource, namespace: metadata.namespace, name: metadata.name };
}

function optionsFor(object: KubeObject, signal: AbortSignal | undefined): CallOptions {
  return { metadataOnly: needsOnlyMetadata(kindOf(object)), signal };
}

/** Rejects with a conflict if the object has changed since `before`. */
export function patchObject(
  client: KubeClient,
  resource: ApiResource,
  before: KubeObject,
  after: KubeObject,
  signal?: AbortSignal,
): Promise<KubeObject> {
  const changes = mergePatch(before, after);
  const metadata = { ...(changes.metadata as object), resourceVersion: before.metadata.resourceVersion };
  return client.patch(targetOf(before, resource), 'merge', { ...changes, metadata }, optionsFor(before, signal));
}

/**
 * Removes our entry from `managedFields`, and returns the stored object. Our webhook normally removes it during the
 * write itself, so this sends a patch only if the webhook was not called.
 */
export async function dropOurManager(
  client: KubeClient,
  resource: ApiResource,
  stored: KubeObject,
  signal?: AbortSignal,
): Promise<KubeObject> {
  return hasOurManager(stored) ? patchObject(client, resource, stored, releaseFields(stored, []), signal) : stored;
}

/** Resolves with the companion as it is stored, or undefined once it is deleted. */
export async function writeCompanion(
  client: KubeClient,
  { existing, desired }: Companion,
  signal?: AbortSignal,
): Promise<KubeObject | undefined> {
  const object = desired ?? existing;
  if (object === undefined) return undefined;
  const resource = resourceOf(kindOf(object));
  if (existing === undefined)
    return client.create({ resource, namespace: object.metadata.namespace }, object, { signal });
  if (desired !== undefined) return patchObject(client, resource, existing, desired, signal);
  const { uid, resourceVersion } = existing.metadata;
  await client.delete(targetOf(existing, resource), { preconditions: { uid, resourceVersion }, signal });
  return undefined;
}
