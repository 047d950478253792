import { own } from './json.js';
import type { KubeObject } from './objects.js';

/** The values under which an object is filed. */
export type IndexFunction = (object: KubeObject) => readonly string[];

/** By namespace, then by value. */
type Index = Map<string, Map<string, Set<KubeObject>>>;

const NONE: ReadonlySet<KubeObject> = new Set();

/** Objects of one kind, by name and by label. What it returns is a live view: read it before the next `await`. */
export class ObjectStore {
  private readonly namespaces = new Map<string, Map<string, KubeObject>>();
  private readonly indexes = new Map<IndexFunction, Index>();
  private readonly labelIndexes = new Map<string, IndexFunction>();

  get size(): number {
    return [...this.namespaces.values()].reduce((sum, objects) => sum + objects.size, 0);
  }

  get(namespace: string | undefined, name: string): KubeObject | undefined {
    return this.namespaces.get(namespace ?? '')?.get(name);
  }

  *list(namespace?: string): Generator<KubeObject> {
    if (namespace !== undefined) yield* this.namespaces.get(namespace)?.values() ?? [];
    else for (const objects of this.namespaces.values()) yield* objects.values();
  }

  withLabel(namespace: string | undefined, key: string, value: string): ReadonlySet<KubeObject> {
    const valuesOf: IndexFunction = ({ metadata }) => [own(metadata.labels, key) ?? []].flat();
    const byLabel = entryOf(this.labelIndexes, key, () => valuesOf);
    return this.indexed(namespace, byLabel, value);
  }

  /** The first call with a function builds its index, which is then kept up to date. */
  indexed(namespace: string | undefined, valuesOf: IndexFunction, value: string): ReadonlySet<KubeObject> {
    const index = entryOf(this.indexes, valuesOf, () => {
      const built: Index = new Map();
      for (const object of this.list()) addToIndex(built, valuesOf, object);
      return built;
    });
    if (namespace !== undefined || index.has('')) return index.get(namespace ?? '')?.get(value) ?? NONE;
    return new Set([...index.values()].flatMap((values) => [...(values.get(value) ?? NONE)]));
  }

  set(object: KubeObject): void {
    const { namespace = '', name = '' } = object.metadata;
    const objects = entryOf(this.namespaces, namespace, () => new Map<string, KubeObject>());
    const previous = objects.get(name);

    objects.set(name, object);
    for (const [valuesOf, index] of this.indexes) {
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
    if (objects.size === 0) this.namespaces.delete(namespace ?? '');
    for (const [valuesOf, index] of this.indexes) removeFromIndex(index, valuesOf, stored);
    return stored;
  }
}

function addToIndex(index: Index, valuesOf: IndexFunction, object: KubeObject): void {
  for (const value of valuesOf(object)) {
    const values = entryOf(index, object.metadata.namespace ?? '', () => new Map<string, Set<KubeObject>>());
    entryOf(values, value, () => new Set<KubeObject>()).add(object);
  }
}

function removeFromIndex(index: Index, valuesOf: IndexFunction, object: KubeObject): void {
  const { namespace = '' } = object.metadata;
  const values = index.get(namespace);
  for (const value of valuesOf(object)) {
    const objects = values?.get(value);
    if (objects?.delete(object) && objects.size === 0) values?.delete(value);
  }
  if (values?.size === 0) index.delete(namespace);
}

function entryOf<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}
