import type { KindId } from '../../model/kinds.js';
import type { ApiResource, KubeObject } from '../../model/objects.js';
import { selects } from '../../model/selector.js';
import type { LabelSelector } from '../policies/fields.js';
import type { PolicySet } from '../policies/policy-set.js';

export interface Settings {
  /** Objects in these namespaces are never edited or refused. */
  readonly excludedNamespaces: ReadonlySet<string>;
  /** In order: a node's pool is the first of these that it has. */
  readonly poolLabels: readonly string[];
  /** Reserved node labels that policies may add: keys, or `domain/*`. */
  readonly allowedNodeLabels: readonly string[];
}

export interface KindInfo extends ApiResource {
  /** Whether Chaperone watches and edits this kind. */
  readonly managed: boolean;
  /** For a custom kind that is given: what its CRD says. */
  readonly definition?: KindDefinition;
}

export interface KindDefinition {
  readonly scale?: { readonly replicasPath: readonly string[]; readonly selectorPath?: readonly string[] };
  /** The OpenAPI schema of each version. */
  readonly schemas: ReadonlyMap<string, unknown>;
}

/** Unknown is not absent: nothing is removed on its account. It is `lasting` when asking again will not help. */
export type Unknown = { readonly state: 'unknown'; readonly why: string; readonly lasting: boolean };
export type Lookup = { readonly state: 'found'; readonly object: KubeObject } | { readonly state: 'absent' } | Unknown;

export const ABSENT: Lookup = { state: 'absent' };

export function found(object: KubeObject | undefined): Lookup {
  return object === undefined ? ABSENT : { state: 'found', object };
}

export function unknown(why: string, lasting = false): Unknown {
  return { state: 'unknown', why, lasting };
}

/** The namespace is ignored for a cluster-scoped kind. */
export interface ObjectRef {
  readonly kind: KindId;
  readonly namespace?: string | undefined;
  readonly name: string;
}

export interface Query {
  readonly kind: KindId;
  readonly namespace: string;
  readonly selector?: LabelSelector;
  /** Keep it narrow: the asker is planned again whenever an object that passes it changes. */
  readonly where?: (object: KubeObject) => boolean;
}

/** Whether an object of the query's kind and namespace is among its answers. */
export function answers({ selector, where }: Query, object: KubeObject): boolean {
  return (
    (selector === undefined || selects(selector, object.metadata.labels)) && (where === undefined || where(object))
  );
}

export interface Access {
  readonly verb: string;
  readonly resource: Pick<ApiResource, 'group' | 'plural'>;
  readonly subresource?: string;
  readonly namespace?: string | undefined;
  readonly name?: string;
}

/**
 * What a plan may know besides its object: caches, or files. Every answer is immediate. A view that needs the API
 * server for one says "unknown", and its owner fetches the answer and plans again.
 */
export interface ClusterView {
  readonly settings: Settings;
  readonly policies: PolicySet;
  /** Undefined when the kind is not installed. */
  kind(kind: KindId): KindInfo | undefined;
  /** May lag behind the API server. */
  get(ref: ObjectRef): Lookup;
  /** As the API server has it now. */
  getLive(ref: ObjectRef): Lookup;
  /** Undefined when the view cannot list the kind. */
  find(query: Query): readonly KubeObject[] | undefined;
  /** Whether the author of the write that is being planned has this right. */
  permits(access: Access): boolean;
}

/** For an object that ought to exist, where a miss more likely means that the cache lags. One from a file has any UID. */
export function getExpected(view: ClusterView, ref: ObjectRef, uid?: string): Lookup {
  const isIt = (lookup: Lookup): boolean =>
    lookup.state === 'found' && (uid === undefined || (lookup.object.metadata.uid ?? uid) === uid);
  const cached = view.get(ref);
  if (isIt(cached) || (cached.state === 'unknown' && cached.lasting)) return cached;
  const live = view.getLive(ref);
  return live.state === 'found' && !isIt(live) ? ABSENT : live;
}
