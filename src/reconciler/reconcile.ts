/** Reconciles one object: plans it from the caches, confirms risky changes with the API server, and writes. */
import { conflict, type Companion, type Reason, type Skip } from '../engine/contract/findings.js';
import { readLedger } from '../engine/ledger/ledger.js';
import { hasSlot, slotKind } from '../engine/ledger/slot.js';
import { auditsOf } from '../engine/planning/audit.js';
import { hasWork, planObject, type Plan, type PlanOptions } from '../engine/planning/plan.js';
import { messageOf } from '../model/errors.js';
import { keyOf, parseKey, refOf } from '../model/keys.js';
import { kindOf, type KindInfo } from '../model/kinds.js';
import { append } from '../model/lists.js';
import type { KubeObject } from '../model/objects.js';
import { requireInFull } from '../views/bulk.js';
import { CachedView, type ViewOptions } from '../views/cached-view.js';
import type { Job, Retry } from './job.js';
import { forgetObject, type LeaderContext } from './leader-context.js';
import { confirmCurrent, dropLeftoverManager, latestVersion } from './live-checks.js';
import { BLANK_OUTCOME, isWaiting, type Outcome } from './outcome.js';
import { PacedReads, Postponed } from './paced-reads.js';
import {
  companionsToWrite,
  describeWrites,
  editorsOf,
  fingerprint,
  isIrreversible,
  likelyRefusedChanges,
  needsNamespaceLock,
  onlyAddsMetadata,
  undoneBy,
  writersOf,
  type Planned,
} from './plan-inspection.js';
import { mayReach } from './policy-scan.js';
import {
  outcomeOf,
  recordChangeEvents,
  recordCompanionEvent,
  recordEvent,
  recordProblemEvents,
  recordRefusedActions,
  seenEarlier,
} from './report.js';
import { isDisruptive } from './restore-grace.js';
import { isInvalid, isStale, PartlyRefused, reasonFor, UNCONFIRMED } from './write-errors.js';
import { evict, patchAndRelease, writeCompanion } from './writes.js';

/** A conflict is retried at once on a fresh read. After this many attempts, the object is requeued with backoff. */
const MAX_ATTEMPTS = 3;
/** A plan that keeps asking for a time in the past must not spin. */
const MIN_REQUEUE_MS = 50;

export class Reconcile {
  private readonly pacer: PacedReads;
  private readonly before: Outcome | undefined;
  private readonly wasSeenEarlier: (object: KubeObject, skip: Skip) => boolean;
  private plan: Plan | undefined;
  private outcome = BLANK_OUTCOME;
  private awaitsList = false;
  private recorded: Outcome | undefined;
  /** Why the plan could not be carried out this time. */
  private failures: Skip[] = [];
  private withhold: PlanOptions['withhold'];

  constructor(
    private readonly context: LeaderContext,
    private readonly job: Job,
  ) {
    this.pacer = new PacedReads(context, job, () => this.plan === undefined);
    this.before = context.outcomes.get(job.key);
    this.wasSeenEarlier = seenEarlier(context, job.key);
  }

  async run(): Promise<Retry | 'postponed'> {
    const { context, job } = this;
    const info = context.state.kind(parseKey(job.key).kind);
    const object = latestVersion(context, job.key);
    let retry: Retry | 'gone' = 'gone';
    try {
      if (object !== undefined && info !== undefined) retry = await this.converge(object, info);
    } catch (error) {
      if (error instanceof Postponed) return 'postponed';
      this.failed(error, this.plan ? writersOf(this.plan) : mayReach(context, job.key, object, this.before));
      retry = 'backoff';
    }
    if (context.signal.aborted) return undefined;
    if (retry === 'gone' || object === undefined) return forgetObject(context, job.key);

    const { problems } = this.record(object, this.failures);
    const skips = [...(this.plan?.skips ?? []), ...this.failures];
    recordProblemEvents(context, job, object, skips, this.before, (skip) => this.wasSeenEarlier(object, skip));
    const requeueAt = this.plan?.requeueAt ?? Infinity;
    if (requeueAt < Infinity) job.requeueAfter(Math.max(requeueAt - Date.now(), MIN_REQUEUE_MS));
    // The end of a list requeues every object that waits, so thousands need not ask again and again meanwhile.
    const mustAskAgain = problems.some(isWaiting) && !this.awaitsList;
    return (
      retry ?? (mustAskAgain || this.failures.some(({ severity }) => severity !== 'warning') ? 'backoff' : undefined)
    );
  }

  private async converge(cached: KubeObject, info: KindInfo): Promise<Retry | 'gone'> {
    const { context, job } = this;
    let object = cached;
    for (let attempt = 1; ; attempt++) {
      const plan = await this.planFor(object);

      // The plan has just read the pods from the API server, so an eviction waits for no rate limit.
      if (plan.actions.some(({ evicts }) => evicts)) return (await evict(context, object)) ? undefined : 'backoff';
      if (!hasWork(plan, plan.subject)) {
        context.grace.forget(job.key);
        return dropLeftoverManager(context, job.lane(), plan.subject, info);
      }
      const pause = context.fights.pauseFor(job.key, fingerprint(plan));
      if (pause > 0) {
        const message = `something keeps undoing this, so Chaperone tries less and less often: ${describeWrites(plan)}`;
        this.fail(conflict('Contested', message), writersOf(plan));
        return pause;
      }

      // The plan is as new as the caches, unless it has to wait. An object or a policy may change in that time.
      const mustWait = !context.limiter.tryTake(job.lane());
      if (mustWait) await context.limiter.take(job.lane(), context.signal, job.key);
      const latest = attempt === 1 ? latestVersion(context, job.key) : object;
      if (latest === undefined) return 'gone';
      try {
        const since = attempt === 1 ? job.since : performance.now();
        const current = mustWait || latest !== object ? await this.planFor(latest) : plan;
        return await this.confirmAndWrite(latest, current, info, since, attempt > 1);
      } catch (error) {
        if (!isStale(error) && !(error instanceof PartlyRefused)) throw error;
        const fresh = await context.live.read(refOf(object), info, performance.now());
        if (fresh.state === 'absent') return 'gone';
        if (fresh.state === 'unknown' || attempt === MAX_ATTEMPTS) throw error;
        object = fresh.object;
        this.failures = [];
      }
    }
  }

  /**
   * A change requeues the objects whose recorded outcome has read it. The outcome is therefore recorded in the same
   * synchronous step as the plan, or a change between the two would be missed.
   */
  private async planFor(object: KubeObject, options: ViewOptions = {}, keep?: PlanOptions['keep']): Promise<Planned> {
    const { state, live, recent, outcomes } = this.context;
    const view = new CachedView(state, live, { recent, pacer: this.pacer, ...options });
    const result = await view.run(
      () => {
        const withhold: PlanOptions['withhold'] = (change) =>
          isIrreversible(change) && keep?.({ by: change.by }) ? UNCONFIRMED : this.withhold?.(change);
        const subject = view.subject(object);
        const plan = planObject(subject, view, { keep, withhold });
        // An answer may change while it is being fetched, and that must requeue the object too.
        if (view.queries.some(({ live }) => live)) outcomes.setQueries(this.job.key, view.queries);
        // A patch is the difference between two whole objects.
        if (hasWork(plan, subject)) requireInFull(subject, ...companionsToWrite(plan).map(({ existing }) => existing));
        return { plan: { ...plan, subject }, audits: auditsOf(plan, view) };
      },
      ({ plan, audits }) => {
        this.plan = plan;
        if (this.before === undefined) for (const skip of plan.skips) this.wasSeenEarlier(object, skip);
        this.awaitsList = view.awaitsList;
        this.outcome = outcomeOf(plan, audits, view.reads ?? []);
        // A policy with no failures looks rolled out. Keep the last attempt's failures until this attempt ends.
        this.record(object, this.before?.failures ?? []);
        outcomes.setQueries(this.job.key, view.queries);
      },
    );
    return result.plan;
  }

  private record({ metadata }: KubeObject, failures: readonly Skip[]): Outcome {
    const { outcome } = this;
    const whole =
      failures.length === 0 ? outcome : { ...outcome, problems: [...outcome.problems, ...failures], failures };
    if (whole !== this.recorded) this.context.outcomes.set(this.job.key, whole, metadata.name);
    this.recorded = whole;
    return whole;
  }

  /**
   * Adding something on the word of a stale cache does little harm, but removing something does. So a plan that takes
   * anything back, or follows a failed attempt, is made again from live reads before it is written.
   */
  private async confirmAndWrite(
    object: KubeObject,
    plan: Planned,
    info: KindInfo,
    since: number,
    cachesLag: boolean,
    locked = false,
  ): Promise<Retry> {
    // Whether the lock is needed depends on the plan that is written, and that plan must be made while it is held.
    const again = (): Promise<Retry> =>
      this.job.withNamespaceLock(async () =>
        this.confirmAndWrite(object, await this.planFor(object), info, since, cachesLag, true),
      );
    if (!locked && needsNamespaceLock(plan)) return again();
    if (undoneBy(plan).length > 0 || cachesLag) plan = await this.confirm(object, plan, since);
    if (!locked && needsNamespaceLock(plan)) return again();
    if (!hasWork(plan, plan.subject)) return undefined;
    if (companionsToWrite(plan).some(({ existing }) => existing !== undefined))
      await confirmCurrent(this.context, object, info);

    const failuresBefore = this.failures.length;
    for (const companion of companionsToWrite(plan)) await this.writeCompanion(object, companion);
    const stored = plan.object === plan.subject ? undefined : await this.writeObject(object, plan, info);
    const restartsPods = plan.changes.some((change) => slotKind(change).isInPodTemplate);
    if (this.failures.length === failuresBefore)
      this.context.fights.wrote(this.job.key, fingerprint(plan), restartsPods);
    // If another webhook cancels our write, the object does not change and no watch event follows. Requeue it now.
    return stored?.metadata.resourceVersion === plan.subject.metadata.resourceVersion ? 0 : undefined;
  }

  private async confirm(object: KubeObject, cached: Planned, since: number): Promise<Planned> {
    const { verifier, grace } = this.context;
    const undone = undoneBy(cached);
    const isUnconfirmed = await verifier.check(
      new Set([...undone, ...readLedger(cached.subject).edits.map(({ by }) => by)]),
      since,
    );
    const risky = cached.changes.filter(
      (change) =>
        isDisruptive(change, kindOf(object)) &&
        change.undoes !== undefined &&
        !isUnconfirmed(change.undoes) &&
        verifier.mayBeRestored(change.undoes, object),
    );
    const remaining = risky.length > 0 ? grace.remaining(this.job.key) : 0;
    const awaited = remaining > 0 ? risky : [];
    if (remaining > 0) this.job.requeueAfter(remaining);
    const keep: PlanOptions['keep'] = ({ by, at, key }) =>
      isUnconfirmed(by) || awaited.some((change) => change.at === at && change.key === key);
    const plan = await this.planFor(object, { confirmSince: since }, keep);
    this.failures = awaited.map((change) => ({ by: change.undoes ?? '', ...grace.reasonFor(change) }));
    this.fail(UNCONFIRMED, undone.filter(isUnconfirmed));
    return plan;
  }

  /**
   * A companion can be refused, for example by a quota. That is recorded, not thrown, so the object still gets its
   * edits.
   */
  private async writeCompanion(object: KubeObject, companion: Companion): Promise<void> {
    const { state, recent, metrics } = this.context;
    const ref = refOf(companion.desired ?? companion.existing ?? object);
    const info = state.kind(ref.kind);
    try {
      await recent.track(keyOf(ref), async () => {
        const stored = await writeCompanion(this.context, companion);
        return stored && info && state.trim(stored, info);
      });
    } catch (error) {
      if (isStale(error)) throw error;
      return this.failed(error, [companion.by]);
    }
    metrics.edited('reconciler', 1);
    recordCompanionEvent(this.context, object, companion);
  }

  private async writeObject(object: KubeObject, plan: Planned, info: KindInfo): Promise<KubeObject | undefined> {
    const { state, recent, outcomes, grace, metrics, log } = this.context;
    const { key } = this.job;
    // A plan searches for other objects to check a change. The plan after the write drops those searches from memory.
    const isFinal = onlyAddsMetadata(plan) && !outcomes.hasQueries(key) && this.failures.length === 0;
    try {
      const write = async (): Promise<KubeObject> =>
        state.trim(await patchAndRelease(this.context, info, plan.subject, plan.object), info);
      const stored = await recent.track(key, write, isFinal && plan.subject === object ? plan.object : undefined);
      if (isFinal) grace.forget(key);
      metrics.edited('reconciler', plan.changes.length);
      log.debug({ key, changes: plan.changes.length }, 'reconciled');
      recordChangeEvents(this.context, object, plan.changes);
      for (const { event } of plan.actions) recordEvent(this.context, event, this.job.lane());
      return stored;
    } catch (error) {
      if (isStale(error)) throw error;
      recordRefusedActions(this.context, plan.actions, error, this.job.lane());
      const refused =
        this.withhold === undefined && isInvalid(error) ? likelyRefusedChanges(plan, messageOf(error)) : [];
      if (refused.length === 0) return void this.failed(error, editorsOf(plan));
      this.withhold = (change) => (hasSlot(refused, change) ? reasonFor(error) : undefined);
      throw new PartlyRefused(messageOf(error));
    }
  }

  private failed(error: unknown, policies: readonly string[]): void {
    this.context.failed('cannot reconcile', this.job.key, error);
    this.fail(reasonFor(error), policies.length > 0 ? policies : ['chaperone']);
  }

  private fail(reason: Reason, policies: readonly string[]): void {
    append(
      this.failures,
      policies.map((by) => ({ by, ...reason })),
    );
  }
}
