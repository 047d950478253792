/** Which requirements an object does not meet. */
import type { ClusterView, Policies } from '../../engine/contract/behaviour.js';
import { conflict, unknownReason, type Reason } from '../../engine/contract/findings.js';
import type { Policy, PolicyId, StoredPolicy } from '../../engine/contract/policy.js';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { describeSlot, readSlot } from '../../engine/ledger/slot.js';
import { asWritten } from '../../engine/planning/subject.js';
import { mismatchOf, namespaceLabelsOf } from '../../engine/policies/match.js';
import type { PolicyKind } from '../../engine/schema/policy-kind.js';
import { childOf, isMadeByWorkload } from '../../model/children.js';
import type { FieldPath } from '../../model/faults.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import { matchesAny } from '../../model/wildcard.js';
import { isHelmRelease, POD_TEMPLATE_LABELS, templateLabelsPath } from '../../model/workloads.js';
import { metadata } from '../metadata/index.js';
import type { MetadataSpec, RequiredKey } from '../metadata/policy.js';
import { project, projectPod, type Projection } from './projection.js';

const MAX_LISTED_VALUES = 10;

export type RequiringPolicy = Policy<MetadataSpec>;

export interface Unmet {
  readonly policy: RequiringPolicy;
  /** `MissingRequired`, or unknown. */
  readonly reason: Reason;
  /** Where the user would set the key. */
  readonly path: FieldPath;
  /** It is the workload's pods that would lack the key. */
  readonly onPods: boolean;
}

function requires(policy: StoredPolicy): policy is RequiringPolicy {
  return (
    policy.valid && metadata.policyKinds.includes(policy.kind as PolicyKind<MetadataSpec>) && 'require' in policy.spec
  );
}

const requiredKinds = new WeakMap<Policies, ReadonlySet<KindId>>();

/** Most clusters require nothing, and must not pay for this on every plan. */
function kindsWithRequirements(policies: Policies): ReadonlySet<KindId> {
  const kinds =
    requiredKinds.get(policies) ?? new Set(policies.all.filter(requires).flatMap(({ reach }) => reach.kinds));
  requiredKinds.set(policies, kinds);
  return kinds;
}

/** An audited policy is judged as if its own edits had been made, since that is what enforcing it would give. */
function assumed({ id, spec }: RequiringPolicy): PolicyId | undefined {
  return spec.mode === 'Audit' ? id : undefined;
}

export function unmetBy(object: KubeObject, view: ClusterView, creating: boolean): Unmet[] {
  const kind = kindOf(object);
  const kinds = kindsWithRequirements(view.policies);
  const hasPods = kinds.has('Pod') && kind !== 'Pod' && childOf(object) !== undefined && !isMadeByWorkload(object);
  if ((!kinds.has(kind) && !hasPods) || isHelmRelease(object, kind)) return [];

  const projections = new Map<PolicyId | undefined, Projection>();
  const projected = (assume?: PolicyId): Projection => {
    projections.set(assume, projections.get(assume) ?? project(object, view, creating, assume));
    return projections.get(assume) as Projection;
  };
  const own = judge(asWritten(object, view), view, projected, ['metadata']);
  const pod = hasPods ? projectPod(projected(), view) : undefined;
  if (pod === undefined) return own;
  const projectedPod = (assume?: PolicyId): Projection =>
    (assume ? projectPod(projected(assume), view, assume) : undefined) ?? pod;
  const template = (templateLabelsPath(kind) ?? POD_TEMPLATE_LABELS).split('.').slice(0, -1);
  return [...own, ...judge(pod.written, view, projectedPod, template)];
}

function judge(
  written: KubeObject,
  view: ClusterView,
  projected: (assume?: PolicyId) => Projection,
  place: FieldPath,
): Unmet[] {
  const onPods = place.length > 1;
  const policies = view.policies.candidates(kindOf(written), written, () => namespaceLabelsOf(written, view));
  return policies.filter(requires).flatMap((policy): Unmet[] => {
    const mismatch = mismatchOf(policy.reach, written, view);
    if (mismatch !== undefined && !mismatch.unknown) return [];
    const { edited, whyUnknown = mismatch?.why } = projected(assumed(policy));
    const check = (at: 'label' | 'annotation', { key, values }: RequiredKey): Unmet[] => {
      const slot = { at, key };
      const value = readSlot(edited, slot);
      if (value !== undefined && (values ? matchesAny(values, value) : value !== '')) return [];
      const reason = whyUnknown === undefined ? missing(slot, value, values, onPods) : unknownReason(whyUnknown);
      return [{ policy, reason: { ...reason, slot }, path: [...place, `${at}s`, key], onPods }];
    };
    const { labels = [], annotations = [] } = policy.spec.require ?? {};
    return [
      ...labels.flatMap((each) => check('label', each)),
      ...annotations.flatMap((each) => check('annotation', each)),
    ];
  });
}

function missing(
  slot: Slot,
  value: string | undefined,
  values: readonly string[] | undefined,
  onPods: boolean,
): Reason {
  const state = value === undefined ? 'is missing' : `is ${quote(value)}`;
  const wanted = values === undefined ? 'any value' : `a value that matches ${alternatives(values)}`;
  const message = onPods
    ? `the required ${describeSlot(slot)} ${state} on its pods; set it in the pod template to ${wanted}`
    : `the required ${describeSlot(slot)} ${state}; set it to ${wanted}`;
  return conflict('MissingRequired', message);
}

/** The message goes into warnings, Events and status, which a list of every cost centre would overflow. */
function alternatives(values: readonly string[]): string {
  const more = values.length - MAX_LISTED_VALUES;
  const listed = values.slice(0, MAX_LISTED_VALUES).map(quote).join(' or ');
  return more > 0 ? `${listed} or ${more} more in the policy` : listed;
}
