/**
 * A local copy of one collection. It lags the server, and until it has synced, an object that it lacks may well
 * exist. Stored objects are shared, so nobody may change them.
 */
import type { Logger } from 'pino';
import { own, withKey } from '../model/json.js';
import { LAST_APPLIED_ANNOTATION } from '../model/names.js';
import type { KubeObject } from '../model/objects.js';
import type { ApiError } from './errors.js';
import { ObjectStore } from '../model/store.js';
import { describeResource } from './target.js';
import { Watcher, type WatchOptions } from './watch.js';

export interface CacheOptions extends WatchOptions {
  /** Turns a raw object into what is stored. It must keep the name, namespace, UID and resourceVersion. */
  readonly trim?: (object: KubeObject, before: KubeObject | undefined) => KubeObject;
  /** Whether an index function can read this stored object. One that it cannot is in no index: see `unindexed`. */
  readonly isIndexable?: (object: KubeObject) => boolean;
  /** Called once the cache holds the change, also during the first list. */
  readonly onChange?: (before: KubeObject | undefined, after: KubeObject | undefined) => void;
  /** Called when `synced` or `error` changes. */
  readonly onState?: () => void;
  readonly log: Logger;
}

/** The default trim. Both fields are large, and the last-applied configuration can hold a Secret's data. */
export function dropBookkeeping(object: KubeObject): KubeObject {
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- `delete` would leave a larger, slower object
  const { managedFields, ...metadata } = object.metadata;
  if (own(metadata.annotations, LAST_APPLIED_ANNOTATION) !== undefined) {
    metadata.annotations = withKey(metadata.annotations, LAST_APPLIED_ANNOTATION, undefined);
  }
  return { ...object, metadata };
}

export class ObjectCache {
  private readonly store = new ObjectStore();
  private readonly unindexable = new ObjectStore();
  private readonly watcher: Watcher;
  private readonly stopping = new AbortController();
  private started = false;
  private listed = false;
  private state: { readonly synced: boolean; readonly error?: ApiError } = { synced: false };

  constructor(private readonly options: CacheOptions) {
    this.watcher = new Watcher(options, {
      replace: (pages) => this.replace(pages),
      put: (object) => this.put(object),
      remove: (object) => this.remove(object),
      report: (error) => this.report(error),
    });
  }

  /** Whether a full list has been stored. It stays true through later failures. */
  get synced(): boolean {
    return this.state.synced;
  }

  /** The last failure to list or watch, until the cache recovers. */
  get error(): ApiError | undefined {
    return this.state.error;
  }

  /** When the server last sent data, in milliseconds since the epoch; 0 if it never has. */
  get lastContactAt(): number {
    return this.watcher.lastContactAt;
  }

  get size(): number {
    return this.store.size + this.unindexable.size;
  }

  start(): void {
    if (this.started) return;
    this.started = true;
    void this.watcher.run(this.stopping.signal);
  }

  /** Final. No callback is called afterwards, and the contents stay readable. */
  stop(): void {
    this.stopping.abort();
  }

  /** Cuts a backoff short. */
  retryNow(): void {
    this.watcher.retryNow();
  }

  get(namespace: string | undefined, name: string): KubeObject | undefined {
    return this.store.get(this.scope(namespace), name) ?? this.unindexable.get(this.scope(namespace), name);
  }

  /** In all namespaces when none is given. A live view, which can be iterated more than once. */
  list(namespace?: string): Iterable<KubeObject> {
    return { [Symbol.iterator]: () => this.objectsIn(this.scope(namespace)) };
  }

  /** The objects that a search can find. Read what it returns before the next `await`. */
  readonly indexed: Pick<ObjectStore, 'get' | 'candidates'> = {
    get: (namespace, name) => this.store.get(this.scope(namespace), name),
    candidates: (namespace, search) => this.store.candidates(this.scope(namespace), search),
  };

  /** The other objects. Whoever searches must test each of these too. */
  unindexed(namespace: string | undefined): Iterable<KubeObject> {
    return this.unindexable.list(this.scope(namespace));
  }

  private scope(namespace: string | undefined): string | undefined {
    return this.options.resource.namespaced ? namespace : undefined;
  }

  private *objectsIn(namespace: string | undefined): Generator<KubeObject> {
    yield* this.store.list(namespace);
    yield* this.unindexable.list(namespace);
  }

  private async replace(pages: AsyncIterable<KubeObject[]>): Promise<void> {
    const unseen = new Set(this.list());
    for await (const page of pages) {
      for (const object of page) {
        const stored = this.get(object.metadata.namespace, object.metadata.name ?? '');
        if (stored !== undefined) unseen.delete(stored);
        this.put(object);
      }
      // A page that is still held while the next one is awaited moves to V8's old heap, which is costly to collect.
      page.length = 0;
    }
    for (const object of unseen) this.remove(object);
    this.listed = true;
  }

  private put(raw: KubeObject): void {
    const { namespace, name = '', uid, resourceVersion } = raw.metadata;
    let before = this.get(namespace, name);
    if (before !== undefined && before.metadata.uid !== uid) {
      this.remove(before);
      before = undefined;
    }
    if (resourceVersion !== undefined && before?.metadata.resourceVersion === resourceVersion) return;
    const after = this.guarded(() => this.options.trim?.(raw, before)) ?? dropBookkeeping(raw);
    const isIndexable = this.options.isIndexable?.(after) ?? true;
    (isIndexable ? this.unindexable : this.store).delete(namespace, name);
    (isIndexable ? this.store : this.unindexable).set(after);
    this.guarded(() => this.options.onChange?.(before, after));
  }

  private remove({ metadata: { namespace, name = '' } }: KubeObject): void {
    const before = this.store.delete(namespace, name) ?? this.unindexable.delete(namespace, name);
    if (before !== undefined) this.guarded(() => this.options.onChange?.(before, undefined));
  }

  private report(error: ApiError | undefined): void {
    const previous = this.state;
    const sameError = previous.error?.status === error?.status && previous.error?.message === error?.message;
    if (sameError && previous.synced === this.listed) return;
    this.state = { synced: this.listed, error };

    const { log } = this.options;
    const resource = describeResource(this.options.resource);
    if (error !== undefined) log.warn({ resource, status: error.status, error: error.message }, 'cannot list or watch');
    else if (previous.error !== undefined) log.info({ resource, objects: this.size }, 'cache recovered');
    else log.debug({ resource, objects: this.size }, 'cache synced');
    this.guarded(() => this.options.onState?.());
  }

  /** One object that trips up a callback must not stall the whole collection. */
  private guarded<T>(callback: () => T): T | undefined {
    if (this.stopping.signal.aborted) return undefined;
    try {
      return callback();
    } catch (error) {
      const { log, resource } = this.options;
      log.error({ resource: describeResource(resource), err: error }, 'cache callback failed');
      return undefined;
    }
  }
}
