/** Turning a plan into an outcome, and into Events. */
import type { Action, Companion, ObjectEvent, Skip } from '../engine/contract/findings.js';
import type { StoredPolicy } from '../engine/contract/policy.js';
import type { Change } from '../engine/contract/subject.js';
import { isOwnerEdit, ownerNameIn } from '../engine/ledger/owner-slots.js';
import type { Audit } from '../engine/planning/audit.js';
import type { Plan } from '../engine/planning/plan.js';
import { companionKindOf } from '../engine/policies/registry.js';
import { MAX_PROBLEMS, readyCondition, storedStatus } from '../engine/schema/status.js';
import type { Lane } from '../kube/queue.js';
import { nameOf, type ObjectKey } from '../model/keys.js';
import { kindOf } from '../model/kinds.js';
import { memoized } from '../model/multimap.js';
import { createdAt, type KubeObject } from '../model/objects.js';
import { unlessOmitted } from '../model/omitted.js';
import { CachedView } from '../views/cached-view.js';
import type { Notice } from './events.js';
import type { Job } from './job.js';
import type { LeaderContext } from './leader-context.js';
import type { Outcome } from './outcome.js';
import { isAmongHashes } from './problem-hashes.js';
import { hasBeenSwept } from './policy-status.js';
import { FULL_SWEEP } from './sweeps.js';
import { reasonFor } from './write-errors.js';

function isProblem({ severity }: Skip): boolean {
  return severity !== 'note' && severity !== 'notice';
}

export function outcomeOf(plan: Plan, audits: readonly Audit[], reads: Iterable<ObjectKey>): Outcome {
  const changing = audits.filter(({ wouldChange }) => wouldChange.length > 0);
  const problems = [
    ...plan.skips,
    // A blocked skip keeps a policy from being Ready. An audited policy only reports, so for it this is a warning.
    ...audits.flatMap(({ skips }) =>
      skips.map((skip): Skip => (skip.severity === 'blocked' ? { ...skip, severity: 'warning' } : skip)),
    ),
    ...changing.map(({ by, wouldChange }): Skip => ({
      by,
      severity: 'warning',
      reason: 'WouldChange',
      message: `would ${wouldChange.join(', ')}`,
    })),
  ];
  const undelayed = [...plan.skips, ...audits].flatMap(({ by, newPods }) =>
    newPods?.lacking ? [[by, newPods.lacking] as const] : [],
  );
  const idsOf = (judges: Plan['judged']): string[] | undefined =>
    judges.length > 0 ? judges.map(({ by }) => by) : undefined;
  return {
    matched: [...plan.matched, ...audits.filter(({ matched }) => matched).map(({ by }) => by)],
    editors: [...new Set([...plan.edits, ...plan.changes, ...plan.companions, ...plan.actions].map(({ by }) => by))],
    audited: changing.map(({ by }) => by),
    judged: idsOf(plan.judged),
    exempt: idsOf(plan.judged.filter(({ isExempt }) => isExempt)),
    problems: problems
      .filter(isProblem)
      .map(({ by, severity, reason, message, surge }) =>
        surge ? { by, severity, reason, message, surge } : { by, severity, reason, message },
      ),
    undelayed: undelayed.length > 0 ? undelayed : undefined,
    reads: [...reads, ...new Set(plan.consulted)],
  };
}

/** Records an Event for each problem that is new. A problem that was already reported gets no further Event. */
export function recordProblemEvents(
  context: LeaderContext,
  { lane }: Job,
  object: KubeObject,
  skips: readonly Skip[],
  before: Outcome | undefined,
  wasInStatus: (skip: Skip) => boolean,
): void {
  for (const skip of skips) {
    const { by, severity, reason, message, event } = skip;
    if (!isProblem(skip) || severity === 'unknown' || (severity === 'progress' && !event)) continue;
    const isKnown = before?.problems.some(
      (old) => old.by === by && old.message === message && old.severity === severity,
    );
    // What an audit foresaw has had no Event, so it is news once the policy is enforced.
    const isNowEnforced = before?.audited.includes(by) && isEnforced(context.state.policies.get(by));
    if (isKnown && !isNowEnforced) continue;
    if (event !== undefined) {
      recordEvent(context, event, lane());
      continue;
    }
    const notice: Notice = { type: 'Warning', reason, message: `${by}: ${message}` };
    if (before === undefined && (context.events.has(object, notice) || wasInStatus(skip))) continue;
    context.events.record(object, notice, lane());
  }
}

/**
 * Returns a test of whether an earlier leader saw a problem of this object. While a reconcile waits to write, this
 * leader may put the plan's problems in the status. So ask before recording them: the first answer for each is kept.
 */
export function seenEarlier(context: LeaderContext, key: ObjectKey): (object: KubeObject, skip: Skip) => boolean {
  let answers: Map<string, boolean> | undefined;
  return (object, skip) =>
    isProblem(skip) &&
    memoized((answers ??= new Map<string, boolean>()), `${skip.by} ${skip.message}`, () =>
      isInStatus(context, key, object, skip),
    );
}

/** Returns whether the policy's status shows that an earlier leader saw the problem, whose Event may have expired. */
function isInStatus(
  { state, sweeps }: LeaderContext,
  key: ObjectKey,
  object: KubeObject,
  { by, message }: Skip,
): boolean {
  const policy = state.policies.stored(by);
  const status = storedStatus(policy);
  const { problems = [], problemHashes } = status ?? {};
  // A status knows an object only by its name, so one that was created later is another object.
  const existed = policy?.metadata.managedFields?.some(
    ({ subresource, time }) => subresource === 'status' && createdAt(object) <= Date.parse(time ?? ''),
  );
  const wasOnlyAudited = readyCondition(status)?.reason === 'Audited' && isEnforced(state.policies.get(by));
  if (!existed || wasOnlyAudited) return false;
  if (problems.some((known) => known.object === key && known.message === message)) return true;
  if (problemHashes !== undefined) return isAmongHashes(problemHashes, [key, message]);
  // A full list with no hashes may hide any number of problems. The first sweep takes each to be one of those, since
  // it would otherwise repeat thousands of Events.
  return problems.length >= MAX_PROBLEMS && sweeps.remaining(FULL_SWEEP) > 0 && hasBeenSwept(policy);
}

function isEnforced(policy: StoredPolicy | undefined): boolean {
  return policy?.valid === true && policy.spec.mode === 'Enforce';
}

/**
 * Records an Event for each owner that is added or removed. Labels and annotations get none, because that would double
 * the writes of a backfill and the ledger already records them.
 */
export function recordChangeEvents(context: LeaderContext, object: KubeObject, changes: readonly Change[]): void {
  for (const { by, from, to } of changes.filter(isOwnerEdit)) {
    if (from !== undefined && to !== undefined) continue;
    const [reason, verb] = to === undefined ? ['Released', 'released from'] : ['Adopted', 'adopted by'];
    context.events.record(object, {
      type: 'Normal',
      reason,
      message: `${by}: ${verb} ${ownerNameIn(to ?? from ?? '')}`,
    });
  }
}

export function recordCompanionEvent(
  context: LeaderContext,
  object: KubeObject,
  { by, existing, desired }: Companion,
): void {
  const done = desired === undefined ? 'Withdrawn' : existing === undefined ? 'Created' : 'Updated';
  const companion = desired ?? existing ?? object;
  const noun = companionKindOf(context.behaviours, kindOf(companion))?.noun ?? companion.kind;
  const message = `${by}: ${nameOf(companion)} is ${done.toLowerCase()}`;
  context.events.record(object, { type: 'Normal', reason: noun + done, message });
}

export function recordEvent({ events }: LeaderContext, event: ObjectEvent | undefined, lane: Lane): void {
  if (event !== undefined)
    events.record(event.object, { type: event.type, reason: event.reason, message: event.message }, lane);
}

/** People look for an action's failure where they would have seen its success, which may be on another object. */
export function recordRefusedActions(
  context: LeaderContext,
  actions: readonly Action[],
  error: unknown,
  lane: Lane,
): void {
  const { severity, reason, message } = reasonFor(error);
  for (const { by, description, event } of severity === 'unknown' ? [] : actions) {
    const notice = { type: 'Warning', reason, message: `${by}: Chaperone cannot ${description}: ${message}` } as const;
    recordEvent(context, event && { ...notice, object: event.object }, lane);
  }
}

export function recordEndedActivities(
  context: LeaderContext,
  before: KubeObject,
  after: KubeObject | undefined,
  lane: Lane,
): void {
  for (const { activity } of context.behaviours) {
    if (activity === undefined) continue;
    const { state, live } = context;
    const [from, to] = [state.outlineFor(activity, before), after && state.outlineFor(activity, after)];
    const ended = unlessOmitted(() => activity.ended(from, to, () => new CachedView(state, live)));
    if (ended === undefined) continue;
    context.metrics.activityEnded(activity.name, ended.result, ended.seconds);
    recordEvent(context, ended.event, lane);
  }
}
