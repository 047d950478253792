/** Rehearses a whole upgrade, pool by pool and round by round, and answers by workload. */
import { chancesFor, type Chance } from '../../drain/chance.js';
import type { DrainFacts } from '../../drain/facts.js';
import type { Node, Pod } from '../../drain/members.js';
import { drainerOf, platformOf, type Platform } from '../../drain/platforms.js';
import { isLive } from '../../drain/pod.js';
import { Starter } from '../../drain/starter.js';
import { upgradePool, type Pace, type Steps } from '../../drain/upgrade.js';
import { compareText } from '../../model/json.js';
import { byName } from '../../model/keys.js';
import { append } from '../../model/lists.js';
import { addCount, addTo, memoized } from '../../model/multimap.js';
import type { KubeObject } from '../../model/objects.js';
import { poolOf } from '../../model/pools.js';
import { contextOf, type DrainOptions } from './check.js';
import {
  drainAndDescribe,
  findingOf,
  severityOf,
  strandedEntries,
  withFixTried,
  type Context,
  type Entry,
  type Round,
} from './findings.js';
import { startCauses } from './placement-causes.js';
import { askPolicies, type Installation } from './policies.js';
import {
  bySeverity,
  resourceNamesOf,
  verdictOf,
  type DrainFinding,
  type UpgradeFinding,
  type UpgradeReport,
} from './report.js';
import { isMeantToServe } from './workload-causes.js';

export interface UpgradeOptions extends Pace, Omit<DrainOptions, 'together'> {}

interface Pool {
  readonly pool: string;
  readonly platform: Platform;
  readonly nodes: readonly KubeObject[];
}

/** Retrying every waiting pod on every node after each round is too slow. This caps the average tests in a round. */
const TESTS_PER_ROUND = 50_000;

export function checkUpgrade(
  facts: DrainFacts,
  nodes: readonly KubeObject[],
  installation: Installation,
  options: UpgradeOptions = {},
): UpgradeReport {
  const { platform, onProgress } = options;
  const pools = poolsOf(nodes, installation, platform);
  const answers = askPolicies(facts, installation);
  const chances = chancesFor(facts.pods.length);
  const findings = new Map<string, UpgradeFinding>();
  const rounds = new Map<Pool, number>();
  const runsWithNoPlace = new Map<string, number>();
  let drained = 0;
  for (const chance of chances) {
    const onDrained = (count: number): void => onProgress?.((drained += count), chances.length * nodes.length);
    const upgrade = new Upgrade(
      contextOf(facts, nodes, installation, answers, { platform }),
      chance,
      options,
      onDrained,
    );
    for (const pool of pools) rounds.set(pool, upgrade.run(pool));
    const found = upgrade.finish();
    for (const [key, finding] of found) if (finding.times > (findings.get(key)?.times ?? 0)) findings.set(key, finding);
    const unplaced = [...found.values()].filter(({ reason }) => reason === 'NoPlace');
    for (const subject of new Set(unplaced.map(subjectOf))) addCount(runsWithNoPlace, subject, 1);
  }
  const isAllRead = facts.unread.size === 0;
  const sorted = [...findings.values()]
    .map((finding) => withOdds(finding, runsWithNoPlace.get(subjectOf(finding)) ?? 0, chances.length))
    .sort((a, b) => bySeverity(a, b) || compareText(subjectOf(a), subjectOf(b)));
  return {
    verdict: verdictOf(sorted, isAllRead),
    pools: pools.map((each) => {
      const own = sorted.filter(({ pools }) => pools.includes(each.pool));
      return { ...each, nodes: each.nodes.length, rounds: rounds.get(each) ?? 0, verdict: verdictOf(own, isAllRead) };
    }),
    findings: sorted,
    rehearsals: chances.length,
    unread: resourceNamesOf(facts.unread),
  };
}

function subjectOf({ workload, pod }: DrainFinding): string {
  return workload ?? pod ?? '';
}

/**
 * No platform promises an order, so a pod that finds no node in only some runs fails too. The message gives the odds.
 */
function withOdds(finding: UpgradeFinding, failed: number, runs: number): UpgradeFinding {
  if (finding.reason !== 'NoPlace' || failed === runs) return finding;
  const odds = `this depends on the order of nodes and pods, and happened in ${failed} of ${runs} rehearsals`;
  return { ...finding, message: `${finding.message}; ${odds}` };
}

function poolsOf(nodes: readonly KubeObject[], { settings }: Installation, given: Platform | undefined): Pool[] {
  const groups = new Map<string, KubeObject[]>();
  // A pool may span platforms, and is then split. A space is a safe separator, as no label value has one.
  for (const node of nodes.toSorted(byName))
    addTo(groups, `${poolOf(node, settings) ?? ''} ${given ?? platformOf(node)}`, node);
  return [...groups]
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, nodes]) => ({ pool: key.split(' ')[0] ?? '', platform: key.split(' ')[1] as Platform, nodes }));
}

interface Tally {
  readonly first: DrainFinding;
  readonly pods: Set<string>;
  readonly nodes: Set<string>;
  readonly pools: Set<string>;
  readonly rounds: Set<number>;
}

/** One rehearsal of the upgrade. A blocked drain is forced through, so that later problems are found too. */
class Upgrade implements Steps {
  private readonly starter: Starter;
  private readonly tallies = new Map<string, Tally>();
  private readonly poolOfNode = new Map<string, string>();
  /** The entries reported so far for replacements that found no node while a budget waited for them. */
  private readonly blocking: Entry[] = [];
  /** The pods that have yet to be tried. */
  private pending: Pod[];
  private pool: Pool | undefined;
  private round = 0;
  private retriedAt = 0;

  constructor(
    private readonly context: Context,
    private readonly chance: Chance,
    private readonly options: UpgradeOptions,
    private readonly onDrained: (nodes: number) => void,
  ) {
    this.starter = new Starter(context.cluster, chance, options.platform);
    this.pending = [...context.cluster.pods].filter((pod) => pod.awaitsPlace && pod.node === undefined);
  }

  /** Returns the number of rounds. */
  run(pool: Pool): number {
    const first = this.round;
    this.pool = pool;
    const nodes = pool.nodes.flatMap(({ metadata }) => this.context.cluster.nodes.get(metadata.name ?? '') ?? []);
    upgradePool(this.chance.shuffled(nodes), pool.platform, this.options, this);
    this.startPods(true);
    return this.round - first;
  }

  finish(): Map<string, UpgradeFinding> {
    this.record(strandedEntries(this.starter, this.blocking), []);
    const findingOfTally = ({ first, pods, nodes, pools, rounds }: Tally): UpgradeFinding => ({
      ...first,
      pods: [...pods].sort(),
      nodes: [...nodes].sort(),
      pools: [...pools],
      times: rounds.size,
    });
    return new Map([...this.tallies].map(([key, tally]) => [key, findingOfTally(tally)]));
  }

  add(sibling: Node): Node {
    return this.starter.addNodeLike(sibling);
  }

  cordon(nodes: readonly Node[]): void {
    const { cluster } = this.context;
    for (const node of nodes) cluster.close(node, drainerOf(node, cluster, this.options.platform).taint);
  }

  drain(nodes: readonly Node[]): void {
    const { cluster } = this.context;
    const names = nodes.map(({ name }) => name);
    this.startPods(false);
    this.round++;
    for (const name of names) this.poolOfNode.set(name, this.pool?.pool ?? '');
    const before = new Set(nodes.flatMap(({ pods }) => [...pods]));
    const { entries, down } = drainAndDescribe(this.starter, nodes, this.context);
    this.record(entries, names, down);
    append(
      this.blocking,
      entries.filter(({ cause }) => cause.reason === 'NoPlace'),
    );
    for (const pod of before) if (cluster.has(pod) && !cluster.staysOnNode(pod)) this.delete(pod);
    // A real drain would have stopped here, so the effects of forcing it are not reported.
    this.starter.takeStarts();
    this.onDrained(nodes.length);
  }

  remove(node: Node): void {
    const pods = [...node.pods];
    for (const pod of pods) this.delete(pod);
    this.context.cluster.removeNode(node);
    const { down } = this.starter.takeStarts();
    const message = 'its replacement starts on the drained node, and goes down when that is removed';
    const cause = { reason: 'Downtime', message, fix: 'narrow its tolerations to the taints that it needs' } as const;
    const lost = pods.filter(
      (pod) => isLive(pod) && pod.workload && down.has(pod.workload) && isMeantToServe(pod.workload),
    );
    this.record(
      lost.map((pod) => ({ cause, pod, node: node.name })),
      [],
    );
  }

  uncordon(node: Node): void {
    this.starter.uncordon(node);
  }

  private delete(pod: Pod): void {
    const replacement = this.starter.delete(pod);
    if (replacement !== undefined) this.pending.push(replacement);
  }

  /** Between rounds, schedules the new replacements and retries the pods that have found no node so far. */
  private startPods(isLast: boolean): void {
    const { starter } = this;
    const cost = starter.waiting.size * this.context.cluster.nodes.size;
    const isDue = isLast || cost <= (this.round - this.retriedAt + 1) * TESTS_PER_ROUND;
    if (isDue) this.retriedAt = this.round;
    // A pod that has only just begun to wait is always tried, since the node that it left may have come back.
    const recent = starter.newlyWaiting.splice(0).filter((pod) => starter.waiting.has(pod));
    let hasChanged = starter.start([...this.pending, ...(isDue ? starter.waiting.keys() : recent)]);
    // A pod that has just started may be the one that another was waiting for.
    while (isDue && hasChanged) hasChanged = starter.start(starter.waiting.keys());
    this.pending = [];
    const entries = startCauses(starter.takeStarts()).flatMap((entry) => {
      const node = entry.pod.movesFrom ?? (entry.pod.awaitsPlace ? undefined : entry.pod.node);
      // A pod that was Pending before the upgrade began is not the upgrade's fault.
      return node === undefined ? [] : [{ ...entry, node }];
    });
    this.record(entries, []);
  }

  /** Only the first of a workload's findings for one reason is worded, and has its fix tried. */
  private record(entries: readonly Entry[], drained: readonly string[], down: Round['down'] = new Set()): void {
    for (const entry of entries) {
      const { cause, pod, node } = entry;
      const real = pod && `${pod.namespace}/${(pod.replaces ?? pod).name}`;
      const key = [
        cause.reason,
        severityOf(cause),
        pod?.workload?.facts.key ?? real ?? node,
        cause.budgets?.join(),
      ].join('\n');
      const tally = memoized(this.tallies, key, () => {
        const first = findingOf(withFixTried(entry, down, drained, this.context));
        return {
          first,
          pods: new Set<string>(),
          nodes: new Set<string>(),
          pools: new Set<string>(),
          rounds: new Set<number>(),
        };
      });
      if (real !== undefined) tally.pods.add(real);
      tally.nodes.add(node);
      tally.pools.add(this.poolOfNode.get(node) ?? this.pool?.pool ?? '');
      tally.rounds.add(this.round);
    }
  }
}
