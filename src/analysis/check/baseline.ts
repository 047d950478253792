/** A baseline lists the findings that a team has yet to fix, so that only new ones fail a check. */
import { z } from 'zod';
import { compareText } from '../../model/json.js';
import { identityOf, IMMUTABLE, isIncomplete, type CheckReport, type Finding, type Identity } from './finding.js';

export interface BaselineEntry extends Identity {
  /** How many overlays had the object, if several did. A run on fewer overlays cannot show that it is fixed in all. */
  readonly overlays?: number | undefined;
  /** How often it was found, if more than once, so that a new case in another overlay or claim template still fails. */
  readonly count?: number | undefined;
}

const text = z.string().min(1);

export const ENTRY: z.ZodType<BaselineEntry> = z.strictObject({
  object: text,
  by: text,
  reason: text,
  key: text.optional(),
  at: z.enum(['label', 'annotation']).optional(),
  on: text.optional(),
  overlays: z.int().min(2).optional(),
  count: z.int().min(2).optional(),
});

export interface BaselineResult {
  /** The findings that the baseline lists. */
  readonly accepted: Finding[];
  /** The entries that this run checked and no longer found. */
  readonly fixed: BaselineEntry[];
  /** The entries that this run did not find, but could not fully check. */
  readonly notJudged: BaselineEntry[];
}

export interface Compared {
  /** The findings that the baseline does not list. */
  readonly findings: Finding[];
  readonly baseline: BaselineResult;
}

/** With `isComplete`, the user has said that the input is everything, so what it lacks has been deleted. */
export function compare(report: CheckReport, entries: readonly BaselineEntry[], isComplete = false): Compared {
  const sorted = inEntryOrder(entries);
  const listed = new Map(sorted.map((entry) => [identityOf(entry), entry.count ?? 1]));
  const found = countsIn(report);
  const findings: Finding[] = [];
  const accepted: Finding[] = [];
  for (const finding of report.findings) {
    const id = identityOf(finding);
    const [allowed, count = 1] = [isAcceptable(finding) ? listed.get(id) : undefined, found.get(id)];
    if (allowed === undefined) findings.push(finding);
    else if (count <= allowed) accepted.push(finding);
    // An entry does not name files, so there is no telling which occurrence is new. All of them are reported.
    else
      findings.push({
        ...finding,
        message: `${finding.message} (found ${count} times; the baseline accepts ${allowed})`,
      });
  }
  const absent = sorted.filter((entry) => !found.has(identityOf(entry)));
  const wasJudged = judgedInFull(report, isComplete);
  return {
    findings,
    baseline: { accepted, fixed: absent.filter(wasJudged), notJudged: absent.filter((entry) => !wasJudged(entry)) },
  };
}

/** An entry for each finding that a baseline can accept. */
export function entriesFor(report: CheckReport): BaselineEntry[] {
  const { findings, judged } = report;
  const found = countsIn(report);
  return inEntryOrder(
    findings.filter(isAcceptable).map((finding) => ({
      ...finding,
      overlays: judged.objects.get(finding.object),
      count: found.get(identityOf(finding)),
    })),
  );
}

/** Without the fixed entries, and with a lower count for those that are fixed in part. */
export function shrink(report: CheckReport, entries: readonly BaselineEntry[], isComplete = false): BaselineEntry[] {
  const found = countsIn(report);
  const wasJudged = judgedInFull(report, isComplete);
  return inEntryOrder(
    inEntryOrder(entries).flatMap((entry) => {
      const count = found.get(identityOf(entry)) ?? 0;
      if (count >= (entry.count ?? 1) || !wasJudged(entry)) return [entry];
      return count === 0 ? [] : [{ ...entry, count }];
    }),
  );
}

function countsIn({ findings, counts }: CheckReport): Map<string, number> {
  const found = new Map<string, number>();
  for (const id of findings.map(identityOf)) found.set(id, counts?.get(id) ?? (found.get(id) ?? 0) + 1);
  return found;
}

/** Returns a test of whether this run would have found an entry's finding if the fault were still there. */
function judgedInFull({ findings, judged }: CheckReport, isComplete: boolean): (entry: BaselineEntry) => boolean {
  // If anything could not be read or judged, it may be the policy, Namespace or PDB behind any of the findings.
  if (findings.some(leavesGap)) return () => false;
  if (isComplete) return ({ object }) => judged.isInScope(object);
  return (entry) => (judged.objects.get(entry.object) ?? 0) >= (entry.overlays ?? 1) && judged.hadAllFor(entry);
}

/** Sorted, without repeats, and with the fields in one order, so that equal baselines are equal files. */
export function inEntryOrder(entries: readonly BaselineEntry[]): BaselineEntry[] {
  const byIdentity = new Map<string, BaselineEntry>();
  for (const entry of entries) {
    const { object, by, reason, key, at, on } = entry;
    const id = identityOf(entry);
    const overlays = Math.max(entry.overlays ?? 1, byIdentity.get(id)?.overlays ?? 1);
    const count = Math.max(entry.count ?? 1, byIdentity.get(id)?.count ?? 1);
    const optional = { ...(key && { key }), ...(at && { at }), ...(on && { on }), ...(overlays > 1 && { overlays }) };
    byIdentity.set(id, { object, by, reason, ...optional, ...(count > 1 && { count }) });
  }
  return [...byIdentity].sort(([a], [b]) => compareText(a, b)).map(([, entry]) => entry);
}

/**
 * Whether the finding means that the check is incomplete. An error in a policy does, since its rules were not all run.
 */
function leavesGap(finding: Finding): boolean {
  return isIncomplete(finding) || (finding.severity === 'error' && finding.object === finding.by);
}

/** A baseline never accepts a change to an immutable key, since the entry would let every later change pass too. */
function isAcceptable(finding: Finding): boolean {
  return !leavesGap(finding) && finding.reason !== IMMUTABLE;
}
