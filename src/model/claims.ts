/** The claims that a workload's controller would create from its `volumeClaimTemplates`, and what ties them to it. */
import { childOf } from './children.js';
import type { FieldPath } from './faults.js';
import { valueAt } from './json.js';
import type { KubeObject, StringMap } from './objects.js';
import { inFull } from './omitted.js';
import { isStringMap, selects } from './selector.js';

export const CLAIM_KIND = 'PersistentVolumeClaim';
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
  // The controller copies the selector's `matchLabels` to each claim, overriding the template's labels.
  const selected = selectorLabelsOf(workload);
  return inFull(templates as unknown[]).map((template, index) => {
    const name = valueAt(template, ['metadata', 'name']);
    const templateName = typeof name === 'string' ? name : '';
    const metadata = {
      name: `${templateName}-${pod.metadata.name}`,
      namespace: workload.metadata.namespace,
      labels: { ...mapAt(template, ['metadata', 'labels']), ...selected },
      annotations: mapAt(template, ['metadata', 'annotations']),
    };
    const claim = { apiVersion: 'v1', kind: CLAIM_KIND, metadata };
    return { claim, templateName, path: [...CLAIM_TEMPLATES, index, 'metadata'] };
  });
}

export function selectorLabelsOf(workload: KubeObject): StringMap | undefined {
  return mapAt(workload, ['spec', 'selector', 'matchLabels']);
}

export function carriesSelectorOf(claim: KubeObject, set: KubeObject): boolean {
  return selects({ matchLabels: selectorLabelsOf(set) }, claim.metadata.labels);
}

const ORDINAL = /-(?:0|[1-9]\d{0,9})$/;
/** A claim template's name is also a volume's name, and a StatefulSet's is in hostnames, so both are DNS labels. */
const MAX_PART_LENGTH = 63;

export interface ClaimName {
  readonly templateName: string;
  readonly setName: string;
}

/**
 * A StatefulSet uses any claim named TEMPLATE-SET-ORDINAL, whoever made it. Both parts may hold dashes, so `data-a-b-0`
 * is either `data` of the StatefulSet `a-b` or `data-a` of `b`.
 */
export function readingsOf(claimName: string): ClaimName[] {
  const stem = claimName.slice(0, ORDINAL.exec(claimName)?.index ?? 0);
  if (stem.length > 2 * MAX_PART_LENGTH + 1) return [];
  return [...stem.matchAll(/-/g)]
    .map(({ index }) => ({ templateName: stem.slice(0, index), setName: stem.slice(index + 1) }))
    .filter((parts) => Object.values(parts).every(({ length }) => length > 0 && length <= MAX_PART_LENGTH));
}

/** Every claim of a StatefulSet asks about the same templates, so their names are kept. */
const templateNames = new WeakMap<object, ReadonlySet<unknown>>();

export function hasClaimTemplate(set: KubeObject, name: string): boolean {
  const templates = valueAt(set, CLAIM_TEMPLATES);
  if (!Array.isArray(templates)) return false;
  const names =
    templateNames.get(templates) ?? new Set(inFull(templates).map((each) => valueAt(each, ['metadata', 'name'])));
  templateNames.set(templates, names);
  return names.has(name);
}

function mapAt(root: unknown, path: readonly string[]): StringMap | undefined {
  const value = valueAt(root, path);
  return isStringMap(value) ? value : undefined;
}
