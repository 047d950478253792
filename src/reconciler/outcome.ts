/** What the last plan of one object found, and what it read. */
import type { Skip } from '../engine/contract/findings.js';
import type { PolicyId } from '../engine/contract/policy.js';
import type { ObjectKey } from '../model/keys.js';

export interface Outcome {
  readonly matched: readonly PolicyId[];
  /** Policies that have edits on the object, or a companion beside it. */
  readonly editors: readonly PolicyId[];
  /** Audited and paused policies that would change it. */
  readonly audited: readonly PolicyId[];
  /** Policies whose requirements judge it, and those of them that exempt it. */
  readonly judged?: readonly PolicyId[] | undefined;
  readonly exempt?: readonly PolicyId[] | undefined;
  readonly problems: readonly Skip[];
  /** The subset of `problems` that arose while the plan was being carried out. */
  readonly failures?: readonly Skip[];
  /** For each policy with a shutdown delay, how many of the workload's running pods lack it. */
  readonly undelayed?: readonly (readonly [by: PolicyId, pods: number])[] | undefined;
  readonly reads: readonly ObjectKey[];
}

export const BLANK_OUTCOME: Outcome = { matched: [], editors: [], audited: [], problems: [], reads: [] };

export function isWaiting({ severity }: Skip): boolean {
  return severity === 'blocked' || severity === 'unknown';
}

/** The IDs of the policies, and the keys of the objects, that an outcome depends on. */
export function mentionsOf({ matched, editors, audited, judged = [], problems, reads }: Outcome): string[] {
  return [...matched, ...editors, ...audited, ...judged, ...problems.map(({ by }) => by), ...reads];
}
