import type { ClusterView } from '../engine/contract/behaviour.js';
import {
  ABSENT,
  answers,
  answersIn,
  found,
  unknown,
  unlisted,
  type Access,
  type Listing,
  type Lookup,
  type Query,
} from '../engine/contract/view.js';
import { notManagedMessage } from '../engine/policies/kind-checks.js';
import type { PolicySet } from '../engine/policies/policy-set.js';
import type { ObjectCache } from '../kube/cache.js';
import { keyOf, keyOfObject, refOf, type ObjectKey, type ObjectRef } from '../model/keys.js';
import { customKindsAmong, type KindId, type KindInfo } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import type { Settings } from '../model/settings.js';
import { FetchingView } from './fetching-view.js';
import { OMITTED, type CachedObject } from './large-values.js';
import { liveQuestion, narrowed, type LiveReader, type Requester } from './live-reader.js';
import { isLoading, type ClusterState } from './state.js';

export interface ViewOptions {
  /** At admission. */
  readonly requester?: Requester;
  /** For all live reads together. What has not been answered by then is unknown. */
  readonly deadlineMs?: number;
  /** When set, no cache is trusted: `get` too asks the API server, in a read that began after this moment. */
  readonly confirmSince?: number;
  /** Our own writes that the caches have not seen yet. */
  readonly recent?: {
    get(key: ObjectKey): Lookup | undefined;
    startingWith(prefix: string): Iterable<[ObjectKey, Lookup]>;
  };
}

/** The view for one plan. It answers from the caches, notes what else was asked for, and fetches that between rounds. */
export class CachedView extends FetchingView implements ClusterView {
  readonly settings: Settings;
  /** What the present round has read. A change to any of it calls for a new plan. */
  reads: Set<ObjectKey> | undefined;
  queries: Query[] = [];
  /** Whether it has asked a cache whose first list is under way. */
  awaitsList = false;
  private fetched: Map<string, Lookup | Listing | boolean> | undefined;

  constructor(
    private readonly state: ClusterState,
    private readonly live: LiveReader,
    private readonly options: ViewOptions = {},
  ) {
    super(options.deadlineMs);
    this.settings = state.settings;
  }

  protected override beginRound(): void {
    this.reads = undefined;
    this.queries = [];
    this.awaitsList = false;
  }

  /** The reconciler keeps a plan's queries, which can refer to this view, so the view lets go of all else. */
  protected override endRun(): void {
    this.beginRound();
    this.fetched = undefined;
  }

  get policies(): PolicySet {
    return this.state.policies.current;
  }

  customKinds(): KindId[] {
    return customKindsAmong(this.state.caches().map(([kind]) => this.state.kind(kind)));
  }

  kind(kind: KindId): KindInfo | undefined {
    return this.state.kind(kind);
  }

  get(ref: ObjectRef): Lookup {
    return this.completed(this.getTrimmed(ref));
  }

  /** The object to plan. While a value that it needs cannot be read, it is the cached one, and the plan stops there. */
  subject(cached: KubeObject): KubeObject {
    const lookup = this.completed(found(cached));
    return lookup.state === 'found' ? lookup.object : cached;
  }

  /** Reads the object with its large values, once the plan has asked for one of them. */
  private completed(lookup: Lookup): Lookup {
    const { needed } = this;
    if (needed === undefined || lookup.state !== 'found') return lookup;
    const object: CachedObject = lookup.object;
    const ref = refOf(object);
    const info = this.state.kind(ref.kind);
    if (info === undefined || !object[OMITTED]?.some((placeholder) => needed.has(placeholder))) return lookup;
    // If the cache moves on during the read, the answer may be out of date, so each version is a question of its own.
    const { resourceVersion } = object.metadata;
    const question = `all of ${keyOf(ref)} at ${resourceVersion}`;
    const meanwhile: Lookup = unknown(`${ref.kind}/${ref.name} could not be read in time`);
    return this.ask<Lookup>(question, meanwhile, () => this.live.readInFull(ref, info, resourceVersion));
  }

  private getTrimmed(ref: ObjectRef): Lookup {
    const { kind, namespace, name } = ref;
    const info = this.state.kind(kind);
    if (info === undefined) return this.notInstalled(ref);
    const cache = this.state.cache(kind);
    if (cache === undefined && !info.managed) return unknown(notManagedMessage(kind, info), true);
    if (this.options.confirmSince !== undefined) return this.fetch(ref, info, this.options.confirmSince);

    // Nothing is planned again at admission, so nothing need be noted.
    const recent = this.options.requester === undefined ? this.options.recent?.get(this.note(ref, info)) : undefined;
    if (recent !== undefined) return recent;
    this.noteLoading(cache);
    if (cache?.synced !== true) return unknown(`${kind} objects could not be listed yet`);
    const object = cache.get(namespace, name);
    return object === undefined && cache.error ? unknown(cache.error.message) : found(object);
  }

  getLive(ref: ObjectRef): Lookup {
    const info = this.state.kind(ref.kind);
    if (info === undefined) return this.notInstalled(ref);
    const cache = this.state.cache(ref.kind);
    // The reconciler can wait for a list, rather than read its objects one by one.
    if (this.options.requester === undefined && this.noteLoading(cache))
      return unknown(`${ref.kind} objects could not be listed yet`);
    return this.completed(this.fetch(ref, info, undefined));
  }

  find(query: Query): Listing {
    const info = query.live ? this.kind(query.kind) : undefined;
    if (info !== undefined) {
      const shared = this.live.answerForAll(query);
      if (shared !== undefined) return shared;
      this.queries.push(query);
      return narrowed(
        this.ask<Listing>(liveQuestion(query), unlisted(query.kind), () => this.live.list(query, info)),
        query,
      );
    }
    const cache = this.state.cache(query.kind);
    const uncached = query.listIfUncached && cache === undefined ? this.kind(query.kind) : undefined;
    if (uncached !== undefined) {
      const list = (): Promise<Listing> => this.live.listMetadata(query, uncached);
      return narrowed(this.ask(`metadata ${liveQuestion(query)}`, unlisted(query.kind), list), query);
    }
    this.noteLoading(cache);
    if (cache?.synced !== true || cache.error !== undefined) return unlisted(query.kind);
    this.queries.push(query);
    const objects = this.withRecentWrites(query, answersIn(cache, query));
    if (this.needed === undefined) return { state: 'found', objects };
    const lookups = objects.map((object) => this.completed(found(object)));
    const completed = lookups.flatMap((lookup) => (lookup.state === 'found' ? [lookup.object] : []));
    return lookups.find((lookup) => lookup.state === 'unknown') ?? { state: 'found', objects: completed };
  }

  private withRecentWrites(query: Query, cached: KubeObject[]): KubeObject[] {
    const written = new Map(this.options.recent?.startingWith(`${query.kind}/${query.namespace}/`));
    if (written.size === 0) return cached;
    const result = cached.filter((object) => !written.has(keyOfObject(object)));
    for (const [key, lookup] of written) {
      if (lookup.state !== 'found' || !answers(query, lookup.object)) continue;
      this.noteRead(key);
      result.push(lookup.object);
    }
    return result;
  }

  permits(access: Access): boolean {
    const { requester } = this.options;
    if (requester === undefined) return true;
    const { verb, resource, subresource, namespace, name } = access;
    const question = JSON.stringify([verb, resource.group, resource.plural, subresource, namespace, name]);
    return this.ask(question, false, () => this.live.allows(requester, access).catch(() => false));
  }

  private notInstalled(ref: ObjectRef): Lookup {
    this.noteRead(keyOf(ref));
    if (!this.state.knowsKinds) return unknown('the API could not be discovered yet');
    return unknown(`${ref.kind} is not installed`, true);
  }

  private note(ref: ObjectRef, info: KindInfo): ObjectKey {
    const key = keyOf(info.namespaced ? ref : { ...ref, namespace: undefined });
    this.noteRead(key);
    return key;
  }

  private noteLoading(cache: ObjectCache | undefined): boolean {
    const loading = cache !== undefined && isLoading(cache);
    this.awaitsList ||= loading;
    return loading;
  }

  private noteRead(key: ObjectKey): void {
    (this.reads ??= new Set()).add(key);
  }

  private fetch(ref: ObjectRef, info: KindInfo, since: number | undefined): Lookup {
    if (info.namespaced && ref.namespace === undefined) return ABSENT;
    const question = `${since === undefined ? 'now' : 'since'} ${this.note(ref, info)}`;
    const meanwhile: Lookup = unknown(`${ref.kind}/${ref.name} could not be read in time`);
    return this.ask<Lookup>(question, meanwhile, () => this.live.read(ref, info, since));
  }

  private ask<Answer extends Lookup | Listing | boolean>(
    question: string,
    meanwhile: Answer,
    fetch: () => Promise<Answer>,
  ): Answer {
    const fetched = (this.fetched ??= new Map<string, Lookup | Listing | boolean>());
    if (!fetched.has(question)) {
      fetched.set(question, meanwhile);
      this.fetchLater(question, async () => fetched.set(question, await fetch()));
    }
    return fetched.get(question) as Answer;
  }
}
