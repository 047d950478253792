/** Decides which objects to plan again, and when. It lives for one term as leader. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { declaredIn } from '../engine/ledger/declared.js';
import { readLedger, undoEdits } from '../engine/ledger/ledger.js';
import { standingEdits } from '../engine/planning/subject.js';
import { mismatchOf } from '../engine/policies/match.js';
import type { PolicyId } from '../engine/policies/registry.js';
import type { ObjectCache } from '../kube/cache.js';
import { WorkQueue, type Lane } from '../kube/queue.js';
import { sleep } from '../kube/waiting.js';
import { keyOf, parseKey, refOf, type ObjectKey } from '../model/keys.js';
import type { KindId } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import { CachedView } from '../views/cached-view.js';
import { isLoading } from '../views/state.js';
import { looksTheSame } from '../views/trim.js';
import { isWaiting } from './outcomes.js';
import { Reconcile, type Retry } from './reconcile.js';
import { hasBeenSwept, StatusWriter } from './status-writer.js';
import { FULL_SWEEP } from './sweeps.js';
import { beginTerm, type ReconcilerOptions, type Term } from './term.js';

const WORKERS = 8;
/** A change that reaches more objects than this is a backfill, and gives way to live changes. */
const MAX_LIVE_BATCH = 250;
/** Plans are better for having every cache, but one slow kind must not stop the others. */
const PATIENCE_MS = 5000;
/** Objects to match against a policy before admission gets a turn. */
const SCAN_BATCH = 1000;
const TICK_MS = 500;
const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 30_000;

export class Reconciler {
  private readonly stopping = new AbortController();
  private readonly term: Term;
  private readonly queue: WorkQueue;
  private readonly status: StatusWriter;
  /** Of live changes. Backfills are large, and all count as being as late as the latest. */
  private readonly enqueuedAt = new Map<ObjectKey, number>();
  private backfilledAt = 0;
  private readonly retries = new Map<ObjectKey, number>();
  private readonly locks = new Map<string, Promise<unknown>>();
  private readonly listed = new WeakSet<ObjectCache>();
  private readonly changedPolicies = new Set<PolicyId>();
  /** The policy whose objects are being looked for. */
  private scanning: PolicyId | undefined;
  private running: Promise<void> | undefined;

  constructor(options: ReconcilerOptions) {
    this.term = beginTerm(options, this.stopping.signal, (key) =>
      this.enqueue([key, ...this.term.outcomes.mentioning(key)]),
    );
    this.status = new StatusWriter(this.term);
    this.queue = new WorkQueue({
      workers: WORKERS,
      handle: (key, lane) => this.reconcile(key, lane),
      onError: (key, error) => {
        this.enqueuedAt.set(key, performance.now());
        this.term.failed('cannot reconcile', key, error);
      },
    });
  }

  /** After `onFailure` nothing more is reconciled, and `stop` is still due. */
  start(onFailure: (error: unknown) => void): void {
    this.term.state.setLeading(true);
    this.running = this.run().catch(onFailure);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    const { state } = this.term;
    state.off('object', this.objectChanged).off('policy', this.policyChanged).off('state', this.stateChanged);
    await Promise.all([this.running, this.queue.stop(), this.status.stop()]);
    state.setLeading(false);
  }

  queueDepth(lane: Lane): number {
    return this.queue.depth(lane);
  }

  get conflicts(): number {
    return this.term.outcomes.where(({ problems }) => problems.some(({ severity }) => severity === 'conflict')).length;
  }

  private async run(): Promise<void> {
    const { state, events, signal, fights, recent, log } = this.term;
    await events.recall();
    const patience = performance.now() + PATIENCE_MS;
    const loading = (): boolean => performance.now() < patience && state.caches().some(([, cache]) => isLoading(cache));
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
      this.status.reviewAll();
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
    const { recent, outcomes } = this.term;
    if (!recent.forget(key) && before && after && looksTheSame(before, after)) return;
    this.enqueue([key]);
    this.enqueue([...outcomes.mentioning(key), ...outcomes.searchingFor(kind, namespace, versions)]);
  };

  /** A relist can change a thousand policies at once, and the set is rebuilt only once for them all. */
  private readonly policyChanged = (id: PolicyId): void => {
    this.status.awaitSweep(id);
    if (this.changedPolicies.size === 0 && this.scanning === undefined) setImmediate(() => void this.sweepChanged());
    this.changedPolicies.add(id);
  };

  private async sweepChanged(): Promise<void> {
    for (const id of this.changedPolicies) {
      if (this.term.signal.aborted) break;
      this.changedPolicies.delete(id);
      this.scanning = id;
      await this.sweep(id);
    }
    this.scanning = undefined;
  }

  private readonly stateChanged = (kind?: KindId): void => {
    this.status.stir();
    const { state, outcomes } = this.term;
    if (kind !== undefined) this.sweepKind(kind);
    const policyKinds = [...state.policies.caches]
      .filter(([, cache]) => cache.synced && !cache.error)
      .map(([name]) => `${name}/`);
    const isGone = (id: PolicyId): boolean =>
      state.policies.get(id) === undefined && policyKinds.some((prefix) => id.startsWith(prefix));
    this.enqueue(outcomes.where(({ problems, editors }) => problems.some(isWaiting) || editors.some(isGone)));
  };

  /** A kind that has just been listed, or has just gone. */
  private sweepKind(kind: KindId): void {
    const { state, sweeps, outcomes } = this.term;
    const cache = state.cache(kind);
    if (cache !== undefined && (!cache.synced || this.listed.has(cache))) return;
    if (cache !== undefined) this.listed.add(cache);
    const prefix = `${kind}/`;
    const known = outcomes.where(() => true).filter((key) => key.startsWith(prefix));
    const readers = outcomes.where(({ reads }) => reads.some((key) => key.startsWith(prefix)));
    const keys = [...known, ...readers, ...[...(cache?.list() ?? [])].map((object) => keyOf(refOf(object)))];
    sweeps.begin(FULL_SWEEP, keys);
    this.enqueue(keys, 'backfill');
    if (keys.length === 0) return;
    this.status.awaitFullSweep();
    // The scan may have passed this kind already.
    if (this.scanning !== undefined) this.policyChanged(this.scanning);
  }

  /** The objects that the policy had to do with, and those that it now reaches. */
  private async sweep(id: PolicyId): Promise<void> {
    try {
      const reached = await this.reachedBy(id);
      const mentioning = new Set(this.term.outcomes.mentioning(id));
      const keys = [...mentioning].concat(reached.filter((key) => !mentioning.has(key)));
      this.term.sweeps.begin(id, keys);
      this.enqueue(keys);
      if (!this.changedPolicies.has(id)) this.status.sweepBegan(id);
    } catch (error) {
      // Admission runs in this process too, and must outlive a fault here.
      this.term.failed('cannot sweep', id, error);
    }
  }

  private async reachedBy(id: PolicyId): Promise<ObjectKey[]> {
    const { state, live } = this.term;
    const policy = state.policies.get(id);
    if (!policy?.valid) return [];
    const view = new CachedView(state, live);
    // Which namespaces match can change, and only an object that has been planned is watched for that.
    const reach = { ...policy.reach, namespaceSelector: undefined };
    const keys: ObjectKey[] = [];
    let scanned = 0;
    for (const kind of reach.kinds) {
      for (const object of state.cache(kind)?.list(policy.namespace) ?? []) {
        // Not `asWritten`, which would remember a copy of every pod.
        const written = undoEdits(object, standingEdits(object, readLedger(object), declaredIn(object), view));
        if (mismatchOf(reach, written, view) === undefined) keys.push(keyOf(refOf(object)));
        if (++scanned % SCAN_BATCH === 0) await nextTurn();
      }
    }
    return keys;
  }

  private enqueue(keys: readonly ObjectKey[], lane: Lane = keys.length > MAX_LIVE_BATCH ? 'backfill' : 'live'): void {
    const now = performance.now();
    if (lane === 'backfill') this.backfilledAt = now;
    for (const key of keys) {
      if (lane === 'live') this.enqueuedAt.set(key, now);
      this.queue.add(key, lane);
    }
  }

  private async reconcile(key: ObjectKey, lane: Lane): Promise<void> {
    const startedAt = this.term.sweeps.tick();
    const changedAt = this.enqueuedAt.get(key) ?? (this.retries.has(key) ? performance.now() : 0);
    const since = Math.max(changedAt, this.backfilledAt);
    this.enqueuedAt.delete(key);
    const exclusively = <T>(work: () => Promise<T>): Promise<T> => this.inTurn(parseKey(key).namespace ?? '', work);
    const retry = await new Reconcile(this.term, { key, lane, since, exclusively }).run();
    if (this.term.signal.aborted) return;
    this.status.stir();
    this.schedule(key, retry);
    for (const id of this.term.sweeps.reached(key, startedAt)) this.status.review(id);
  }

  private schedule(key: ObjectKey, retry: Retry): void {
    if (retry === undefined) return void this.retries.delete(key);
    const count = this.retries.get(key) ?? 0;
    this.retries.set(key, count + 1);
    this.queue.addAfter(key, retry === 'backoff' ? Math.min(FIRST_RETRY_MS * 2 ** count, LAST_RETRY_MS) : retry);
  }

  private async inTurn<T>(name: string, work: () => Promise<T>): Promise<T> {
    const turn = (this.locks.get(name) ?? Promise.resolve()).then(work, work);
    this.locks.set(name, turn);
    try {
      return await turn;
    } finally {
      if (this.locks.get(name) === turn) this.locks.delete(name);
    }
  }
}
