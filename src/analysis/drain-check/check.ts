/**
 * What `kubectl drain --ignore-daemonsets --delete-emptydir-data --force`, or the platform's drainer, would do to
 * nodes.
 */
import { chancesFor } from '../../drain/chance.js';
import { Cluster } from '../../drain/cluster.js';
import type { DrainFacts } from '../../drain/facts.js';
import type { Node } from '../../drain/members.js';
import { platformOf, type Platform } from '../../drain/platforms.js';
import { evictedFrom } from '../../drain/rehearsal.js';
import { addMissingPods } from '../../drain/replacements.js';
import { Starter } from '../../drain/starter.js';
import { memoized } from '../../model/multimap.js';
import type { KubeObject } from '../../model/objects.js';
import { delayCausesIn } from './delay-causes.js';
import {
  drainAndDescribe,
  findingsOf,
  severityOf,
  strandedEntries,
  withFixTried,
  type Context,
  type Entry,
  type Round,
} from './findings.js';
import { FixTrials } from './fix-trials.js';
import { startCauses } from './placement-causes.js';
import { askPolicies, type Installation, type PolicyAnswers } from './policies.js';
import {
  byVerdict,
  resourceNamesOf,
  verdictOf,
  VERDICTS,
  type Cause,
  type DrainReport,
  type NodeReport,
} from './report.js';
import { workloadsToScale } from './second-pods.js';

export interface DrainOptions {
  /** The nodes are drained at once. Otherwise each is judged as if it were the only one. */
  readonly together?: boolean | undefined;
  /** The platform of every node. By default, each node's labels decide. */
  readonly platform?: Platform | undefined;
  readonly onProgress?: ((done: number, total: number) => void) | undefined;
}

/** `nodes` are the ones to judge. They need not be among the facts, since the user may be unable to list nodes. */
export function contextOf(
  facts: DrainFacts,
  nodes: readonly KubeObject[],
  { settings, whyDown }: Installation,
  { surgeOf, delayOf }: PolicyAnswers,
  { platform, together }: DrainOptions,
): Context {
  const cluster = new Cluster({ ...facts, objects: [...nodes, ...facts.objects] });
  addMissingPods(cluster);
  const atOnce = new Set(together ? nodes.map(({ metadata }) => metadata.name ?? '') : []);
  const toScale = workloadsToScale(cluster, settings, atOnce);
  const delayCause = delayCausesIn(cluster, delayOf);
  const fixes = new FixTrials(cluster, surgeOf, platform);
  return { cluster, surgeOf, delayCause, settings, whyDown, toScale, fixes };
}

export function checkDrains(
  facts: DrainFacts,
  nodes: readonly KubeObject[],
  installation: Installation,
  { together, platform, onProgress }: DrainOptions = {},
): DrainReport {
  const context = contextOf(facts, nodes, installation, askPolicies(facts, installation), { platform, together });
  const { cluster } = context;
  const { unread } = facts;
  const all = nodes.flatMap(({ metadata }) => cluster.nodes.get(metadata.name ?? '') ?? []);
  const reports = (together ? [all] : all.map((node) => [node])).flatMap((group, index, groups) => {
    onProgress?.(index, groups.length);
    const names = group.map(({ name }) => name);
    const round = worstRound(group, platform, context);
    // The pods of one budget share their cause, so its fix is tried once.
    const tried = new Map<Entry['cause'], Cause>();
    const entries = round.entries.map((entry) => ({
      ...entry,
      cause: memoized(tried, entry.cause, () => withFixTried(entry, round.down, names, context).cause),
    }));
    return group.map((node): NodeReport => {
      const findings = findingsOf(entries.filter((entry) => entry.node === node.name));
      return {
        name: node.name,
        platform: platform ?? platformOf(node.object),
        verdict: verdictOf(findings, unread.size === 0),
        evictions: unread.has('Pod') ? null : evictedFrom(cluster, node).length,
        findings,
      };
    });
  });
  reports.sort(byVerdict);
  return { nodes: reports, rehearsals: chancesFor(facts.pods.length).length, unread: resourceNamesOf(unread) };
}

/**
 * Rehearses the drain several times, and returns the worst result plus any other failure from the other runs. The user
 * may `--ignore` the worst run's findings, and that must not hide a second fault.
 */
function worstRound(nodes: readonly Node[], platform: Platform | undefined, context: Context): Round {
  const { cluster } = context;
  const rounds = chancesFor(cluster.facts.pods.length).map((chance) =>
    cluster.tryOut(() => drainToTheEnd(new Starter(cluster, chance, platform), nodes, context)),
  );
  const rankOf = (entries: readonly Entry[]): number => {
    const severities = entries.map(({ cause }) => ({ severity: severityOf(cause) }));
    return VERDICTS.indexOf(verdictOf(severities, true));
  };
  const worst = rounds.reduce((known, round) => (rankOf(round.entries) < rankOf(known.entries) ? round : known));
  const keyOf = ({ cause, pod, node }: Entry): string =>
    [cause.reason, pod?.workload?.facts.key ?? `${pod?.namespace}/${pod?.name}`, node].join();
  const seen = new Set(worst.entries.map(keyOf));
  const others = rounds
    .flatMap(({ entries }) => entries)
    .filter(
      (entry) => rankOf([entry]) < VERDICTS.indexOf('Waits') && !seen.has(keyOf(entry)) && seen.add(keyOf(entry)),
    );
  return { ...worst, entries: [...worst.entries, ...others] };
}

/**
 * Rehearses the drain, and then deletes the pods that it could not evict. They will move once the user has fixed the
 * blocker, so their replacements need a place too.
 */
function drainToTheEnd(starter: Starter, nodes: readonly Node[], context: Context): Round {
  const { cluster } = context;
  const names = nodes.map(({ name }) => name);
  const before = nodes.flatMap((node) => evictedFrom(cluster, node));
  const { entries, down } = drainAndDescribe(starter, nodes, context);
  const stopped = before.filter((pod) => cluster.has(pod));
  starter.start(stopped.flatMap((pod) => starter.delete(pod) ?? []));
  const notJudged = startCauses(starter.takeStarts())
    .filter(({ cause }) => cause.reason === 'NotJudged')
    .map((entry) => ({ ...entry, node: entry.pod.movesFrom ?? '' }));
  // A preempted pod comes from a node that is not being drained, so its finding goes to the first drained node.
  const later = [...strandedEntries(starter, entries), ...notJudged].map((entry) =>
    names.includes(entry.node) ? entry : { ...entry, node: names[0] ?? '' },
  );
  return { entries: [...entries, ...later], down };
}
