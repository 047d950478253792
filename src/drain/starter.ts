/**
 * Plays the controllers and the scheduler in a rehearsal: creates replacements, finds each a node, and lets it start.
 */
import { autoscalersOf } from './autoscalers.js';
import type { Chance } from './chance.js';
import type { Cluster } from './cluster.js';
import type { Node, Pod, Workload } from './members.js';
import { preemptionFor } from './placement/preemption.js';
import type { Preference } from './placement/scheduler.js';
import type { Platform } from './platforms.js';
import { isLive } from './pod.js';
import { ordinalOf, replacementOf, stuckPredecessorOf, whyNoReplacement } from './replacements.js';

/** Why a pod cannot start. */
export interface NoPlace {
  readonly cause: 'quota' | 'fits nowhere' | 'did not pack' | 'order';
  /** A clause that follows the pod's name. */
  readonly why: string;
  /** The commonest reason among the nodes that might have taken it. */
  readonly mostly?: string | undefined;
}

/** What has happened to pods since the last call of `takeStarts`. */
export interface Starts {
  readonly down: Set<Workload>;
  readonly neededNode: Set<Pod>;
  readonly notJudged: Map<Pod, string>;
  /** Replacements that tolerate the cordon, and so have started on a node that is being drained. */
  readonly returned: Set<Pod>;
  /** The pods that were preempted. The value says whether a replacement takes the pod's place. */
  readonly preempted: Map<Pod, boolean>;
}

/** How many of the latest nodes are looked at first. */
const MAX_FRESH_NODES = 4;
/** How much chance can add to a node's score. It represents ties, and the scheduler's scores that are not modelled. */
const NOISE = 0.3;

export class Starter {
  /** The pods that have been tried and have no node. */
  readonly waiting = new Map<Pod, NoPlace>();
  /** Those that have begun to wait since a caller last emptied this list. */
  readonly newlyWaiting: Pod[] = [];
  private starts = noStarts();
  private readonly fresh: Node[] = [];
  private readonly preference: Preference;
  /** The pods that were given a node in this round. */
  private placed: Pod[] = [];
  /** The replacements of pods that have been preempted. */
  private readonly displaced: Pod[] = [];
  /** The last pod that found no place. If the next pod has the same traits, it would fail too, and is not tried. */
  private lastFailure: { readonly traits: Pod['traits']; readonly place: NoPlace } | undefined;

  constructor(
    readonly cluster: Cluster,
    readonly chance: Chance,
    readonly platform: Platform | undefined,
  ) {
    this.preference = { fresh: this.fresh, cursor: 0, noise: () => NOISE * chance.next() };
  }

  /** Returns what has happened in this round, and starts a new round. */
  takeStarts(): Starts {
    const { starts } = this;
    [this.starts, this.placed] = [noStarts(), []];
    return starts;
  }

  addNodeLike(sibling: Node): Node {
    return this.opened(this.cluster.addNodeLike(sibling));
  }

  uncordon(node: Node): void {
    this.cluster.close(node, undefined);
    this.opened(node);
  }

  /** Takes a pod away, and returns the replacement that its controller wants, if any. */
  delete(pod: Pod): Pod | undefined {
    const { workload } = pod;
    // A DaemonSet's pod can come back only on the same node, which is gone or has no room for it.
    const isReplaced = isLive(pod) && !whyNoReplacement(pod) && !this.cluster.staysOnNode(pod);
    const replacement = workload && isReplaced ? replacementOf(pod, workload) : undefined;
    this.cluster.remove(pod);
    this.waiting.delete(pod);
    if (replacement !== undefined) this.cluster.add(replacement);
    if (pod.state === 'Ready' && workload?.ready === 0) this.starts.down.add(workload);
    return replacement;
  }

  /** Removes the terminating pods, and schedules and starts the others. Returns whether anything changed. */
  start(pods: Iterable<Pod>): boolean {
    let hasChanged = false;
    this.lastFailure = undefined;
    for (let batch = [...pods]; batch.length > 0; batch = this.displaced.splice(0))
      for (const pod of this.inOrder(batch)) hasChanged = this.startOne(pod) || hasChanged;
    return hasChanged;
  }

  /**
   * Terminating pods come first, and an ordered StatefulSet's pods go by ordinal. Otherwise the order is random, as in
   * a real drain. Runs 0 and 1 use the worst order for packing instead, with the largest cpu requests last.
   */
  private inOrder(pods: readonly Pod[]): Pod[] {
    const size = ({ traits }: Pod): number => (this.chance.run > 1 ? 0 : (traits.constraints.requests.cpu ?? 0));
    const order = (pod: Pod): number => (pod.workload?.startsInOrder ? Math.min(ordinalOf(pod.name), 2 ** 31) : 0);
    return this.chance
      .shuffled(pods)
      .sort((a, b) => Number(isLive(a)) - Number(isLive(b)) || order(a) - order(b) || size(a) - size(b));
  }

  private startOne(pod: Pod): boolean {
    const { cluster } = this;
    if (!cluster.has(pod)) return false;
    if (pod.state === 'Terminating') {
      cluster.remove(pod);
      return true;
    }
    const known = this.lastFailure?.traits === pod.traits && !pod.node ? this.lastFailure.place : undefined;
    const place = known ?? (pod.node === undefined ? this.placeOf(pod) : undefined);
    this.lastFailure = undefined;
    if (place !== undefined && 'cause' in place) {
      this.lastFailure = { traits: pod.traits, place };
      const isNews = pod.stuck === undefined;
      if (!this.waiting.has(pod)) this.newlyWaiting.push(pod);
      this.waiting.set(pod, place);
      cluster.update(pod, { stuck: place.why });
      return isNews;
    }
    this.waiting.delete(pod);
    if (place !== undefined) this.placed.push(pod);
    if (place?.closedBy !== undefined) this.starts.returned.add(pod);
    const stuck = pod.isFailing ? pod.replaces?.stuck : undefined;
    cluster.update(pod, { node: place?.name ?? pod.node, state: stuck ? 'NotReady' : 'Ready', stuck });
    return true;
  }

  /** Undefined for a pod that is assumed to start, because its place cannot be judged. */
  private placeOf(pod: Pod): Node | NoPlace | undefined {
    const { cluster } = this;
    const { quotas } = cluster.scheduler;
    const earlier = stuckPredecessorOf(pod);
    if (earlier !== undefined) return { cause: 'order', why: `is not created while ${earlier.name} ${earlier.stuck}` };
    if (!cluster.knowsRoom) return undefined;
    const isDefaulted = cluster.limitedNamespaces.has(pod.namespace);
    const unstated = pod.isForeseen ? quotas.whyUnstated(pod) : undefined;
    const refusal = pod.isForeseen ? (quotas.whyExceeded(pod) ?? (isDefaulted ? undefined : unstated)) : undefined;
    if (refusal !== undefined) return { cause: 'quota', why: `is refused: ${refusal}` };

    const notJudged = unstated ? `${unstated}, and a LimitRange may set that` : this.whatIsNotJudged(pod);
    if (notJudged !== undefined) this.starts.notJudged.set(pod, notJudged);
    return this.nodeFor(pod) ?? (notJudged === undefined ? this.noPlace(pod) : undefined);
  }

  private whatIsNotJudged(pod: Pod): string | undefined {
    const unbound = this.cluster.scheduler.volumes.volumesOf(pod).find(({ volume }) => volume === undefined);
    return pod.traits.constraints.notJudged ?? (unbound && `its claim ${unbound.claim} is not bound to a known volume`);
  }

  private nodeFor(pod: Pod): Node | undefined {
    const { cluster } = this;
    const { scheduler } = cluster;
    const named = pod.workload?.namedNode;
    if (named !== undefined) return [cluster.nodes.get(named)].find((node) => !node?.isGone);
    // A node that is being drained is the emptiest, so the scheduler likes it best for a pod that tolerates the cordon.
    const home = cluster.nodes.get(pod.movesFrom ?? '');
    if (home?.closedBy !== undefined && scheduler.fits(pod, home)) return home;
    return scheduler.choose(pod, this.preference) ?? this.preempt(pod) ?? this.scaleUp(pod);
  }

  private preempt(pod: Pod): Node | undefined {
    const { node, victims = [] } = preemptionFor(pod, this.cluster) ?? {};
    for (const victim of victims) {
      const replacement = this.delete(victim);
      if (isLive(victim)) this.starts.preempted.set(victim, replacement !== undefined);
      if (replacement !== undefined) this.displaced.push(replacement);
    }
    return node;
  }

  private scaleUp(pod: Pod): Node | undefined {
    const { cluster } = this;
    const sibling = autoscalersOf(cluster).siblingOfNewNode((each) =>
      cluster.tryOut(() => cluster.scheduler.fits(pod, cluster.addNodeLike(each))),
    );
    if (sibling !== undefined) this.starts.neededNode.add(pod);
    return sibling && this.addNodeLike(sibling);
  }

  private noPlace(pod: Pod): NoPlace {
    const { cluster } = this;
    const named = pod.workload?.namedNode;
    if (named !== undefined) return { cause: 'fits nowhere', why: `names the node ${named}, which is gone` };
    const { text, mostly } = cluster.scheduler.whyNoNode(pod);
    return this.wouldFitFirst(pod)
      ? { cause: 'did not pack', why: `finds no node if other pods move first (${text})`, mostly }
      : { cause: 'fits nowhere', why: `fits no node (${text})`, mostly };
  }

  /** Whether the pod would have found a node if it had been scheduled before this round's pods of other workloads. */
  private wouldFitFirst(pod: Pod): boolean {
    const { cluster } = this;
    const { scheduler } = cluster;
    const rivals = this.placed.filter((other) => other.workload !== pod.workload && cluster.has(other));
    const byNode = new Map(this.placed.map((other) => [cluster.nodeOf(other), [] as Pod[]]));
    for (const other of rivals) byNode.get(cluster.nodeOf(other))?.push(other);
    // Removing pods and restoring them is costly, so first check that some node would have enough resources at all.
    const roomy = [...byNode].flatMap(([node, pods]) =>
      node && scheduler.hasRoomWithout(pod, node, pods) ? node : [],
    );
    if (roomy.length === 0) return false;
    return cluster.tryOut(() => {
      for (const other of rivals) cluster.remove(other);
      return roomy.some((node) => scheduler.fits(pod, node));
    });
  }

  private opened(node: Node): Node {
    if (this.fresh.push(node) > MAX_FRESH_NODES) this.fresh.shift();
    return node;
  }
}

function noStarts(): Starts {
  return { down: new Set(), neededNode: new Set(), notJudged: new Map(), returned: new Set(), preempted: new Map() };
}
