/** Leaves the large texts and lists of an object out of the cache. Every key stays, so none is taken for absent. */
import { readLedger } from '../engine/ledger/ledger.js';
import { ANNOTATIONS } from '../engine/ledger/map-slots.js';
import { slotKind } from '../engine/ledger/slot.js';
import { isMap, valueAt, withKeys, type JsonMap } from '../model/json.js';
import type { KindInfo } from '../model/kinds.js';
import { memoized } from '../model/multimap.js';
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

/** A value is known by its map and key. Its path may be far longer than the value, so no path is built. */
interface LargeValue {
  readonly map: JsonMap;
  readonly key: string;
  readonly text: string;
}

/** `kept` is what the cache wants of `raw`, at the same paths. The longest values go first. */
export function omitLargeValues<T extends JsonMap>(
  kept: T,
  raw: KubeObject,
  info: KindInfo,
): { rest: T; placeholders?: string[] } {
  if (largeValuesIn(kept, []).reduce((sum, { text }) => sum + text.length, 0) <= ALLOWANCE) return { rest: kept };

  const omitted = new Map<JsonMap, Map<string, string>>();
  const placeholders: string[] = [];
  let length = 0;
  const large = largeValuesIn(kept, [], alwaysRead(kept, raw, info));
  for (const { map, key, text } of large.sort((a, b) => a.text.length - b.text.length)) {
    if ((length += text.length) <= ALLOWANCE) continue;
    const placeholder = placeholderFor(text);
    memoized(omitted, map, () => new Map<string, string>()).set(key, placeholder);
    placeholders.push(placeholder);
  }
  return omitted.size === 0 ? { rest: kept } : { rest: withPlaceholders(kept, omitted) as T, placeholders };
}

function largeValuesIn(
  map: JsonMap,
  result: LargeValue[],
  skips?: (map: JsonMap, key: string) => boolean,
): LargeValue[] {
  for (const key in map) {
    if (skips?.(map, key)) continue;
    const value = map[key];
    if (isMap(value)) largeValuesIn(value, result, skips);
    const text = Array.isArray(value) ? JSON.stringify(value) : value;
    if (typeof text === 'string' && text.length > SMALL_LENGTH) result.push({ map, key, text });
  }
  return result;
}

/**
 * Selectors, conditions, our keys and the ledger's slots are read without `inFull`, so a placeholder there would pass
 * for the value. If they are too large to keep, `omitBulk` leaves out the map that holds them.
 */
function alwaysRead(kept: JsonMap, raw: KubeObject, info: KindInfo): (map: JsonMap, key: string) => boolean {
  const slots = readLedger(raw).edits.map((edit) => [...slotKind(edit).parentPath(edit), edit.key]);
  const roots = new Map<unknown, Set<string | undefined>>();
  for (const path of [['status'], info.definition?.scale?.selectorPath ?? [], ...slots])
    memoized(roots, valueAt(kept, path.slice(0, -1)), () => new Set<string | undefined>()).add(path.at(-1));
  const annotations = valueAt(kept, ANNOTATIONS);
  return (map, key) =>
    (map === annotations ? key.startsWith(KEY_PREFIX) : key === 'selector') || roots.get(map)?.has(key) === true;
}

/** Copies only the maps that lead to a placeholder. */
function withPlaceholders(map: JsonMap, omitted: ReadonlyMap<JsonMap, ReadonlyMap<string, string>>): JsonMap {
  const changes = new Map<string, unknown>();
  for (const key in map) {
    const value = map[key];
    const placeholder = omitted.get(map)?.get(key);
    const inner = isMap(value) ? withPlaceholders(value, omitted) : value;
    // A list stays a list, since plans look at the types of values that they do not read.
    if (placeholder !== undefined) changes.set(key, Array.isArray(value) ? [placeholder] : placeholder);
    else if (inner !== value) changes.set(key, inner);
  }
  return changes.size === 0 ? map : withKeys(map, changes);
}
