import type { ObjectRef } from '../../model/keys.js';
import type { KindId, KindInfo } from '../../model/kinds.js';
import type { ApiResource, KubeObject } from '../../model/objects.js';
import { selects, type LabelSelector } from '../../model/selector.js';
import type { Settings } from '../../model/settings.js';
import { ownLabelsOf, type ObjectStore, type Search } from '../../model/store.js';

/**
 * The answer when something could not be read. It is not the same as absent, and nothing is removed because of it.
 * `lasting` is true if asking again will not help.
 */
export type Unknown = { readonly state: 'unknown'; readonly why: string; readonly lasting: boolean };
export type Lookup = { readonly state: 'found'; readonly object: KubeObject } | { readonly state: 'absent' } | Unknown;

export type Listing = { readonly state: 'found'; readonly objects: readonly KubeObject[] } | Unknown;

export const ABSENT: Lookup = { state: 'absent' };

export function found(object: KubeObject | undefined): Lookup {
  return object === undefined ? ABSENT : { state: 'found', object };
}

export function unlisted(kind: KindId, lasting = false): Unknown {
  return unknown(`${kind} objects could not be listed`, lasting);
}

export function unknown(why: string, lasting = false): Unknown {
  return { state: 'unknown', why, lasting };
}

export interface Query {
  readonly kind: KindId;
  readonly namespace: string;
  readonly selector?: LabelSelector;
  /**
   * Asks the API server for whole objects, status included, by `selector` or `name`. The object whose plan asked is
   * planned again after any change to a result, even to a field that no cache keeps.
   */
  readonly live?: boolean;
  readonly name?: string;
  /** For a live query: spares the API server from sending what `where` would leave out. */
  readonly fieldSelector?: string;
  /**
   * For a live query by name that uses one object to learn a fact about the cluster, such as whether a feature gate is
   * on. Once an object passes this test, later queries with the same test may get it instead of the one they name.
   */
  readonly speaksForAll?: (object: KubeObject) => boolean;
  /**
   * Only the leader caches pods and nodes. With this set, other replicas list their metadata instead of saying unknown.
   */
  readonly listIfUncached?: boolean;
  /** The object whose plan asked is planned again only when an object enters or leaves the results. */
  readonly onlyMembership?: boolean;
  /** What an index should look up in place of `selector`. It only saves time, so it must hold for every result. */
  readonly search?: Search;
  /** This many answers are enough, whichever they are. A view may give more. */
  readonly limit?: number;
  /** Any change to an object that passes this test causes a new plan of the object that asked, so keep it narrow. */
  readonly where?: (object: KubeObject) => boolean;
}

/** Whether an object of the query's kind and namespace is among its answers. */
export function answers({ name, selector, where }: Query, object: KubeObject): boolean {
  if (name !== undefined && object.metadata.name !== name) return false;
  return (
    (selector === undefined || selects(selector, object.metadata.labels)) && (where === undefined || where(object))
  );
}

export function searchOf({ search, selector }: Query): Search | undefined {
  return search ?? (selector && { selector, labelsOf: ownLabelsOf });
}

/** Goes through the store's indexes, so that a plan does not cost as much as its namespace holds. */
export function answersIn(store: Pick<ObjectStore, 'get' | 'candidates'>, query: Query): KubeObject[] {
  const { namespace, name, limit } = query;
  const candidates = name === undefined ? store.candidates(namespace, searchOf(query)) : [store.get(namespace, name)];
  const objects: KubeObject[] = [];
  for (const object of candidates) {
    if (objects.length === limit) break;
    if (object !== undefined && answers(query, object)) objects.push(object);
  }
  return objects;
}

export interface Access {
  readonly verb: string;
  readonly resource: Pick<ApiResource, 'group' | 'plural'>;
  readonly subresource?: string;
  readonly namespace?: string | undefined;
  readonly name?: string;
}

/**
 * What a plan may know besides its object, from caches or files. Every answer is immediate. If one needs the API
 * server, the view says "unknown", and the plan's caller fetches the answer and plans again.
 */
export interface ClusterReader {
  readonly settings: Settings;
  /** Milliseconds since the epoch. A plan has no other clock. */
  readonly now: number;
  /** The managed kinds that are neither built in nor policies. */
  customKinds(): readonly KindId[];
  /** Undefined when the kind is not installed. */
  kind(kind: KindId): KindInfo | undefined;
  /** May lag behind the API server. */
  get(ref: ObjectRef): Lookup;
  /** As the API server has it now. */
  getLive(ref: ObjectRef): Lookup;
  /** May lag, as `get` does. It is unknown when the view cannot list the kind. */
  find(query: Query): Listing;
  /** Whether the author of the write that is being planned has this right. */
  permits(access: Access): boolean;
}
