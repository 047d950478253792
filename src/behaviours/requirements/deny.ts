/** Which unmet requirements refuse a write. Whatever keeps a running service alive is never refused. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { findAll } from '../../engine/contract/lookups.js';
import type { Subject, WriteRequest } from '../../engine/contract/subject.js';
import { ledgerText, parseLedger } from '../../engine/ledger/ledger.js';
import { slotKind } from '../../engine/ledger/slot.js';
import { asWritten } from '../../engine/planning/subject.js';
import { sameJson, valueAt } from '../../model/json.js';
import { builtInResource, kindOf } from '../../model/kinds.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { HELM_MANAGERS, managersOf } from '../../model/workloads.js';
import { unmetBy, type Unmet } from './judge.js';

export function deniedBy(subject: Subject, unmet: readonly Unmet[], view: ClusterView): Unmet[] {
  const { object, request } = subject;
  const denying = unmet.filter(({ policy }) => policy.spec.require?.action === 'Deny');
  if (denying.length === 0 || request === undefined || isKubernetes(request)) return [];
  // An operator scales up by creating claims, Jobs and Services, and nobody would see one of those refused.
  if (controllerOf(object) !== undefined) return [];
  const { oldObject } = request;
  if (oldObject === undefined) return denying;
  // Helm sends the same requests for a rollback as for an upgrade, on any kind, so no update of its own is refused.
  if (HELM_MANAGERS.includes(request.fieldManager ?? '') || isRolloutUndo(object, oldObject, request, view)) return [];
  const unmetBefore = new Set(unmetBy(oldObject, view, false).map(({ policy }) => policy.id));
  return denying.filter(({ policy }) => !unmetBefore.has(policy.id));
}

/**
 * Nobody would see the refusal, and it could keep pods from starting: they need a StatefulSet's next claim, and their
 * namespace's `kube-root-ca.crt`. The controllers' account names follow no rule, so all of kube-system counts.
 */
function isKubernetes({ username }: WriteRequest): boolean {
  return /^system:(?:serviceaccount:kube-system:|(?:apiserver|kube-scheduler|(?:kube|cloud)-controller-manager)$)/.test(
    username,
  );
}

/**
 * `kubectl rollout undo` names no field manager, leaves the workload's own labels alone, and returns the pod template
 * to that of one of the workload's revisions. So does the undo of a custom workload, such as an Argo Rollout.
 */
function isRolloutUndo(object: KubeObject, oldObject: KubeObject, request: WriteRequest, view: ClusterView): boolean {
  const template = ['spec', 'template'];
  const kind = kindOf(object);
  const revisionKinds = ['ReplicaSet', 'ControllerRevision'].filter(
    (each) => builtInResource(kind) === undefined || managersOf(each).includes(kind),
  );
  if (request.fieldManager !== undefined) return false;
  if (sameJson(valueAt(object, template), valueAt(oldObject, template))) return false;
  const ownLabels = (each: KubeObject): unknown => asWritten(each, view).metadata.labels ?? {};
  if (!sameJson(ownLabels(object), ownLabels(oldObject))) return false;
  // The mutating webhook has brought our own template labels up to date, so those may differ from the revision's.
  const usersLabels = (holder: unknown, text: string | undefined): unknown => {
    const ours = parseLedger(text ?? '', kind)
      .edits.filter((edit) => slotKind(edit).isInPodTemplate)
      .map(({ key }) => key);
    const labels = Object.entries(valueAt(holder, [...template, 'metadata', 'labels']) ?? {});
    return Object.fromEntries(labels.filter(([key]) => !key.endsWith('pod-template-hash') && !ours.includes(key)));
  };
  const wanted = usersLabels(object, ledgerText(object));
  const where = (revision: KubeObject): boolean => controllerOf(revision)?.uid === object.metadata.uid;
  const revisions = findAll(view, revisionKinds, { namespace: object.metadata.namespace ?? '', where });
  if (revisions.state === 'unknown') return true;
  // With one revision there is nothing to roll back to.
  return (
    revisions.objects.length > 1 &&
    revisions.objects.some((revision) => sameJson(usersLabels(revision.data ?? revision, ledgerText(revision)), wanted))
  );
}
