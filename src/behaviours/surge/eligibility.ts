/** Whether a workload's pods get a surge. The webhook, the reconciler, `explain` and `drain-check` all ask this. */
import type { V1Deployment, V1PersistentVolumeClaim, V1Volume } from '@kubernetes/client-node';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { ownAnnotations } from '../../engine/contract/copies.js';
import { getExpected } from '../../engine/contract/lookups.js';
import type { Policy, PolicyId, StoredPolicy } from '../../engine/contract/policy.js';
import type { Unknown } from '../../engine/contract/view.js';
import { asWritten } from '../../engine/planning/subject.js';
import { mismatchOf, namespaceLabelsOf } from '../../engine/policies/match.js';
import { valueAt } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { GROUP } from '../../model/names.js';
import { typed, type KubeObject, type Raw } from '../../model/objects.js';
import { inFull } from '../../model/omitted.js';
import { CLUSTER_DISRUPTION_POLICY, type DisruptionSpec } from '../disruption/policy.js';

export const SURGE_ANNOTATION = `${GROUP}/surge`;

export type Eligibility =
  | { readonly state: 'on'; readonly by: PolicyId; readonly timeout: string }
  | {
      readonly state: 'skipped';
      readonly by: PolicyId;
      readonly reason: 'SurgeSkipped' | 'SurgeOptedOut';
      readonly why: string;
    }
  | { readonly state: 'unknown'; readonly by: PolicyId; readonly why: string }
  | { readonly state: 'off' };

/** Disks that a pod names without a claim, and that one node at a time can mount. */
const EXCLUSIVE_DISKS = [
  'awsElasticBlockStore',
  'azureDisk',
  'cinder',
  'gcePersistentDisk',
  'iscsi',
  'rbd',
  'vsphereVolume',
] as const;

export function asksForSurge(policy: StoredPolicy): policy is Policy<DisruptionSpec> {
  return (
    policy.valid &&
    policy.kind === CLUSTER_DISRUPTION_POLICY &&
    policy.spec.mode === 'Enforce' &&
    (policy.spec as DisruptionSpec).surge !== undefined
  );
}

/** Pass a whole pod to judge its own volumes, which during a rollout may differ from the template's. */
export function surgeFor(workload: KubeObject, view: ClusterView, pod?: KubeObject): Eligibility {
  const kind = kindOf(workload);
  const written = asWritten(workload, view);
  if (view.settings.excludedNamespaces.has(workload.metadata.namespace ?? '')) return { state: 'off' };
  for (const policy of view.policies
    .candidates(kind, written, () => namespaceLabelsOf(written, view))
    .filter(asksForSurge)) {
    const by = policy.id;
    const mismatch = mismatchOf(policy.reach, written, view);
    if (mismatch?.unknown) return { state: 'unknown', by, why: mismatch.why };
    if (mismatch !== undefined) continue;
    if (ownAnnotations(written, [SURGE_ANNOTATION], view)[SURGE_ANNOTATION] === 'off') {
      return { state: 'skipped', by, reason: 'SurgeOptedOut', why: `${SURGE_ANNOTATION} is "off"` };
    }
    const why =
      kind === 'Deployment'
        ? whyNotTwoAtOnce(workload, pod, view)
        : `only a Deployment can run one more pod, and this is a ${kind}`;
    if (typeof why === 'object') return { state: 'unknown', by, why: why.why };
    return why === undefined
      ? { state: 'on', by, timeout: policy.spec.surge?.timeout ?? '' }
      : { state: 'skipped', by, reason: 'SurgeSkipped', why };
  }
  return { state: 'off' };
}

function whyNotTwoAtOnce(
  deployment: KubeObject,
  pod: KubeObject | undefined,
  view: ClusterView,
): string | Unknown | undefined {
  const { strategy, template } = typed<V1Deployment>(deployment).spec ?? {};
  if (strategy?.type === 'Recreate') return 'its strategy is Recreate, so two pods must not run at once';
  if (/^0+%?$/.test(String(strategy?.rollingUpdate?.maxSurge))) return 'its maxSurge is 0, so no extra pod may run';
  const volumes = [inFull(template?.spec?.volumes), valueAt(pod, ['spec', 'volumes'])].flatMap((list) =>
    Array.isArray(list) ? (list as Raw<V1Volume>[]) : [],
  );
  const reasons = volumes.flatMap((volume) => whyExclusive(volume, deployment, view) ?? []);
  return reasons.find((reason) => typeof reason === 'string') ?? reasons[0];
}

function whyExclusive(
  volume: Raw<V1Volume>,
  { metadata }: KubeObject,
  view: ClusterView,
): string | Unknown | undefined {
  const disk = EXCLUSIVE_DISKS.find((source) => volume[source]);
  if (disk !== undefined) return `its volume ${volume.name} is a ${disk} disk, which one node at a time can mount`;
  const name = volume.persistentVolumeClaim?.claimName;
  if (name === undefined) return undefined;
  const claim = getExpected(view, { kind: 'PersistentVolumeClaim', namespace: metadata.namespace, name });
  if (claim.state === 'unknown' && claim.lasting) return `its claim ${name} may not suit two pods: ${claim.why}`;
  if (claim.state !== 'found') return claim.state === 'unknown' ? claim : undefined;
  const modes = typed<V1PersistentVolumeClaim>(claim.object).spec?.accessModes ?? [];
  const mode = modes.includes('ReadWriteMany')
    ? undefined
    : modes.find((each) => each === 'ReadWriteOnce' || each === 'ReadWriteOncePod');
  return mode && `its claim ${name} is ${mode}, so a second pod could not use it`;
}
