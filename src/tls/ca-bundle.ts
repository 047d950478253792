/** The `caBundle` fields of a Mutating- or ValidatingWebhookConfiguration. */

import { valueAt } from '../model/json.js';
import type { KubeObject } from '../model/objects.js';
import { decodeBundle } from './secret-format.js';

interface PatchOperation {
  readonly op: 'add' | 'replace';
  readonly path: string;
  readonly value: unknown;
}

function bundlesOf({ webhooks }: KubeObject): unknown[] {
  return Array.isArray(webhooks) ? webhooks.map((webhook) => valueAt(webhook, ['clientConfig', 'caBundle'])) : [];
}

export function authoritiesTrustedBy(configuration: KubeObject): string[] {
  return [...new Set(bundlesOf(configuration))].flatMap(decodeBundle);
}

/** A JSONPatch that gives every webhook the bundle, or meets a conflict if the object has changed. Empty if all have it. */
export function bundlePatch(configuration: KubeObject, bundle: string): PatchOperation[] {
  const edits = bundlesOf(configuration).flatMap((current, index): PatchOperation[] =>
    current === bundle ? [] : [{ op: 'add', path: `/webhooks/${index}/clientConfig/caBundle`, value: bundle }],
  );
  if (edits.length === 0) return [];
  return [
    { op: 'replace', path: '/metadata/resourceVersion', value: configuration.metadata.resourceVersion },
    ...edits,
  ];
}
