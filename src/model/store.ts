import { own } from './json.js';
import { Multimap } from './multimap.js';
import type { KubeObject } from './objects.js';

/** The values under which an object is filed. */
export type IndexFunction = (object: KubeObject) => readonly string[];

/** The objects of one namespace, by value. */
type Index = Multimap<string, KubeObject>;

const NONE: ReadonlySet<KubeObject> = new Set();

/** Objects of one kind, by name and by label. What it returns is a live view: read it before the next `await`. */
export class ObjectStore {
  private readonly namespaces = new Map<string, Map<string, KubeObject>>();
  private readonly indexes = new Map<string, Map<IndexFunction, Index>>();
  private readonly labelIndexes = new Map<string, IndexFunction>();

  get size(): number {
    return [...this.namespaces.values()].reduce((sum, objects) => sum + objects.size, 0);
  }

  /** How many objects `list` would give. */
  countIn(namespace: string | undefined): number {
    return namespace === undefined ? this.size : (this.namespaces.get(namespace)?.size ?? 0);
  }

  get(namespace: string | undefined, name: string): KubeObject | undefined {
    return this.namespaces.get(namespace ?? '')?.get(name);
  }

  *list(namespace?: string): Generator<KubeObject> {
    if (namespace !== undefined) yield* this.namespaces.get(namespace)?.values() ?? [];
    else for (const objects of this.namespaces.values()) yield* objects.values();
  }

  withLabel(namespace: string | undefined, key: string, value: string): ReadonlySet<KubeObject> {
    const byLabel = entryOf(this.labelIndexes, key, (): IndexFunction => ({ metadata }) => {
      const label = own(metadata.labels, key);
      return label === undefined ? [] : [label];
    });
    return this.indexed(namespace, byLabel, value);
  }

  /**
   * The first call with a function builds its index, which is then kept up to date. Each namespace has its own, since
   * indexing a whole cluster at once would hold the event loop.
   */
  indexed(namespace: string | undefined, valuesOf: IndexFunction, value: string): ReadonlySet<KubeObject> {
    if (namespace === undefined)
      return new Set([...this.namespaces.keys()].flatMap((each) => [...this.indexed(each, valuesOf, value)]));
    if (!this.namespaces.has(namespace)) return NONE;
    const index = entryOf(
      entryOf(this.indexes, namespace, () => new Map<IndexFunction, Index>()),
      valuesOf,
      () => {
        const built: Index = new Multimap();
        for (const object of this.list(namespace)) addToIndex(built, valuesOf, object);
        return built;
      },
    );
    return index.asSet(value);
  }

  set(object: KubeObject): void {
    const { namespace = '', name = '' } = object.metadata;
    const objects = entryOf(this.namespaces, namespace, () => new Map<string, KubeObject>());
    const previous = objects.get(name);

    objects.set(name, object);
    for (const [valuesOf, index] of this.indexes.get(namespace) ?? []) {
      if (previous !== undefined) removeFromIndex(index, valuesOf, previous);
      addToIndex(index, valuesOf, object);
    }
  }

  /** Returns what was stored. */
  delete(namespace: string | undefined, name: string): KubeObject | undefined {
    const objects = this.namespaces.get(namespace ?? '');
    const stored = objects?.get(name);
    if (objects === undefined || stored === undefined) return undefined;

    objects.delete(name);
    for (const [valuesOf, index] of this.indexes.get(namespace ?? '') ?? []) removeFromIndex(index, valuesOf, stored);
    if (objects.size === 0) for (const map of [this.namespaces, this.indexes]) map.delete(namespace ?? '');
    return stored;
  }
}

function addToIndex(index: Index, valuesOf: IndexFunction, object: KubeObject): void {
  for (const value of valuesOf(object)) index.add(value, object);
}

function removeFromIndex(index: Index, valuesOf: IndexFunction, object: KubeObject): void {
  for (const value of valuesOf(object)) index.delete(value, object);
}

function entryOf<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}
