/** Joins pods to their nodes, workloads and budgets, in one pass. */
import type { V1Deployment, V1PersistentVolume } from '@kubernetes/client-node';
import { PDB_KIND } from '../../behaviours/disruption/companion.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { surgeFor, type Eligibility } from '../../behaviours/surge/eligibility.js';
import { valueAt } from '../../model/json.js';
import { keyOf } from '../../model/keys.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import { controllerOf, typed, type KubeObject, type OwnerReference } from '../../model/objects.js';
import { StaticView } from '../../views/static-view.js';
import { addTo, BudgetIndex } from './budget-index.js';
import { allowsOnly, isLive, type PodSummary } from './pod-summary.js';
import type { DrainSnapshot } from './snapshot.js';

/** A pod's controller, or that of its ReplicaSet. */
export interface Workload {
  readonly key: string;
  readonly kind: KindId;
  /** Undefined for a kind that is not listed. */
  readonly object: KubeObject | undefined;
  readonly isGone: boolean;
  /** How many of its pods are neither terminating nor finished, and how many of those are Ready, or stuck. */
  readonly counts: { live: number; ready: number; stuck: number };
}

export interface DrainPod extends PodSummary {
  readonly workload: Workload | undefined;
  readonly budgets: readonly KubeObject[];
}

/** The pods that a budget selects, on every node. */
export interface BudgetPods {
  ready: number;
  /** Not Ready, but on their way. */
  starting: number;
  readonly stuck: DrainPod[];
  /** Pods that the workloads want and have yet to create. */
  missing: number;
  /** Why a workload cannot create its missing pods. */
  refusal?: string | undefined;
  readonly workloads: Set<Workload>;
  hasBarePod?: boolean;
}

const LISTED_CONTROLLERS: readonly KindId[] = ['ReplicaSet', 'Deployment', 'StatefulSet', 'DaemonSet'];

export class Inventory {
  private readonly view: StaticView;
  private readonly byNode = new Map<string | undefined, DrainPod[]>();
  private readonly byBudget = new Map<KubeObject, BudgetPods>();
  private readonly workloads = new Map<string, Workload>();
  private readonly volumesByClaim = new Map<string, KubeObject>();

  constructor(private readonly snapshot: DrainSnapshot) {
    const { objects, pods, settings } = snapshot;
    this.view = new StaticView(objects, BEHAVIOURS, settings);
    for (const volume of objects.filter(({ kind }) => kind === 'PersistentVolume')) {
      const claim = typed<V1PersistentVolume>(volume).spec?.claimRef;
      if (claim) this.volumesByClaim.set(`${claim.namespace}/${claim.name}`, volume);
    }
    const index = new BudgetIndex(objects.filter(({ kind }) => kind === PDB_KIND));
    for (const summary of pods) {
      const { namespace, name, node, state, stuck, traits } = summary;
      const budgets = index.selecting(namespace, traits.labels);
      this.add({ namespace, name, node, state, stuck, traits, budgets, workload: this.workloadOf(summary) });
    }
    for (const selected of this.byBudget.values()) countMissing(selected);
  }

  /** The pods that pass kubectl's filters under `--ignore-daemonsets --delete-emptydir-data --force`. */
  evictedFrom(node: string): DrainPod[] {
    return (this.byNode.get(node) ?? []).filter((pod) => !pod.traits.isMirror && !this.staysWithDaemonSet(pod));
  }

  podsOf(budget: KubeObject): BudgetPods {
    let selected = this.byBudget.get(budget);
    if (selected === undefined) {
      selected = { ready: 0, starting: 0, stuck: [], missing: 0, workloads: new Set() };
      this.byBudget.set(budget, selected);
    }
    return selected;
  }

  /** Why no Ready pod will take this one's place while its node is cordoned. Undefined if one should. */
  whyNotReplaced({ workload, traits, namespace, node = '' }: DrainPod): string | undefined {
    if (workload === undefined) return 'it has no controller';
    if (workload.isGone) return 'its controller is gone';
    // The replacement then starts on the cordoned node, and kubectl does not look for new pods there.
    if (traits.toleratesCordon || valueAt(workload.object, ['spec', 'template', 'spec', 'nodeName'])) return undefined;
    if (traits.isPinned) return 'its nodeSelector or affinity allows only this node';
    const local = traits.volumes
      .flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? [])
      .find((claim) => {
        const volume = this.volumesByClaim.get(`${namespace}/${claim}`);
        return volume && allowsOnly(typed<V1PersistentVolume>(volume).spec?.nodeAffinity?.required, node);
      });
    return local && `the volume of its claim ${local} is local to this node`;
  }

  surgeOf({ workload, traits }: DrainPod): Eligibility {
    if (workload?.object === undefined || workload.isGone || replicasIn(workload) === 0) return { state: 'off' };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: {}, spec: { volumes: traits.volumes } };
    return surgeFor(workload.object, this.view, pod);
  }

  private add(pod: DrainPod): void {
    addTo(this.byNode, pod.node, pod);
    const [live, ready] = [isLive(pod), pod.state === 'Ready'];
    if (pod.workload && live) {
      if (!wasReleased(pod)) pod.workload.counts.live++;
      if (ready) pod.workload.counts.ready++;
      if (pod.stuck) pod.workload.counts.stuck++;
    }
    for (const selected of pod.budgets.map((budget) => this.podsOf(budget))) {
      if (pod.workload) selected.workloads.add(pod.workload);
      else selected.hasBarePod = true;
      if (ready) selected.ready++;
      else if (live && pod.stuck) selected.stuck.push(pod);
      else if (live) selected.starting++;
    }
  }

  /** kubectl goes by the kind's name alone, and with `--force` evicts a pod for which it finds no apps/v1 DaemonSet. */
  private staysWithDaemonSet({ traits: { controller }, namespace, state }: DrainPod): boolean {
    if (controller?.kind !== 'DaemonSet' || state === 'Finished') return false;
    const lookup = this.view.get({ kind: 'DaemonSet', namespace, name: controller.name });
    return lookup.state === 'found' || this.snapshot.unread.has('DaemonSet');
  }

  private workloadOf({ traits: { controller }, namespace }: PodSummary): Workload | undefined {
    if (controller === undefined) return undefined;
    const replicaSet = kindOf(controller) === 'ReplicaSet' ? this.owner(controller, namespace) : undefined;
    const reference = (replicaSet && controllerOf(replicaSet)) ?? controller;
    const kind = kindOf(reference);
    const key = keyOf({ kind, namespace, name: reference.name });
    let workload = this.workloads.get(`${key} ${reference.uid}`);
    if (workload === undefined) {
      const object = this.owner(reference, namespace);
      const wasListed = LISTED_CONTROLLERS.includes(kind) && !this.snapshot.unread.has(kind);
      const isGone = object === undefined ? wasListed : Boolean(object.metadata.deletionTimestamp);
      workload = { key, kind, object, isGone, counts: { live: 0, ready: 0, stuck: 0 } };
      this.workloads.set(`${key} ${reference.uid}`, workload);
    }
    return workload;
  }

  private owner(reference: OwnerReference, namespace: string): KubeObject | undefined {
    const lookup = this.view.get({ kind: kindOf(reference), namespace, name: reference.name });
    return lookup.state === 'found' && lookup.object.metadata.uid === reference.uid ? lookup.object : undefined;
  }
}

/** A surge has taken the pod from its ReplicaSet, which has therefore started its replacement already. */
export function wasReleased({ traits: { controller } }: PodSummary): boolean {
  return controller !== undefined && kindOf(controller) === 'Deployment';
}

export function livePodsIn({ ready, starting, stuck }: BudgetPods): number {
  return ready + starting + stuck.length;
}

/** Whether the pods are all those of some Deployments and StatefulSets, so that counting replicas counts them. */
export function isWholeWorkloads(selected: BudgetPods): boolean {
  const workloads = [...selected.workloads];
  if (selected.hasBarePod || workloads.some((workload) => replicasIn(workload) === undefined)) return false;
  return livePodsIn(selected) >= workloads.reduce((sum, { counts }) => sum + counts.live, 0);
}

export function replicasIn({ object }: Workload): number | undefined {
  const replicas = valueAt(object, ['spec', 'replicas']);
  return typeof replicas === 'number' ? replicas : undefined;
}

function countMissing(selected: BudgetPods): void {
  for (const workload of selected.workloads) {
    const missing = (replicasIn(workload) ?? 0) - workload.counts.live;
    if (missing <= 0 || workload.isGone || workload.object === undefined) continue;
    const conditions = typed<V1Deployment>(workload.object).status?.conditions ?? [];
    const failure = conditions.find(({ type, status }) => type === 'ReplicaFailure' && status === 'True');
    if (failure) selected.refusal = `${workload.key} cannot create its pods: ${failure.message}`;
    // A StatefulSet creates its pods in order by default, so one that is stuck holds back the rest.
    else if (workload.kind !== 'StatefulSet' || workload.counts.stuck === 0) selected.missing += missing;
  }
}
