/** Answers queries through indexes, so that a plan does not cost as much as its namespace holds. */
import type { Behaviour } from '../engine/contract/behaviour.js';
import { answers, type Query } from '../engine/contract/view.js';
import { watchesOf } from '../engine/policies/registry.js';
import type { KubeObject } from '../model/objects.js';
import { requirementsOf, type LabelSelector } from '../model/selector.js';
import type { ObjectStore } from '../model/store.js';

type Indexed = Pick<ObjectStore, 'countIn' | 'indexed' | 'withLabel'> & {
  list(namespace?: string): Iterable<KubeObject>;
};

/** Each label that is looked up gets an index, which takes memory. Testing this many objects is cheaper than another. */
const SMALL_ENOUGH = 50;

/** The smallest set that an index can offer for the query's selector. */
export function candidatesFor(query: Query, cache: Indexed, behaviours: readonly Behaviour[]): Iterable<KubeObject> {
  const { kind, namespace, selector, index } = query;
  if (index?.onlyIfCrowded && cache.countIn(namespace) <= SMALL_ENOUGH) return cache.list(namespace);
  const declared =
    index && watchesOf(behaviours, kind).find(({ indexes }) => indexes?.[index.name])?.indexes?.[index.name];
  if (declared) {
    const sets = index.values.map((value) => cache.indexed(namespace, declared, value));
    return index.underEach ? (sets.sort((a, b) => a.size - b.size)[0] ?? []) : new Set(sets.flatMap((set) => [...set]));
  }
  return candidatesByLabel(selector ?? {}, namespace, cache);
}

function candidatesByLabel(selector: LabelSelector, namespace: string, cache: Indexed): Iterable<KubeObject> {
  let smallest: ReadonlySet<KubeObject> | undefined;
  for (const { key, operator, values } of requirementsOf(selector)) {
    if (operator !== 'In' || values?.length !== 1) continue;
    const objects = cache.withLabel(namespace, key, values[0] ?? '');
    if (objects.size < (smallest?.size ?? Infinity)) smallest = objects;
    if (objects.size <= SMALL_ENOUGH) break;
  }
  return smallest ?? cache.list(namespace);
}

export function answersIn(store: Indexed, query: Query, behaviours: readonly Behaviour[]): KubeObject[] {
  const objects: KubeObject[] = [];
  for (const object of candidatesFor(query, store, behaviours)) {
    if (answers(query, object) && objects.push(object) === query.limit) break;
  }
  return objects;
}
