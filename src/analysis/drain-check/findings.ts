/** Turns the rehearsal of one drain into findings. */
import type { Cluster } from '../../drain/cluster.js';
import type { Budget, Node, Pod, Workload } from '../../drain/members.js';
import type { Outcome } from '../../drain/outcome.js';
import { drainerOf, platformOf } from '../../drain/platforms.js';
import { evictedFrom, rehearseDrain, type SurgeOf } from '../../drain/rehearsal.js';
import type { Starter } from '../../drain/starter.js';
import type { Eligibility } from '../../drain/surge.js';
import { append } from '../../model/lists.js';
import { addTo } from '../../model/multimap.js';
import { spentCause, stoppedCause, type BudgetCause } from './budget-causes.js';
import { causesAfterDrain, causesBeforeDrain, drainerRefusesCause, operatorCause } from './drainer-causes.js';
import type { FixTrials } from './fix-trials.js';
import { noPlaceCause, startCauses } from './placement-causes.js';
import { nodeCauses, podCauses, releasedCauses } from './pod-causes.js';
import { bySeverity, DRAIN_REASONS, type Cause, type DrainFinding, type DrainSeverity } from './report.js';
import { downtimeCause, isMeantToServe, surgeCause, type Remedies } from './workload-causes.js';

export interface Context extends Remedies {
  readonly cluster: Cluster;
  readonly surgeOf: SurgeOf;
  readonly delayCause: (pod: Pod) => Cause | undefined;
  readonly fixes: FixTrials;
}

/** A cause, with its pod and the node whose drain gives it. If the fix is a command, it has not been rehearsed yet. */
export interface Entry {
  readonly cause: Cause | BudgetCause;
  readonly pod: Pod | undefined;
  readonly node: string;
}

/** An entry whose fix is safe to print. */
export interface TriedEntry extends Entry {
  readonly cause: Cause;
}

export interface Round {
  readonly entries: Entry[];
  readonly down: ReadonlySet<Workload>;
}

export function severityOf({ severity, reason }: Entry['cause']): DrainSeverity {
  return severity ?? DRAIN_REASONS[reason];
}

/** Drains the nodes at once. A replacement that finds no node gets an entry here only if a budget is waiting for it. */
export function drainAndDescribe(starter: Starter, nodes: readonly Node[], context: Context): Round {
  const { cluster, surgeOf } = context;
  const entries: Entry[] = [];
  const names = new Set(nodes.map(({ name }) => name));
  const add = (cause: Entry['cause'], pod: Pod): void => {
    const node = [pod.node, pod.movesFrom].find((name) => names.has(name ?? '')) ?? nodes[0]?.name ?? '';
    entries.push({ cause, pod, node });
  };
  const readyOf = new Map<Workload, Pod[]>();
  for (const node of nodes) {
    const evicted = evictedFrom(cluster, node);
    for (const cause of nodeCauses(node.object, evicted)) entries.push({ cause, pod: undefined, node: node.name });
    const drainer = drainerOf(node, cluster, starter.platform);
    for (const found of causesBeforeDrain(node, drainer, cluster, surgeOf)) entries.push({ ...found, node: node.name });
    for (const pod of evicted) {
      for (const cause of [...podCauses(pod), ...releasedCauses(pod, surgeOf(pod), cluster.facts.now)]) add(cause, pod);
      const undelayed = context.delayCause(pod);
      if (undelayed !== undefined) add(undelayed, pod);
      if (pod.workload && pod.state === 'Ready') addTo(readyOf, pod.workload, pod);
    }
  }

  const outcome = rehearseDrain(starter, nodes, surgeOf);
  for (const [pod, cause] of budgetCauses(outcome, starter, context)) add(cause, pod);
  for (const { cause, pod } of causesAfterDrain(nodes, outcome, starter)) add(cause, pod);
  for (const [pod, failure] of outcome.surged) {
    const surge = surgeOf(pod);
    if (surge.state === 'on' && !outcome.stopped.has(pod)) add(surgeCause(pod, surge, failure), pod);
  }
  for (const { cause, pod } of startCauses(outcome)) add(cause, pod);
  for (const [pod, cause] of downtimeCauses(outcome, readyOf, context)) add(cause, pod);
  return { entries, down: outcome.down };
}

/** `readyOf` has the Ready pods that each workload had on the drained nodes. */
function downtimeCauses(outcome: Outcome, readyOf: ReadonlyMap<Workload, Pod[]>, context: Context): Map<Pod, Cause> {
  const causes = new Map<Pod, Cause>();
  for (const workload of [...outcome.down].filter(isMeantToServe)) {
    const pods = readyOf.get(workload) ?? [];
    // A pod that the drainer deletes has its own finding.
    const evicted = pods.filter((pod) => !outcome.notEvicted.has(pod) && !outcome.overdue.has(pod));
    for (const pod of evicted) causes.set(pod, downtimeOf(pod, workload, pods.length, outcome, context));
  }
  return causes;
}

/** Entries for running pods whose replacements can start nowhere, except for workloads that `reported` has already. */
export function strandedEntries(starter: Starter, reported: readonly Entry[]): Entry[] {
  const known = new Set(reported.filter(({ cause }) => cause.reason === 'NoPlace').map(({ pod }) => pod?.workload));
  return [...starter.waiting]
    .filter(([{ replaces, workload }]) => replaces && !starter.cluster.has(replaces) && !known.has(workload))
    .map(([pod, place]) => ({ cause: noPlaceCause(pod, place), pod, node: pod.movesFrom ?? '' }));
}

/** What the policies say, unless the rehearsal has found the surge hopeless. */
function surgeIn({ hopeless }: Outcome, pod: Pod, { surgeOf }: Context): Eligibility {
  const [surge, why] = [surgeOf(pod), hopeless.get(pod)];
  return surge.state === 'on' && why ? { state: 'skipped', by: surge.by, reason: 'SurgeSkipped', why } : surge;
}

function downtimeOf(pod: Pod, workload: Workload, count: number, outcome: Outcome, context: Context): Cause {
  return downtimeCause(pod, workload, count, surgeIn(outcome, pod, context), context);
}

/** Which of a budget's Ready pods it refuses is a matter of chance, so its cause is attached to all of them. */
function budgetCauses(outcome: Outcome, starter: Starter, context: Context): Map<Pod, Entry['cause']> {
  const { evicted, stopped, delayed, surged, rulings, refusedByDrainer } = outcome;
  const readyUnder = new Map<Budget, Pod[]>();
  for (const pod of evicted) {
    const [budget, second] = pod.budgets;
    if (budget && !second && pod.state === 'Ready') addTo(readyUnder, budget, pod);
  }
  const causes = new Map<Pod, Entry['cause']>();
  const explain = (pod: Pod, causeOf: (budget: Budget) => Entry['cause']): void => {
    const [budget, second] = pod.budgets;
    if (budget === undefined || causes.has(pod)) return;
    const cause = causeOf(budget);
    const alike = pod.state === 'Ready' && !second ? (readyUnder.get(budget) ?? []) : [];
    for (const each of [pod, ...alike.filter((other) => !surged.has(other) && !causes.has(other))])
      causes.set(each, cause);
  };
  for (const [pod, stop] of stopped) {
    const lacking = stop.lacks?.hasGone === false && stop.lacks.pod.replaces ? stop.lacks.pod : undefined;
    const place = lacking && stop.reason === 'BudgetSpent' ? starter.waiting.get(lacking) : undefined;
    const ruling = rulings.get(pod);
    explain(pod, (budget) => {
      if (ruling?.state === 'blocks') return operatorCause(ruling.budget, ruling);
      if (lacking && place) return noPlaceCause(lacking, place, budget.object.metadata.name);
      return stoppedCause(pod, budget, stop, surgeIn(outcome, pod, context));
    });
  }
  for (const [pod, budget] of refusedByDrainer) {
    const node = context.cluster.nodeOf(pod);
    const platform = starter.platform ?? (node ? platformOf(node.object) : 'none');
    if (!causes.has(pod)) causes.set(pod, drainerRefusesCause(budget, platform));
  }
  for (const [pod, ruling] of rulings) if (!causes.has(pod)) causes.set(pod, operatorCause(ruling.budget, ruling));
  for (const [pod, allowed] of delayed)
    if (!outcome.overdue.has(pod))
      explain(pod, (budget) => spentCause(budget, allowed, readyUnder.get(budget)?.length ?? 0));
  return causes;
}

/**
 * Tries the entry's fix in a rehearsal, if it is a command that changes a budget. `nodes` are those that are drained.
 */
export function withFixTried(
  { cause, pod, node }: Entry,
  down: Round['down'],
  nodes: readonly string[],
  { fixes }: Context,
): TriedEntry {
  const { fix } = cause;
  if (typeof fix !== 'string' && pod) return { cause: fixes.judge({ ...cause, fix }, pod, nodes, down), pod, node };
  return { cause: { ...cause, fix: typeof fix === 'string' ? fix : fix.text }, pod, node };
}

/** A finding names a simulated replacement by the real pod that it replaces. */
export function findingOf({ cause, pod }: TriedEntry): DrainFinding & { pods: string[] } {
  const { reason, budgets = [], message, fix } = cause;
  const name = pod ? `${pod.namespace}/${(pod.replaces ?? pod).name}` : null;
  const workload = pod?.workload?.facts.key ?? null;
  return { reason, severity: severityOf(cause), pod: name, pods: name ? [name] : [], workload, budgets, message, fix };
}

/** One finding for each cause and workload, worst first. */
export function findingsOf(entries: readonly TriedEntry[]): DrainFinding[] {
  const byKey = new Map<string, ReturnType<typeof findingOf>>();
  for (const finding of entries.map(findingOf)) {
    const key = [finding.reason, finding.workload ?? finding.pod, finding.message].join('\n');
    const known = byKey.get(key);
    if (known === undefined) byKey.set(key, finding);
    else
      append(
        known.pods,
        finding.pods.filter((name) => !known.pods.includes(name)),
      );
  }
  for (const finding of byKey.values()) Object.assign(finding, { pod: finding.pods.sort()[0] ?? null });
  return [...byKey.values()].sort(bySeverity);
}
