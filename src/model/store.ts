import { FEW_ITEMS, LabelIndex } from './label-index.js';
import { memoized } from './multimap.js';
import type { KubeObject, StringMap } from './objects.js';
import type { LabelSelector } from './selector.js';
import { asLabels, conditionsOf, SelectorIndex } from './selector-index.js';

/** The objects whose labels, or those of their pod template for example, match a selector. */
export interface LabelSearch {
  readonly selector: LabelSelector;
  readonly labelsOf: (object: KubeObject) => StringMap;
}

/** The objects whose selector matches one of some sets of labels. */
export interface SelectorSearch {
  readonly labelSets: readonly (StringMap | undefined)[];
  /** Undefined for an object that selects nothing. */
  readonly selectorOf: (object: KubeObject) => LabelSelector | undefined;
}

/** An index is built for each `labelsOf` or `selectorOf`, so define each only once, and let it read only its object. */
export type Search = LabelSearch | SelectorSearch;

const NO_LABELS: StringMap = {};

export function ownLabelsOf({ metadata }: KubeObject): StringMap {
  return metadata.labels ?? NO_LABELS;
}

/** The first search that needs an index builds it, and it is then kept up to date. */
class Indexes {
  private readonly ofLabels = new Map<LabelSearch['labelsOf'], LabelIndex<KubeObject>>();
  private readonly ofSelectors = new Map<
    SelectorSearch['selectorOf'],
    SelectorIndex<StringMap | undefined, KubeObject>
  >();

  constructor(private readonly objects: ReadonlyMap<string, KubeObject>) {}

  candidates(search: Search): Iterable<KubeObject> {
    if ('labelsOf' in search) {
      const { labelsOf, selector } = search;
      return memoized(this.ofLabels, labelsOf, () => new LabelIndex(this.objects, labelsOf)).candidates(selector);
    }
    const { selectorOf, labelSets } = search;
    const index = memoized(this.ofSelectors, selectorOf, () => {
      const built = new SelectorIndex<StringMap | undefined, KubeObject>();
      for (const object of this.objects.values()) updateSelectors(built, 'add', object, selectorOf(object));
      return built;
    });
    return new Set(labelSets.flatMap((labels) => [...index.candidates(labels)]));
  }

  update(change: 'add' | 'delete', object: KubeObject): void {
    for (const index of this.ofLabels.values()) index[change](object);
    for (const [selectorOf, index] of this.ofSelectors) updateSelectors(index, change, object, selectorOf(object));
  }
}

function updateSelectors(
  index: SelectorIndex<StringMap | undefined, KubeObject>,
  change: 'add' | 'delete',
  object: KubeObject,
  selector: LabelSelector | undefined,
): void {
  if (selector !== undefined) index[change](object, conditionsOf(selector, asLabels));
}

/** Objects of one kind, by name and by label. What it returns is a live view: read it before the next `await`. */
export class ObjectStore {
  private readonly namespaces = new Map<string, Map<string, KubeObject>>();
  /** Each namespace has its own, since indexing a whole cluster at once would hold the event loop. */
  private readonly indexes = new Map<string, Indexes>();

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

  /** Every object of the namespace that the search asks for, and perhaps others, so the caller tests each. */
  candidates(namespace: string | undefined, search: Search | undefined): Iterable<KubeObject> {
    const objects = this.namespaces.get(namespace ?? '');
    if (objects === undefined) return [];
    if (search === undefined || objects.size <= FEW_ITEMS) return objects.values();
    return memoized(this.indexes, namespace ?? '', () => new Indexes(objects)).candidates(search);
  }

  set(object: KubeObject): void {
    const { namespace = '', name = '' } = object.metadata;
    const objects = memoized(this.namespaces, namespace, () => new Map<string, KubeObject>());
    const [previous, indexes] = [objects.get(name), this.indexes.get(namespace)];

    objects.set(name, object);
    if (previous !== undefined) indexes?.update('delete', previous);
    indexes?.update('add', object);
  }

  /** Returns what was stored. */
  delete(namespace: string | undefined, name: string): KubeObject | undefined {
    const objects = this.namespaces.get(namespace ?? '');
    const stored = objects?.get(name);
    if (objects === undefined || stored === undefined) return undefined;

    objects.delete(name);
    this.indexes.get(namespace ?? '')?.update('delete', stored);
    if (objects.size === 0) for (const map of [this.namespaces, this.indexes]) map.delete(namespace ?? '');
    return stored;
  }
}
