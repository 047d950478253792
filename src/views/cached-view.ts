import {
  ABSENT,
  answers,
  found,
  unknown,
  type Access,
  type ClusterView,
  type KindInfo,
  type Lookup,
  type ObjectRef,
  type Query,
  type Settings,
} from '../engine/contract/view.js';
import { notManagedMessage } from '../engine/policies/kind-checks.js';
import type { PolicySet } from '../engine/policies/policy-set.js';
import type { ObjectCache } from '../kube/cache.js';
import { keyOf, refOf, type ObjectKey } from '../model/keys.js';
import type { KindId } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import { requirementsOf } from '../model/selector.js';
import type { LiveReader, Requester } from './live-reader.js';
import { isLoading, type ClusterState } from './state.js';

export interface ViewOptions {
  /** At admission. */
  readonly requester?: Requester;
  /** For all live reads together. What has not been answered by then is unknown. */
  readonly deadlineMs?: number;
  /** Trust no cache: `get` too asks the API server, in a read that began after this moment. */
  readonly confirmSince?: number;
  /** Our own writes that the caches have not seen yet. */
  readonly recent?: {
    get(key: ObjectKey): Lookup | undefined;
    startingWith(prefix: string): Iterable<[ObjectKey, Lookup]>;
  };
}

/** Each round follows one more link of a chain of owners. */
const MAX_ROUNDS = 16;

/** The view for one plan. It answers from the caches, notes what else was asked for, and fetches that between rounds. */
export class CachedView implements ClusterView {
  readonly settings: Settings;
  /** What the last round read. A change to any of it calls for a new plan. */
  readonly reads = new Set<ObjectKey>();
  readonly queries: Query[] = [];
  private fetched: Map<string, Lookup | boolean> | undefined;
  private readonly unanswered: (() => Promise<unknown>)[] = [];
  private expired = false;

  constructor(
    private readonly state: ClusterState,
    private readonly live: LiveReader,
    private readonly options: ViewOptions = {},
  ) {
    this.settings = state.settings;
  }

  /** Runs `plan` until it asks for nothing new. `conclude` follows its last round with no event in between. */
  async run<T>(plan: (view: ClusterView) => T, conclude?: (result: T) => void): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    let deadline: Promise<void> | undefined;
    try {
      for (let round = 1; ; round++) {
        const result = plan(this);
        if (this.unanswered.length === 0 || this.expired || round === MAX_ROUNDS) {
          conclude?.(result);
          return result;
        }
        this.reads.clear();
        this.queries.length = 0;
        deadline ??= new Promise((resolve) => {
          const { deadlineMs } = this.options;
          if (deadlineMs !== undefined) timer = setTimeout(resolve, deadlineMs);
        }).then(() => void (this.expired = true));
        await Promise.race([Promise.all(this.unanswered.splice(0).map((fetch) => fetch())), deadline]);
      }
    } finally {
      clearTimeout(timer);
    }
  }

  get policies(): PolicySet {
    return this.state.policies.current;
  }

  kind(kind: KindId): KindInfo | undefined {
    return this.state.kind(kind);
  }

  get(ref: ObjectRef): Lookup {
    const { kind, namespace, name } = ref;
    const info = this.state.kind(kind);
    if (info === undefined) return this.notInstalled(ref);
    const cache = this.state.cache(kind);
    if (cache === undefined && !info.managed) return unknown(notManagedMessage(kind, info), true);
    if (this.options.confirmSince !== undefined) return this.fetch(ref, info, this.options.confirmSince);

    // Nothing is planned again at admission, so nothing need be noted.
    const recent = this.options.requester === undefined ? this.options.recent?.get(this.note(ref, info)) : undefined;
    if (recent !== undefined) return recent;
    if (cache?.synced !== true) return unknown(`${kind} objects could not be listed yet`);
    const object = cache.get(namespace, name);
    return object === undefined && cache.error ? unknown(cache.error.message) : found(object);
  }

  getLive(ref: ObjectRef): Lookup {
    const info = this.state.kind(ref.kind);
    if (info === undefined) return this.notInstalled(ref);
    const cache = this.state.cache(ref.kind);
    // The reconciler can wait for a list, rather than read its objects one by one.
    if (this.options.requester === undefined && cache && isLoading(cache))
      return unknown(`${ref.kind} objects could not be listed yet`);
    return this.fetch(ref, info, undefined);
  }

  find(query: Query): KubeObject[] | undefined {
    const cache = this.state.cache(query.kind);
    if (cache?.synced !== true || cache.error !== undefined) return undefined;
    this.queries.push(query);
    const result: KubeObject[] = [];
    for (const object of candidatesFor(query, cache)) if (answers(query, object)) result.push(object);
    return this.withRecentWrites(query, result);
  }

  private withRecentWrites(query: Query, cached: KubeObject[]): KubeObject[] {
    const written = new Map(this.options.recent?.startingWith(`${query.kind}/${query.namespace}/`));
    if (written.size === 0) return cached;
    const result = cached.filter((object) => !written.has(keyOf(refOf(object))));
    for (const [key, lookup] of written) {
      if (lookup.state !== 'found' || !answers(query, lookup.object)) continue;
      this.reads.add(key);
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
    const { kind } = ref;
    this.reads.add(keyOf(ref));
    return this.state.knowsKinds
      ? unknown(`${kind} is not installed`, true)
      : unknown('the API could not be discovered yet');
  }

  private note(ref: ObjectRef, info: KindInfo): ObjectKey {
    const key = keyOf(info.namespaced ? ref : { ...ref, namespace: undefined });
    this.reads.add(key);
    return key;
  }

  private fetch(ref: ObjectRef, info: KindInfo, since: number | undefined): Lookup {
    if (info.namespaced && ref.namespace === undefined) return ABSENT;
    const question = `${since === undefined ? 'now' : 'since'} ${this.note(ref, info)}`;
    const meanwhile: Lookup = unknown(`${ref.kind}/${ref.name} could not be read in time`);
    return this.ask<Lookup>(question, meanwhile, () => this.live.read(ref, info, since));
  }

  private ask<Answer extends Lookup | boolean>(
    question: string,
    meanwhile: Answer,
    fetch: () => Promise<Answer>,
  ): Answer {
    const fetched = (this.fetched ??= new Map<string, Lookup | boolean>());
    if (!fetched.has(question)) {
      fetched.set(question, meanwhile);
      this.unanswered.push(async () => fetched.set(question, await fetch()));
    }
    return fetched.get(question) as Answer;
  }
}

/** The smallest set that an index can offer for the query's selector. */
function candidatesFor({ namespace, selector }: Query, cache: ObjectCache): Iterable<KubeObject> {
  const indexed = requirementsOf(selector ?? {}).flatMap(({ key, operator, values }) =>
    operator === 'In' && values?.length === 1 ? [cache.withLabel(namespace, key, values[0] ?? '')] : [],
  );
  return indexed.sort((a, b) => a.size - b.size)[0] ?? cache.list(namespace);
}
