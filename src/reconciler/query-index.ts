/** The queries that plans have made, so that a change to an object requeues the plans that it would answer. */
import { answers, searchOf, type Query } from '../engine/contract/view.js';
import type { ObjectKey } from '../model/keys.js';
import type { KindId } from '../model/kinds.js';
import { FEW_ITEMS, LabelIndex } from '../model/label-index.js';
import { memoized, Multimap } from '../model/multimap.js';
import type { KubeObject, StringMap } from '../model/objects.js';
import { conditionsOf, namesOf, SelectorIndex, type Condition } from '../model/selector-index.js';
import type { SelectorSearch } from '../model/store.js';

export class QueryIndex {
  private readonly queries = new Map<ObjectKey, readonly Query[]>();
  private readonly byNamespace = new Multimap<string, ObjectKey>();
  /** By namespace and kind. A few askers are each tested at every change, which spares the memory of an index. */
  private readonly crowded = new Map<string, Map<KindId, Askers>>();
  /** The askers that have a live query. Status updates, which are many, concern only them. */
  private readonly live = new Set<ObjectKey>();

  has(key: ObjectKey): boolean {
    return this.queries.has(key);
  }

  set(key: ObjectKey, queries: readonly Query[]): void {
    if (queries.length === 0 && !this.queries.has(key)) return;
    if (queries.some(({ live }) => live)) this.live.add(key);
    else this.live.delete(key);
    const before = namespacesOf(this.queries.get(key) ?? []);
    for (const namespace of before) {
      this.byNamespace.delete(namespace, key);
      this.update('delete', namespace, key);
    }
    // An array that was built by appending has spare capacity. A copy has none, so it takes less memory.
    if (queries.length > 0) this.queries.set(key, queries.slice());
    else this.queries.delete(key);
    for (const namespace of namespacesOf(queries)) this.add(namespace, key);
    for (const namespace of before) if (!this.byNamespace.has(namespace)) this.crowded.delete(namespace);
  }

  /** The objects whose plan searched for one of these versions of an object. */
  askersOf(kind: KindId, namespace: string, versions: readonly KubeObject[], liveOnly: boolean): ObjectKey[] {
    const isAnswered = (query: Query): boolean => {
      if (query.kind !== kind || query.namespace !== namespace) return false;
      const count = versions.filter((version) => answers(query, version)).length;
      return query.onlyMembership ? count === 1 : count > 0;
    };
    const candidates =
      liveOnly && this.live.size <= FEW_ITEMS
        ? [...this.live]
        : this.candidates(kind, namespace, versions).filter((key) => !liveOnly || this.live.has(key));
    return candidates.filter((key) => this.queries.get(key)?.some(isAnswered));
  }

  /** The objects whose plan searched for any object of this kind in this namespace. */
  askersOfKind(kind: KindId, namespace: string, liveOnly: boolean): ObjectKey[] {
    const askers = this.byNamespace.get(namespace).filter((key) => !liveOnly || this.live.has(key));
    return askers.filter((key) => this.queries.get(key)?.some((query) => query.kind === kind));
  }

  private candidates(kind: KindId, namespace: string, versions: readonly KubeObject[]): ObjectKey[] {
    const byKind = this.crowded.get(namespace);
    if (byKind === undefined) return this.byNamespace.get(namespace);
    return [...new Set(versions.flatMap((version) => byKind.get(kind)?.candidates(version) ?? []))];
  }

  private add(namespace: string, key: ObjectKey): void {
    this.byNamespace.add(namespace, key);
    if (this.crowded.has(namespace)) return this.update('add', namespace, key);
    if (this.byNamespace.count(namespace) <= FEW_ITEMS) return;
    this.crowded.set(namespace, new Map());
    for (const asker of this.byNamespace.get(namespace)) this.update('add', namespace, asker);
  }

  private update(change: 'add' | 'delete', namespace: string, key: ObjectKey): void {
    const byKind = this.crowded.get(namespace);
    if (byKind === undefined) return;
    for (const query of this.queries.get(key) ?? [])
      if (query.namespace === namespace) memoized(byKind, query.kind, () => new Askers())[change](key, query);
  }
}

function namespacesOf(queries: readonly Query[]): Set<string> {
  return new Set(queries.map(({ namespace }) => namespace));
}

/** Those who ask for one kind in one namespace. An asker's queries are all deleted together. */
class Askers {
  private readonly byConditions = new SelectorIndex<KubeObject, ObjectKey>();
  private readonly byLabels = new Map<SelectorSearch['selectorOf'], AskersByLabels>();

  add(key: ObjectKey, query: Query): void {
    const search = searchOf(query);
    if (search === undefined || 'labelsOf' in search) this.byConditions.add(key, conditionsFor(query));
    else memoized(this.byLabels, search.selectorOf, () => new AskersByLabels()).add(key, search.labelSets);
  }

  delete(key: ObjectKey, query: Query): void {
    const search = searchOf(query);
    if (search === undefined || 'labelsOf' in search) this.byConditions.delete(key, conditionsFor(query));
    else this.byLabels.get(search.selectorOf)?.delete(key);
  }

  candidates(object: KubeObject): ObjectKey[] {
    const keys = [...this.byConditions.candidates(object)];
    for (const [selectorOf, { index }] of this.byLabels) {
      const selector = selectorOf(object);
      if (selector !== undefined) for (const { key } of index.candidates(selector)) keys.push(key);
    }
    return keys;
  }
}

function conditionsFor(query: Query): Condition<KubeObject>[] {
  if (query.name !== undefined) return [{ labelsOf: namesOf, key: 'name', values: [query.name] }];
  const search = searchOf(query);
  return search !== undefined && 'labelsOf' in search ? conditionsOf(search.selector, search.labelsOf) : [];
}

interface AskedLabels {
  readonly key: ObjectKey;
  readonly labels: StringMap | undefined;
}

/** Those who ask which objects select some labels, as a workload asks for the budgets on its pods. */
class AskersByLabels {
  private readonly asked = new Multimap<ObjectKey, AskedLabels>();
  readonly index = new LabelIndex<AskedLabels>(this.asked, ({ labels }) => labels);

  add(key: ObjectKey, labelSets: SelectorSearch['labelSets']): void {
    for (const labels of labelSets) {
      const entry = { key, labels };
      this.asked.add(key, entry);
      this.index.add(entry);
    }
  }

  delete(key: ObjectKey): void {
    for (const entry of this.asked.get(key)) {
      this.asked.delete(key, entry);
      this.index.delete(entry);
    }
  }
}
