/** What `drain-check` and `upgrade-check` answer. `-o json` prints a report, so its fields are only ever added to. */
import type { Platform } from '../../drain/platforms.js';
import { compareText } from '../../model/json.js';
import { builtInResource, pluralOf, resourceName, splitKind, type KindId } from '../../model/kinds.js';

/** Worst first. `Unknown` takes the place of `Waits` and `Drains` when something could not be read or judged. */
export const VERDICTS = ['Blocked', 'Strands', 'Unknown', 'Waits', 'Drains'] as const;
export type DrainVerdict = (typeof VERDICTS)[number];

export const DRAIN_SEVERITIES = ['blocks', 'strands', 'unknown', 'waits', 'warns'] as const;
export type DrainSeverity = (typeof DRAIN_SEVERITIES)[number];

/** With the usual severity of each. */
export const DRAIN_REASONS = {
  BlockingBudget: 'blocks',
  MultipleBudgets: 'blocks',
  BudgetSyncFailed: 'blocks',
  UnhealthyPods: 'blocks',
  NodeUnreachable: 'blocks',
  StuckTerminating: 'blocks',
  DrainerRefuses: 'blocks',
  NoPlace: 'strands',
  NotJudged: 'unknown',
  OperatorBudget: 'waits',
  NeedsNode: 'waits',
  BudgetSpent: 'waits',
  Surge: 'waits',
  LongGracePeriod: 'waits',
  Downtime: 'warns',
  NoShutdownDelay: 'warns',
  ToleratesCordon: 'warns',
  BarePod: 'warns',
  ReleasedPod: 'warns',
  LocalStorage: 'warns',
  DoNotDisrupt: 'warns',
} as const satisfies Record<string, DrainSeverity>;

export interface Cause {
  readonly reason: keyof typeof DRAIN_REASONS;
  readonly severity?: DrainSeverity;
  /** The names of the budgets involved, which are in the pod's namespace. */
  readonly budgets?: readonly string[];
  readonly message: string;
  readonly fix: string;
}

/** One cause, for all the pods that one workload has on the node. */
export interface DrainFinding extends Required<Cause> {
  /** Present if the user has accepted the finding, which then decides no verdict. */
  readonly accepted?: true;
  /** The first of `pods`, or null for a finding about the node itself. */
  readonly pod: string | null;
  /** Each as `namespace/name`. */
  readonly pods: readonly string[];
  readonly workload: string | null;
}

export interface NodeReport {
  readonly name: string;
  readonly platform: Platform;
  readonly verdict: DrainVerdict;
  /** How many pods a drain would evict. Null if pods could not be listed. */
  readonly evictions: number | null;
  readonly findings: readonly DrainFinding[];
}

export interface DrainReport {
  readonly nodes: readonly NodeReport[];
  /** In how many orders each drain was rehearsed. A larger cluster gets fewer. */
  readonly rehearsals: number;
  /** The resources that the user may not read. */
  readonly unread: readonly string[];
}

/** One cause, for one workload, wherever in the upgrade it arises. */
export interface UpgradeFinding extends DrainFinding {
  /** The nodes whose drains give it, and their pools. */
  readonly nodes: readonly string[];
  readonly pools: readonly string[];
  /** In how many rounds it arises. For `Downtime`, how often the workload goes down. */
  readonly times: number;
}

export interface PoolReport {
  /** Empty for the nodes that are in no pool. */
  readonly pool: string;
  readonly platform: Platform;
  readonly nodes: number;
  readonly rounds: number;
  readonly verdict: DrainVerdict;
}

export interface UpgradeReport {
  readonly verdict: DrainVerdict;
  readonly pools: readonly PoolReport[];
  readonly findings: readonly UpgradeFinding[];
  /** In how many orders the upgrade was rehearsed. A larger cluster gets fewer. */
  readonly rehearsals: number;
  readonly unread: readonly string[];
}

export function bySeverity(a: Pick<DrainFinding, 'severity'>, b: typeof a): number {
  return DRAIN_SEVERITIES.indexOf(a.severity) - DRAIN_SEVERITIES.indexOf(b.severity);
}

export function byVerdict(a: Pick<NodeReport, 'verdict' | 'name'>, b: typeof a): number {
  return VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict) || compareText(a.name, b.name);
}

export function verdictOf(
  findings: readonly Pick<DrainFinding, 'severity' | 'accepted'>[],
  isAllRead: boolean,
): DrainVerdict {
  const has = (wanted: DrainSeverity): boolean =>
    findings.some(({ severity, accepted }) => severity === wanted && !accepted);
  if (has('blocks')) return 'Blocked';
  if (has('strands')) return 'Strands';
  if (has('unknown') || !isAllRead) return 'Unknown';
  return has('waits') ? 'Waits' : 'Drains';
}

/** As RBAC names them. */
export function resourceNamesOf(kinds: Iterable<KindId>): string[] {
  const nameOf = (kind: KindId): string => {
    const resource = builtInResource(kind);
    return resource ? resourceName(resource) : pluralOf(splitKind(kind).kind);
  };
  return [...kinds].map(nameOf).sort();
}
