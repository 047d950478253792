/**
 * Plays a drain out: cordon, evict what may go, let the replacements start, and try again until nothing changes. A
 * drainer sends its evictions together, so where their order decides the outcome, the worst order is assumed.
 */
import { compareText } from '../model/json.js';
import { addTo } from '../model/multimap.js';
import type { Cluster } from './cluster.js';
import { decideEviction, isGuarded, type Decision, type SurgeFacts } from './eviction.js';
import { isTiedToNode, whySurgeIsHopeless } from './hopeless.js';
import { budgetsOf, type Budget, type Node, type Pod, type Workload } from './members.js';
import { isUnderWay } from './note.js';
import { operatorRuling } from './operators.js';
import type { Outcome, Stop } from './outcome.js';
import { whyTainted } from './placement/taints.js';
import { drainerOf, type Drainer } from './platforms.js';
import { isLive } from './pod.js';
import { asReleased, replacementOf, whyNoReplacement } from './replacements.js';
import type { Starter, Starts } from './starter.js';
import { deservesNewSurge, podsThatMayStay, replacedAt, type Eligibility } from './surge.js';

/** What the policies say of this pod's surge. */
export type SurgeOf = (pod: Pod) => Eligibility;

/** The pods that `kubectl drain --ignore-daemonsets --delete-emptydir-data --force` evicts, by namespace and name. */
export function evictedFrom(cluster: Cluster, node: Node): Pod[] {
  return [...node.pods]
    .filter((pod) => !cluster.staysOnNode(pod))
    .sort((a, b) => compareText(a.namespace, b.namespace) || compareText(a.name, b.name));
}

/** Changes the starter's cluster, and leaves the nodes cordoned. */
export function rehearseDrain(starter: Starter, nodes: readonly Node[], surgeOf: SurgeOf): Outcome {
  return new Drain(starter, nodes, surgeOf).run();
}

class Drain {
  private readonly cluster: Cluster;
  private readonly outcome: Omit<Outcome, keyof Starts>;
  private readonly left: Set<Pod>;
  private readonly involved = new Set<Budget | Workload>();
  /** For each budget, a pod that has gone and will not be replaced under it. */
  private readonly lost = new Map<Budget, Stop['lacks']>();
  private readonly allowedAtFirst = new Map<Budget, number>();
  private readonly timedOut = new Set<Pod>();
  private readonly goTogether = new Set<Workload>();
  private isFirstRound = true;

  constructor(
    private readonly starter: Starter,
    nodes: readonly Node[],
    private readonly surgeOf: SurgeOf,
  ) {
    const { cluster } = starter;
    this.cluster = cluster;
    const pods = nodes.flatMap((node) => evictedFrom(cluster, node));
    this.outcome = {
      evicted: pods,
      delayed: new Map(),
      stopped: new Map(),
      surged: new Map(),
      hopeless: new Map(),
      rulings: new Map(),
      refusedByDrainer: new Map(),
      notEvicted: new Map(),
      overdue: new Map(),
    };
    const drainers = new Map(nodes.map((node) => [node.name, drainerOf(node, cluster, starter.platform)]));
    for (const node of nodes) cluster.close(node, node.closedBy ?? drainers.get(node.name)?.taint);
    for (const pod of pods) this.takeNoteOf(pod, drainers.get(pod.node ?? ''));
    const ranks = new Map(pods.map((pod) => [pod, this.rankOf(pod)]));
    this.left = new Set(starter.chance.shuffled(pods).sort((a, b) => (ranks.get(a) ?? 0) - (ranks.get(b) ?? 0)));
  }

  run(): Outcome {
    for (let hasChanged = true; hasChanged; this.isFirstRound = false) {
      this.noteWhatCanGoTogether();
      const hasEvicted = [...this.left].filter((pod) => this.request(pod)).length > 0;
      const hasStarted = this.starter.start(this.podsOfInvolved(({ unsettled }) => unsettled));
      for (const pod of this.left) if (!this.cluster.has(pod)) this.left.delete(pod);
      hasChanged = this.left.size > 0 && (hasEvicted || hasStarted || this.isFirstRound || this.breakDeadlock());
    }
    this.retryWaitingPods();
    for (const pod of this.left) this.stop(pod);
    const starts = this.starter.takeStarts();
    return { ...this.outcome, ...starts, down: new Set([...starts.down, ...this.goTogether]) };
  }

  private takeNoteOf(pod: Pod, drainer: Drainer | undefined): void {
    const { note, workload } = pod;
    const { now } = this.cluster.facts;
    // `asGroup` and `shares` cache the pods that they find, so they are called now, before any pod is evicted.
    workload?.asGroup();
    if (note && workload && !isUnderWay(note, now) && !deservesNewSurge(note, [...workload.pods], true, now))
      this.timedOut.add(pod);
    if (workload) this.involved.add(workload);
    const notEvicted = isLive(pod) ? drainer?.whyNotEvicted(pod) : undefined;
    if (notEvicted !== undefined) this.outcome.notEvicted.set(pod, notEvicted);
    for (const budget of budgetsOf(pod)) {
      const allowed = budget.isCounted ? budget.status.allowed : 0;
      budget.shares();
      this.involved.add(budget);
      this.allowedAtFirst.set(budget, allowed);
      if (drainer?.refuses(pod, budget)) this.outcome.refusedByDrainer.set(pod, budget);
    }
  }

  /**
   * Ranks pods in the worst order of eviction. First come pods whose replacement would not refill the budget, since
   * they use it up for good. Next come pods that would be held for a surge, since after other evictions they might not
   * need one. Then come the other Ready pods, and last those that are not Ready.
   */
  private rankOf(pod: Pod): number {
    const { workload, budgets } = pod;
    if (pod.state !== 'Ready') return 3;
    const isReplaced =
      workload !== undefined &&
      whyNoReplacement(pod) === undefined &&
      budgets.every((budget) => budget.selectsReplacementOf(workload)) &&
      (budgets.length === 0 || !isTiedToNode(pod, this.cluster));
    if (!isReplaced) return 0;
    return this.decide(pod, true).type === 'hold' ? 1 : 2;
  }

  /** Asks for one eviction, and returns whether that changed anything. */
  private request(pod: Pod): boolean {
    if (this.outcome.notEvicted.has(pod)) return this.evict(pod);
    const isHeld = this.isHeld(pod);
    if (isHeld && !this.outcome.surged.has(pod)) return this.release(pod, pod.note?.available ?? 1);
    if (isHeld && !this.isReplaced(pod)) return false;
    const decision = this.decide(pod, !isHeld);
    if (decision.type === 'hold') return this.release(pod, decision.available);
    if (decision.type === 'allow') return this.evict(pod);
    const [budget] = budgetsOf(pod);
    if (budget && !isHeld) this.outcome.delayed.set(pod, this.allowedAtFirst.get(budget) ?? 0);
    return false;
  }

  private decide(pod: Pod, maySurge: boolean): Decision {
    const budgets = budgetsOf(pod);
    if (this.isFirstRound && isGuarded(pod.state) && budgets.some(({ isCounted }) => !isCounted))
      return { type: 'refuse', reason: 'BudgetSpent' };
    const statuses = budgets.map(({ status }) => status);
    const decision = decideEviction(pod.state, statuses, maySurge ? this.surgeFacts(pod, budgets[0]) : undefined);
    const hopeless = decision.type === 'hold' && !pod.note ? whySurgeIsHopeless(pod, this.cluster) : undefined;
    if (hopeless === undefined) return decision;
    this.outcome.hopeless.set(pod, hopeless);
    return decideEviction(pod.state, statuses);
  }

  private surgeFacts(pod: Pod, budget: Budget | undefined): SurgeFacts | undefined {
    const { workload } = pod;
    const surge = this.surgeOf(pod);
    if (workload === undefined || surge.state !== 'on' || this.timedOut.has(pod)) return undefined;
    const stays = (other: Pod): boolean => {
      const node = this.cluster.nodeOf(other);
      return !node || !(node.closedBy ?? whyTainted(node, other.traits.constraints.tolerations));
    };
    return {
      replicas: workload.facts.replicas ?? 0,
      ready: workload.ready,
      readyUnderBudget: budget?.readyPodsOf(workload) ?? 0,
      budgetSelectsReplacement: budget?.selectsReplacementOf(workload) ?? true,
      hasPodThatStays: () => !surge.always && podsThatMayStay(pod.name, workload.pods).some(stays),
    };
  }

  private isHeld(pod: Pod): boolean {
    if (pod.state !== 'Ready' || !isUnderWay(pod.note, this.cluster.facts.now)) return false;
    return this.surgeOf(pod).state === 'on' && !this.timedOut.has(pod);
  }

  private isReplaced({ name, note, workload }: Pod): boolean {
    const { now } = this.cluster.facts;
    if (note === undefined || workload === undefined) return true;
    const { leaving, ready, facts } = workload;
    const others = { pods: leaving, more: ready - leaving.size };
    return replacedAt({ name, note, ...others, replicas: facts.replicas ?? 0, minReadySeconds: 0 }, now) <= now;
  }

  /** Starts a surge, or goes on with one that is under way. */
  private release(pod: Pod, available: number): true {
    const { workload } = pod;
    this.outcome.surged.set(pod, undefined);
    this.outcome.hopeless.delete(pod);
    if (workload !== undefined && whyNoReplacement(pod) === undefined) this.cluster.add(replacementOf(pod, workload));
    this.cluster.update(pod, asReleased(pod, available, this.cluster.facts.now));
    return true;
  }

  private evict(pod: Pod): true {
    const why = whyNoReplacement(pod) ?? 'its replacement has other labels';
    const replacement = this.starter.delete(pod);
    this.left.delete(pod);
    if (pod.state !== 'Ready' || this.outcome.surged.has(pod)) return true;
    for (const budget of pod.budgets)
      if (!replacement?.budgets.includes(budget)) this.lost.set(budget, { pod, why, hasGone: true });
    return true;
  }

  private podsOfInvolved(podsOf: (group: Budget | Workload) => Iterable<Pod>): Set<Pod> {
    const pods = new Set<Pod>();
    for (const group of this.involved) for (const pod of podsOf(group)) pods.add(pod);
    return pods;
  }

  /**
   * Called when no eviction passes and no pod is starting. Tries each way out in turn, and returns whether one worked.
   */
  private breakDeadlock(): boolean {
    return this.retryWaitingPods() || this.askOperators() || this.timeOut() || this.reachDeadline();
  }

  /** Pods that have gone since may have made room, or freed a quota. */
  private retryWaitingPods(): boolean {
    return this.starter.start(
      [...this.podsOfInvolved(({ stuck }) => stuck)].filter(({ awaitsPlace, node }) => awaitsPlace && !node),
    );
  }

  /**
   * Lets an operator free one pod. An unknown operator is assumed to do so, so that the rest of the drain is judged.
   */
  private askOperators(): boolean {
    for (const pod of this.left) {
      const [budget, second] = budgetsOf(pod);
      const ruling = budget && !second && !this.isHeld(pod) ? operatorRuling(pod, budget, this.cluster) : undefined;
      if (budget && ruling) this.outcome.rulings.set(pod, { ...ruling, budget });
      if (ruling === undefined || ruling.state === 'blocks') continue;
      if (ruling.successor === undefined) return this.evict(ruling.deletes ?? pod);
      this.cluster.swapRoles(pod, ruling.successor);
      for (const each of pod.budgets) this.involved.add(each);
      return true;
    }
    return false;
  }

  /** At its deadline, Karpenter deletes the pods that it could not evict. */
  private reachDeadline(): boolean {
    const size = this.left.size;
    for (const pod of this.left) {
      const node = this.cluster.nodeOf(pod);
      const deadline = node && drainerOf(node, this.cluster, this.starter.platform).deadline;
      if (deadline === undefined || !isLive(pod)) continue;
      this.outcome.overdue.set(pod, deadline);
      this.outcome.rulings.delete(pod);
      this.evict(pod);
    }
    return this.left.size < size;
  }

  private timeOut(): boolean {
    const held = [...this.left].filter((pod) => this.isHeld(pod) && !this.isReplaced(pod));
    for (const pod of held) {
      const stuck = [...(pod.workload?.stuck ?? [])];
      const cause = stuck.find(({ replaces }) => replaces?.name === pod.name) ?? stuck[0];
      this.timedOut.add(pod);
      this.outcome.surged.set(pod, cause ? `${cause.name} ${cause.stuck}` : 'no replacement becomes Ready');
    }
    return held.length > 0;
  }

  /**
   * Notes the workloads whose Ready pods could all be evicted at once. When workloads share a budget, any of them may
   * be the one that uses it up, so each is tested as if its evictions came first.
   */
  private noteWhatCanGoTogether(): void {
    const leaving = new Map<Workload, Pod[]>();
    for (const pod of this.left) if (pod.workload && pod.state === 'Ready') addTo(leaving, pod.workload, pod);
    for (const [workload, pods] of leaving) {
      const mayGo = (pod: Pod): boolean =>
        !this.isHeld(pod) &&
        this.decide(pod, true).type === 'allow' &&
        budgetsOf(pod).every((budget) => budget.readyPodsOf(workload) <= budget.status.allowed);
      if (pods.length === workload.ready && pods.every(mayGo)) this.goTogether.add(workload);
    }
  }

  private stop(pod: Pod): void {
    const [budget] = budgetsOf(pod);
    const decision = this.decide(pod, false);
    if (budget === undefined || decision.type !== 'refuse') return;
    const lacks = this.lost.get(budget) ?? stuckPodOf(budget);
    this.lost.set(budget, lacks);
    this.outcome.stopped.set(pod, { reason: decision.reason, status: budget.status, lacks });
  }
}

function stuckPodOf(budget: Budget): Stop['lacks'] {
  const stuck = [...budget.stuck].filter(isLive);
  const pod = stuck.find(({ replaces }) => replaces === undefined) ?? stuck[0];
  return pod && { pod, why: pod.stuck ?? '', hasGone: false };
}
