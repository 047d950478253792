/** Turning a plan into an outcome, and into Events. */
import type { Change } from '../engine/contract/behaviour.js';
import type { Companion, Skip } from '../engine/contract/findings.js';
import { decodeReference } from '../engine/ledger/slot.js';
import type { Audit } from '../engine/planning/audit.js';
import type { Plan } from '../engine/planning/plan.js';
import type { ObjectKey } from '../model/keys.js';
import type { KubeObject } from '../model/objects.js';
import { nameOf } from '../model/workloads.js';
import type { Notice } from './events.js';
import type { Outcome } from './outcomes.js';
import { storedStatus } from './status-writer.js';
import type { LeaderContext } from './leader-context.js';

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
  return {
    matched: [...plan.matched, ...audits.filter(({ matched }) => matched).map(({ by }) => by)],
    editors: [...new Set([...plan.edits, ...plan.changes, ...plan.companions].map(({ by }) => by))],
    audited: changing.map(({ by }) => by),
    problems: problems
      .filter(isProblem)
      .map(({ by, severity, reason, message }) => ({ by, severity, reason, message })),
    reads: [...reads],
  };
}

/** Records an Event for each problem that is new. A problem that was already reported gets no further Event. */
export function recordProblemEvents(
  context: LeaderContext,
  key: ObjectKey,
  object: KubeObject,
  skips: readonly Skip[],
  before: Outcome | undefined,
): void {
  for (const skip of skips) {
    const { by, severity, reason, message } = skip;
    if (!isProblem(skip) || severity === 'unknown') continue;
    if (
      before?.problems.some((known) => known.by === by && known.message === message && known.severity === severity) &&
      !before.audited.includes(by)
    )
      continue;
    const notice: Notice = { type: 'Warning', reason, message: `${by}: ${message}` };
    const inStatus = (): boolean =>
      storedStatus(context.state.policies.stored(by))?.problems?.some(
        (known) => known.object === key && known.message === message,
      ) === true;
    if (before === undefined && (context.events.has(object, notice) || inStatus())) continue;
    context.events.record(object, notice);
  }
}

/**
 * Records an Event for each adoption and release. Labels and annotations get none, because that would double the writes
 * of a backfill and the ledger already records them.
 */
export function recordChangeEvents(context: LeaderContext, object: KubeObject, changes: readonly Change[]): void {
  for (const { at, key, from, to, by } of changes) {
    if (at !== 'owner' || (from !== undefined && to !== undefined)) continue;
    const owner = nameOf(decodeReference(key, to ?? from ?? ''));
    const [reason, verb] = to === undefined ? ['Released', 'released from'] : ['Adopted', 'adopted by'];
    context.events.record(object, { type: 'Normal', reason, message: `${by}: ${verb} ${owner}` });
  }
}

export function recordCompanionEvent(
  context: LeaderContext,
  object: KubeObject,
  { by, existing, desired }: Companion,
): void {
  const done = desired === undefined ? 'Withdrawn' : existing === undefined ? 'Created' : 'Updated';
  const message = `${by}: ${nameOf(desired ?? existing ?? object)} is ${done.toLowerCase()}`;
  context.events.record(object, { type: 'Normal', reason: `Budget${done}`, message });
}
