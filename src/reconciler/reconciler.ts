/** Decides which objects to plan again, and when. It lives for one term as leader. */
import type { Policy, PolicyId, StoredPolicy } from '../engine/contract/policy.js';
import { forEachInSlices, nextTurn } from '../event-loop/turns.js';
import type { ObjectCache } from '../kube/cache.js';
import { WorkQueue, type Lane } from '../kube/queue.js';
import { backoff, sleep } from '../kube/waiting.js';
import { keyOf, keyOfObject, parseKey, type ObjectKey } from '../model/keys.js';
import type { KindId } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import { isLoading } from '../views/state.js';
import { looksTheSame } from '../views/trim.js';
import { interruptedRollouts } from './catch-ups.js';
import type { Job, Retry } from './job.js';
import { createLeaderContext, type LeaderContext, type ReconcilerOptions } from './leader-context.js';
import { isWaiting } from './outcome.js';
import { reachedBy } from './policy-scan.js';
import { hasBeenSwept } from './policy-status.js';
import { Reconcile } from './reconcile.js';
import { recordEndedActivities } from './report.js';
import { StatusWriter } from './status-writer.js';
import { FULL_SWEEP } from './sweeps.js';

const WORKERS = 8;
/** A change that reaches more objects than this is a backfill, and gives way to live changes. */
const MAX_LIVE_BATCH = 250;
/**
 * Plans are more complete once every cache has synced, but one slow kind must not block the rest for longer than this.
 */
const CACHE_SYNC_TIMEOUT_MS = 5000;
const TICK_MS = 500;
const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 30_000;

export class Reconciler {
  private readonly stopping = new AbortController();
  private readonly context: LeaderContext;
  private readonly queue: WorkQueue;
  private readonly status: StatusWriter;
  /** When each key was added to the live lane. Backfills are too large for a time per key, and share `backfilledAt`. */
  private readonly enqueuedAt = new Map<ObjectKey, number>();
  private backfilledAt = 0;
  /**
   * The objects that a behaviour is in the middle of acting on. A request, such as an eviction, may be waiting for the
   * next step, so they are urgent whatever brings them to the queue.
   */
  private readonly urgent = new Set<ObjectKey>();
  private readonly retries = new Map<ObjectKey, number>();
  private readonly locks = new Map<string, Promise<unknown>>();
  private readonly listed = new WeakSet<ObjectCache>();
  /** The policies that await a scan, each with its earlier versions. */
  private readonly changedPolicies = new Map<PolicyId, Policy[]>();
  /** The policies whose objects are being looked for. */
  private scanning: PolicyId[] = [];
  private running: Promise<void> | undefined;

  constructor(options: ReconcilerOptions) {
    this.context = createLeaderContext(options, this.stopping.signal, (key) =>
      this.enqueue([key, ...this.context.outcomes.mentioning(key)]),
    );
    this.status = new StatusWriter(this.context);
    this.queue = new WorkQueue({
      workers: WORKERS,
      isUrgent: (key) => this.urgent.has(key),
      handle: (key, lane) => this.reconcile(key, lane),
      onError: (key, error) => {
        this.enqueuedAt.set(key, performance.now());
        this.context.failed('cannot reconcile', key, error);
      },
    });
  }

  /** If `onFailure` is called, reconciling has ended. The caller must still call `stop`. */
  start(onFailure: (error: unknown) => void): void {
    this.context.state.setLeading(true);
    this.running = this.run().catch(onFailure);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    const { state } = this.context;
    state.off('object', this.objectChanged).off('policy', this.policyChanged).off('state', this.stateChanged);
    await Promise.all([this.running, this.queue.stop(), this.status.stop()]);
    state.setLeading(false);
  }

  queueDepth(lane: Lane): number {
    return this.queue.depth(lane);
  }

  problems(): [namespace: string, reason: string, objects: number][] {
    return this.context.outcomes.countProblems();
  }

  judged(): Iterable<[namespace: string, objects: number]> {
    return this.context.outcomes.countJudged();
  }

  get conflicts(): number {
    return this.context.outcomes.countConflicts();
  }

  private async run(): Promise<void> {
    const { state, events, signal, fights, recent, log } = this.context;
    await events.loadExisting();
    const syncDeadline = performance.now() + CACHE_SYNC_TIMEOUT_MS;
    const loading = (): boolean =>
      performance.now() < syncDeadline && state.caches().some(([, cache]) => isLoading(cache));
    while (!signal.aborted && (!state.ready || loading())) await sleep(20, signal);
    if (signal.aborted) return;

    state.on('object', this.objectChanged).on('policy', this.policyChanged).on('state', this.stateChanged);
    for (const [kind] of state.caches()) this.sweepKind(kind);
    for (const { id } of state.policies.current.all)
      if (!hasBeenSwept(state.policies.stored(id))) this.policyChanged(id);
    this.queue.start();
    this.status.start();
    log.info('reconciling');

    while (!signal.aborted) {
      this.status.resync();
      fights.forgetOld();
      recent.forgetOld();
      await sleep(TICK_MS, signal);
    }
  }

  private readonly objectChanged = (
    kind: KindId,
    before: KubeObject | undefined,
    after: KubeObject | undefined,
  ): void => {
    const versions = [before, after].filter((version) => version !== undefined);
    const { namespace, name = '' } = versions[0]?.metadata ?? {};
    const key = keyOf({ kind, namespace, name });
    const { recent, outcomes } = this.context;
    if (before)
      recordEndedActivities(this.context, before, after, this.context.state.isActedOn(before) ? 'urgent' : 'live');
    this.updateUrgency(key, after);
    const isExpected = after !== undefined && recent.isExpected(key, after);
    if (!recent.forget(key) && before && after && looksTheSame(before, after)) {
      return this.enqueue(outcomes.searchingFor(kind, namespace, versions, true));
    }
    if (!isExpected) this.enqueue([key]);
    this.enqueue([...outcomes.mentioning(key), ...outcomes.searchingFor(kind, namespace, versions)]);
  };

  private updateUrgency(key: ObjectKey, object: KubeObject | undefined): void {
    if (object === undefined || !this.context.state.isActedOn(object)) return void this.urgent.delete(key);
    this.urgent.add(key);
    // A key has one worker at a time, so an earlier reconcile that is waiting for a token would hold up the next.
    this.context.limiter.promote(key);
    this.context.readLimiter.promote(key);
  }

  /**
   * A relist can change a thousand policies at once. The sweep is deferred so that the policy set is rebuilt only once.
   */
  private readonly policyChanged = (id: PolicyId, before?: StoredPolicy): void => {
    this.status.awaitSweep(id);
    if (this.changedPolicies.size === 0 && this.scanning.length === 0)
      void nextTurn('queue').then(() => this.sweepChanged());
    this.changedPolicies.set(id, [...(this.changedPolicies.get(id) ?? []), ...(before?.valid ? [before] : [])]);
  };

  private async sweepChanged(): Promise<void> {
    while (this.changedPolicies.size > 0 && !this.context.signal.aborted) {
      const changed = new Map(this.changedPolicies);
      this.changedPolicies.clear();
      this.scanning = [...changed.keys()];
      await this.sweepPolicies(changed).catch((error: unknown) => {
        this.sweepFailed(this.scanning.join(', '))(error);
        // Their statuses are held back until a sweep has begun.
        setTimeout(() => changed.forEach((_, id) => this.policyChanged(id)), LAST_RETRY_MS).unref();
      });
    }
    this.scanning = [];
  }

  /** Admission runs in this process too, so an error in a sweep is logged and must not crash it. */
  private sweepFailed(what: string): (error: unknown) => void {
    return (error) => this.context.failed('cannot sweep', what, error);
  }

  private readonly stateChanged = (kind?: KindId): void => {
    this.status.markDirty();
    const { state, outcomes } = this.context;
    if (kind !== undefined) this.cacheChanged(kind);
    const policyKinds = [...state.policies.caches]
      .filter(([, cache]) => cache.synced && !cache.error)
      .map(([name]) => `${name}/`);
    const isGone = (id: PolicyId): boolean =>
      state.policies.get(id) === undefined && policyKinds.some((prefix) => id.startsWith(prefix));
    this.enqueue(outcomes.where(({ problems, editors }) => problems.some(isWaiting) || editors.some(isGone)));
  };

  private cacheChanged(kind: KindId): void {
    const { state, catchUps } = this.context;
    const cache = state.cache(kind);
    if (cache === undefined || cache.error || !this.listed.has(cache)) return this.sweepKind(kind);
    catchUps.begin(kind, () => interruptedRollouts(state, kind).forEach((id) => this.policyChanged(id)));
  }

  /** Enqueues the objects of a kind that has just been listed or removed, and the objects whose plans read them. */
  private sweepKind(kind: KindId): void {
    const { state, outcomes } = this.context;
    const cache = state.cache(kind);
    if (cache !== undefined && (!cache.synced || this.listed.has(cache))) return;
    if (cache !== undefined) this.listed.add(cache);
    const prefix = `${kind}/`;
    const known = outcomes.ofKind(kind);
    const readers = outcomes.where(({ reads }) => reads.some((key) => key.startsWith(prefix)));
    if (known.length + readers.length + (cache?.size ?? 0) === 0) return;
    this.status.awaitFullSweep();
    // A scan that is under way may have passed this kind while its cache was empty, so it is run again.
    for (const id of this.scanning) this.policyChanged(id);

    const objects = cache?.list() ?? [];
    // A new leader has seen no change to these objects, so it looks for the urgent ones, ahead of the sweep.
    const urgent = forEachInSlices(objects, (object) => {
      if (!this.context.state.isActedOn(object)) return;
      const key = keyOfObject(object);
      this.updateUrgency(key, object);
      this.enqueue([key]);
    });
    Promise.all([urgent, this.sweep(FULL_SWEEP, keysOf([...known, ...readers], objects), 'backfill')]).catch(
      this.sweepFailed(kind),
    );
  }

  /** Enqueues the objects whose last outcome mentions each policy, and those that it now reaches. */
  private async sweepPolicies(changed: ReadonlyMap<PolicyId, readonly Policy[]>): Promise<void> {
    for (const [id, reached] of await reachedBy(this.context, changed)) {
      const mentioning = this.context.outcomes.mentioning(id);
      // Most of the objects are in both lists.
      const lane =
        Math.max(mentioning.length, reached.length) > MAX_LIVE_BATCH || changed.size > MAX_LIVE_BATCH
          ? 'backfill'
          : 'live';
      await this.sweep(id, keysOf(mentioning, reached), lane);
      if (!this.changedPolicies.has(id)) this.status.sweepBegan(id);
    }
  }

  private async sweep(id: PolicyId, keys: Iterable<ObjectKey>, lane: Lane): Promise<void> {
    const { add, close } = this.context.sweeps.open(id);
    await forEachInSlices(keys, (key) => {
      add(key);
      this.enqueue([key], lane);
    }).finally(close);
  }

  private enqueue(keys: readonly ObjectKey[], lane: Lane = keys.length > MAX_LIVE_BATCH ? 'backfill' : 'live'): void {
    const now = performance.now();
    if (lane === 'backfill') this.backfilledAt = now;
    for (const key of keys) {
      if (lane !== 'backfill') this.enqueuedAt.set(key, now);
      this.queue.add(key, lane);
    }
  }

  private async reconcile(key: ObjectKey, queuedIn: Lane): Promise<void> {
    const startedAt = this.context.sweeps.tick();
    const changedAt = this.enqueuedAt.get(key) ?? (this.retries.has(key) ? performance.now() : 0);
    const since = Math.max(changedAt, this.backfilledAt);
    this.enqueuedAt.delete(key);

    const withNamespaceLock: Job['withNamespaceLock'] = (work) => this.withLock(parseKey(key).namespace ?? '', work);
    const lane = (): Lane => (this.urgent.has(key) ? 'urgent' : queuedIn);
    const requeueAfter = (ms: number): void => this.queue.addAfter(key, ms, 'live');
    const retry = await new Reconcile(this.context, { key, lane, since, requeueAfter, withNamespaceLock }).run();
    if (this.context.signal.aborted) return;
    if (retry === 'postponed') return this.enqueue([key], 'backfill');
    this.status.markDirty();
    this.schedule(key, retry);
    for (const id of this.context.sweeps.reached(key, startedAt)) this.status.enqueue(id);
  }

  private schedule(key: ObjectKey, retry: Retry): void {
    if (retry === undefined) return void this.retries.delete(key);
    const count = this.retries.get(key) ?? 0;
    this.retries.set(key, count + 1);
    this.queue.addAfter(key, retry === 'backoff' ? backoff(count, FIRST_RETRY_MS, LAST_RETRY_MS) : retry);
  }

  private async withLock<T>(name: string, work: () => Promise<T>): Promise<T> {
    const turn = (this.locks.get(name) ?? Promise.resolve()).then(work, work);
    this.locks.set(name, turn);
    try {
      return await turn;
    } finally {
      if (this.locks.get(name) === turn) this.locks.delete(name);
    }
  }
}

/** Makes each object's key only when it is asked for, so that a large sweep holds no second copy of every key. */
function* keysOf(keys: readonly ObjectKey[], objects: Iterable<KubeObject>): Generator<ObjectKey> {
  yield* keys;
  for (const object of objects) yield keyOfObject(object);
}
