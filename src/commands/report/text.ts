/** The report, for people: each key's total, then the namespaces that do worst. */
import type { Counts, CoverageReport, CoverageRow } from '../../analysis/report/report.js';
import { startOf } from '../../analysis/report/tally.js';
import { compareText } from '../../model/json.js';
import { addTo } from '../../model/multimap.js';
import { printable, type Output } from '../../terminal/output.js';
import { exemptionEnd, exemptObject, percentOf, valuesIn, withGeneration } from './wording.js';

const MAX_ROWS = 15;
/** With these, a line has about 120 characters at most. */
const [NAME_WIDTH, VALUES_WIDTH, TEXT_WIDTH] = [24, 28, 32];
const COUNT_HEADINGS = ['JUDGED', 'FAILING', 'EXEMPT', 'COMPLY'];

interface Total extends Counts {
  readonly name: string;
  readonly pods: CoverageRow['pods'];
}

export function printReport(report: CoverageReport, out: Output, all = false): void {
  const cut = (text: string, width: number): string => (all ? text : fitted(text, width));
  const section = (heading: readonly string[], rows: readonly (readonly string[])[]): void => {
    if (rows.length === 0) return;
    out.line();
    out.table([heading, ...(all ? rows : rows.slice(0, MAX_ROWS))]);
    if (!all && rows.length > MAX_ROWS) out.line(`… and ${rows.length - MAX_ROWS} more; --all shows them`, 'dim');
  };
  const totals = totalsOf(report);
  const rows = [...named(report.coverage, ''), ...named(report.forbidden, 'no ')];

  const where = report.namespace === undefined ? '' : `, namespace ${report.namespace}`;
  out.line(`${report.cluster}${where}, at ${report.time}`, 'bold');
  section(
    ['KEY', ...COUNT_HEADINGS, 'RUNNING PODS THAT COMPLY'],
    worstFirst(totals).map((total) => [cut(total.name, 2 * NAME_WIDTH), ...countsOf(total), podsOf(total)]),
  );
  section(
    ['NAMESPACE', 'KEY', ...COUNT_HEADINGS, 'VALUES'],
    worstFirst(rows).map((row) => [
      cut(row.namespace || '(cluster)', NAME_WIDTH),
      cut(row.name, NAME_WIDTH),
      ...countsOf(row),
      // One row's thousand values would be no use in a table, even under --all.
      fitted(valuesIn(row).slice(0, VALUES_WIDTH).join(', '), all ? 4 * VALUES_WIDTH : VALUES_WIDTH),
    ]),
  );
  section(
    ['EXEMPTION', 'END', 'REASON'],
    report.exemptions.map((each) => [cut(exemptObject(each), TEXT_WIDTH), exemptionEnd(each), cut(each.reason, 48)]),
  );
  section(
    ['POLICY'],
    report.policies.map((policy) => [withGeneration({ ...policy, name: cut(policy.name, 3 * TEXT_WIDTH) })]),
  );

  out.line();
  if (!report.complete) {
    out.line('The report is incomplete:', 'red');
    for (const gap of report.gaps) out.line(`  ${gap}`, 'red');
  } else if (rows.length === 0) out.line('The report is complete: no requirement matches any object.', 'bold');
  else if (totals.some(({ failing }) => failing > 0))
    out.line('The report is complete. `chaperone check` names the objects that fail.', 'bold');
  else out.line('The report is complete, and no object fails.', 'green');
}

/** A key is a label unless it says otherwise, and `no` marks a forbidden one. */
function named(rows: readonly CoverageRow[], prefix: string): (CoverageRow & Total)[] {
  return rows.map((row) => ({ ...row, name: `${prefix}${row.type === 'label' ? '' : 'annotation '}${row.key}` }));
}

function totalsOf({ coverage, forbidden }: CoverageReport): Total[] {
  const byName = new Map<string, Total[]>();
  for (const row of [...named(coverage, ''), ...named(forbidden, 'no ')]) addTo(byName, row.name, row);
  return [...byName].map(([name, rows]) => {
    const sum = (count: (row: Total) => number): number => rows.reduce((total, row) => total + count(row), 0);
    return {
      name,
      judged: sum((row) => row.judged),
      compliant: sum((row) => row.compliant),
      failing: sum((row) => row.failing),
      exempt: sum((row) => row.exempt),
      pods: { running: sum((row) => row.pods.running), compliant: sum((row) => row.pods.compliant) },
    };
  });
}

function worstFirst<Row extends Total>(rows: readonly Row[]): Row[] {
  return rows.toSorted((a, b) => b.failing - a.failing || b.exempt - a.exempt || compareText(a.name, b.name));
}

function countsOf(counts: Counts): string[] {
  return [...[counts.judged, counts.failing, counts.exempt].map(String), percent(counts)];
}

function podsOf({ pods: { running, compliant } }: Total): string {
  return running === 0 ? '-' : `${compliant} of ${running} (${percent({ compliant, judged: running })})`;
}

function percent(counts: Pick<Counts, 'compliant' | 'judged'>): string {
  const share = percentOf(counts);
  return share === undefined ? '-' : `${share}%`;
}

/** Escapes the text before cutting it to the width, since an escape is longer than the character that it replaces. */
function fitted(text: string, width: number): string {
  const safe = printable(text);
  return safe.length <= width ? safe : `${startOf(safe, width - 1)}…`;
}
