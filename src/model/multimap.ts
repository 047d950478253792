const NONE: ReadonlySet<never> = new Set();

/** Sets of values by key. Most keys have one value, which is kept bare: the smallest `Set` takes 200 bytes. */
export class Multimap<Key, Value extends object | string> {
  private readonly entries = new Map<Key, Value | Set<Value>>();

  /** The number of keys. */
  get size(): number {
    return this.entries.size;
  }

  has(key: Key): boolean {
    return this.entries.has(key);
  }

  count(key: Key): number {
    const entry = this.entries.get(key);
    return entry instanceof Set ? entry.size : Number(entry !== undefined);
  }

  get(key: Key): Value[] {
    const entry = this.entries.get(key);
    if (entry === undefined) return [];
    return entry instanceof Set ? [...entry] : [entry];
  }

  /** The values as a set. If there are several, this is the stored set and not a copy. */
  asSet(key: Key): ReadonlySet<Value> {
    const entry = this.entries.get(key);
    if (entry === undefined) return NONE;
    return entry instanceof Set ? entry : new Set([entry]);
  }

  /** The values of every key. */
  *values(): Generator<Value> {
    for (const entry of this.entries.values()) {
      if (entry instanceof Set) yield* entry;
      else yield entry;
    }
  }

  add(key: Key, value: Value): void {
    const entry = this.entries.get(key);
    if (entry === undefined) this.entries.set(key, value);
    else if (entry instanceof Set) entry.add(value);
    else if (entry !== value) this.entries.set(key, new Set([entry, value]));
  }

  delete(key: Key, value: Value): void {
    const entry = this.entries.get(key);
    const wasLast = entry instanceof Set ? entry.delete(value) && entry.size === 0 : entry === value;
    if (wasLast) this.entries.delete(key);
  }
}

export function addTo<Key, Value>(groups: Map<Key, Value[]>, key: Key, value: Value): void {
  const group = groups.get(key);
  if (group === undefined) groups.set(key, [value]);
  else group.push(value);
}

/** A Map or a WeakMap. */
type Memo<Key, Value> = Pick<Map<Key, Value>, 'has' | 'get'> & { set(key: Key, value: Value): unknown };

/** The value under `key`, which is made and stored the first time. */
export function memoized<Key, Value>(known: Memo<Key, Value>, key: Key, make: () => Value): Value {
  if (!known.has(key)) known.set(key, make());
  return known.get(key) as Value;
}

/** A count that falls to zero is removed, so the size of `counts` is the number of keys that have any. */
export function addCount<Key>(counts: Map<Key, number>, key: Key, step: number): void {
  const count = (counts.get(key) ?? 0) + step;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
}
