/**
 * Bounds what the cache keeps of one object. Leaving out large values is not enough, because an object can also hold
 * thousands of short labels, a huge selector or a forged ledger. Such an object loses its large maps and lists whole.
 */
import { isMap } from '../model/json.js';
import type { KubeObject, ObjectMeta } from '../model/objects.js';
import { OmittedValueError, omittedPart, placeholderFor } from '../model/omitted.js';

/** An object may keep this much, which is about 600 labels. A heavier one is bulky. */
const MAX_WEIGHT = 64 * 1024;
/** A bulky object keeps the maps and lists that weigh up to this much. It has few at its top, so their sum is small. */
const MAX_PART_WEIGHT = 8 * 1024;
/** Roughly what V8 needs for an entry of a map or a list, besides its characters. */
const ENTRY_WEIGHT = 64;
/** A custom resource can be nested 10,000 levels deep, which would overflow the stack of whatever walks it. */
const MAX_DEPTH = 200;

export interface Bulk {
  /** A read of any part that was left out throws this placeholder. It differs whenever the object's content does. */
  readonly placeholder: string;
  /** Of the object in full. */
  readonly weight: number;
}

/** It is a symbol, so that no JSON can bring one in. */
export const BULK = Symbol('bulk');

/** Undefined unless the cache has left out whole parts of this object. */
export function bulkOf(object: KubeObject & { readonly [BULK]?: Bulk }): Bulk | undefined {
  return object[BULK];
}

/** Stops the plan if one of these objects is bulky, so that its next round has them in full. */
export function requireInFull(...objects: (KubeObject | undefined)[]): void {
  const [bulk] = objects.flatMap((object) => (object && bulkOf(object)) ?? []);
  if (bulk !== undefined) throw new OmittedValueError(bulk.placeholder);
}

/** An estimate of the bytes that a value takes in memory. It is infinite for one that is too deep to walk. */
function weightOf(value: unknown, depth = 0): number {
  if (typeof value === 'string') return value.length;
  if (depth > MAX_DEPTH) return Infinity;
  let weight = 0;
  if (Array.isArray(value)) for (const item of value) weight += ENTRY_WEIGHT + weightOf(item, depth + 1);
  else if (isMap(value)) for (const key in value) weight += ENTRY_WEIGHT + key.length + weightOf(value[key], depth + 1);
  return weight;
}

export function isTooDeep(parts: object): boolean {
  return weightOf(parts) === Infinity;
}

export function isBulky(parts: object): boolean {
  return weightOf(parts) > MAX_WEIGHT;
}

export function isLight(part: unknown): boolean {
  return weightOf(part) <= MAX_PART_WEIGHT;
}

interface Lightened {
  kept: unknown;
  weight: number;
}

/** Leaves out the innermost maps and lists that are too heavy, so that a plan can still read what is beside them. */
export function omitBulk<T extends object>(parts: T, { uid, resourceVersion }: ObjectMeta): { rest: T; bulk: Bulk } {
  const weight = weightOf(parts);
  // What is too deep cannot be turned into text either, so each version of it counts as a change.
  const placeholder = placeholderFor(JSON.stringify(weight === Infinity ? [uid, resourceVersion] : parts));
  const omit = (part: object): Lightened => ({ kept: omittedPart(part, placeholder), weight: ENTRY_WEIGHT });
  const lighten = (value: unknown, depth: number): Lightened => {
    if (!isPart(value)) return { kept: value, weight: weightOf(value) };
    const pairs = depth > MAX_DEPTH ? undefined : Object.entries(value);
    if (pairs === undefined || pairs.length * ENTRY_WEIGHT > MAX_PART_WEIGHT) return omit(value);
    const entries = pairs.map(([key, each]) => ({ key, ...lighten(each, depth + 1) }));
    let sum = entries.reduce((total, entry) => total + ENTRY_WEIGHT + entry.key.length + entry.weight, 0);
    // Light parts can add up to too much. The heaviest go then, so that a field such as `spec.replicas` stays.
    for (const entry of depth > 0 ? entries.toSorted((a, b) => b.weight - a.weight) : []) {
      if (sum <= MAX_PART_WEIGHT || !isPart(entry.kept) || entry.weight <= ENTRY_WEIGHT) continue;
      sum -= entry.weight - ENTRY_WEIGHT;
      Object.assign(entry, omit(entry.kept));
    }
    if (sum > MAX_PART_WEIGHT && depth > 0) return omit(value);
    if (Array.isArray(value)) return { kept: entries.map(({ kept }) => kept), weight: sum };
    return { kept: Object.fromEntries(entries.map(({ key, kept }) => [key, kept])), weight: sum };
  };
  return { rest: lighten(parts, 0).kept as T, bulk: { placeholder, weight } };
}

function isPart(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
