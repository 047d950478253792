import type { V1SubjectAccessReview } from '@kubernetes/client-node';
import type { WriteRequest } from '../engine/contract/subject.js';
import {
  ABSENT,
  answers,
  found,
  unknown,
  type Access,
  type Listing,
  type Lookup,
  type Query,
} from '../engine/contract/view.js';
import { howToManage } from '../engine/policies/kind-checks.js';
import { needsOnlyMetadata } from '../engine/policies/registry.js';
import type { KubeClient } from '../kube/client.js';
import { isForbidden } from '../kube/errors.js';
import { InputError, messageOf } from '../model/errors.js';
import { keyOf, type ObjectRef } from '../model/keys.js';
import type { KindInfo } from '../model/kinds.js';
import { typed, type ApiResource } from '../model/objects.js';
import { formatSelector } from '../model/selector.js';
import { SearchedInFull } from './full-objects.js';
import { SharedReads } from './shared-reads.js';
import { ClusterState } from './state.js';

export interface Requester extends Pick<WriteRequest, 'username' | 'groups'> {
  readonly uid?: string | undefined;
  readonly extra?: unknown;
}

export const READ_TIMEOUT_MS = 5000;

/** A drainer evicts a node's pods together, and some retry with no pause. Those share a list that is this recent. */
const SHARED_LIST_MS = 1000;

/** How long one object speaks for all. An API server's feature gates change only when it restarts. */
const SPEAKS_FOR_ALL_MS = 600_000;

const ACCESS_REVIEWS: ApiResource = {
  group: 'authorization.k8s.io',
  version: 'v1',
  kind: 'SubjectAccessReview',
  plural: 'subjectaccessreviews',
  namespaced: false,
};

/** Asks the API server itself, for what no cache may answer. */
export class LiveReader {
  readonly searched = new SearchedInFull();
  private readonly shared = new SharedReads<Lookup>();
  private readonly sharedLists = new SharedReads<Listing>();

  private readonly spokenFor = new Map<Query['speaksForAll'], { listing: Listing; until: number }>();

  constructor(
    private readonly client: KubeClient,
    private readonly state: ClusterState,
  ) {}

  /** Never rejects: a failure is an unknown answer. `since` is as `SharedReads` takes it. */
  read(ref: ObjectRef, info: KindInfo, since?: number): Promise<Lookup> {
    return this.shared.read(keyOf(ref), since, () => this.get(ref, info, false));
  }

  /** Like `read`, with large values. Plans that have seen the same version share a read, which cannot be older. */
  readInFull(ref: ObjectRef, info: KindInfo, seenVersion: string | undefined): Promise<Lookup> {
    const question = questionInFull(ref, seenVersion);
    const known = this.searched.get(question);
    return known ? Promise.resolve(known) : this.shared.read(question, 0, () => this.get(ref, info, true));
  }

  /** Whether `readInFull` would share a read, and so cost the API server nothing. */
  hasInFull(ref: ObjectRef, seenVersion: string | undefined): boolean {
    const question = questionInFull(ref, seenVersion);
    return this.shared.has(question) || this.searched.get(question) !== undefined;
  }

  private async get(ref: ObjectRef, info: KindInfo, inFull: boolean): Promise<Lookup> {
    const { kind, namespace, name } = ref;
    try {
      const options = { metadataOnly: needsOnlyMetadata(this.state.behaviours, kind), timeoutMs: READ_TIMEOUT_MS };
      const object = await this.client.get({ resource: info, namespace, name }, options);
      return found(object && this.state.trim(object, info, { inFull }));
    } catch (error) {
      // No object can have that name.
      if (error instanceof InputError) return ABSENT;
      if (!isForbidden(error)) return unknown(`${kind}/${name} could not be read: ${messageOf(error)}`);
      const hint = info.managed ? '' : `; ${howToManage(kind, info)}`;
      return unknown(`Chaperone may not read ${kind}/${name}${hint}`, !info.managed);
    }
  }

  /** Stands in for a cache that this replica does not have, so the answer may lag a little. */
  listMetadata(query: Query, resource: KindInfo): Promise<Listing> {
    const since = performance.now() - SHARED_LIST_MS;
    return this.sharedLists.read(liveQuestion(query), since, () => this.list(query, resource, true));
  }

  /** A recent answer that passed the query's `speaksForAll`, if there is one. */
  answerForAll({ speaksForAll }: Query): Listing | undefined {
    const known = speaksForAll && this.spokenFor.get(speaksForAll);
    return known && performance.now() < known.until ? known.listing : undefined;
  }

  /** Answers a live query. Never rejects: a failure is an unknown answer. */
  async list(query: Query, resource: KindInfo, metadataOnly = false): Promise<Listing> {
    const { namespace, name } = query;
    const options = { metadataOnly, timeoutMs: READ_TIMEOUT_MS };
    try {
      // One object is asked for by itself, which needs only the right to get it.
      const objects =
        name === undefined
          ? await this.client.list({ resource, namespace }, { ...options, query: selectorsOf(query) })
          : [(await this.client.get({ resource, namespace, name }, options)) ?? []].flat();
      const listing: Listing = { state: 'found', objects };
      if (query.speaksForAll && objects.some(query.speaksForAll))
        this.spokenFor.set(query.speaksForAll, { listing, until: performance.now() + SPEAKS_FOR_ALL_MS });
      return listing;
    } catch (error) {
      // No object can have that name.
      if (error instanceof InputError) return { state: 'found', objects: [] };
      return unknown(`${query.kind} objects could not be listed: ${messageOf(error)}`);
    }
  }

  async allows({ username, groups, uid, extra }: Requester, access: Access): Promise<boolean> {
    const { verb, resource, subresource, namespace, name } = access;
    const resourceAttributes = { verb, group: resource.group, resource: resource.plural, subresource, namespace, name };
    const review = {
      apiVersion: 'authorization.k8s.io/v1',
      kind: ACCESS_REVIEWS.kind,
      spec: { user: username, groups, uid, extra, resourceAttributes },
    };
    const answer = await this.client.create({ resource: ACCESS_REVIEWS }, review, { timeoutMs: READ_TIMEOUT_MS });
    return typed<V1SubjectAccessReview>(answer).status?.allowed === true;
  }
}

/** If the cache moves on during a read, the answer may be out of date, so each version is a question of its own. */
export function questionInFull(ref: ObjectRef, seenVersion: string | undefined): string {
  return `all of ${keyOf(ref)} at ${seenVersion}`;
}

/** The parameters with which the API server answers a live query. */
export function selectorsOf({ name, selector, fieldSelector }: Query): Record<string, string> {
  return {
    ...(selector && { labelSelector: formatSelector(selector) }),
    ...(fieldSelector !== undefined && { fieldSelector }),
    // A field selector gives a meaning to these three characters, which some kinds allow in a name.
    ...(name !== undefined && { fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}` }),
  };
}

/** Equal for two live queries that make the same request. */
export function liveQuestion({ kind, namespace, name, selector, fieldSelector }: Query): string {
  return JSON.stringify([kind, namespace, name, selector, fieldSelector]);
}

export function narrowed(listing: Listing, query: Query): Listing {
  return listing.state === 'found'
    ? { ...listing, objects: listing.objects.filter((object) => answers(query, object)) }
    : listing;
}
