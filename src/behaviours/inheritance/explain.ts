/** What a parent passes on to its pods and claims, for `explain` and `runmode`. */
import type { Bearing, ClusterView, PlanSummary } from '../../engine/contract/behaviour.js';
import type { Section } from '../../engine/contract/declarations.js';
import type { Policy } from '../../engine/contract/policy.js';
import { describeSlot, readSlot, sameSlot } from '../../engine/ledger/slot.js';
import { planObject } from '../../engine/planning/plan.js';
import { asWritten, exemptionOf } from '../../engine/planning/subject.js';
import { notManagedMessage } from '../../engine/policies/kind-checks.js';
import { mismatchOf, type Mismatch } from '../../engine/policies/match.js';
import { childOf } from '../../model/children.js';
import { CLAIM_KIND, claimsOf } from '../../model/claims.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import { hasCopiedAnnotations } from '../../model/workloads.js';
import { isSetByPolicy } from './expiry.js';
import { expiriesOf } from './expiry-annotations.js';
import { parentReachOf } from './parents.js';
import { choices, heirKindsOf, inheritancePolicies, inheritedKeys, isAllowed, type InheritanceSpec } from './policy.js';

/** One key of one policy. `-o json` prints it, so its fields are only ever added to. */
export interface Inherited {
  readonly at: 'label' | 'annotation';
  readonly key: string;
  /** The key's value on the parent. */
  readonly value: string | null;
  readonly expires: string | null;
  /** What a new pod would have if the policy were enforced. */
  readonly onPods: string | null;
  readonly allowed: readonly string[] | null;
  readonly by: string;
  readonly mode: string;
  /** Why the pods do not get the parent's value or the default. */
  readonly why?: string | undefined;
}

/** The same for the claims of one template. */
export interface InheritedByClaims extends Omit<Inherited, 'onPods'> {
  readonly template: string;
  readonly onClaims: string | null;
}

/** Undefined if the object's pods inherit from it under this policy. */
export function whyNotParent(spec: InheritanceSpec, object: KubeObject, view: ClusterView): Mismatch | undefined {
  const isForPods = heirKindsOf(spec).includes('Pod');
  return (
    parentMismatch(spec, object, view) ?? (isForPods ? undefined : { why: 'the policy edits only its volume claims' })
  );
}

function parentMismatch(spec: InheritanceSpec, object: KubeObject, view: ClusterView): Mismatch | undefined {
  const kind = kindOf(object);
  const info = view.kind(kind);
  if (hasCopiedAnnotations(object, kind)) return { why: "it has only copies of its controller's keys" };
  const mismatch = mismatchOf(parentReachOf(spec), asWritten(object, view), view);
  if (mismatch !== undefined && !mismatch.unknown) return mismatch;
  const why =
    exemptionOf(object, kind, view.settings) ?? (info?.managed === false ? notManagedMessage(kind, info) : undefined);
  return why === undefined ? mismatch : { why };
}

export function bearingOnParent(policy: Policy, object: KubeObject, view: ClusterView): Bearing | undefined {
  const spec = policy.spec as InheritanceSpec;
  if (kindOf(object) === 'Pod' || !parentReachOf(spec).kinds.includes(kindOf(object))) return undefined;
  const why = 'the policy edits pods, not their parent; explain one of the pods';
  return whyNotParent(spec, object, view) ?? { matchesPods: true, why };
}

/** In order of precedence. */
export function inheritedFrom(parent: KubeObject, view: ClusterView): Inherited[] {
  return inheritancePolicies(view)
    .filter(({ spec }) => whyNotParent(spec, parent, view) === undefined)
    .flatMap((policy) => inheritedBy(podOf(parent, policy), parent, policy, view));
}

function inheritedByClaims(parent: KubeObject, view: ClusterView): InheritedByClaims[] {
  if (kindOf(parent) !== 'StatefulSet' || !view.kind(CLAIM_KIND)?.managed) return [];
  return inheritancePolicies(view)
    .filter(({ spec }) => heirKindsOf(spec).includes(CLAIM_KIND) && !parentMismatch(spec, parent, view))
    .flatMap((policy) =>
      claimsOf(parent).flatMap(({ claim, templateName: template }) =>
        inheritedBy(claim, parent, policy, view).map(({ onPods, ...rest }) => ({
          template,
          ...rest,
          onClaims: onPods,
        })),
      ),
    );
}

/**
 * Selectors, the template and other policies all affect the result, so a made-up pod or claim is planned to find it.
 */
function inheritedBy(
  heir: KubeObject,
  parent: KubeObject,
  policy: Policy<InheritanceSpec>,
  view: ClusterView,
): Inherited[] {
  const { id: by, spec } = policy;
  const expiries = expiriesOf(parent);
  const plan = planObject(heir, view, { creating: true, assume: by });
  const skips = plan.skips.filter((skip) => skip.by === by);
  return inheritedKeys(spec).map((inherited): Inherited => {
    const { at, key, allowed = null } = inherited;
    const value = readSlot(parent, inherited);
    const skip = skips.find(({ slot, severity }) => (slot ? sameSlot(slot, inherited) : severity === 'unknown'));
    const mayExpire = at === 'annotation' && spec.mode === 'Enforce' && !isSetByPolicy(parent, inherited, view);
    return {
      at,
      key,
      value: value ?? null,
      expires: (mayExpire ? expiries.get(key) : undefined) ?? null,
      onPods: readSlot(plan.object, inherited) ?? null,
      allowed,
      by,
      mode: spec.mode,
      why: isAllowed(inherited, value) ? skip?.message : `the value is ignored; use one of ${choices(inherited)}`,
    };
  });
}

/**
 * A pod from the parent's template, if it has one. The ReplicaSet or Job in between does not exist, so it is left out.
 */
function podOf(parent: KubeObject, { spec: { parentLabel } }: Policy<InheritanceSpec>): KubeObject {
  const { apiVersion, kind } = parent;
  const { name = '', namespace, uid = '' } = parent.metadata;
  const child = childOf(parent);
  const { labels, annotations } = (child?.kind === 'Pod' ? child : child && childOf(child))?.metadata ?? {};
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: `${name}-pod`,
      namespace,
      labels: { ...labels, ...(parentLabel !== undefined && { [parentLabel]: name }) },
      annotations,
      ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
    },
  };
}

export function inheritanceSections(object: KubeObject, _plan: PlanSummary, view: ClusterView): Section[] {
  const [pods, claims] = [inheritedFrom(object, view), inheritedByClaims(object, view)];
  const podLines = pods.map((each) => describeInherited(each, 'pods', each.onPods));
  const claimLines = claims.map((each) => describeInherited(each, `claims of ${quote(each.template)}`, each.onClaims));
  return [
    { field: 'inherited', title: 'Inherited by its pods', data: pods, lines: podLines },
    { field: 'inheritedByClaims', title: 'Inherited by its volume claims', data: claims, lines: claimLines },
  ];
}

function describeInherited(inherited: Omit<Inherited, 'onPods'>, heirs: string, result: string | null): string {
  const { value, expires, by, mode, why } = inherited;
  const own = `${value === null ? 'not set' : quote(value)}${expires === null ? '' : ` until ${expires}`}`;
  const get = mode === 'Enforce' ? `${heirs} get` : `if enforced, ${heirs} would get`;
  return `${by}: ${describeSlot(inherited)} is ${own}; ${get} ${result === null ? 'no value' : quote(result)}${why === undefined ? '' : ` (${why})`}`;
}
