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
import { unlessOmitted } from '../model/omitted.js';
import type { Settings } from '../model/settings.js';
import { bulkOf } from './bulk.js';
import { FetchingView } from './fetching-view.js';
import { areTooManyToRead, tooManyToRead, widened, type Pacer } from './full-objects.js';
import { OMITTED, type CachedObject } from './large-values.js';
import { liveQuestion, narrowed, questionInFull, type LiveReader, type Requester } from './live-reader.js';
import { isLoading, type ClusterState } from './state.js';

export interface ViewOptions {
  /** At admission. */
  readonly requester?: Requester;
  /** For all live reads together. What has not been answered by then is unknown. */
  readonly deadlineMs?: number;
  /** When set, no cache is trusted: `get` too asks the API server, in a read that began after this moment. */
  readonly confirmSince?: number;
  readonly pacer?: Pacer;
  /** Our own writes that the caches have not seen yet. */
  readonly recent?: {
    get(key: ObjectKey): Lookup | undefined;
    startingWith(prefix: string): Iterable<[ObjectKey, Lookup]>;
  };
}

const NO_OPTIONS: ViewOptions = {};

/** The view for one plan. It answers from the caches, notes what else was asked for, and fetches that between rounds. */
export class CachedView extends FetchingView implements ClusterView {
  readonly settings: Settings;
  /** What the present round has read. A change to any of it calls for a new plan. */
  reads: Set<ObjectKey> | undefined;
  private asked: Query[] = [];
  private hasGivenBulk = false;
  /** Whether it has asked a cache whose first list is under way. */
  awaitsList = false;
  private fetched: Map<string, Lookup | Listing | boolean> | undefined;

  constructor(
    private readonly state: ClusterState,
    private readonly live: LiveReader,
    private options: ViewOptions = NO_OPTIONS,
  ) {
    super(options.deadlineMs);
    this.settings = state.settings;
  }

  protected override beginRound(): void {
    this.reads = undefined;
    this.asked = [];
    this.awaitsList = false;
  }

  /** The reconciler keeps a plan's queries, which can refer to this view, so the view lets go of all else. */
  protected override endRun(): void {
    this.beginRound();
    this.fetched = undefined;
    this.options = NO_OPTIONS;
  }

  /** What the present round has searched for. */
  get queries(): Query[] {
    return this.hasGivenBulk ? this.asked.map(widened) : this.asked;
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

  /** Reads the object in full, once the plan has asked for something that the cache left out of it. */
  private completed(lookup: Lookup): Lookup {
    if (lookup.state !== 'found') return lookup;
    this.hasGivenBulk ||= bulkOf(lookup.object) !== undefined;
    return this.isNeededInFull(lookup.object) ? this.inFull(lookup.object) : lookup;
  }

  private isNeededInFull(object: CachedObject): boolean {
    return object[OMITTED]?.some((placeholder) => this.needed?.has(placeholder)) === true;
  }

  private inFull(cached: KubeObject, isSearched = false): Lookup {
    const {
      live,
      options: { pacer },
    } = this;
    const [ref, version] = [refOf(cached), cached.metadata.resourceVersion];
    const info = this.state.kind(ref.kind);
    if (info === undefined) return this.notInstalled(ref);
    const question = questionInFull(ref, version);
    const start = async (): Promise<Lookup> => {
      const answer = await live.readInFull(ref, info, version);
      if (isSearched) live.searched.add(question, cached, answer);
      return answer;
    };
    const isShared = (): boolean => live.hasInFull(ref, version);
    // An owner that existed before a long wait may be gone after it, so the plan asks all of its questions again.
    const onWait = (): void => this.fetched?.clear();
    const paced = (): Promise<Lookup> => pacer?.read(question, { isShared, onWait, start }) ?? start();
    const meanwhile: Lookup = unknown(`${ref.kind}/${ref.name} could not be read in time`);
    return pacer?.answerTo(question) ?? this.ask<Lookup>(question, meanwhile, paced);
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
      this.asked.push(query);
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
    this.asked.push(query);
    return this.findCached(query, cache);
  }

  /** A bulky object that the query cannot test may be an answer, so it is read in full, or else the answer is unknown. */
  private findCached(query: Query, cache: ObjectCache): Listing {
    const { kind, namespace } = query;
    const written = new Map(this.options.recent?.startingWith(`${kind}/${namespace}/`));
    const objects: KubeObject[] = [];
    const toRead: KubeObject[] = [];
    const add = (answer: KubeObject): number => (this.isNeededInFull(answer) ? toRead : objects).push(answer);
    const consider = (object: KubeObject): boolean => {
      const isAnswer = bulkOf(object) ? unlessOmitted(() => answers(query, object)) : answers(query, object);
      if (isAnswer === false) return false;
      this.hasGivenBulk ||= bulkOf(object) !== undefined;
      if (isAnswer) add(object);
      else toRead.push(object);
      return true;
    };
    const isCurrent = (object: KubeObject): boolean => written.size === 0 || !written.has(keyOfObject(object));

    answersIn(cache.indexed, query).filter(isCurrent).forEach(add);
    for (const [key, lookup] of written) if (lookup.state === 'found' && consider(lookup.object)) this.noteRead(key);
    for (const object of cache.unindexed(namespace)) {
      if (objects.length >= (query.limit ?? Infinity)) break;
      if (isCurrent(object) && consider(object) && areTooManyToRead(toRead)) return tooManyToRead(kind);
    }

    const lookups = toRead.map((object) => this.inFull(object, true));
    for (const lookup of lookups)
      if (lookup.state === 'found' && answers(query, lookup.object)) objects.push(lookup.object);
    return lookups.find((lookup) => lookup.state === 'unknown') ?? { state: 'found', objects };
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
