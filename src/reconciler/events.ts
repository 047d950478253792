/** Kubernetes Events. They are best effort: status and `explain` hold the same facts. */
import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.js';
import { ignoring, isConflict } from '../kube/errors.js';
import { RateLimiter } from '../kube/rate-limiter.js';
import { messageOf } from '../model/errors.js';
import { valueAt } from '../model/json.js';
import type { ApiResource, KubeObject } from '../model/objects.js';

const EVENTS: ApiResource = { group: '', version: 'v1', kind: 'Event', plural: 'events', namespaced: true };
const COMPONENT = 'chaperone';
const EVENTS_PER_SECOND = 20;
const MAX_BACKLOG = 1000;
const MAX_REMEMBERED = 10_000;
/** An Event that repeats within this time counts as the same occurrence, and is not sent again. */
const DEDUPLICATION_MS = 60_000;
const MAX_MESSAGE_LENGTH = 1000;

export interface Notice {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

export class EventRecorder {
  /** The Events already recorded, by name. Those that an earlier leader recorded have no `at`. */
  private readonly sent = new Map<string, { readonly count: number; readonly at?: number }>();
  private readonly limiter = new RateLimiter(EVENTS_PER_SECOND);
  private backlog = 0;

  constructor(
    private readonly client: KubeClient,
    private readonly log: Logger,
    private readonly signal: AbortSignal,
  ) {}

  /** Lists the Events that earlier leaders recorded, so that a restart does not record them again. */
  async loadExisting(): Promise<void> {
    try {
      const options = { query: { fieldSelector: `source=${COMPONENT}` }, signal: this.signal, timeoutMs: 10_000 };
      for (const event of await this.client.list({ resource: EVENTS }, options)) {
        this.sent.set(event.metadata.name ?? '', { count: Number(valueAt(event, ['count']) ?? 1) });
      }
    } catch (error) {
      if (!this.signal.aborted) this.log.warn({ error: messageOf(error) }, 'cannot list earlier events');
    }
  }

  has(object: KubeObject, notice: Notice): boolean {
    return this.sent.has(eventName(object, notice));
  }

  record(object: KubeObject, notice: Notice): void {
    const name = eventName(object, notice);
    const earlier = this.sent.get(name);
    const at = performance.now();
    if (at - (earlier?.at ?? -Infinity) < DEDUPLICATION_MS || this.backlog >= MAX_BACKLOG) return;
    const count = (earlier?.count ?? 0) + 1;
    this.sent.delete(name);
    this.sent.set(name, { count, at });
    if (this.sent.size > MAX_REMEMBERED) this.sent.delete(this.sent.keys().next().value ?? '');

    this.backlog++;
    this.send(name, count, object, notice)
      .catch((error: unknown) =>
        this.log.debug({ reason: notice.reason, error: messageOf(error) }, 'cannot record an event'),
      )
      .finally(() => this.backlog--);
  }

  private async send(name: string, count: number, object: KubeObject, notice: Notice): Promise<void> {
    const { apiVersion, kind, metadata } = object;
    const { client, signal } = this;
    await this.limiter.take('live', signal);
    const namespace = metadata.namespace ?? 'default';
    const now = new Date().toISOString();
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name, namespace },
      involvedObject: { apiVersion, kind, namespace: metadata.namespace, name: metadata.name, uid: metadata.uid },
      ...notice,
      message: notice.message.slice(0, MAX_MESSAGE_LENGTH),
      source: { component: COMPONENT },
      reportingComponent: COMPONENT,
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    const target = { resource: EVENTS, namespace, name };
    const created = await client.create(target, event, { signal }).catch(ignoring(isConflict));
    if (created === undefined) await client.patch(target, 'merge', { count, lastTimestamp: now }, { signal });
  }
}

/** Returns a name derived from the object and the message, so that every leader records one fact as one Event. */
function eventName({ metadata }: KubeObject, { reason, message }: Notice): string {
  const hash = createHash('sha256').update(`${metadata.uid} ${reason} ${message}`).digest('hex').slice(0, 16);
  const stem = (metadata.name ?? '')
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 63)
    .replace(/^-|-$/g, '');
  return `${stem || COMPONENT}.${hash}`;
}
