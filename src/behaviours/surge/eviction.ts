/** Deciding at the eviction webhook. */
import type { V1Node, V1Pod, V1PodDisruptionBudget } from '@kubernetes/client-node';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { EvictionHold, EvictionRequest } from '../../engine/contract/subject.js';
import type { ClusterReader, Lookup, Query } from '../../engine/contract/view.js';
import { parseDuration } from '../../model/duration.js';
import { valueAt } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { controllerOf, typed, type KubeObject } from '../../model/objects.js';
import { isReady } from '../../model/pods.js';
import { selects } from '../../model/selector.js';
import { budgetSelectorOf, PDB_KIND } from '../disruption/companion.js';
import { CLUSTER_DISRUPTION_POLICY } from '../disruption/policy.js';
import { replicasOf } from '../disruption/scale.js';
import { surgeFor } from './eligibility.js';
import { isReleased, isUnderWay, noteOf, withNote, type Note } from './note.js';
import { deploymentOf, livePodsOf, replacedAt } from './replacement.js';

/** From this size, a budget that has pods to spare is taken at its word, and the pods are not listed. */
const MANY_REPLICAS = 10;
/** The taints with which Karpenter and cluster-autoscaler drain a node. They do not cordon it. */
const DRAIN_TAINTS = ['karpenter.sh/disrupted', 'ToBeDeletedByClusterAutoscaler'];

export function holdEviction(
  { namespace, name, uid }: EvictionRequest,
  view: ClusterView,
): EvictionHold | 'unknown' | undefined {
  const { all, unknownKinds } = view.policies;
  const maySurge =
    unknownKinds.has(CLUSTER_DISRUPTION_POLICY.kind) || all.some(({ object }) => valueAt(object, ['spec', 'surge']));
  if (!maySurge || view.settings.excludedNamespaces.has(namespace)) return undefined;
  const named = view.find({ kind: 'Pod', namespace, name, live: true });
  if (named.state === 'unknown') return 'unknown';
  const [pod] = named.objects;
  if (pod === undefined || !isReady(pod) || (uid ?? pod.metadata.uid) !== pod.metadata.uid) return undefined;
  const note = noteOf(pod);
  if (note === undefined) return isReleased(pod) ? undefined : start(pod, view);
  // After a timeout, the pod's evictions pass for as long as the note stays.
  return isUnderWay(note, view.now) ? keepHolding(pod, note, view) : undefined;
}

/** Whatever cannot be read here lets the eviction pass, as it would without Chaperone. */
function start(pod: KubeObject, view: ClusterView): EvictionHold | undefined {
  const owner = deploymentOf(pod, view);
  const controller = controllerOf(pod);
  if (owner.state !== 'found' || controller === undefined || !wantsPods(owner.object, view)) return undefined;
  const surge = surgeFor(owner.object, view, pod);
  const available = surge.state === 'on' ? availableToKeep(pod, owner.object, view) : undefined;
  if (surge.state !== 'on' || available === undefined) return undefined;
  const until = view.now + (parseDuration(surge.timeout) ?? 0);
  const note: Note = {
    uid: pod.metadata.uid ?? '',
    by: surge.by,
    since: new Date(view.now).toISOString(),
    until: new Date(until).toISOString(),
    available,
    replicaSet: { name: controller.name, uid: controller.uid },
  };
  return { message: waitsFor(note, owner.object), until, write: { before: pod, after: withNote(pod, note) } };
}

/** The note bounds the wait, so here whatever cannot be read holds the eviction. */
function keepHolding(pod: KubeObject, note: Note, view: ClusterView): EvictionHold | undefined {
  const owner = deploymentOf(pod, view);
  if (whyCancelled(note, owner, view) !== undefined) return undefined;
  const deployment = owner.state === 'found' ? owner.object : undefined;
  const pods = deployment && livePodsOf(deployment, view);
  const isReplaced =
    deployment && pods?.state === 'found' && replacedAt(pod, note, pods.objects, deployment, view) <= view.now;
  return isReplaced ? undefined : { message: waitsFor(note, deployment), until: Date.parse(note.until) };
}

export function whyCancelled({ by }: Note, owner: Lookup, view: ClusterView): string | undefined {
  if (owner.state === 'unknown') return undefined;
  if (owner.state === 'absent' || !wantsPods(owner.object, view)) return 'its Deployment wants no pods any more';
  const surge = surgeFor(owner.object, view);
  if (surge.state === 'skipped') return surge.why;
  // A policy that is paused or cannot be read starts no surge, and lets one that is under way finish.
  return surge.state === 'off' && !view.policies.isFrozen(by) ? 'no policy asks for a surge any more' : undefined;
}

export function wantsPods(deployment: KubeObject, view: ClusterReader): boolean {
  return !deployment.metadata.deletionTimestamp && replicasOf(deployment, view) > 0;
}

export function waitsFor({ by, until }: Note, deployment: KubeObject | undefined): string {
  const owner = deployment ? nameOf(deployment) : 'its Deployment';
  return `${by} waits for a replacement pod of ${owner} to be available, until ${until.replace(/\.\d+/, '')} at the latest`;
}

export function budgetsOf({ metadata }: KubeObject): Query {
  const where = (budget: KubeObject): boolean => {
    const selector = budgetSelectorOf(budget);
    return selector !== undefined && selects(selector, metadata.labels);
  };
  return { kind: PDB_KIND, namespace: metadata.namespace ?? '', where };
}

/** How many pods must be available after the eviction. Undefined if it needs no surge, or a surge would not help. */
function availableToKeep(pod: KubeObject, deployment: KubeObject, view: ClusterView): number | undefined {
  const listing = view.find({ ...budgetsOf(pod), live: true });
  const [budget, second] = listing.state === 'found' ? listing.objects : [];
  const status = budget && typed<V1PodDisruptionBudget>(budget).status;
  const { desiredHealthy = 0, currentHealthy = 0, expectedPods = 0 } = status ?? {};
  const replicas = replicasOf(deployment, view);
  const isSettledByBudget =
    desiredHealthy > 0 && (currentHealthy > desiredHealthy || currentHealthy < Math.min(expectedPods, replicas));
  if (second !== undefined || (replicas >= MANY_REPLICAS && isSettledByBudget)) return undefined;

  const pods = livePodsOf(deployment, view);
  if (pods.state === 'unknown') return undefined;
  const ready = pods.objects.filter(isReady);
  // A budget's count of healthy pods lags, but it also counts other workloads' pods, if it selects any.
  const spare = Math.max(currentHealthy, ready.length) - desiredHealthy;
  if (spare < 0) return undefined;
  if (spare === 0 && ready.length === pods.objects.length && ready.length >= replicas) return ready.length;

  // A pod that waits for its own replacement may go at any moment, so it cannot be relied on.
  const others = ready.filter(
    (other) => other.metadata.uid !== pod.metadata.uid && !isUnderWay(noteOf(other), view.now),
  );
  return others.length === 0 || (desiredHealthy === 0 && goTogether(pod, others, view)) ? 1 : undefined;
}

/** A drain evicts a node's pods all at once. With no budget to stop it, each would pass because the others are Ready. */
function goTogether(pod: KubeObject, others: readonly KubeObject[], view: ClusterView): boolean {
  const name = typed<V1Pod>(pod).spec?.nodeName;
  if (name === undefined || others.some((other) => typed<V1Pod>(other).spec?.nodeName !== name)) return false;
  // When nodes are excluded, a drain cannot be ruled out. A needless surge costs a short wait, and a missed one an outage.
  if (view.kind('Node')?.managed === false) return true;
  const nodes = view.find({ kind: 'Node', namespace: '', name, live: true });
  const specs = nodes.state === 'found' ? nodes.objects.map((node) => typed<V1Node>(node).spec) : [];
  return specs.some(
    (spec) => spec?.unschedulable === true || spec?.taints?.some(({ key = '' }) => DRAIN_TAINTS.includes(key)),
  );
}
