import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { ObjectCache } from '../kube/cache.js';
import type { KubeClient } from '../kube/client.js';
import { WorkQueue } from '../kube/queue.js';
import { messageOf } from '../model/errors.js';
import { builtInCatalog, CRDS, loadCatalog, type Catalog } from './catalog.js';

/** Discovery follows a CRD by a moment. */
const SETTLE_MS = 500;
/** For aggregated APIs, which no watch of ours sees come and go. */
const REFRESH_MS = 60_000;
const KEY = 'catalog';

export interface CatalogWatchOptions {
  readonly client: KubeClient;
  readonly managed: ReadonlySet<string>;
  readonly log: Logger;
  /** Also called after the first attempt, and whenever a CRD changes. */
  readonly onChange: (changed: boolean) => void;
}

/** Keeps the catalog current, so that a CRD installed after Chaperone started is served too. */
export class CatalogWatch {
  catalog: Catalog;
  /** Whether loading has been tried. Until it succeeds, the catalog holds the built-in kinds. */
  attempted = false;
  loaded = false;
  private readonly definitions: ObjectCache;
  private readonly queue: WorkQueue;

  constructor(private readonly options: CatalogWatchOptions) {
    const { client, log, managed } = options;
    this.catalog = builtInCatalog(managed);
    this.queue = new WorkQueue({
      workers: 1,
      handle: () => this.refresh(),
      onError: (_key, error) => log.warn({ error: messageOf(error) }, 'cannot discover the API'),
    });
    this.definitions = new ObjectCache({
      client,
      log,
      resource: CRDS,
      metadataOnly: true,
      onChange: () => this.definitionChanged(),
    });
  }

  start(): void {
    this.definitions.start();
    this.queue.add(KEY, 'live');
    this.queue.start();
  }

  stop(): void {
    this.definitions.stop();
    void this.queue.stop();
  }

  private changedAt = -Infinity;

  private definitionChanged(): void {
    this.changedAt = performance.now();
    this.queue.addAfter(KEY, SETTLE_MS / 10);
  }

  private async refresh(): Promise<void> {
    const { client, managed, onChange } = this.options;
    const settled = performance.now() - this.changedAt > SETTLE_MS;
    const before = this.catalog;
    try {
      const catalog = await loadCatalog(client, managed, before);
      if (!this.loaded || !isDeepStrictEqual(catalog, before)) this.catalog = catalog;
      this.loaded = true;
      this.queue.addAfter(KEY, settled ? REFRESH_MS : SETTLE_MS);
    } finally {
      this.attempted = true;
      onChange(this.catalog !== before);
    }
  }
}
