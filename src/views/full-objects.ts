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
  /** Makes the read when the rate allows. */
  read(question: string, read: FullRead): Promise<Lookup>;
}

export interface FullRead {
  /** Whether another plan has just made this read, so that it costs no request. */
  readonly isShared: () => boolean;
  /** Called before `start` if the read had to wait. */
  readonly onWait: () => void;
  readonly start: () => Promise<Lookup>;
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

/**
 * Every workload of a namespace searches the same bulky objects, and would read each of them again. This holds the
 * latest of those reads, up to the weight of one query. A question names a version, so no answer goes out of date.
 */
export class SearchedInFull {
  private readonly answers = new Map<string, { readonly answer: Lookup; readonly weight: number }>();
  private weight = 0;

  get(question: string): Lookup | undefined {
    return this.answers.get(question)?.answer;
  }

  /** `cached` is the object of which `answer` is the whole. */
  add(question: string, cached: KubeObject, answer: Lookup): void {
    const weight = bulkOf(cached)?.weight ?? Infinity;
    if (answer.state !== 'found' || weight > MAX_WEIGHT_OF_A_QUERY || this.answers.has(question)) return;
    // A later version may be heavier than the cached one.
    if (answer.object.metadata.resourceVersion !== cached.metadata.resourceVersion) return;
    this.answers.set(question, { answer, weight });
    this.weight += weight;
    for (const [oldest, entry] of this.answers) {
      if (this.weight <= MAX_WEIGHT_OF_A_QUERY) break;
      this.answers.delete(oldest);
      this.weight -= entry.weight;
    }
  }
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
