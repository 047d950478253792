/** A drain report, for people. */
import { VERDICTS, type DrainReport, type NodeReport } from '../../analysis/drain-check/report.js';
import type { Output } from '../../terminal/output.js';
import {
  counted,
  printFindings,
  printRehearsals,
  printTable,
  tally,
  type Located,
  type TextFlags,
} from './finding-text.js';

export function printDrainReport({ nodes, rehearsals }: DrainReport, flags: TextFlags, out: Output): void {
  if (nodes.length === 0) return out.line('The cluster has no nodes.');
  const rows = nodes.map(({ name, verdict, evictions, findings }) => {
    const reasons = [...new Set(findings.map(({ reason }) => reason))];
    return [name, verdict, String(evictions ?? '<unknown>'), reasons.join(', ') || '<none>'];
  });
  printTable(['NODE', 'VERDICT', 'EVICTIONS', 'FINDINGS'], rows, 'more node', flags, out);
  printFindings(acrossNodes(nodes, flags), flags, out);

  const verdicts = VERDICTS.flatMap((verdict) => nodes.filter((node) => node.verdict === verdict).map(() => verdict));
  out.line();
  printRehearsals(rehearsals, out);
  out.line(`Platform: ${[...new Set(nodes.map(({ platform }) => platform))].sort().join(', ')}`);
  out.line(`${counted(nodes.length, 'node')}: ${tally(verdicts)}`, 'bold');
}

/**
 * Merges the findings of all nodes. A budget blocks every node that its workload runs on but is fixed once, so it is
 * printed once. The messages may differ in detail from node to node, which only `--all` shows.
 */
function acrossNodes(nodes: readonly NodeReport[], { all }: TextFlags): Located[] {
  const groups = new Map<string, Located & { nodes: string[] }>();
  for (const { name, findings } of nodes) {
    for (const finding of findings) {
      const { reason, severity, workload, pod, budgets, message } = finding;
      const key = [reason, severity, workload ?? pod ?? name, budgets.join(), all && message].join('\n');
      const group = groups.get(key) ?? { ...finding, nodes: [] };
      groups.set(key, group);
      if (group.nodes.at(-1) !== name) group.nodes.push(name);
    }
  }
  return [...groups.values()];
}
