/** Ends a surge without evicting the old pod, by handing it back to its ReplicaSet. */
import type { V1ReplicaSet } from '@kubernetes/client-node';
import { hasOurDoNotDisrupt, REPLACING_ANNOTATION, type Note } from '../../../drain/note.js';
import { TEMPLATE_HASH_LABEL } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import {
  conflict,
  skip,
  unknownReason,
  type Action,
  type Finding,
  type ObjectEvent,
} from '../../../engine/contract/findings.js';
import type { Lookup, Unknown } from '../../../engine/contract/view.js';
import { controllerOf, typed, type KubeObject } from '../../../model/objects.js';
import { isReady } from '../../../model/pods.js';
import { deploymentOf } from '../ownership.js';
import { surgeFor } from './eligibility.js';
import { budgetsOf, livePodsOf, wantsPods, whenReplaced } from './live.js';
import { isReleasedPod, withController, withoutHold } from './marks.js';

type Surge = Pick<Note, 'by' | 'since' | 'available' | 'replicaSet'>;

/** Removes Karpenter's annotation, if it is ours, and leaves the note as it is. */
export function stopHolding(pod: KubeObject, by: string, note: Note | undefined): Action[] {
  const rewrite = (object: KubeObject): KubeObject => withoutHold(object, note);
  return hasOurDoNotDisrupt(pod) ? [{ type: 'action', by, description: 'let Karpenter evict the pod', rewrite }] : [];
}

/** A budget may refuse the eviction. The lookup of the budgets is there so that a change to one causes a new plan. */
export function evictReplaced(pod: KubeObject, by: string, view: ClusterView): Action {
  view.find(budgetsOf(pod));
  return { type: 'action', by, description: 'evict the pod, which has been replaced', evicts: true };
}

/** `note` is the one on the pod, if it still has one. */
export function handBack(
  pod: KubeObject,
  surge: Surge,
  note: Note | undefined,
  view: ClusterView,
  event?: ObjectEvent,
): Finding[] {
  const { by, replicaSet } = surge;
  if (!isReleasedPod(pod)) {
    const rewrite = (object: KubeObject): KubeObject => withoutHold(object, undefined);
    return [{ type: 'action', by, description: 'remove the note of its surge', rewrite, event }];
  }
  const danger = dangerOf(pod, surge, deploymentOf(pod, view), view);
  if (danger === undefined) {
    const rewrite = (object: KubeObject): KubeObject =>
      withoutHold(withController(object, 'ReplicaSet', replicaSet), undefined);
    return [{ type: 'action', by, description: 'hand the pod back to its ReplicaSet', rewrite, event }];
  }
  const steps = stopHolding(pod, by, note);
  if ('why' in danger) return [...steps, skip(by, unknownReason(danger.why))];
  const message = 'it stays released until another pod has taken its place, because its ReplicaSet would delete it';
  const waiting = [...steps, skip(by, { severity: 'warning', reason: 'ReleasedPod', message })];
  if (steps.length === 0 && danger.replacedAt <= view.now) return [...waiting, evictReplaced(pod, by, view)];
  return [...waiting, { type: 'requeue', at: danger.replacedAt }];
}

/**
 * Whether handing the pod back would lose a pod that is needed. A ReplicaSet with a pod too many deletes the least
 * ready one, whatever any budget says. That is normally the replacement, but it may be this pod if a rollout has scaled
 * the ReplicaSet down or deleted it. Undefined if handing back is safe.
 */
function dangerOf(
  pod: KubeObject,
  surge: Surge,
  owner: Lookup,
  view: ClusterView,
): { replacedAt: number } | Unknown | undefined {
  if (owner.state === 'unknown') return owner;
  if (owner.state === 'absent' || !wantsPods(owner.object, view)) return undefined;
  const { name, uid } = surge.replicaSet;
  const pods = livePodsOf(owner.object, view);
  const sets = view.find({ kind: 'ReplicaSet', namespace: pod.metadata.namespace ?? '', name, live: true });
  if (pods.state === 'unknown') return pods;
  if (sets.state === 'unknown') return sets;
  const ready = pods.objects.filter(isReady);
  const set = sets.objects.find(({ metadata }) => metadata.uid === uid && !metadata.deletionTimestamp);
  const wanted = set ? (typed<V1ReplicaSet>(set).spec?.replicas ?? 1) : 0;
  const hasRoom = ready.filter((other) => controllerOf(other)?.uid === uid).length < wanted;
  const at = (available: number): number => whenReplaced(pod, { ...surge, available }, ready, owner.object, view);
  // The pod counts as needed even while it is not Ready. It may recover, and nothing would recreate its old version.
  const isNeeded = pods.objects.some(({ metadata }) => metadata.uid === pod.metadata.uid) && at(Infinity) > view.now;
  return hasRoom || !isNeeded ? undefined : { replacedAt: at(surge.available) };
}

/** A pod with no note may still be released or have Karpenter's annotation, if someone has removed the note by hand. */
export function planUnnoted(pod: KubeObject, view: ClusterView): Finding[] {
  const steps = stopHolding(pod, REPLACING_ANNOTATION, undefined);
  const owner = isReleasedPod(pod) ? deploymentOf(pod, view) : undefined;
  if (owner?.state !== 'found') return steps;
  const report = (by: string, what: string): Finding[] => {
    const message = `${what}, so rollouts and scaling do not see it; delete it once the Deployment's other pods are Ready`;
    return [...steps, skip(by, conflict('ReleasedPod', message))];
  };
  // With no note, only a surge policy on the Deployment shows that it was Chaperone that released the pod.
  const surge = surgeFor(owner.object, view);
  if (surge.state === 'off') return report(REPLACING_ANNOTATION, 'it has been released from its ReplicaSet');

  const { namespace = '', labels } = pod.metadata;
  const selector = { matchLabels: { [TEMPLATE_HASH_LABEL]: labels?.[TEMPLATE_HASH_LABEL] ?? '' } };
  const where = (set: KubeObject): boolean => controllerOf(set)?.uid === controllerOf(pod)?.uid;
  const sets = view.find({ kind: 'ReplicaSet', namespace, selector, where });
  if (sets.state === 'unknown') return [...steps, skip(surge.by, unknownReason(sets.why))];
  const [set] = sets.objects;
  if (set === undefined) return report(surge.by, 'it has lost both its note and its ReplicaSet');
  const replicaSet = { name: set.metadata.name ?? '', uid: set.metadata.uid ?? '' };
  return handBack(pod, { by: surge.by, since: '', available: Infinity, replicaSet }, undefined, view);
}
