/** Reading and rewriting untrusted JSON. Only own properties count, so `constructor` is a key like any other. */

export type JsonMap = Readonly<Record<string, unknown>>;

export function isMap(value: unknown): value is JsonMap {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Returns undefined if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function own<T>(map: Readonly<Record<string, T>> | null | undefined, key: string): T | undefined {
  return map !== undefined && map !== null && Object.hasOwn(map, key) ? map[key] : undefined;
}

export function valueAt(root: unknown, path: readonly string[]): unknown {
  let value = root;
  for (const key of path) {
    if (!isMap(value)) return undefined;
    value = own(value, key);
  }
  return value;
}

/**
 * When a literal begins with a spread, V8 clones that object, and is then slow to set a field on the clone. Spreading
 * `undefined` first adds nothing and avoids the clone. It is worth it only for copies that every plan makes.
 */
export const NO_FIELDS = undefined as Record<never, never> | undefined;

/** A copy of `map` with `key` set, or left out when `value` is undefined. */
export function withKey<T>(
  map: Readonly<Record<string, T>> | undefined,
  key: string,
  value: T | undefined,
): Record<string, T> {
  return value === undefined ? withKeys(map, new Map([[key, value]])) : { ...NO_FIELDS, ...map, [key]: value };
}

/** Like `withKey` for many keys, with one copy. */
export function withKeys<T>(
  map: Readonly<Record<string, T>> | undefined,
  values: ReadonlyMap<string, T | undefined>,
): Record<string, T> {
  const result: Record<string, T> = {};
  for (const key of Object.keys(map ?? {})) put(result, key, values.has(key) ? values.get(key) : map?.[key]);
  for (const [key, value] of values) put(result, key, value);
  return result;
}

function put<T>(map: Record<string, T>, key: string, value: T | undefined): void {
  if (value === undefined) return;
  // Assigning to this one key would set the map's prototype.
  if (key === '__proto__')
    Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
  else map[key] = value;
}

/** Like `withKey` along a path. Missing maps are created, and everything off the path is shared with `root`. */
export function withValueAt<T>(root: T, path: readonly string[], value: unknown): T {
  const [key, ...rest] = path;
  if (key === undefined) return value as T;
  const map = isMap(root) ? root : undefined;
  return withKey(map, key, withValueAt(own(map, key), rest, value)) as T;
}

export interface JsonSize {
  /** The entries of all maps and lists. */
  values: number;
  /** In all keys and strings. */
  characters: number;
}

/** Measuring stops once there are more than `maxValues`. */
export function sizeOf(value: unknown, maxValues = Infinity, size: JsonSize = { values: 0, characters: 0 }): JsonSize {
  if (typeof value === 'string') size.characters += value.length;
  else if (Array.isArray(value)) {
    for (let index = 0; index < value.length && ++size.values <= maxValues; index++)
      sizeOf(value[index], maxValues, size);
  } else if (isMap(value)) {
    for (const key in value) {
      if (++size.values > maxValues) break;
      size.characters += key.length;
      sizeOf(value[key], maxValues, size);
    }
  }
  return size;
}

export function isEmpty(map: JsonMap | null | undefined): boolean {
  for (const key in map) if (Object.hasOwn(map, key)) return false;
  return true;
}

/** Deep equality that ignores the order of keys, and keys whose value is undefined. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  if (!isMap(a) || !isMap(b)) return false;
  for (const key of Object.keys(a)) if (!sameJson(a[key], own(b, key))) return false;
  for (const key of Object.keys(b)) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

/** By code unit, so that no locale can change an order that is stored. */
export function compareText(a: string, b: string): number {
  return a === b ? 0 : a < b ? -1 : 1;
}
