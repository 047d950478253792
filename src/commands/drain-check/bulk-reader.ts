import { KubeClient } from '../../kube/client.js';
import { isExpired, isForbidden } from '../../kube/errors.js';
import type { Target } from '../../kube/target.js';
import type { KindId } from '../../model/kinds.js';
import type { ApiResource, KubeObject } from '../../model/objects.js';
import type { Progress } from '../../terminal/progress.js';

export interface ListScope {
  /** The default is every namespace. */
  readonly namespaces?: readonly string[] | undefined;
  readonly query?: Readonly<Record<string, string>>;
  readonly metadataOnly?: boolean;
}

/** kubectl's page size. */
const PAGE_SIZE = '500';
const MAX_ATTEMPTS = 3;

/** Lists page by page and keeps only what the caller makes of each object. A refusal is recorded, and gives nothing. */
export class BulkReader {
  readonly unread = new Set<KindId>();

  constructor(
    readonly client: KubeClient,
    readonly progress: Progress,
  ) {}

  async list<T>(resource: ApiResource, keep: (object: KubeObject) => T, scope: ListScope = {}): Promise<T[]> {
    const lists: T[][] = [];
    for (const namespace of (resource.namespaced && scope.namespaces) || [undefined])
      lists.push((await this.permitted(resource.kind, this.listIn({ resource, namespace }, keep, scope))) ?? []);
    return lists.flat();
  }

  async permitted<T>(kind: KindId, read: Promise<T>): Promise<T | undefined> {
    try {
      return await read;
    } catch (error) {
      if (!isForbidden(error)) throw error;
      this.unread.add(kind);
      return undefined;
    }
  }

  /** It starts again if the API server's snapshot expires between two pages. */
  private async listIn<T>(target: Target, keep: (object: KubeObject) => T, scope: ListScope): Promise<T[]> {
    const options = { metadataOnly: scope.metadataOnly, query: { limit: PAGE_SIZE, ...scope.query } };
    for (let attempt = 1; ; attempt++) {
      const kept: T[] = [];
      try {
        for await (const { items, remaining } of this.client.pages(target, options)) {
          for (const item of items) kept.push(keep(item));
          this.progress.show(`Listing ${target.resource.plural}`, kept.length, kept.length + remaining);
        }
        return kept;
      } catch (error) {
        if (!isExpired(error) || attempt === MAX_ATTEMPTS) throw error;
      }
    }
  }
}
