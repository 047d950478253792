import type { ClusterView } from '../engine/contract/behaviour.js';
import {
  ABSENT,
  answersIn,
  found,
  unknown,
  unlisted,
  type Listing,
  type Lookup,
  type Query,
} from '../engine/contract/view.js';
import { notManagedMessage } from '../engine/policies/kind-checks.js';
import type { PolicySet } from '../engine/policies/policy-set.js';
import { isWatched, needsOnlyMetadata } from '../engine/policies/registry.js';
import { Interner } from '../kube/interner.js';
import { InputError } from '../model/errors.js';
import { keyOf, keyOfObject, type ObjectKey, type ObjectRef } from '../model/keys.js';
import { customKindsAmong, kindId, kindOf, type KindId, type KindInfo } from '../model/kinds.js';
import { memoized } from '../model/multimap.js';
import type { KubeObject } from '../model/objects.js';
import type { Settings } from '../model/settings.js';
import { ObjectStore } from '../model/store.js';
import type { Catalog } from './catalog.js';
import { MAX_SEPARATE_READS, type ClusterReader } from './cluster-reader.js';
import { compact } from './compact.js';
import { FetchingView } from './fetching-view.js';
import { liveQuestion, narrowed, selectorsOf } from './live-reader.js';

export interface RemoteViewOptions {
  readonly reader: ClusterReader;
  readonly catalog: Catalog;
  readonly settings: Settings;
  readonly policies: PolicySet;
}

/**
 * A cluster as a command sees it: with the user's own rights, and each thing read once, when a plan asks for it. A
 * refusal is an unknown answer, and any other failure rejects the run.
 */
export class RemoteView extends FetchingView implements ClusterView {
  readonly settings: Settings;
  policies: PolicySet;
  private readonly objects = new Map<ObjectKey, Lookup>();
  /** The objects that were found or put, indexed for queries. */
  private readonly stores = new Map<KindId, ObjectStore>();
  /** By kind and namespace. False for one that the user may not list. */
  private readonly collections = new Map<string, boolean>();
  private readonly listings = new Map<string, Listing>();
  private readonly spokenFor = new Map<Query['speaksForAll'], Listing>();
  /** Plans may run side by side, and those that ask the same question share one read. */
  private readonly underWay = new Map<string, Promise<unknown>>();
  private readonly separateReads = new Map<KindId, number>();
  /** Each resolves with whether the kind could be listed in every namespace. */
  private readonly wholeLists = new Map<KindId, Promise<boolean>>();
  private readonly interner = new Interner();
  private readonly compact = (object: KubeObject): KubeObject => compact(object, this.interner);

  constructor(private readonly options: RemoteViewOptions) {
    super();
    this.settings = options.settings;
    this.policies = options.policies;
  }

  /** Makes later plans see this object in place of the stored one. */
  put(object: KubeObject): void {
    this.objects.set(keyOfObject(object), found(object));
    this.storeOf(kindOf(object)).set(object);
  }

  remove(object: KubeObject): void {
    this.objects.set(keyOfObject(object), ABSENT);
    this.storeOf(kindOf(object)).delete(object.metadata.namespace, object.metadata.name ?? '');
  }

  /** The kinds that the cluster serves. */
  get kinds(): KindInfo[] {
    return [...this.options.catalog.values()];
  }

  /** Lists a kind in one namespace or in all, so that no plan has to ask. Undefined if the user may not. */
  async list(resource: KindInfo, namespace: string | undefined): Promise<KubeObject[] | undefined> {
    const kind = kindId(resource.group, resource.kind);
    const metadataOnly = needsOnlyMetadata(this.policies.behaviours, kind);
    const listed = await this.options.reader.collect({ resource, namespace }, this.compact, { metadataOnly });
    if (listed === undefined) this.collections.set(collectionOf(kind, namespace), false);
    else this.addListed(kind, [namespace], listed);
    return listed;
  }

  /** Takes all of a kind's objects in these namespaces, where undefined stands for every namespace. */
  addListed(kind: KindId, namespaces: readonly (string | undefined)[], objects: readonly KubeObject[]): void {
    for (const object of objects) if (!this.objects.has(keyOfObject(object))) this.put(object);
    for (const namespace of namespaces) this.collections.set(collectionOf(kind, namespace), true);
  }

  customKinds(): KindId[] {
    return customKindsAmong(this.kinds);
  }

  kind(kind: KindId): KindInfo | undefined {
    return this.options.catalog.get(kind);
  }

  get(ref: ObjectRef): Lookup {
    const info = this.kind(ref.kind);
    const isVisible = info === undefined || isWatched(this.policies.behaviours, ref.kind, info);
    return isVisible ? this.getLive(ref) : unknown(notManagedMessage(ref.kind, info), true);
  }

  getLive({ kind, namespace, name }: ObjectRef): Lookup {
    const info = this.kind(kind);
    if (info === undefined) return unknown(`${kind} is not installed`, true);
    const ref = { kind, namespace: info.namespaced ? namespace : undefined, name };
    const key = keyOf(ref);
    const known = this.objects.get(key) ?? (this.isListed(kind, ref.namespace) ? ABSENT : undefined);
    if (known !== undefined) return known;
    this.readLater(key, info, async () => {
      const lookup = await this.read(ref, info);
      if (this.objects.has(key)) return;
      if (lookup.state === 'found') this.put(lookup.object);
      this.objects.set(key, lookup);
    });
    return unknown(`${kind}/${name} has not been read yet`);
  }

  find(query: Query): Listing {
    const { kind, namespace } = query;
    const info = this.kind(kind);
    if (query.live && info !== undefined) return this.findLive(query, info);
    const collection = collectionOf(kind, namespace);
    if (this.isListed(kind, namespace)) return { state: 'found', objects: answersIn(this.storeOf(kind), query) };
    if (info !== undefined && !this.collections.has(collection))
      this.readLater(`list ${collection}`, info, () => this.list(info, namespace));
    return unlisted(kind);
  }

  private findLive(query: Query, info: KindInfo): Listing {
    const shared = this.spokenFor.get(query.speaksForAll);
    if (shared !== undefined) return shared;
    const question = liveQuestion(query);
    const known = this.listings.get(question);
    if (known !== undefined) return narrowed(known, query);
    this.fetchLater(question, async () => {
      const target = { resource: info, namespace: query.namespace };
      const objects = await this.options.reader.list(target, { query: selectorsOf(query) });
      const listing: Listing = objects ? { state: 'found', objects } : unlisted(query.kind);
      this.listings.set(question, listing);
      if (query.speaksForAll && objects?.some(query.speaksForAll)) this.spokenFor.set(query.speaksForAll, listing);
    });
    return unlisted(query.kind);
  }

  permits(): boolean {
    return true;
  }

  /** Answers a question about some of a kind's objects with `read`, or after many of those with one list of them all. */
  private readLater(question: string, resource: KindInfo, read: () => Promise<unknown>): void {
    const kind = kindId(resource.group, resource.kind);
    const answer = async (): Promise<void> => {
      const count = (this.separateReads.get(kind) ?? 0) + 1;
      this.separateReads.set(kind, count);
      const isListed =
        count > MAX_SEPARATE_READS && (await memoized(this.wholeLists, kind, () => this.tryAll(resource)));
      if (!isListed) await read();
    };
    this.fetchLater(question, () =>
      memoized(this.underWay, question, () => answer().finally(() => this.underWay.delete(question))),
    );
  }

  private async tryAll(resource: KindInfo): Promise<boolean> {
    const kind = kindId(resource.group, resource.kind);
    const metadataOnly = needsOnlyMetadata(this.policies.behaviours, kind);
    const listed = await this.options.reader.tryEverywhere(resource, this.compact, { metadataOnly });
    if (listed !== undefined) this.addListed(kind, [undefined], listed);
    return listed !== undefined;
  }

  private async read({ kind, namespace, name }: ObjectRef, resource: KindInfo): Promise<Lookup> {
    try {
      const metadataOnly = needsOnlyMetadata(this.policies.behaviours, kind);
      return await this.options.reader.get({ resource, namespace, name }, { metadataOnly });
    } catch (error) {
      // No object can have that name.
      if (error instanceof InputError) return ABSENT;
      throw error;
    }
  }

  private isListed(kind: KindId, namespace: string | undefined): boolean {
    return [undefined, namespace].some((scope) => this.collections.get(collectionOf(kind, scope)));
  }

  private storeOf(kind: KindId): ObjectStore {
    const store = this.stores.get(kind) ?? new ObjectStore();
    this.stores.set(kind, store);
    return store;
  }
}

function collectionOf(kind: KindId, namespace: string | undefined): string {
  return `${kind}/${namespace ?? ''}/`;
}
