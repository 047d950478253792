/** What a view needs to know when a plan reads a part of an object that the cache left out. */
import { unknown, type Lookup, type Query, type Unknown } from '../engine/contract/view.js';
import type { KindId } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import { unlessOmitted } from '../model/omitted.js';
import { bulkOf, isLight } from './bulk.js';

/** Holds the reconciler's reads to a rate. Admission has none, because a request is waiting for its answer. */
export interface Pacer {
  /** What an earlier plan of the same reconcile has read. */
  answerTo(question: string): Lookup | undefined;
  /** Calls `read` when the rate allows. If that took a wait, it calls `onWait` first. */
  read(question: string, read: () => Promise<Lookup>, onWait: () => void): Promise<Lookup>;
}

/** The bulky objects that one query reads in full are in memory together, so their weight is bounded. */
const MAX_WEIGHT_OF_A_QUERY = 8 * 2 ** 20;
/** Each also costs a request, so a query reads at most 32 of them. */
const MIN_WEIGHT_OF_A_READ = MAX_WEIGHT_OF_A_QUERY / 32;

/** One object can always be read, however heavy it is. */
export function areTooManyToRead(objects: readonly KubeObject[]): boolean {
  const weights = objects.flatMap((object) => bulkOf(object)?.weight ?? []);
  const total = weights.reduce((sum, weight) => sum + Math.max(weight, MIN_WEIGHT_OF_A_READ), 0);
  return weights.length > 1 && total > MAX_WEIGHT_OF_A_QUERY;
}

export function tooManyToRead(kind: KindId): Unknown {
  return unknown(
    `too many ${kind} objects in its namespace have labels, owners or selectors that are too large to cache`,
  );
}

/**
 * The reconciler keeps a plan's queries, and their tests may hold the parts of a bulky object. This returns a query
 * that holds none and has every answer that `query` has, so it can only cause a needless plan.
 */
export function widened({ kind, namespace, name, selector, live }: Query): Query {
  return { kind, namespace, name, live, selector: unlessOmitted(() => isLight(selector)) ? selector : undefined };
}
