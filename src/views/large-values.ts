/** Leaves the large texts and lists of an object out of the cache. Every key stays, so none is taken for absent. */
import { readLedger } from '../engine/ledger/ledger.js';
import { slotKind } from '../engine/ledger/slot.js';
import { isMap, type JsonMap } from '../model/json.js';
import type { KindInfo } from '../model/kinds.js';
import { KEY_PREFIX } from '../model/names.js';
import type { KubeObject } from '../model/objects.js';
import { placeholderFor } from '../model/omitted.js';

/** A placeholder has about 110 characters, so it would save little on a value up to this long. */
const SMALL_LENGTH = 256;
/** What an object may keep of longer values, in characters. Nearly all objects fit, and never need a live read. */
const ALLOWANCE = 4096;

/** The placeholders that a cached object holds. It is a symbol, so that no JSON can bring one in. */
export const OMITTED = Symbol('omitted');
export type CachedObject = KubeObject & { readonly [OMITTED]?: readonly string[] };

interface LargeValue {
  readonly path: readonly string[];
  readonly text: string;
}

/** `kept` is what the cache wants of `raw`, at the same paths. The longest values go first. */
export function omitLargeValues<T extends JsonMap>(
  kept: T,
  raw: KubeObject,
  info: KindInfo,
): { rest: T; placeholders?: string[] } {
  const large = largeValuesIn(kept, [], []);
  if (large.reduce((sum, { text }) => sum + text.length, 0) <= ALLOWANCE) return { rest: kept };

  const isAlwaysRead = alwaysRead(raw, info);
  const omitted = new Map<string, string>();
  let length = 0;
  for (const { path, text } of large.sort((a, b) => a.text.length - b.text.length))
    if (!isAlwaysRead(path) && (length += text.length) > ALLOWANCE) omitted.set(idOf(path), placeholderFor(text));
  if (omitted.size === 0) return { rest: kept };
  return { rest: withPlaceholders(kept, [], omitted) as T, placeholders: [...omitted.values()] };
}

function idOf(path: readonly string[]): string {
  return JSON.stringify(path);
}

function largeValuesIn(map: JsonMap, path: readonly string[], result: LargeValue[]): LargeValue[] {
  for (const key in map) {
    const value = map[key];
    if (isMap(value)) largeValuesIn(value, [...path, key], result);
    const text = Array.isArray(value) ? JSON.stringify(value) : value;
    if (typeof text === 'string' && text.length > SMALL_LENGTH) result.push({ path: [...path, key], text });
  }
  return result;
}

/**
 * Selectors, conditions, our keys and the ledger's slots are read without `inFull`, so a placeholder there would pass
 * for the value. If they are too large to keep, `omitBulk` leaves out the map that holds them.
 */
function alwaysRead(raw: KubeObject, info: KindInfo): (path: readonly string[]) => boolean {
  const slots = readLedger(raw).edits.map((edit) => [...slotKind(edit).parentPath(edit), edit.key]);
  const roots = new Set([['status'], info.definition?.scale?.selectorPath ?? [], ...slots].map(idOf));
  return (path) =>
    (path[0] === 'metadata' ? path[2]?.startsWith(KEY_PREFIX) === true : path.includes('selector')) ||
    path.some((_, index) => roots.has(idOf(path.slice(0, index + 1))));
}

/** A list stays a list, since plans look at the types of values that they do not read. */
function withPlaceholders(value: unknown, path: readonly string[], omitted: ReadonlyMap<string, string>): unknown {
  if (isMap(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, each]) => [key, withPlaceholders(each, [...path, key], omitted)]),
    );
  const placeholder = omitted.get(idOf(path));
  if (placeholder === undefined) return value;
  return Array.isArray(value) ? [placeholder] : placeholder;
}
