/** The claims that a workload's controller would create from its `volumeClaimTemplates`. */
import { childOf } from './children.js';
import type { FieldPath } from './faults.js';
import { valueAt } from './json.js';
import type { KubeObject, StringMap } from './objects.js';
import { inFull } from './omitted.js';
import { isStringMap } from './selector.js';

export const CLAIM_TEMPLATES = ['spec', 'volumeClaimTemplates'];

export interface TemplatedClaim {
  /** The first replica's claim, as the controller would send it. */
  readonly claim: KubeObject;
  readonly templateName: string;
  /** Where the workload has that claim's metadata. */
  readonly path: FieldPath;
}

/** A custom workload that has the field, such as OpenKruise's StatefulSet, is taken to use it as a StatefulSet does. */
export function claimsOf(workload: KubeObject): TemplatedClaim[] {
  const templates = valueAt(workload, CLAIM_TEMPLATES);
  const pod = Array.isArray(templates) ? childOf(workload) : undefined;
  if (pod === undefined) return [];
  // The controller adds the labels that select its pods, in place of any that the template has under those keys.
  const selected = mapAt(workload, ['spec', 'selector', 'matchLabels']);
  return inFull(templates as unknown[]).map((template, index) => {
    const name = valueAt(template, ['metadata', 'name']);
    const templateName = typeof name === 'string' ? name : '';
    const metadata = {
      name: `${templateName}-${pod.metadata.name}`,
      namespace: workload.metadata.namespace,
      labels: { ...mapAt(template, ['metadata', 'labels']), ...selected },
      annotations: mapAt(template, ['metadata', 'annotations']),
    };
    const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata };
    return { claim, templateName, path: [...CLAIM_TEMPLATES, index, 'metadata'] };
  });
}

function mapAt(root: unknown, path: readonly string[]): StringMap | undefined {
  const value = valueAt(root, path);
  return isStringMap(value) ? value : undefined;
}
