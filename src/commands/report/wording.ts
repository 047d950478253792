/** What the table and the CSV word alike. */
import type { Counts, CoverageReport, CoverageRow, ReportedExemption } from '../../analysis/report/report.js';
import { commonestFirst } from '../../analysis/report/tally.js';

/** The percentage that complies, rounded down to a tenth, so that 100 means all. Exempt objects do not comply. */
export function percentOf({ compliant, judged }: Pick<Counts, 'compliant' | 'judged'>): number | undefined {
  return judged === 0 ? undefined : Math.floor((1000 * compliant) / judged) / 10;
}

/** Such as `cc-1 (10)`, commonest first. A value that a label could not have is quoted. */
export function valuesIn({ values, unlistedValues }: CoverageRow): string[] {
  const listed = commonestFirst(Object.entries(values)).map(
    ([value, count]) => `${/^\w[\w.-]*$/.test(value) ? value : JSON.stringify(value)} (${count})`,
  );
  return unlistedValues > 0 ? [...listed, `not listed (${unlistedValues})`] : listed;
}

export function withGeneration({ name, generation, copy }: CoverageReport['policies'][number]): string {
  if (copy) return `${name} (a copy, not read from the cluster)`;
  return generation === undefined ? name : `${name} (generation ${generation})`;
}

export function exemptObject({ kind, namespace, name }: ReportedExemption): string {
  return [kind, namespace, name].filter((part) => part !== undefined).join('/');
}

export function exemptionEnd({ until, ended }: ReportedExemption): string {
  return until === undefined ? 'no end' : `${ended ? 'ended' : 'ends'} ${until}`;
}
