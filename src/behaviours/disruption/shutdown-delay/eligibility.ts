/**
 * Whether the policies give a workload's new pods a shutdown delay. Admission, the reconciler and the commands all ask
 * this.
 */
import type { V1Deployment, V1PodSpec } from '@kubernetes/client-node';
import { SHUTDOWN_DELAY_ANNOTATION } from '../../../drain/shutdown-delay.js';
import { isReplica } from '../../../drain/workload.js';
import type { ClusterView, Policies } from '../../../engine/contract/behaviour.js';
import { ownAnnotations } from '../../../engine/contract/copies.js';
import { controllerChain } from '../../../engine/contract/lookups.js';
import type { Policy, PolicyId, StoredPolicy } from '../../../engine/contract/policy.js';
import { asWritten } from '../../../engine/planning/subject.js';
import { mismatchOf, namespaceLabelsOf } from '../../../engine/policies/match.js';
import { isMap, valueAt } from '../../../model/json.js';
import { kindOf } from '../../../model/kinds.js';
import { memoized } from '../../../model/multimap.js';
import { controllerOf, typed, type KubeObject, type Raw } from '../../../model/objects.js';
import { inFull } from '../../../model/omitted.js';
import { CLUSTER_DISRUPTION_POLICY, delaySecondsIn, type DisruptionSpec } from '../policy.js';

export interface Delay {
  readonly by: PolicyId;
  /** Zero if the workload has opted out. */
  readonly seconds: number;
  /** The workload that the policy matches, which may be an owner of the one that was asked about. */
  readonly workload: KubeObject;
}

/** `assume` is an audited or paused policy to count as enforced. */
export function asksForDelay(policy: StoredPolicy, assume?: PolicyId): policy is Policy<DisruptionSpec> {
  return (
    policy.valid &&
    policy.kind === CLUSTER_DISRUPTION_POLICY &&
    (policy.spec.mode === 'Enforce' || policy.id === assume) &&
    (policy.spec as DisruptionSpec).shutdownDelay !== undefined
  );
}

const anyAsks = new WeakMap<Policies, boolean>();

/** Every new pod passes through here, so its owners are looked up only if some policy has a delay. */
export function delayForPod(pod: KubeObject, view: ClusterView, assume?: PolicyId): Delay | undefined {
  const { policies } = view;
  const isAsked = memoized(anyAsks, policies, () => policies.all.some((policy) => asksForDelay(policy, policy.id)));
  const controller = isAsked ? controllerOf(pod) : undefined;
  if (controller === undefined || !isReplica(controller, pod.metadata.labels)) return undefined;
  return nearestDelay(controllerChain(pod, view).ancestors, view, assume);
}

/**
 * A policy may match a StatefulSet or the custom resource that owns it. The policy and the annotation nearest to the
 * pods win.
 */
export function delayForWorkload(workload: KubeObject, view: ClusterView, assume?: PolicyId): Delay | undefined {
  return nearestDelay([workload, ...controllerChain(workload, view).ancestors], view, assume);
}

function nearestDelay(owners: readonly KubeObject[], view: ClusterView, assume?: PolicyId): Delay | undefined {
  for (const [index, workload] of owners.entries()) {
    // A Job's pod serves no requests, and its controller waits for it to end.
    if (kindOf(workload) === 'Job') return undefined;
    const policy = policyFor(workload, view, assume);
    if (policy === undefined) continue;
    const annotated = owners.slice(0, index + 1).map((owner) => delaySecondsIn(annotationOf(owner, view)));
    const seconds = annotated.find((each) => each !== undefined) ?? delaySecondsIn(policy.spec.shutdownDelay) ?? 0;
    return { by: policy.id, seconds, workload };
  }
  return undefined;
}

/** The first policy that has a delay and matches this workload itself, as opposed to one of its owners. */
function policyFor(workload: KubeObject, view: ClusterView, assume?: PolicyId): Policy<DisruptionSpec> | undefined {
  if (view.settings.excludedNamespaces.has(workload.metadata.namespace ?? '')) return undefined;
  const written = asWritten(workload, view);
  return view.policies
    .candidates(kindOf(workload), written, () => namespaceLabelsOf(written, view))
    .filter((policy) => asksForDelay(policy, assume))
    .find(({ reach }) => mismatchOf(reach, written, view) === undefined);
}

export function annotationOf(workload: KubeObject, view: ClusterView): string | undefined {
  return ownAnnotations(workload, [SHUTDOWN_DELAY_ANNOTATION], view)[SHUTDOWN_DELAY_ANNOTATION];
}

export function whyNoDelay({ seconds, workload }: Delay): string | undefined {
  return seconds === 0 ? `${SHUTDOWN_DELAY_ANNOTATION} is "0s"` : whyUnfit(templateSpecOf(workload), workload);
}

export function templateSpecOf(workload: KubeObject): Raw<V1PodSpec> | undefined {
  const spec = typed<V1Deployment>(workload).spec?.template?.spec;
  return isMap(spec) ? { ...spec, containers: inFull(spec.containers) } : undefined;
}

/**
 * Why a pod with this spec must not get a delay. A delay raises the grace period. With a period of 0, a deleted pod is
 * gone at once, even if its node is down. With more, it stays until the node answers, which holds up the replacement
 * for a StatefulSet, a claim or the `Recreate` strategy.
 */
export function whyUnfit(spec: Raw<V1PodSpec> | undefined, workload: KubeObject): string | undefined {
  if ((spec?.restartPolicy ?? 'Always') !== 'Always') return 'its pods run to completion';
  if (spec?.terminationGracePeriodSeconds !== 0) return undefined;
  const volumes = inFull(spec.volumes);
  const hasClaim = volumes instanceof Array && volumes.some((volume) => valueAt(volume, ['persistentVolumeClaim']));
  const isRecreated = valueAt(workload, ['spec', 'strategy', 'type']) === 'Recreate';
  return kindOf(workload) !== 'Deployment' || hasClaim || isRecreated
    ? 'its terminationGracePeriodSeconds is 0, and with more a pod on a failed node would hold up its replacement'
    : undefined;
}
