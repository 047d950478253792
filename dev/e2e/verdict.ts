/** Judges and prints what was counted during the drains. */

import type { Evictions } from './evictions.js';
import type { Count } from './tally.js';
import { SURGING, type Workload } from './workloads.js';

export interface Row extends Count, Evictions {
  readonly workload: Workload;
}

export interface Measurement {
  readonly rows: readonly Row[];
  /** How many requests each Service would have had at the full rate. */
  readonly requestsDue: number;
  /** How many of Chaperone's own pods outlasted the drains. */
  readonly replicasNotMoved: number;
  /** Why the drains did not end. */
  readonly drainFailure?: string;
}

/** Under a platform's drainer, the senders on a cordoned node do not count, and that may be one node of two. */
const MIN_SHARE_SENT = 1 / 3;

/** Why the drains do not prove that no request is lost. None means that they do. */
export function problemsOf({ rows, requestsDue, replicasNotMoved, drainFailure }: Measurement): string[] {
  if (drainFailure !== undefined) return [drainFailure];
  const problems: string[] = [];
  for (const { workload, sent, failed, evicted, outages } of rows) {
    const { name, replicas, protection } = workload;
    if (sent < requestsDue * MIN_SHARE_SENT) problems.push(`${name} got only ${sent} of ${requestsDue} requests`);
    if (evicted < replicas) problems.push(`${name} had ${evicted} of its ${replicas} pods evicted`);
    if (protection === 'policy' && failed > 0) problems.push(`${name} lost ${failed} requests`);
    if (protection === 'policy' && outages > 0) problems.push(`${name} was left with no Ready pod`);
    // The control with a PDB loses requests only by a race, which a quick kube-proxy can win, so it is only reported.
    if (protection === 'none' && failed === 0) problems.push(`${name} lost no request, so the load proves nothing`);
  }
  if (replicasNotMoved > 0) problems.push(`${replicasNotMoved} of Chaperone's own pods stayed where they were`);
  return problems;
}

export function surgeSentence({ rows, replicasNotMoved, drainFailure }: Measurement): string {
  const { evicted = 0, outages = 0 } = rows.find(({ workload }) => workload === SURGING) ?? {};
  if (evicted === 0) return 'Whether the drainer respects a surge is unknown, since that pod was never evicted.';
  // Chaperone finishes a surge by itself, so a Ready replacement does not show that the drainer waited for it.
  // With --manual, nothing reports that the drainer gave up, and only the pods that it left behind show it.
  const leftPods = replicasNotMoved > 0 || rows.some((row) => row.evicted < row.workload.replicas);
  const isUnfinished = drainFailure !== undefined || leftPods;
  if (outages === 0 && isUnfinished) return 'The surge kept a pod Ready, but the drain did not end.';
  const verdict = outages === 0 ? 'respected' : 'did not respect';
  return `The drainer ${verdict} the surge: the replacement was Ready first in ${evicted - outages} of ${evicted} evictions.`;
}

export function cellsOf({ rows }: Measurement): string[][] {
  return [
    ['WORKLOAD', 'REPLICAS', 'PROTECTION', 'EVICTED', 'SENT', 'FAILED'],
    ...rows.map(({ workload: { kind, name, replicas, protection }, evicted, sent, failed }) =>
      [`${kind}/${name}`, replicas, protection, evicted, sent, failed].map(String),
    ),
  ];
}
