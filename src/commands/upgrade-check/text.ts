/** An upgrade report, for people. */
import { byVerdict, type UpgradeReport } from '../../analysis/drain-check/report.js';
import type { Output } from '../../terminal/output.js';
import { counted, printFindings, printRehearsals, printTable, type TextFlags } from '../drain-check/finding-text.js';

export function printUpgradeReport(report: UpgradeReport, flags: TextFlags, out: Output): void {
  const { verdict, pools, findings, rehearsals } = report;
  if (pools.length === 0) return out.line('The cluster has no nodes.');
  const rows = pools
    .map((each) => ({ ...each, name: each.pool }))
    .sort(byVerdict)
    .map((each) => [each.pool || '<none>', each.platform, String(each.nodes), String(each.rounds), each.verdict]);
  printTable(['POOL', 'PLATFORM', 'NODES', 'ROUNDS', 'VERDICT'], rows, 'more pool', flags, out);
  printFindings(findings, flags, out);
  const nodes = pools.reduce((sum, each) => sum + each.nodes, 0);
  out.line();
  printRehearsals(rehearsals, out);
  out.line(`Upgrade of ${counted(nodes, 'node')}: ${verdict}`, 'bold');
}
