/** Deciding at the eviction webhook. Whatever cannot be read lets the eviction pass, as it would without Chaperone. */
import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { EvictionHold, EvictionRequest } from '../../engine/contract/subject.js';
import type { ClusterReader, Query } from '../../engine/contract/view.js';
import { parseDuration } from '../../model/duration.js';
import { nameOf } from '../../model/keys.js';
import { controllerOf, typed, type KubeObject } from '../../model/objects.js';
import { isReady } from '../../model/pods.js';
import { selects } from '../../model/selector.js';
import { budgetSelectorOf, PDB_KIND } from '../disruption/companion.js';
import { replicasOf } from '../disruption/scale.js';
import { asksForSurge, surgeFor } from './eligibility.js';
import { isReleased, isUnderWay, noteOf, withNote, type Note } from './note.js';
import { deploymentOf, livePodsOf, replacedAt } from './replacement.js';

export function holdEviction(eviction: EvictionRequest, view: ClusterView): EvictionHold | undefined {
  const { namespace, name, uid } = eviction;
  if (!view.policies.all.some(asksForSurge) || view.settings.excludedNamespaces.has(namespace)) return undefined;
  const named = view.find({ kind: 'Pod', namespace, name, live: true });
  const pod = named.state === 'found' ? named.objects[0] : undefined;
  if (pod === undefined || !isReady(pod) || (uid ?? pod.metadata.uid) !== pod.metadata.uid) return undefined;
  const note = noteOf(pod);
  // After a timeout, the pod's evictions pass for as long as the note stays.
  if ((note !== undefined || isReleased(pod)) && !isUnderWay(note, view.now)) return undefined;

  const owner = deploymentOf(pod, view);
  if (owner.state !== 'found' || !wantsPods(owner.object, view)) return undefined;
  const deployment = owner.object;
  const surge = surgeFor(deployment, view, pod);
  if (surge.state !== 'on') return undefined;
  const pods = livePodsOf(deployment, view);
  if (pods.state === 'unknown') return undefined;
  if (note !== undefined) {
    return replacedAt(pod, note, pods.objects, deployment, view) <= view.now
      ? undefined
      : { message: waitsFor(note, deployment) };
  }

  const available = availableToKeep(pod, pods.objects, deployment, view);
  const controller = controllerOf(pod);
  if (available === undefined || controller === undefined) return undefined;
  const started: Note = {
    uid: pod.metadata.uid ?? '',
    by: surge.by,
    since: new Date(view.now).toISOString(),
    until: new Date(view.now + (parseDuration(surge.timeout) ?? 0)).toISOString(),
    available,
    replicaSet: { name: controller.name, uid: controller.uid },
    gracePeriodSeconds: eviction.gracePeriodSeconds,
  };
  return { message: waitsFor(started, deployment), write: { before: pod, after: withNote(pod, started) } };
}

export function wantsPods(deployment: KubeObject, view: ClusterReader): boolean {
  return !deployment.metadata.deletionTimestamp && replicasOf(deployment, view) > 0;
}

export function waitsFor({ by, until }: Note, deployment: KubeObject): string {
  return `${by} waits for a replacement pod of ${nameOf(deployment)} to be available, until ${until.replace(/\.\d+/, '')} at the latest`;
}

export function budgetsOf({ metadata }: KubeObject): Query {
  const where = (budget: KubeObject): boolean => {
    const selector = budgetSelectorOf(budget);
    return selector !== undefined && selects(selector, metadata.labels);
  };
  return { kind: PDB_KIND, namespace: metadata.namespace ?? '', where };
}

/** How many pods must be available after the eviction. Undefined if it needs no surge, or a surge would not help. */
function availableToKeep(
  pod: KubeObject,
  pods: readonly KubeObject[],
  deployment: KubeObject,
  view: ClusterView,
): number | undefined {
  const budgets = view.find({ ...budgetsOf(pod), live: true });
  if (budgets.state === 'unknown' || budgets.objects.length > 1) return undefined;
  const ready = pods.filter(isReady);
  // A pod that waits for its own replacement may go at any moment, so it cannot be relied on.
  const isLast = ready.every((other) => other.metadata.uid === pod.metadata.uid || isUnderWay(noteOf(other), view.now));
  const [budget] = budgets.objects;
  if (budget === undefined) return isLast ? 1 : undefined;

  // A budget's count of healthy pods lags, but it also counts other workloads' pods, if it selects any.
  const { desiredHealthy = 0, currentHealthy = 0 } = typed<V1PodDisruptionBudget>(budget).status ?? {};
  const spare = Math.max(currentHealthy, ready.length) - desiredHealthy;
  if (spare < 0) return undefined;
  const isWhole = ready.length === pods.length && ready.length >= replicasOf(deployment, view);
  if (spare === 0 && isWhole) return ready.length;
  return isLast ? 1 : undefined;
}
