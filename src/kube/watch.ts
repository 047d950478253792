/**
 * Follows one collection: lists it, watches from there, and lists again when the watch cannot be resumed.
 * It never gives up and never spins. It may skip states of an object, but always arrives at the latest.
 */
import { messageOf } from '../model/errors.js';
import type { ApiResource, KubeObject } from '../model/objects.js';
import type { CallOptions, KubeClient, WatchEvent } from './client.js';
import { ApiError, isExpired } from './errors.js';
import { onAbort, sleep } from './waiting.js';

export interface WatchTimings {
  readonly minBackoffMs: number;
  readonly maxBackoffMs: number;
  /** A watch that is silent for this long is opened again. */
  readonly idleMs: number;
  /** For one page of a list, or for opening a watch. */
  readonly requestTimeoutMs: number;
  /** The server is asked to end each watch after one to two times this, which spreads clients over its replicas. */
  readonly minWatchSeconds: number;
}

const DEFAULT_TIMINGS: WatchTimings = {
  minBackoffMs: 800,
  maxBackoffMs: 30_000,
  // HTTP/1.1 has no ping, but a bookmark comes every minute. A false alarm costs one request.
  idleMs: 75_000,
  requestTimeoutMs: 60_000,
  minWatchSeconds: 300,
};

/** Stale credentials, or a proxy with no server behind it. A list would be refused too, and costs far more. */
const REFUSED_AT_THE_DOOR = new Set([401, 502, 503]);

export interface WatchOptions {
  readonly client: KubeClient;
  readonly resource: ApiResource;
  readonly namespace?: string;
  readonly fieldSelector?: string;
  readonly labelSelector?: string;
  readonly metadataOnly: boolean;
  readonly timings?: Partial<WatchTimings>;
}

export interface WatchSink {
  /** Takes in a whole list. If `pages` throws, the list is incomplete and says nothing about what is gone. */
  replace(pages: AsyncIterable<readonly KubeObject[]>): Promise<void>;
  put(object: KubeObject): void;
  remove(object: KubeObject): void;
  /** Called after each list, each opened watch and each failure, with the failure that still stands. */
  report(error: ApiError | undefined): void;
}

export class Watcher {
  /** When the server last sent data, in epoch milliseconds; 0 if never. Lists do not count while watching fails. */
  lastContactAt = 0;

  private readonly timings: WatchTimings;
  /** Where the next watch starts. Undefined when a list must come first. */
  private resourceVersion: string | undefined;
  /** Attempts since a watch last did some good. */
  private fruitless = 0;
  /** Whether one of those attempts met expired history. */
  private expired = false;
  /** Outlives a successful list, which does not show that watching is allowed. */
  private watchError: ApiError | undefined;
  /** Whether the server accepted this attempt's watch. */
  private opened = false;
  private wake = new AbortController();

  constructor(
    private readonly options: WatchOptions,
    private readonly sink: WatchSink,
  ) {
    this.timings = { ...DEFAULT_TIMINGS, ...options.timings };
  }

  /** Resolves once the signal aborts, and never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    const stopListening = onAbort(signal, () => this.retryNow());
    while (!signal.aborted) {
      // Made before the attempt, so that a call of `retryNow` during one that then fails is not lost.
      this.wake = new AbortController();
      const delayMs = await this.attempt(signal);
      if (delayMs > 0) await sleep(delayMs, this.wake.signal);
    }
    stopListening();
  }

  retryNow(): void {
    this.wake.abort();
  }

  /** Returns how long to wait before the next. */
  private async attempt(signal: AbortSignal): Promise<number> {
    this.opened = false;
    try {
      if (this.resourceVersion === undefined) await this.list(signal);
      await this.watch(signal);
    } catch (thrown) {
      if (signal.aborted) return 0;
      const error = thrown instanceof ApiError ? thrown : new ApiError(0, 'Unknown', messageOf(thrown));
      const watching = this.resourceVersion !== undefined;
      if (!this.canResumeAfter(error)) this.resourceVersion = undefined;
      // History expires in normal operation, such as a restart of the server. Only twice in a row is it a failure.
      if (isExpired(error) && !this.expired) {
        this.expired = true;
        return 0;
      }
      this.watchError = watching ? error : undefined;
      this.sink.report(error);
      return Math.max(this.backoff(this.fruitless++), error.retryAfterMs ?? 0);
    }
    return this.fruitless++ === 0 ? 0 : this.backoff(this.fruitless - 2);
  }

  /** Only an outage, throttling or a refusal to open the watch is sure to leave our place in the history valid. */
  private canResumeAfter({ status }: ApiError): boolean {
    return status === 0 || status === 429 || (!this.opened && REFUSED_AT_THE_DOOR.has(status));
  }

  private noteProgress(): void {
    this.fruitless = 0;
    this.expired = false;
  }

  private backoff(failures: number): number {
    const ceiling = Math.min(this.timings.minBackoffMs * 2 ** (failures + 1), this.timings.maxBackoffMs);
    return (ceiling / 2) * (1 + Math.random());
  }

  private async list(signal: AbortSignal): Promise<void> {
    await this.sink.replace(this.pages(signal));
    signal.throwIfAborted();
    this.sink.report(this.watchError);
  }

  private async *pages(signal: AbortSignal): AsyncGenerator<readonly KubeObject[]> {
    let resourceVersion: string | undefined;
    // With no resourceVersion the list is current, so a lagging replica cannot take the cache back in time.
    for await (const page of this.options.client.pages(this.options, this.callOptions(signal))) {
      signal.throwIfAborted();
      if (this.watchError === undefined) this.lastContactAt = Date.now();
      resourceVersion = page.resourceVersion;
      yield page.items;
    }
    signal.throwIfAborted();
    this.resourceVersion = resourceVersion;
  }

  private async watch(signal: AbortSignal): Promise<void> {
    const ending = new AbortController();
    const stopListening = onAbort(signal, () => ending.abort());
    let idle: NodeJS.Timeout | undefined;
    let openedAt = Infinity;
    const onContact = (): void => {
      this.lastContactAt = Date.now();
      if (idle !== undefined) return void idle.refresh();
      idle = setTimeout(() => ending.abort(), this.timings.idleMs);
      openedAt = performance.now();
      this.opened = true;
      this.watchError = undefined;
      this.sink.report(undefined);
    };
    const options = this.callOptions(ending.signal, {
      resourceVersion: this.resourceVersion ?? '',
      allowWatchBookmarks: 'true',
      timeoutSeconds: String(Math.floor(this.timings.minWatchSeconds * (1 + Math.random()))),
    });
    try {
      await this.options.client.watch(this.options, { onContact, onEvent: (event) => this.apply(event) }, options);
    } catch (error) {
      // Silence alone is no failure, since a server need not send bookmarks. The next attempt will tell.
      if (!ending.signal.aborted) throw error;
    } finally {
      clearTimeout(idle);
      stopListening();
      // A watch that lasted did good even if nothing happened, and reopening it at once is no spin.
      if (performance.now() - openedAt >= this.timings.minBackoffMs * 10) this.noteProgress();
    }
  }

  private apply({ type, object }: WatchEvent): void {
    if (type === 'DELETED') this.sink.remove(object);
    else if (type !== 'BOOKMARK') this.sink.put(object);
    const { resourceVersion } = object.metadata;
    if (resourceVersion && resourceVersion !== this.resourceVersion) {
      this.resourceVersion = resourceVersion;
      this.noteProgress();
    }
  }

  private callOptions(signal: AbortSignal, query: Record<string, string> = {}): CallOptions {
    const { metadataOnly, fieldSelector, labelSelector } = this.options;
    return {
      metadataOnly,
      signal,
      timeoutMs: this.timings.requestTimeoutMs,
      query: { ...(fieldSelector && { fieldSelector }), ...(labelSelector && { labelSelector }), ...query },
    };
  }
}
