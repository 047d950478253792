/**
 * How a command reads a cluster: with the user's own rights, in pages that are bounded by bytes. A 403 is not a
 * failure. It makes the answer unknown and records the kind as unread. Any other failure rejects.
 */
import { found, unknown, type Lookup } from '../engine/contract/view.js';
import type { CallOptions, KubeClient } from '../kube/client.js';
import { ApiError, ignoring, isForbidden, restartingIfExpired } from '../kube/errors.js';
import type { PageBounds } from '../kube/page-size.js';
import type { Target } from '../kube/target.js';
import { messageOf } from '../model/errors.js';
import { kindId, resourceName, type KindId } from '../model/kinds.js';
import type { ApiResource, KubeObject } from '../model/objects.js';

/** The calls that a reader makes. It needs no other part of a client. */
export type ReadingClient = Pick<KubeClient, 'get' | 'pages'>;

export type ListOptions = Pick<CallOptions, 'metadataOnly' | 'query' | 'signal'>;

/** What to hold of a listed object, or undefined for nothing. It sees an object again if the list starts again. */
export type Keep<T> = (object: KubeObject) => T | undefined;

/** Called after each page. `total` grows with `listed` where the server does not count the rest. */
export type OnPage = (resource: ApiResource, listed: number, total: number) => void;

/**
 * A command may be far from its cluster, and has no admission requests to answer, so its pages are larger than the
 * server's. The bytes are those of kubectl's 500 objects at 8 KiB each.
 */
const PAGE_BOUNDS: PageBounds = { maxItems: 2000, targetBytes: 4 * 2 ** 20 };

/**
 * After this many requests for one kind, a list of the whole cluster is tried instead. From afar they take about five
 * seconds, which is also what that list takes in a large cluster.
 */
export const MAX_SEPARATE_READS = 100;

export class ClusterReader {
  /** The kinds of which some read was refused. */
  readonly unread = new Map<KindId, ApiResource>();

  constructor(
    private readonly client: ReadingClient,
    private readonly onPage?: OnPage,
  ) {}

  /** The whole objects of one namespace or of all. Undefined if the user may not list them. */
  list(target: Target, options: ListOptions = {}): Promise<KubeObject[] | undefined> {
    return this.collect(target, (object) => object, options);
  }

  /** Like `list`, but it holds only one page at a time, and what `keep` has made of the earlier ones. */
  async collect<T>(target: Target, keep: Keep<T>, options: ListOptions = {}): Promise<T[] | undefined> {
    try {
      return await restartingIfExpired(() => this.collectOnce(target, keep, options));
    } catch (error) {
      this.recordRefusal(target.resource, error);
      return undefined;
    }
  }

  /**
   * Like `collect` in every namespace, for a caller that can also ask for less. So a refusal is not recorded, and any
   * failure gives undefined: one object that cannot be converted, in whatever namespace, fails the whole list.
   */
  tryEverywhere<T>(resource: ApiResource, keep: Keep<T>, options: ListOptions = {}): Promise<T[] | undefined> {
    return new ClusterReader(this.client, this.onPage)
      .collect({ resource }, keep, options)
      .catch(ignoring((error) => error instanceof ApiError));
  }

  /** The objects of these namespaces, in one list. Undefined if they are few, or that list fails. */
  async tryTogether<T>(
    resource: ApiResource,
    namespaces: readonly string[],
    keep: Keep<T>,
    options: ListOptions = {},
  ): Promise<T[] | undefined> {
    if (!resource.namespaced || namespaces.length <= MAX_SEPARATE_READS) return undefined;
    const wanted = new Set<string | undefined>(namespaces);
    return this.tryEverywhere(
      resource,
      (each) => (wanted.has(each.metadata.namespace) ? keep(each) : undefined),
      options,
    );
  }

  /** Like `collect`, for several namespaces or, with none given, for all. Only `unread` tells if some are missing. */
  async collectIn<T>(
    resource: ApiResource,
    namespaces: readonly string[] | undefined,
    keep: Keep<T>,
    options: ListOptions = {},
  ): Promise<T[]> {
    const together = await this.tryTogether(resource, namespaces ?? [], keep, options);
    if (together !== undefined) return together;
    const lists: T[][] = [];
    for (const namespace of (resource.namespaced && namespaces) || [undefined])
      lists.push((await this.collect({ resource, namespace }, keep, options)) ?? []);
    return lists.flat();
  }

  async get(target: Target, options: Pick<CallOptions, 'metadataOnly'> = {}): Promise<Lookup> {
    try {
      return found(await this.client.get(target, options));
    } catch (error) {
      this.recordRefusal(target.resource, error);
      return unknown(messageOf(error));
    }
  }

  private async collectOnce<T>(target: Target, keep: Keep<T>, options: ListOptions): Promise<T[]> {
    const kept: T[] = [];
    let listed = 0;
    for await (const { items, remaining } of this.client.pages(target, { ...options, pageBounds: PAGE_BOUNDS })) {
      for (const item of items) {
        const value = keep(item);
        if (value !== undefined) kept.push(value);
      }
      listed += items.length;
      this.onPage?.(target.resource, listed, listed + remaining);
    }
    return kept;
  }

  /** Throws any error but a 403 again. */
  private recordRefusal(resource: ApiResource, error: unknown): void {
    if (!isForbidden(error)) throw error;
    this.unread.set(kindId(resource.group, resource.kind), resource);
  }
}

/** Every command's words for what it was refused. Resources are named as `kubectl auth can-i` takes them. */
export function unreadMessage(resources: Iterable<ApiResource>, consequence: string): string {
  return `you may not read ${[...new Set([...resources].map(resourceName))].sort().join(', ')}, so ${consequence}`;
}
