/** Findings, for people: first what someone must do, a workload at a time, and then a count of the rest. */
import { bySeverity, type DrainFinding, type DrainSeverity } from '../../analysis/drain-check/report.js';
import { nameSome } from '../../model/lists.js';
import { MAX_RUNS } from '../../drain/chance.js';
import { addTo } from '../../model/multimap.js';
import type { Output, Style } from '../../terminal/output.js';
import type { RehearsalFlags } from './flags.js';

export type TextFlags = Pick<RehearsalFlags, 'all' | 'failOn'>;

export interface Located extends DrainFinding {
  readonly nodes?: readonly string[];
  /** In how many rounds of an upgrade it arises. */
  readonly times?: number;
}

const STYLES: Readonly<Record<DrainSeverity, Style>> = {
  blocks: 'red',
  strands: 'red',
  unknown: 'red',
  waits: 'yellow',
  warns: 'cyan',
};
const FAILING: readonly DrainSeverity[] = ['blocks', 'strands', 'unknown'];
/**
 * Without `--all`, a table or list ends after this many entries, so that a large cluster's report can still be read.
 */
const MAX_LISTED = 20;

export function printTable(heading: string[], rows: string[][], noun: string, { all }: TextFlags, out: Output): void {
  const shown = all ? rows : rows.slice(0, MAX_LISTED);
  out.table([heading, ...shown]);
  if (shown.length < rows.length) out.line(`and ${counted(rows.length - shown.length, noun)}, none of them worse`);
}

export function printFindings(findings: readonly Located[], { all, failOn }: TextFlags, out: Output): void {
  const fails = ({ reason, severity }: Located): boolean => FAILING.includes(severity) || failOn.includes(reason);
  const needsAction = (finding: Located): boolean => fails(finding) || !finding.fix.startsWith('none is needed');
  // An outage matters more than a wait, although only the wait changes a verdict.
  const rankOf = (finding: Located): number =>
    fails(finding) ? 0 : finding.reason === 'Downtime' ? 1 : needsAction(finding) ? 2 : 3;
  const open = findings.filter(({ accepted }) => !accepted).sort((a, b) => rankOf(a) - rankOf(b) || bySeverity(a, b));

  const bySubject = new Map<string, Located[]>();
  for (const finding of all ? open : open.filter(needsAction))
    addTo(bySubject, finding.workload ?? finding.pod ?? finding.nodes?.[0] ?? '', finding);
  const groups = [...bySubject.values()];
  const limit = all ? Infinity : MAX_LISTED;
  for (const group of groups.slice(0, limit)) {
    out.line();
    for (const finding of group) {
      for (const [index, line] of findingLines(finding).entries())
        out.line(line, index === 0 ? STYLES[finding.severity] : undefined);
    }
  }

  const accepted = findings.filter((finding) => finding.accepted).sort(bySeverity);
  const countOf = (title: string, rest: readonly Located[]): string[] =>
    rest.length === 0 ? [] : [`${title} (--all lists them): ${tally(rest.map(({ reason }) => reason))}`];
  const closing = [
    ...countOf('More to act on', groups.slice(limit).flat()),
    ...accepted.slice(0, limit).map((finding) => `accepted: ${titleOf(finding)}`),
    ...countOf('More accepted', accepted.slice(limit)),
    ...countOf('No action needed', all ? [] : open.filter((finding) => !needsAction(finding))),
  ];
  if (closing.length > 0) out.line();
  for (const line of closing) out.line(line);
}

/** A small cluster gets every rehearsal, which needs no mention. */
export function printRehearsals(rehearsals: number, out: Output): void {
  if (rehearsals < MAX_RUNS)
    out.line(
      `Orders rehearsed: ${rehearsals}, since the cluster is large. A failure that needs another order is missed.`,
    );
}

export function findingLines(finding: Located): string[] {
  return [`${finding.severity}: ${titleOf(finding)}`, `  ${finding.message}`, `  fix: ${finding.fix}`];
}

function titleOf({ reason, workload, pod, nodes = [], times = 1 }: Located): string {
  const subject = workload ?? (pod === null ? 'the node' : `Pod/${pod}`);
  const where = nodes.length === 0 ? '' : `${(workload ?? pod) ? ' on' : ''} ${nameSome(nodes)}`;
  return `${reason}: ${subject}${where}${reason === 'Downtime' && times > 1 ? `, ${times} times` : ''}`;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Such as `2 Surge, 1 LocalStorage`, in the order in which the words first come. */
export function tally(words: readonly string[]): string {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].map(([word, count]) => `${count} ${word}`).join(', ');
}
