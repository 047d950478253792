/** A baseline lists the findings that a team has yet to fix, so that only new ones fail a check. */
import { z } from 'zod';
import { compareText } from '../../model/json.js';
import { identityOf, IMMUTABLE, isIncomplete, type CheckReport, type Finding, type Identity } from './finding.js';

export interface BaselineEntry extends Identity {
  /** How many overlays described the object, if several did. A run on fewer cannot tell that it is fixed in all. */
  readonly overlays?: number | undefined;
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
});

export interface BaselineResult {
  /** The findings that the baseline lists. */
  readonly accepted: Finding[];
  /** The entries that this run judged, and found no more. */
  readonly fixed: BaselineEntry[];
  /** The entries that this run cannot speak for. */
  readonly notJudged: BaselineEntry[];
}

export interface Compared {
  /** The findings that the baseline does not list. */
  readonly findings: Finding[];
  readonly baseline: BaselineResult;
}

/** With `isComplete`, the user has said that the input is everything, so what it lacks has been deleted. */
export function compare(report: CheckReport, entries: readonly BaselineEntry[], isComplete = false): Compared {
  const listed = new Set(entries.map(identityOf));
  const isAccepted = (finding: Finding): boolean => isAcceptable(finding) && listed.has(identityOf(finding));
  const found = new Set(report.findings.map(identityOf));
  const absent = inEntryOrder(entries).filter((entry) => !found.has(identityOf(entry)));
  // What could not be read or judged may be the very policy, Namespace or PDB that gave a finding.
  const isReliable = !report.findings.some(leavesGap);
  const { judged } = report;
  const isFixed = (entry: BaselineEntry): boolean =>
    isReliable &&
    (isComplete
      ? judged.isInScope(entry.object)
      : (judged.objects.get(entry.object) ?? 0) >= (entry.overlays ?? 1) && judged.hadAllFor(entry));
  return {
    findings: report.findings.filter((finding) => !isAccepted(finding)),
    baseline: {
      accepted: report.findings.filter(isAccepted),
      fixed: absent.filter(isFixed),
      notJudged: absent.filter((entry) => !isFixed(entry)),
    },
  };
}

/** An entry for each finding that a baseline can accept. */
export function entriesFor({ findings, judged }: CheckReport): BaselineEntry[] {
  return inEntryOrder(
    findings.filter(isAcceptable).map((finding) => ({ ...finding, overlays: judged.objects.get(finding.object) })),
  );
}

export function without(entries: readonly BaselineEntry[], fixed: readonly BaselineEntry[]): BaselineEntry[] {
  const dropped = new Set(fixed.map(identityOf));
  return entries.filter((entry) => !dropped.has(identityOf(entry)));
}

/** Sorted, without repeats, and with the fields in one order, so that equal baselines are equal files. */
export function inEntryOrder(entries: readonly BaselineEntry[]): BaselineEntry[] {
  const byIdentity = new Map<string, BaselineEntry>();
  for (const entry of entries) {
    const { object, by, reason, key, at, on } = entry;
    const id = identityOf(entry);
    const overlays = Math.max(entry.overlays ?? 1, byIdentity.get(id)?.overlays ?? 1);
    const optional = { ...(key && { key }), ...(at && { at }), ...(on && { on }), ...(overlays > 1 && { overlays }) };
    byIdentity.set(id, { object, by, reason, ...optional });
  }
  return [...byIdentity].sort(([a], [b]) => compareText(a, b)).map(([, entry]) => entry);
}

/** A policy with an error of its own judges nothing, or less than it says. */
function leavesGap(finding: Finding): boolean {
  return isIncomplete(finding) || (finding.severity === 'error' && finding.object === finding.by);
}

/** A change to an immutable key is no old debt, and an entry for it would let every later change pass too. */
function isAcceptable(finding: Finding): boolean {
  return !leavesGap(finding) && finding.reason !== IMMUTABLE;
}
