import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { Behaviour } from '../engine/contract/behaviour.js';
import type { Activity } from '../engine/contract/declarations.js';
import type { PolicyId, StoredPolicy } from '../engine/contract/policy.js';
import { isWatched, needsOnlyMetadata, watchesOf } from '../engine/policies/registry.js';
import { ObjectCache } from '../kube/cache.js';
import type { KubeClient } from '../kube/client.js';
import { isTransient } from '../kube/errors.js';
import { Interner } from '../kube/interner.js';
import { builtInResource, kindId, type KindId, type KindInfo } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import type { Settings } from '../model/settings.js';
import { bulkOf, isLight } from './bulk.js';
import { CatalogWatch } from './catalog-watch.js';
import { Deletions } from './deletions.js';
import { PolicyStore } from './policy-store.js';
import { trim, type TrimOptions } from './trim.js';
import { withoutUnreadFields } from './unread-fields.js';

export interface StateOptions {
  readonly client: KubeClient;
  readonly behaviours: readonly Behaviour[];
  readonly settings: Settings;
  /** From `givenResources`. */
  readonly managed: ReadonlySet<string>;
  readonly log: Logger;
}

export interface StateEvents {
  /** Not sent during a cache's first list. */
  object: [kind: KindId, before: KubeObject | undefined, after: KubeObject | undefined];
  policy: [id: PolicyId, before: StoredPolicy | undefined];
  /** A cache has synced, failed, recovered, come or gone. With no kind: that of a policy kind, or the catalog. */
  state: [kind?: KindId];
}

/** Everything that this replica knows of the cluster. */
export class ClusterState extends EventEmitter<StateEvents> {
  readonly settings: Settings;
  readonly behaviours: readonly Behaviour[];
  readonly policies: PolicyStore;
  readonly deletions = new Deletions();
  private readonly kinds: CatalogWatch;
  private readonly watched = new Map<KindId, { readonly info: KindInfo; readonly cache: ObjectCache }>();
  private readonly fields = new Map<KindId, string[][]>();
  private readonly interner = new Interner();
  /** What is asked at each change cannot wait for a read, so it is noted before a bulky object's parts are left out. */
  private readonly notesOnBulky = new WeakMap<
    KubeObject,
    { isActedOn: boolean; outlines: Map<Activity, KubeObject> }
  >();
  private role: 'stopped' | 'follower' | 'leader' = 'stopped';

  constructor(private readonly options: StateOptions) {
    super();
    this.settings = options.settings;
    this.behaviours = options.behaviours;
    this.policies = new PolicyStore({
      ...options,
      deletions: this.deletions,
      onChange: (id, before) => this.emit('policy', id, before),
      onState: () => this.emit('state'),
    });
    this.kinds = new CatalogWatch({ ...options, onChange: (changed) => this.catalogRefreshed(changed) });
  }

  start(): void {
    for (const cache of this.policies.caches.values()) cache.start();
    this.kinds.start();
    this.role = 'follower';
    this.adjustCaches();
  }

  stop(): void {
    for (const cache of this.policies.caches.values()) cache.stop();
    this.kinds.stop();
    this.role = 'stopped';
    this.adjustCaches();
  }

  /** Only the leader holds the caches that only reconciling needs. */
  setLeading(leading: boolean): void {
    if (this.role !== 'stopped') this.role = leading ? 'leader' : 'follower';
    this.adjustCaches();
  }

  /**
   * Policies, namespaces and the built-in kinds that admission reads have been listed. One kind that cannot be read does not hold that back, but a replica that
   * can read no policy at all must not take the place of one that can.
   */
  get ready(): boolean {
    const policies = [...this.policies.caches.values()];
    const unsynced = [...policies, this.cache('Namespace')].filter((cache) => !cache?.synced);
    const failing = unsynced.filter((cache) => isTransient(cache?.error));
    const hasTriedAll = this.kinds.attempted && unsynced.every((cache) => cache?.error !== undefined);
    const isLoadingWorkloads = this.caches().some(([kind, cache]) => this.isReadAtAdmission(kind) && isLoading(cache));
    return hasTriedAll && !isLoadingWorkloads && failing.length <= 1 && policies.some(({ synced }) => synced);
  }

  /** Whether a kind that `kind` does not know is really not installed. */
  get knowsKinds(): boolean {
    return this.kinds.loaded;
  }

  kind(kind: KindId): KindInfo | undefined {
    return this.kinds.catalog.get(kind);
  }

  cache(kind: KindId): ObjectCache | undefined {
    return this.watched.get(kind)?.cache;
  }

  /** Of objects, not of policies. */
  caches(): [KindId, ObjectCache][] {
    return [...this.watched].map(([kind, { cache }]) => [kind, cache]);
  }

  trim(object: KubeObject, info: KindInfo, options?: TrimOptions): KubeObject {
    const kind = kindId(info.group, info.kind);
    const fields =
      this.fields.get(kind) ??
      watchesOf(this.behaviours, kind)
        .flatMap((watch) => watch.fields ?? [])
        .map((field) => field.split('.'));
    this.fields.set(kind, fields);
    const trimmed = trim(object, info, fields, this.interner, options);
    if (bulkOf(trimmed) === undefined) return trimmed;
    const outlines = this.behaviours.flatMap(({ activity }) =>
      activity ? [[activity, activity.outline(object)] as const] : [],
    );
    this.notesOnBulky.set(trimmed, {
      isActedOn: this.isActedOn(object),
      outlines: new Map(outlines.filter(([, outline]) => isLight(outline))),
    });
    return trimmed;
  }

  /** Whether a behaviour is in the middle of acting on the object, as in a surge. */
  isActedOn(object: KubeObject): boolean {
    if (bulkOf(object)) return this.notesOnBulky.get(object)?.isActedOn === true;
    return this.behaviours.some((behaviour) => behaviour.hasActedOn?.(object));
  }

  /** The cached object as the activity can read it. */
  outlineFor(activity: Activity, object: KubeObject): KubeObject {
    return this.notesOnBulky.get(object)?.outlines.get(activity) ?? object;
  }

  private catalogRefreshed(changed: boolean): void {
    if (changed) {
      this.adjustCaches();
      for (const cache of [...this.policies.caches.values(), ...this.caches().map(([, each]) => each)])
        cache.retryNow();
    }
    this.emit('state');
  }

  private shouldWatch(kind: KindId, info: KindInfo | undefined): boolean {
    if (this.role === 'stopped' || info === undefined || !isWatched(this.behaviours, kind, info)) return false;
    // Any policy can select on namespaces, and any custom kind can be a pod's controller.
    if (this.role === 'leader' || kind === 'Namespace' || builtInResource(kind) === undefined) return true;
    return this.isReadAtAdmission(kind);
  }

  private isReadAtAdmission(kind: KindId): boolean {
    return watchesOf(this.behaviours, kind).some(({ atAdmission }) => atAdmission);
  }

  private adjustCaches(): void {
    for (const [kind, { info, cache }] of this.watched) {
      if (this.shouldWatch(kind, this.kind(kind)) && isDeepStrictEqual(info, this.kind(kind))) continue;
      cache.stop();
      this.watched.delete(kind);
      this.emit('state', kind);
    }
    for (const [kind, info] of this.kinds.catalog) {
      if (!this.watched.has(kind) && this.shouldWatch(kind, info)) this.watch(kind, info);
    }
  }

  private watch(kind: KindId, info: KindInfo): void {
    const metadataOnly = needsOnlyMetadata(this.behaviours, kind);
    let last: KubeObject | undefined;
    const cache: ObjectCache = new ObjectCache({
      client: this.options.client,
      log: this.options.log,
      resource: info,
      metadataOnly,
      prune: builtInResource(kind) && ((page) => withoutUnreadFields(page, metadataOnly)),
      // A list gives the pods of one workload in a row, and they have the same labels.
      trim: (object, before) => (last = this.trim(object, info, { alike: before ?? last })),
      isIndexable: (object) => bulkOf(object) === undefined,
      onChange: (before, after) => {
        if (!cache.synced) return;
        if (!metadataOnly) this.deletions.objectChanged(before, after);
        this.emit('object', kind, before, after);
      },
      onState: () => this.emit('state', kind),
    });
    this.watched.set(kind, { info, cache });
    cache.start();
  }
}

/** Its first list has neither finished nor failed. */
export function isLoading(cache: ObjectCache): boolean {
  return !cache.synced && cache.error === undefined;
}
