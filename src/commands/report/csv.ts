/**
 * The report for a spreadsheet. Each row has the time, the cluster and its policies, so that it can be passed on alone.
 */
import { stringify } from 'csv-stringify/sync';
import type { CoverageReport, CoverageRow } from '../../analysis/report/report.js';
import { startOf, type Rule } from '../../analysis/report/tally.js';
import { printable } from '../../terminal/output.js';
import { exemptionEnd, exemptObject, percentOf, valuesIn, withGeneration } from './wording.js';

/** Excel's cells hold 32,767 characters, and it spills the rest of a longer field into a new row. */
const MAX_CELL_LENGTH = 32_000;

// prettier-ignore
const COLUMNS = [
  'time', 'cluster', 'complete', 'namespace', 'rule', 'type', 'key', 'judged', 'compliant', 'failing', 'exempt', 'percent',
  'runningPods', 'compliantPods', 'values', 'policies', 'exemptions',
] as const;

export function csvOf(report: CoverageReport): string {
  const policies = new Map(report.policies.map((policy) => [policy.name, withGeneration(policy)]));
  const recordOf = (row: CoverageRow, rule: Rule): Record<(typeof COLUMNS)[number], unknown> => ({
    ...row,
    time: report.time,
    cluster: report.cluster,
    complete: String(report.complete),
    rule,
    percent: percentOf(row),
    runningPods: row.pods.running,
    compliantPods: row.pods.compliant,
    values: valuesIn(row).join(', '),
    policies: row.policies.map((name) => policies.get(name)).join(', '),
    exemptions: exemptionsIn(row, report).join(', '),
  });
  const records = [
    ...report.coverage.map((row) => recordOf(row, 'required')),
    ...report.forbidden.map((row) => recordOf(row, 'forbidden')),
  ];
  return stringify(records, { header: true, columns: [...COLUMNS], escape_formulas: true, cast: { string: cell } });
}

function exemptionsIn(row: CoverageRow, { exemptions }: CoverageReport): string[] {
  return row.exemptions
    .flatMap((index) => exemptions[index] ?? [])
    .map((each) => `${exemptObject(each)}: ${each.reason} (${exemptionEnd(each)})`);
}

/**
 * Where a spreadsheet expects semicolons between fields, it starts a new cell at each one, even inside these quotes.
 * So a semicolon is escaped where a formula follows it, as control characters always are.
 */
function cell(text: string): string {
  const safe = printable(text).replace(/;(?=[\s"\\]*[=+@\uff1d\uff0b\uff0d\uff20-])/g, '\\x3b');
  return safe.length > MAX_CELL_LENGTH ? `${startOf(safe, MAX_CELL_LENGTH)}…` : safe;
}
