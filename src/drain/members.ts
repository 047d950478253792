/**
 * The nodes, pods, workloads and budgets of a `Cluster`. Each updates its counts as pods are added and removed, so
 * reading a count needs no loop over pods.
 */
import type { V1Deployment, V1Node, V1StatefulSet } from '@kubernetes/client-node';
import { own } from '../model/json.js';
import type { KindId } from '../model/kinds.js';
import { typed, type KubeObject, type StringMap } from '../model/objects.js';
import { countBudget, reportedSelection, specOf, type BudgetSpec, type BudgetStatus, type Selected } from './budget.js';
import { amountsIn, type Amounts } from './constraints.js';
import type { VolumeCounts } from './csi.js';
import { CORDON_TAINT, type Taint } from './node.js';
import { isLive, type PodFacts } from './pod.js';
import { failedShare, selectsReplacement, shareOf, type PodGroup, type Share } from './shares.js';
import { isLeaving } from './surge.js';
import { newPodLabels, type Scale } from './workload.js';

export interface Links {
  readonly workload: Workload | undefined;
  readonly scale: Scale | undefined;
  readonly budgets: readonly Budget[];
}

export interface Pod extends PodFacts, Links {
  /** For a pod that a rehearsal has made: the real pod in whose place it comes. */
  readonly replaces: Pod | undefined;
  /** The node of the pod that it replaces. */
  readonly movesFrom: string | undefined;
  /** True for a pod that a rehearsal has made. Such a pod counts against quotas only once it has started. */
  readonly isForeseen: boolean;
}

/** Every pod is made here, with its fields in one order, so that V8 gives them all one compact layout. */
export function podOf(facts: PodFacts, links: Links & Partial<Pod>): Pod {
  const { namespace, name, node, state, readySince, scheduledAt, stuck, isFailing, awaitsPlace, note, traits } = facts;
  const { workload, scale, budgets, replaces, movesFrom, isForeseen = false } = links;
  // prettier-ignore
  return {
    namespace, name, node, state, readySince, scheduledAt, stuck, isFailing, awaitsPlace, note, traits,
    workload, scale, budgets, replaces, movesFrom, isForeseen,
  };
}

export function budgetsOf({ budgets }: Pod): Budget[] {
  return budgets.filter(({ spec }) => spec !== undefined);
}

export class Node {
  readonly name: string;
  readonly labels: StringMap;
  readonly allocatable: Amounts;
  /** The taints that keep pods off the node, except for the cordon's taint, which is in `closedBy`. */
  readonly taints: readonly Taint[];
  readonly pods = new Set<Pod>();
  /** The pods that a new node like this one would get. */
  daemons: readonly Pod[] = [];
  /** What is left of each resource. `placement/resources.ts` assigns each resource its index. */
  readonly free: number[] = [];
  /**
   * The taint that keeps new pods off during a drain: the cordon's, or the drainer's own. Undefined for an open node.
   */
  closedBy: Taint | undefined;
  isGone = false;

  constructor(
    readonly object: KubeObject,
    readonly volumeLimits: VolumeCounts | undefined,
  ) {
    const { spec, status } = typed<V1Node>(object);
    this.name = object.metadata.name ?? '';
    this.labels = object.metadata.labels ?? {};
    this.allocatable = amountsIn(status?.allocatable);
    this.taints = (spec?.taints ?? []).filter(
      ({ key, effect }) => effect !== 'PreferNoSchedule' && key !== CORDON_TAINT.key,
    );
    this.closedBy = spec?.unschedulable ? CORDON_TAINT : undefined;
  }
}

class PodSet {
  readonly pods = new Set<Pod>();
  /** The pods that are starting or terminating, and are expected to finish doing so. */
  readonly unsettled = new Set<Pod>();
  readonly stuck = new Set<Pod>();
  ready = 0;

  add(pod: Pod): void {
    this.pods.add(pod);
    if (pod.state === 'Ready') this.ready++;
    else if (pod.state !== 'Finished') (pod.stuck === undefined ? this.unsettled : this.stuck).add(pod);
  }

  delete(pod: Pod): void {
    this.pods.delete(pod);
    this.unsettled.delete(pod);
    this.stuck.delete(pod);
    if (pod.state === 'Ready') this.ready--;
  }
}

interface WorkloadFacts {
  readonly key: string;
  readonly kind: KindId;
  /** Undefined if the workload's object was not read or is gone, or if `hasReplicas` is false. */
  readonly object: KubeObject | undefined;
  readonly isGone: boolean;
  readonly replicas: number | undefined;
  /** False for pods that name a Deployment as their controller without being its replicas. */
  readonly hasReplicas: boolean;
}

/** The controller of some pods. For the pods of a ReplicaSet, it is the ReplicaSet's controller, if it has one. */
export class Workload extends PodSet {
  /** The Ready pods that have had a surge. */
  readonly leaving = new Set<Pod>();
  /** The `nodeName` in the pod template. Pods that have one bypass the scheduler. */
  readonly namedNode: string | undefined;
  /** By default a StatefulSet creates a pod only once all those with lower numbers are Ready. */
  readonly startsInOrder: boolean;
  private group: PodGroup | undefined;

  constructor(readonly facts: WorkloadFacts) {
    super();
    const { kind, object } = facts;
    this.namedNode = (object && typed<V1Deployment>(object).spec?.template?.spec?.nodeName) || undefined;
    this.startsInOrder =
      kind === 'StatefulSet' && !!object && typed<V1StatefulSet>(object).spec?.podManagementPolicy !== 'Parallel';
  }

  override add(pod: Pod): void {
    super.add(pod);
    if (pod.state === 'Ready' && isLeaving(pod)) this.leaving.add(pod);
  }

  override delete(pod: Pod): void {
    super.delete(pod);
    this.leaving.delete(pod);
  }

  /** The workload's pods before the drain. The result is cached, so call this before evicting any of them. */
  asGroup(): PodGroup {
    if (this.group !== undefined) return this.group;
    const { kind, object, replicas, hasReplicas } = this.facts;
    const live = [...this.pods].filter(isLive);
    const scale = (live[0] ?? [...this.pods][0])?.scale;
    return (this.group = {
      kind,
      // Pods that name a Deployment as controller without being its replicas, as Flink's do, count as bare pods.
      scale: hasReplicas ? { failure: scale?.failure, replicas } : undefined,
      newPodLabels: object && newPodLabels(object),
      pods: live.map(({ traits }) => traits.labels),
    });
  }
}

export class Budget extends PodSet {
  /** Undefined once a rehearsal has deleted the budget. */
  spec: BudgetSpec | undefined;
  private readonly reported: Selected | undefined;
  /** How many of its pods each controller has. */
  private readonly scales = new Map<Scale, number>();
  private readonly readyOf = new Map<Workload | undefined, number>();
  private readonly replacements = new Map<Workload, boolean>();
  private readonly failures = new Set<Scale>();
  private firstShares: readonly Share[] | undefined;
  private replicas = 0;
  private unknownScales = 0;
  private unexplainedFailure: string | undefined;

  constructor(readonly object: KubeObject) {
    super();
    this.spec = specOf(object);
    this.reported = reportedSelection(object);
  }

  /**
   * Whether the disruption controller has seen the current spec. Until it has, the API server allows no eviction. A
   * budget from a manifest has no status, and is taken to be counted.
   */
  get isCounted(): boolean {
    return this.reported !== undefined || this.object.status === undefined;
  }

  get isCompanion(): boolean {
    return own(this.object.metadata.labels, 'app.kubernetes.io/managed-by') === 'chaperone';
  }

  get status(): BudgetStatus {
    // We may not know the replicas of a custom controller. The budget's status then supplies the total.
    const replicas = this.unknownScales === 0 ? this.replicas : this.reported?.replicas || this.pods.size;
    return countBudget(this.spec ?? {}, { pods: this.pods.size, healthy: this.ready, replicas, failure: this.failure });
  }

  private get failure(): string | undefined {
    const [failed] = this.failures;
    return failed?.failure ?? this.unexplainedFailure;
  }

  /**
   * Call this once every pod is added. If the status reports a sync failure that none of the pods accounts for,
   * evicting pods cannot be expected to end it, so it is kept for the whole rehearsal.
   */
  noteUnexplainedFailure(): void {
    if (this.failures.size === 0) this.unexplainedFailure = this.reported?.failure;
  }

  readyPodsOf(workload: Workload): number {
    return this.readyOf.get(workload) ?? 0;
  }

  selectsReplacementOf(workload: Workload): boolean {
    const answer = this.replacements.get(workload) ?? selectsReplacement(this.object, workload.asGroup());
    this.replacements.set(workload, answer);
    return answer;
  }

  /** What the budget selects of each workload before the drain. The result is cached, so call this before evicting. */
  shares(): readonly Share[] {
    if (this.firstShares !== undefined) return this.firstShares;
    const pods = [...this.pods].filter(({ state }) => state !== 'Terminating');
    const bare = pods.filter((pod) => pod.workload === undefined && isLive(pod)).map(({ traits }) => traits.labels);
    const groups: PodGroup[] = [...new Set(pods.flatMap(({ workload }) => workload ?? []))].map((each) =>
      each.asGroup(),
    );
    if (bare.length > 0) groups.push({ kind: undefined, scale: undefined, newPodLabels: undefined, pods: bare });
    const shares = groups.map((group) => shareOf(this.object, group));
    return (this.firstShares = this.failure === undefined ? shares : [...shares, failedShare(this.failure)]);
  }

  override add(pod: Pod): void {
    super.add(pod);
    this.count(pod, 1);
  }

  override delete(pod: Pod): void {
    super.delete(pod);
    this.count(pod, -1);
  }

  private count({ state, workload, scale }: Pod, step: 1 | -1): void {
    if (state === 'Ready') this.readyOf.set(workload, (this.readyOf.get(workload) ?? 0) + step);
    if (scale === undefined) return;
    const before = this.scales.get(scale) ?? 0;
    this.scales.set(scale, before + step);
    if (before > 0 && before + step > 0) return;
    if (scale.failure !== undefined) this.failures[step > 0 ? 'add' : 'delete'](scale);
    else if (scale.replicas === undefined) this.unknownScales += step;
    else this.replicas += step * scale.replicas;
  }
}
