import { own } from '../model/json.js';
import type { KubeObject } from '../model/objects.js';

/** Namespace, then label value. */
type LabelIndex = Map<string, Map<string, Set<KubeObject>>>;

const NONE: ReadonlySet<KubeObject> = new Set();

/** Objects of one kind, by name and by label. What it returns is a live view: read it before the next `await`. */
export class ObjectStore {
  private readonly namespaces = new Map<string, Map<string, KubeObject>>();
  private readonly indexes = new Map<string, LabelIndex>();
  private count = 0;

  get size(): number {
    return this.count;
  }

  get(namespace: string | undefined, name: string): KubeObject | undefined {
    return this.namespaces.get(namespace ?? '')?.get(name);
  }

  *list(namespace?: string): Generator<KubeObject> {
    if (namespace !== undefined) yield* this.namespaces.get(namespace)?.values() ?? [];
    else for (const objects of this.namespaces.values()) yield* objects.values();
  }

  /** The first call for a key builds its index, which is then kept up to date. */
  withLabel(namespace: string | undefined, key: string, value: string): ReadonlySet<KubeObject> {
    const index = entryOf(this.indexes, key, () => {
      const built: LabelIndex = new Map();
      for (const object of this.list()) addToIndex(built, key, object);
      return built;
    });
    if (namespace !== undefined || index.has('')) return index.get(namespace ?? '')?.get(value) ?? NONE;
    return new Set([...index.values()].flatMap((values) => [...(values.get(value) ?? NONE)]));
  }

  set(object: KubeObject): void {
    const { namespace = '', name = '' } = object.metadata;
    const objects = entryOf(this.namespaces, namespace, () => new Map<string, KubeObject>());
    const previous = objects.get(name);
    if (previous === undefined) this.count++;
    objects.set(name, object);
    for (const [key, index] of this.indexes) {
      if (previous !== undefined) removeFromIndex(index, key, previous);
      addToIndex(index, key, object);
    }
  }

  /** Returns what was stored. */
  delete(namespace: string | undefined, name: string): KubeObject | undefined {
    const objects = this.namespaces.get(namespace ?? '');
    const stored = objects?.get(name);
    if (objects === undefined || stored === undefined) return undefined;
    this.count--;
    objects.delete(name);
    if (objects.size === 0) this.namespaces.delete(namespace ?? '');
    for (const [key, index] of this.indexes) removeFromIndex(index, key, stored);
    return stored;
  }
}

function addToIndex(index: LabelIndex, key: string, object: KubeObject): void {
  const value = own(object.metadata.labels, key);
  if (value === undefined) return;
  const values = entryOf(index, object.metadata.namespace ?? '', () => new Map<string, Set<KubeObject>>());
  entryOf(values, value, () => new Set<KubeObject>()).add(object);
}

function removeFromIndex(index: LabelIndex, key: string, object: KubeObject): void {
  const { namespace = '', labels } = object.metadata;
  const value = own(labels, key);
  const values = index.get(namespace);
  if (value === undefined || values === undefined) return;
  const objects = values.get(value);
  objects?.delete(object);
  if (objects?.size === 0) values.delete(value);
  if (values.size === 0) index.delete(namespace);
}

function entryOf<V>(map: Map<string, V>, key: string, create: () => V): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}
