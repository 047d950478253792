/**
 * Where a pod can run, by kube-scheduler's filters. Those are reproduced exactly, so "fits no node" is certain. Its
 * scoring is only imitated, since the real choice also depends on chance and on timing.
 */
import type { ObjectRef } from '../../model/keys.js';
import { addCount } from '../../model/multimap.js';
import type { KubeObject } from '../../model/objects.js';
import type { DrainFacts } from '../facts.js';
import type { Node, Pod } from '../members.js';
import { Candidates, whyNeverAllowed } from './candidates.js';
import type { Filter, NodeTest } from './filter.js';
import { HOST_PORTS } from './host-ports.js';
import { PodAffinity } from './pod-affinity.js';
import { Quotas } from './quota.js';
import { Resources } from './resources.js';
import { Spread } from './spread.js';
import { whyClosed } from './taints.js';
import { VolumeLimits } from './volume-limits.js';
import { Volumes } from './volumes.js';

/** How one rehearsal chooses among the nodes that fit. */
export interface Preference {
  /** Nodes that have just been added or uncordoned. They are the emptiest, so they are looked at first. */
  readonly fresh: readonly Node[];
  /** Where the search goes on among the other nodes. */
  cursor: number;
  /** Added to each score, which lies between 0 and about 2. */
  readonly noise: () => number;
}

/** The search stops once it has this many nodes that fit, or has one and has looked at `PATIENCE` nodes. */
const ENOUGH_CHOICES = 8;
const PATIENCE = 32;
/** Explaining why a pod fits nowhere tests every node. After this many tests in total, only a sample is tested. */
const EXACT_TESTS = 2_000_000;
const SAMPLE_SIZE = 50;

export class Scheduler {
  readonly candidates = new Candidates();
  readonly quotas: Quotas;
  readonly volumes: Volumes;
  readonly podAffinity: PodAffinity;
  readonly spread: Spread;
  private readonly resources = new Resources();
  /** In the scheduler's order, since the first that refuses a node gives the reason. */
  private readonly filters: readonly Filter[];
  private testsLeft = EXACT_TESTS;

  constructor({ pods, objects }: DrainFacts, get: (ref: ObjectRef) => KubeObject | undefined) {
    const distinct = [...new Map(pods.map((pod) => [pod.traits, pod])).values()];
    this.quotas = new Quotas(objects);
    this.volumes = new Volumes(get);
    this.podAffinity = new PodAffinity(distinct, (name) => get({ kind: 'Namespace', name })?.metadata.labels);
    this.spread = new Spread(distinct);
    const volumeLimits = new VolumeLimits(this.volumes);
    this.filters = [HOST_PORTS, this.resources, volumeLimits, this.volumes, this.spread, this.podAffinity];
  }

  countPod(pod: Pod, node: Node, step: number): void {
    this.candidates.countPodOn(node);
    if (pod.state !== 'Finished') for (const filter of this.filters) filter.countPod?.(pod, node, step);
  }

  countNode(node: Node, step: number): void {
    this.candidates.countNode(node, step);
    for (const filter of this.filters) filter.countNode?.(node, step);
  }

  /** Returns a test for the cluster as it is now. It omits taints and node affinity, which `Candidates` has checked. */
  testFor(pod: Pod): NodeTest {
    const { tolerations } = pod.traits.constraints;
    const tests = this.filters.flatMap((filter) => filter.testFor(pod) ?? []);
    return (node) => {
      let why = node.isGone ? 'gone' : whyClosed(node, tolerations);
      for (let index = 0; why === undefined && index < tests.length; index++) why = tests[index]?.(node);
      return why;
    };
  }

  fits(pod: Pod, node: Node): boolean {
    return (whyNeverAllowed(pod.traits.constraints, node) ?? this.testFor(pod)(node)) === undefined;
  }

  feasibleNodes(pod: Pod): Node[] {
    const test = this.testFor(pod);
    return [...this.withRoomFor(pod, 0)].filter((node) => test(node) === undefined);
  }

  hasRoomWithout(pod: Pod, node: Node, others: readonly Pod[]): boolean {
    return this.resources.mayYield(pod, node, others);
  }

  /**
   * Returns a cheap test of whether deleting `victims` might make the pod fit a node. False is certain, but true still
   * has to be confirmed.
   */
  reliefFor(pod: Pod): (node: Node, victims: readonly Pod[]) => boolean {
    const tests = this.filters.map((filter) => ({ filter, test: filter.testFor(pod) }));
    return (node, victims) => tests.every(({ filter, test }) => !test?.(node) || filter.mayYield?.(pod, node, victims));
  }

  choose(pod: Pod, preference: Preference): Node | undefined {
    const { constraints } = pod.traits;
    const test = this.testFor(pod);
    const found = new Set(preference.fresh.filter((node) => !(test(node) ?? whyNeverAllowed(constraints, node))));
    let looked = 0;
    for (const node of this.withRoomFor(pod, preference.cursor)) {
      if (test(node) === undefined) found.add(node);
      if (found.size < ENOUGH_CHOICES && (++looked < PATIENCE || found.size === 0)) continue;
      preference.cursor = this.candidates.placeOf(node) + 1;
      break;
    }
    let [best, bestScore]: [Node | undefined, number] = [undefined, -Infinity];
    for (const node of found) {
      const base = this.resources.shareLeft(pod, node) + preference.noise();
      // Counting the workload's pods on a node is slow and adds at most 1, so it is skipped if the node cannot win.
      const score = base + 1 > bestScore ? base + 1 / (1 + siblingsOn(node, pod)) : base;
      if (score > bestScore) [best, bestScore] = [node, score];
    }
    return best;
  }

  /**
   * As in `3 nodes: 2 without enough cpu, 1 cordoned`. `mostly` is the commonest reason among the nodes that are open.
   */
  whyNoNode(pod: Pod): { text: string; mostly: string | undefined } {
    const { constraints } = pod.traits;
    const test = this.testFor(pod);
    const { all } = this.candidates;
    const allowed = this.candidates.for(constraints);
    const isSampled = this.testsLeft < 0 && all.length > SAMPLE_SIZE;
    const nodes = (isSampled ? sampleOf(allowed.length > 0 ? allowed : all) : all).filter(({ isGone }) => !isGone);
    this.testsLeft -= nodes.length;
    const [counts, ofCandidates] = [new Map<string, number>(), new Set<string>()];
    for (const node of nodes) {
      const early = whyClosed(node, constraints.tolerations) ?? whyNeverAllowed(constraints, node);
      const why = early ?? test(node) ?? 'free';
      addCount(counts, why, 1);
      if (early === undefined) ofCandidates.add(why);
    }
    const sorted = [...counts].sort(([a, x], [b, y]) => y - x || (a < b ? -1 : 1));
    const reasons = sorted.map(([why, count]) => `${count} ${why}`).join(', ');
    const text = `${isSampled ? 'a sample of ' : ''}${nodes.length} ${nodes.length === 1 ? 'node' : 'nodes'}: ${reasons}`;
    return { text, mostly: sorted.find(([why]) => ofCandidates.has(why))?.[0] };
  }

  private withRoomFor(pod: Pod, start: number): Iterable<Node> {
    const whyNoRoom = this.resources.testFor(pod);
    return this.candidates.search(pod.traits.constraints, start, (block) => whyNoRoom(block) === undefined);
  }
}

/** Evenly spaced, up to the newest node. */
function sampleOf(nodes: readonly Node[]): Node[] {
  const length = Math.min(SAMPLE_SIZE, nodes.length);
  return Array.from({ length }, (_, index) => nodes[Math.floor(((index + 1) * nodes.length) / length) - 1] as Node);
}

/** By default, the scheduler prefers a node that has fewer pods of the same workload. */
function siblingsOn(node: Node, { workload }: Pod): number {
  let count = 0;
  for (const other of node.pods) if (other.workload === workload) count++;
  return count;
}
