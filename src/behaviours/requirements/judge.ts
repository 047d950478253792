/** Which requirements an object does not meet. */
import type { ClusterView, Policies } from '../../engine/contract/behaviour.js';
import { conflict, unknownReason, type Reason } from '../../engine/contract/findings.js';
import type { PolicyId } from '../../engine/contract/policy.js';
import { describeSlot, readSlot } from '../../engine/ledger/slot.js';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { asWritten } from '../../engine/planning/subject.js';
import { mismatchOf, namespaceLabelsOf } from '../../engine/policies/match.js';
import { childOf, isMadeByWorkload } from '../../model/children.js';
import { claimsOf, type TemplatedClaim } from '../../model/claims.js';
import type { FieldPath } from '../../model/faults.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import { isHelmRelease, POD_TEMPLATE_LABELS, templateLabelsPath } from '../../model/workloads.js';
import { podsWouldInherit, project, projectPod, type Projection } from './projection.js';
import { meets, requires, type RequiringPolicy } from './required.js';
import type { RequiredKey } from './schema.js';

const CLAIM = 'PersistentVolumeClaim';
const MAX_LISTED_VALUES = 10;

export interface Unmet {
  readonly policy: RequiringPolicy;
  readonly slot: Slot;
  /** `MissingRequired`, or unknown. */
  readonly reason: Reason;
  /** Where the user would set the key. */
  readonly path: FieldPath;
  /** What would lack the key: the object, or the pods or claims that it would get. */
  readonly on: 'itself' | 'pods' | 'claims';
}

/** The same before and after a write, as long as the same key falls short in the same place. */
export function idOf({ policy, slot, on }: Unmet): string {
  return JSON.stringify([policy.id, slot, on]);
}

const requiredKinds = new WeakMap<Policies, ReadonlySet<KindId>>();

/** Most clusters require nothing, and must not pay for this on every plan. */
export function kindsWithRequirements(policies: Policies): ReadonlySet<KindId> {
  const kinds =
    requiredKinds.get(policies) ?? new Set(policies.all.filter(requires).flatMap(({ reach }) => reach.kinds));
  requiredKinds.set(policies, kinds);
  return kinds;
}

/** An audited policy is judged as if its own edits had been made, since that is what enforcing it would give. */
function assumed({ id, spec }: RequiringPolicy): PolicyId | undefined {
  return spec.mode === 'Audit' ? id : undefined;
}

/** Something that is judged for an object: the object itself, or a pod or claim that it would get. */
interface Judged {
  readonly on: Unmet['on'];
  readonly written: KubeObject;
  readonly projected: (assume?: PolicyId) => Projection;
  /** Where the user would set a key. */
  readonly placeFor: (slot: Slot, required: RequiredKey) => Place;
}

interface Place {
  /** The path of a `metadata` field. */
  readonly path: FieldPath;
  /** The words between "set it" and the value, and those after the value. */
  readonly where?: string;
  readonly remark?: string;
}

/** The pods of a ReplicaSet or Job that another workload makes are judged on that workload, unless `withPods` is set. */
export function unmetBy(
  object: KubeObject,
  view: ClusterView,
  creating: boolean,
  withPods = !isMadeByWorkload(object),
): Unmet[] {
  const kind = kindOf(object);
  const kinds = kindsWithRequirements(view.policies);
  const hasPods = kinds.has('Pod') && kind !== 'Pod' && withPods && childOf(object) !== undefined;
  const claims = kinds.has(CLAIM) && view.kind(CLAIM)?.managed ? claimsOf(object) : [];
  if ((!kinds.has(kind) && !hasPods && claims.length === 0) || isHelmRelease(object, kind)) return [];

  const projected = once((assume) => project(object, view, creating, assume));
  const judged: Judged[] = [
    { on: 'itself', written: asWritten(object, view), projected, placeFor: () => ({ path: ['metadata'] }) },
    ...(hasPods ? judgedPod(object, projected, view, creating) : []),
    ...claims.map((claim) => judgedClaim(claim, kind === 'StatefulSet' && !creating, view)),
  ];
  return judged.flatMap((each) => judge(each, view));
}

function once(projected: Judged['projected']): Judged['projected'] {
  const projections = new Map<PolicyId | undefined, Projection>();
  return (assume) => {
    const projection = projections.get(assume) ?? projected(assume);
    projections.set(assume, projection);
    return projection;
  };
}

function judgedPod(workload: KubeObject, itself: Judged['projected'], view: ClusterView, creating: boolean): Judged[] {
  const pod = projectPod(itself(), view);
  if (pod === undefined) return [];
  const projected = once((assume) => (assume ? projectPod(itself(assume), view, assume) : undefined) ?? pod);
  const template = (templateLabelsPath(kindOf(workload)) ?? POD_TEMPLATE_LABELS).split('.').slice(0, -1);
  const placeFor: Judged['placeFor'] = (slot, required) =>
    podsWouldInherit(workload, slot, (value) => meets(required, value), view, creating)
      ? { path: ['metadata'], where: ` on the ${workload.kind} itself`, remark: '; they inherit it with no restart' }
      : { path: template, where: ' in the pod template' };
  return [{ on: 'pods', written: pod.written, projected, placeFor }];
}

function judgedClaim({ claim, templateName, path }: TemplatedClaim, isFixed: boolean, view: ClusterView): Judged {
  const where = ` in the claim template ${quote(templateName)}`;
  const remark = isFixed ? '; that template can change only in a new StatefulSet' : '';
  const projected = once((assume) => project(claim, view, true, assume));
  return { on: 'claims', written: claim, projected, placeFor: () => ({ path, where, remark }) };
}

function judge({ on, written, projected, placeFor }: Judged, view: ClusterView): Unmet[] {
  const policies = view.policies.candidates(kindOf(written), written, () => namespaceLabelsOf(written, view));
  return policies.filter(requires).flatMap((policy): Unmet[] => {
    const mismatch = mismatchOf(policy.reach, written, view);
    if (mismatch !== undefined && !mismatch.unknown) return [];
    const { edited, whyUnknown = mismatch?.why } = projected(assumed(policy));
    const check = (at: 'label' | 'annotation', required: RequiredKey): Unmet[] => {
      const slot = { at, key: required.key };
      const value = readSlot(edited, slot);
      if (meets(required, value)) return [];
      const place = placeFor(slot, required);
      const reason = whyUnknown === undefined ? missing(slot, value, required, on, place) : unknownReason(whyUnknown);
      return [{ policy, slot, on, reason: { ...reason, slot }, path: [...place.path, `${at}s`, slot.key] }];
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
  { values }: RequiredKey,
  on: Unmet['on'],
  place: Place,
): Reason {
  const state = value === undefined ? 'is missing' : `is ${quote(value)}`;
  const wanted = values === undefined ? 'any value' : `a value that matches ${alternatives(values)}`;
  const fault = `the required ${describeSlot(slot)} ${state}${on === 'itself' ? '' : ` on its ${on}`}`;
  return conflict('MissingRequired', `${fault}; set it${place.where ?? ''} to ${wanted}${place.remark ?? ''}`);
}

/** The message goes into warnings, Events and status, which a list of every cost centre would overflow. */
function alternatives(values: readonly string[]): string {
  const more = values.length - MAX_LISTED_VALUES;
  const listed = values.slice(0, MAX_LISTED_VALUES).map(quote).join(' or ');
  return more > 0 ? `${listed} or ${more} more in the policy` : listed;
}
