/** The things that are judged for an object: the object itself, and the pod and claims that it would get. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { statefulSetOf } from '../../engine/contract/lookups.js';
import type { PolicyId } from '../../engine/contract/policy.js';
import { asWritten } from '../../engine/planning/subject.js';
import { childOf, isMadeByWorkload } from '../../model/children.js';
import { CLAIM_KIND, claimsOf, type TemplatedClaim } from '../../model/claims.js';
import type { FieldPath } from '../../model/faults.js';
import { nameOf } from '../../model/keys.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import { memoized } from '../../model/multimap.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import { isHelmRelease, POD_TEMPLATE_LABELS, templateLabelsPath } from '../../model/workloads.js';
import { claimsMayInherit, project, projectClaim, projectPod, wouldInherit, type Projection } from './projection.js';
import type { Ruling } from './rules.js';

export interface JudgeOptions {
  /** The object is not stored yet. */
  readonly creating?: boolean;
  /** The object is judged as it is, and not as Chaperone's edits would leave it. */
  readonly asStored?: boolean;
  /** By default, the pods of a ReplicaSet or Job that another workload makes are judged on that workload. */
  readonly withPods?: boolean;
}

export interface Judged {
  readonly on: 'itself' | 'pods' | 'claims';
  readonly written: KubeObject;
  readonly projected: (assume?: PolicyId) => Projection;
  /** Where the user would set or remove a key. */
  readonly placeFor: (ruling: Ruling) => Place;
}

export interface Place {
  /** The path of a `metadata` field. */
  readonly path: FieldPath;
  /** Parts of the advice: `where` follows "set it" or "remove it", and `remark` ends the sentence. */
  readonly where?: string;
  readonly remark?: string;
}

/** `kinds` are those that have requirements. */
export function judgedFor(
  object: KubeObject,
  kinds: ReadonlySet<KindId>,
  view: ClusterView,
  options: JudgeOptions,
): Judged[] {
  const { creating = false, asStored, withPods = !isMadeByWorkload(object) } = options;
  const kind = kindOf(object);
  const hasPods = kinds.has('Pod') && kind !== 'Pod' && withPods && childOf(object) !== undefined;
  const claims = kinds.has(CLAIM_KIND) && view.kind(CLAIM_KIND)?.managed ? claimsOf(object) : [];
  if ((!kinds.has(kind) && !hasPods && claims.length === 0) || isHelmRelease(object, kind)) return [];

  const projected = once((assume) =>
    asStored ? { edited: object, whyUnknown: undefined } : project(object, view, creating, assume),
  );
  const placeFor = (ruling: Ruling): Place =>
    (kind === CLAIM_KIND ? placeOnStatefulSet(object, ruling, view, creating) : undefined) ?? { path: ['metadata'] };
  return [
    { on: 'itself', written: asWritten(object, view), projected, placeFor },
    ...(hasPods ? judgedPod(object, projected, view, creating) : []),
    ...claims.map((claim) => judgedClaim(claim, object, projected, view, creating)),
  ];
}

function once(projected: Judged['projected']): Judged['projected'] {
  const projections = new Map<PolicyId | undefined, Projection>();
  return (assume) => memoized(projections, assume, () => projected(assume));
}

function judgedPod(workload: KubeObject, itself: Judged['projected'], view: ClusterView, creating: boolean): Judged[] {
  const pod = projectPod(itself(), view);
  if (pod === undefined) return [];
  const projected = once((assume) => (assume ? projectPod(itself(assume), view, assume) : undefined) ?? pod);
  const template = (templateLabelsPath(kindOf(workload)) ?? POD_TEMPLATE_LABELS).split('.').slice(0, -1);
  const placeFor: Judged['placeFor'] = (ruling) =>
    wouldInherit(workload, (each) => projectPod(each, view), ruling, view, creating)
      ? { path: ['metadata'], where: ` on the ${workload.kind} itself`, remark: '; they inherit it with no restart' }
      : { path: template, where: ' in the pod template' };
  return [{ on: 'pods', written: pod.written, projected, placeFor }];
}

function judgedClaim(
  { claim, templateName, path }: TemplatedClaim,
  workload: KubeObject,
  itself: Judged['projected'],
  view: ClusterView,
  creating: boolean,
): Judged {
  const template = quote(templateName);
  const isFixed = kindOf(workload) === 'StatefulSet' && !creating;
  const remark = isFixed ? '; that template can change only in a new StatefulSet' : '';
  const projected = once((assume) =>
    claimsMayInherit(view)
      ? projectClaim(claim, itself(assume), view, true, assume)
      : project(claim, view, true, assume),
  );
  const placeFor: Judged['placeFor'] = (ruling) =>
    wouldInherit(workload, (each) => projectClaim(claim, each, view, true), ruling, view, creating)
      ? {
          path: ['metadata'],
          where: ` on the ${workload.kind} itself`,
          remark: `; the claims of ${template} inherit it`,
        }
      : { path, where: ` in the claim template ${template}`, remark };
  return { on: 'claims', written: claim, projected, placeFor };
}

/** A key that is set on a claim's StatefulSet also reaches its other claims, and those of later replicas. */
function placeOnStatefulSet(
  claim: KubeObject,
  ruling: Ruling,
  view: ClusterView,
  creating: boolean,
): Place | undefined {
  const set = claimsMayInherit(view) ? statefulSetOf(claim, view) : undefined;
  if (set?.state !== 'found') return undefined;
  return wouldInherit(set.object, (each) => projectClaim(claim, each, view, creating), ruling, view, false)
    ? { path: ['metadata'], where: ` on ${nameOf(set.object)}`, remark: '; its claims inherit it' }
    : undefined;
}
