/** Which unmet requirements refuse a write. Whatever keeps a running service alive is never refused. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { getOwner } from '../../engine/contract/lookups.js';
import type { Subject, WriteRequest } from '../../engine/contract/subject.js';
import { scopeOf } from '../../engine/policies/match.js';
import { isMadeByWorkload } from '../../model/children.js';
import { own } from '../../model/json.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { TEMPLATED_KINDS } from '../../model/workloads.js';
import { isRollback } from './revisions.js';
import type { RequiringPolicy } from './rules.js';
import { kindsWithRequirements } from './verdicts.js';

/**
 * The kinds that a Helm or Argo CD hook needs. Anyone can annotate an object as a hook, so other kinds are not spared.
 */
// prettier-ignore
const HOOK_KINDS: readonly KindId[] = [
  'Job', 'Pod', 'ServiceAccount', 'ConfigMap', 'Secret', 'Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding', 'NetworkPolicy',
];

/** Whether the write passes with a warning, whatever it breaks. */
export function isSpared({ object, request }: Subject, view: ClusterView): boolean {
  if (request === undefined || isKubernetes(request) || isHook(request.oldObject ?? object)) return true;
  // An operator scales up by creating claims, Jobs and Services, and nobody would see one of those refused.
  if (mayHaveController(object, view)) return true;
  return request.oldObject !== undefined && isRollback(object, request.oldObject, view);
}

/** Whether requirements on pods are checked on this object. For a CronJob's Job, they are checked on the CronJob. */
export function answersForPods({ object, kind, request }: Subject, view: ClusterView): boolean {
  if (!isMadeByWorkload(object)) return true;
  if (request === undefined || isKubernetes(request) || !TEMPLATED_KINDS.includes(kind)) return false;
  return kindsWithRequirements(view.policies).has('Pod') && !mayHaveController(object, view);
}

/** Anyone can write an owner reference, so one to an object that is known to be absent counts for nothing. */
function mayHaveController(object: KubeObject, view: ClusterView): boolean {
  const controller = controllerOf(object);
  return controller !== undefined && getOwner(view, object, controller).state !== 'absent';
}

/**
 * A namespaced policy's author had their rights checked only on the kinds in the policy's scope. So its requirement on
 * Pods may refuse a custom workload only if the policy names that kind too.
 */
export function mayRefuse({ spec, namespace, reach }: RequiringPolicy, kind: KindId): boolean {
  return spec.require.action === 'Deny' && (namespace === undefined || scopeOf(reach).kinds.includes(kind));
}

/**
 * Whether Kubernetes itself is writing. Nobody would see such a write refused, and pods could fail to start for lack of
 * a StatefulSet's claim or of `kube-root-ca.crt`. The controllers' account names vary, so all of kube-system counts.
 */
function isKubernetes({ username }: WriteRequest): boolean {
  return /^system:(?:serviceaccount:kube-system:|(?:apiserver|kube-scheduler|(?:kube|cloud)-controller-manager)$)/.test(
    username,
  );
}

/**
 * Helm and Argo CD create a hook anew for each operation. Refusing it would stop the upgrade, rollback or removal of a
 * release that is older than the requirement. Argo CD's `Skip` is the one value that does not make a hook.
 */
function isHook(object: KubeObject): boolean {
  const { annotations } = object.metadata;
  const phases = [own(annotations, 'helm.sh/hook'), own(annotations, 'argocd.argoproj.io/hook')];
  return HOOK_KINDS.includes(kindOf(object)) && phases.some((phase) => Boolean(phase) && phase !== 'Skip');
}
