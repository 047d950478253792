/** Which unmet requirements refuse a write. Whatever keeps a running service alive is never refused. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Subject, WriteRequest } from '../../engine/contract/subject.js';
import { ledgerText, parseLedger } from '../../engine/ledger/ledger.js';
import { slotKind } from '../../engine/ledger/slot.js';
import { isMadeByWorkload } from '../../model/children.js';
import { sameJson, valueAt } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { managersOf } from '../../model/workloads.js';
import { unmetBy, type Unmet } from './judge.js';

export function deniedBy(subject: Subject, unmet: readonly Unmet[], view: ClusterView): Unmet[] {
  const { object, request } = subject;
  const denying = unmet.filter(({ policy }) => policy.spec.require?.action === 'Deny');
  if (denying.length === 0 || request === undefined || isKubernetes(request) || isMadeByWorkload(object)) return [];
  const { oldObject } = request;
  if (oldObject === undefined) return denying;
  if (isRollback(object, oldObject, request, view)) return [];
  const before = unmetBy(oldObject, view, false);
  return denying.filter(({ policy }) => !before.some((earlier) => earlier.policy.id === policy.id));
}

/** Nobody would see the refusal, and it could stop a scale-up, as by refusing a StatefulSet's next claim. */
function isKubernetes({ username }: WriteRequest): boolean {
  return (
    username === 'system:kube-controller-manager' ||
    /^system:serviceaccount:kube-system:.*(?:-controller|-collector|-binder)$/.test(username)
  );
}

/**
 * `kubectl rollout undo` names no field manager, and `helm rollback` looks like any upgrade. Either counts as a rollback
 * when it returns the pod template to the labels of one of the workload's revisions.
 */
function isRollback(
  object: KubeObject,
  oldObject: KubeObject,
  { fieldManager = 'helm' }: WriteRequest,
  view: ClusterView,
): boolean {
  const template = ['spec', 'template'];
  const kind = kindOf(object) === 'Deployment' ? 'ReplicaSet' : 'ControllerRevision';
  if (fieldManager !== 'helm' || !managersOf(kind).includes(kindOf(object))) return false;
  if (sameJson(valueAt(object, template), valueAt(oldObject, template))) return false;
  // The mutating webhook has brought our own template labels up to date, so those may differ from the revision's.
  const usersLabels = (holder: unknown, text: string | undefined): unknown => {
    const ours = parseLedger(text ?? '', kindOf(object))
      .edits.filter((edit) => slotKind(edit).isInPodTemplate)
      .map(({ key }) => key);
    const labels = Object.entries(valueAt(holder, [...template, 'metadata', 'labels']) ?? {});
    return Object.fromEntries(labels.filter(([key]) => key !== 'pod-template-hash' && !ours.includes(key)));
  };
  const wanted = usersLabels(object, ledgerText(object));
  const where = (revision: KubeObject): boolean => controllerOf(revision)?.uid === object.metadata.uid;
  const revisions = view.find({ kind, namespace: object.metadata.namespace ?? '', where });
  if (revisions.state === 'unknown') return true;
  // With one revision there is nothing to roll back to.
  return (
    revisions.objects.length > 1 &&
    revisions.objects.some((revision) => sameJson(usersLabels(revision.data ?? revision, ledgerText(revision)), wanted))
  );
}
