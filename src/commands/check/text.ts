/** Findings, for people. */
import { NOT_JUDGED, UNREADABLE, type Finding } from '../../analysis/check/finding.js';
import type { Output } from '../../terminal/output.js';
import { titleOf, type Outcome } from './outcome.js';

const COLUMNS = ['severity', 'object', 'reason', 'by', 'source', 'message'] satisfies (keyof Finding)[];

export function printFindings(outcome: Outcome, out: Output): void {
  const { findings, objects, policies, baseline } = outcome;
  if (findings.length > 0) {
    const columns = COLUMNS.filter((column) => findings.some((finding) => finding[column] !== undefined));
    const rows = findings.map((finding) => columns.map((column) => finding[column] ?? ''));
    out.table([columns.map((column) => column.toUpperCase()), ...rows]);
    out.line();
  }
  const errors = findings.filter(({ severity }) => severity === 'error').length;
  const result =
    findings.length === 0
      ? `no ${baseline ? 'new ' : ''}findings`
      : `${count(errors, 'error')}, ${count(findings.length - errors, 'warning')}`;
  out.line(`${count(objects, 'object')} under ${count(policies, 'policy', 'policies')}: ${result}.`, 'bold');
  printBaseline(outcome, out);
  if (findings.some(({ reason }) => reason === UNREADABLE))
    out.line('The list is incomplete, because not everything could be read.', 'red');
  else if (findings.some(({ reason }) => reason === NOT_JUDGED))
    out.line('The list is incomplete, because not everything was judged.', 'red');
}

function printBaseline({ baseline, baselineFile }: Outcome, out: Output): void {
  if (baseline === undefined || baselineFile === undefined) return;
  const { accepted, fixed, notJudged } = baseline;
  const { path, isWritten } = baselineFile;
  const entries = (amount: number): string => count(amount, 'entry', 'entries');
  out.line(`${isWritten ? `Wrote ${path}, which` : path} accepts ${count(accepted.length, 'finding')}.`);
  if (notJudged.length > 0) out.line(`It keeps ${entries(notJudged.length)} that this run did not judge.`);
  if (fixed.length === 0) return;
  out.line(
    `${entries(fixed.length)} fixed${isWritten ? ' and removed' : ', which --shrink-baseline removes'}:`,
    'green',
  );
  for (const entry of fixed) out.line(`  ${entry.object}: ${titleOf(entry)}`);
}

function count(amount: number, one: string, many = `${one}s`): string {
  return `${amount} ${amount === 1 ? one : many}`;
}
