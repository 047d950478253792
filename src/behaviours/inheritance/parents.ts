import type { ClusterView } from '../../engine/contract/behaviour.js';
import { conflict, holdWhileUnknown, skip, type Finding } from '../../engine/contract/findings.js';
import { controllerChain, getExpected, statefulSetsOf } from '../../engine/contract/lookups.js';
import type { Policy, Reach } from '../../engine/contract/policy.js';
import type { Subject } from '../../engine/contract/subject.js';
import { asWritten } from '../../engine/planning/subject.js';
import { mismatchOf, reachOf } from '../../engine/policies/match.js';
import { CLAIM_KIND } from '../../model/claims.js';
import { own, valueAt } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { objectNameFault } from '../../model/syntax.js';
import { hasCopiedAnnotations, POD_TEMPLATE_LABELS } from '../../model/workloads.js';
import { inheritedKeys, type InheritanceSpec } from './policy.js';

export interface Parents {
  /** The ancestors that the policy matches, nearest first. */
  readonly parents: readonly KubeObject[];
  /** Why there are none, or why the policy's edits must stay. */
  readonly findings: Finding[];
  /** A farther ancestor is gone or of an unmanaged kind. A key that none of `parents` sets may have come from it. */
  readonly lost?: boolean;
  /** For a claim: the StatefulSet that uses it, whether or not the policy matches that. */
  readonly statefulSet?: KubeObject;
}

interface Candidates {
  readonly objects: readonly KubeObject[];
  /** Set when a candidate cannot be read at the moment. */
  readonly whyUnknown?: string;
  /** A candidate is gone or of an unmanaged kind, so the pod or claim keeps what it inherited. */
  readonly lost?: boolean;
}

const reaches = new WeakMap<InheritanceSpec, Reach>();

export function parentReachOf(spec: InheritanceSpec): Reach {
  const reach = reaches.get(spec) ?? reachOf(spec.match);
  reaches.set(spec, reach);
  return reach;
}

/** `heir` is a pod or a claim. */
export function findParents(heir: Subject, policy: Policy<InheritanceSpec>, view: ClusterView): Parents {
  if (heir.kind === CLAIM_KIND) return parentsOfClaim(heir, policy, view);
  const { parentLabel } = policy.spec;
  const reach = parentReachOf(policy.spec);
  const candidates =
    parentLabel === undefined
      ? byOwnership(heir.written, reach, view)
      : byLabel(heir, own(heir.written.metadata.labels, parentLabel), reach, view);
  return matchedAmong(candidates, policy, view);
}

/** A claim has the parents that its StatefulSet's pods have. */
function parentsOfClaim(claim: Subject, policy: Policy<InheritanceSpec>, view: ClusterView): Parents {
  const { id, spec } = policy;
  const { written, creating, request } = claim;
  const sets = statefulSetsOf(written, view, creating && request !== undefined);
  if (sets.state === 'unknown') return { parents: [], findings: holdWhileUnknown(id, sets.why) };
  const [statefulSet, ...others] = sets.objects;
  if (statefulSet === undefined) {
    // The claim keeps what it inherited. Its disk still costs its team money, and a restore may bring the StatefulSet
    // back.
    const isLeftOver = claim.edits.some(({ by }) => by === id);
    const why = isLeftOver ? 'its StatefulSet is gone, so it keeps what it inherited' : 'no StatefulSet uses it';
    return { parents: [], findings: [...(isLeftOver ? holdKeys(policy) : []), { type: 'mismatch', by: id, why }] };
  }

  const parentsThrough = (set: KubeObject): Parents =>
    matchedAmong(candidatesThrough(set, claim, spec, view), policy, view);
  if (others.length === 0) return { ...parentsThrough(statefulSet), statefulSet };
  const each = sets.objects.map(parentsThrough);
  if (each.every(({ parents }) => parents.length === 0))
    return { parents: [], findings: each.flatMap(({ findings }) => findings) };
  const message = `its name fits ${sets.objects.map(nameOf).join(' and ')}, so it inherits nothing new; label it to match the selector of only one`;
  return { parents: [], findings: [...holdKeys(policy), skip(id, conflict('AmbiguousClaim', message))] };
}

function candidatesThrough(set: KubeObject, claim: Subject, spec: InheritanceSpec, view: ClusterView): Candidates {
  const reach = parentReachOf(spec);
  if (spec.parentLabel === undefined) {
    const above = byOwnership(set, reach, view);
    return { ...above, objects: [set, ...above.objects] };
  }
  const onPods = valueAt(set, [...POD_TEMPLATE_LABELS.split('.'), spec.parentLabel]);
  const name = typeof onPods === 'string' ? onPods : own(claim.written.metadata.labels, spec.parentLabel);
  const named = byLabel(claim, name, reach, view);
  // If the named parent is gone, the claim keeps what it inherited, as it does when its StatefulSet is gone.
  return { ...named, lost: name !== undefined && named.objects.length === 0 };
}

/** Keeps what was inherited. A key that the policy no longer lists is still taken back. */
function holdKeys({ id, spec }: Policy<InheritanceSpec>): Finding[] {
  return inheritedKeys(spec).map(({ at, key }) => ({ type: 'hold', by: id, slot: { at, key } }));
}

function matchedAmong(candidates: Candidates, policy: Policy<InheritanceSpec>, view: ClusterView): Parents {
  const { id, spec } = policy;
  const reach = parentReachOf(spec);
  if (candidates.whyUnknown !== undefined)
    return { parents: [], findings: holdWhileUnknown(id, candidates.whyUnknown) };

  const parents: KubeObject[] = [];
  let why = `it has no parent of kind ${reach.kinds.join(' or ')}`;
  for (const candidate of candidates.objects) {
    const kind = kindOf(candidate);
    if (!reach.kinds.includes(kind) || hasCopiedAnnotations(candidate, kind)) continue;
    const mismatch = mismatchOf(reach, asWritten(candidate, view), view);
    if (mismatch?.unknown) return { parents: [], findings: holdWhileUnknown(id, mismatch.why) };
    if (mismatch === undefined) parents.push(candidate);
    else why = `its parent ${nameOf(candidate)} is not matched: ${mismatch.why}`;
  }
  if (parents.length > 0) return { parents, findings: [], lost: candidates.lost };
  const holds = candidates.lost ? holdKeys(policy) : [];
  return { parents, findings: [...holds, { type: 'mismatch', by: id, why }] };
}

function byOwnership(child: KubeObject, reach: Reach, view: ClusterView): Candidates {
  const { ancestors: objects, broken } = controllerChain(child, view);
  if (broken === undefined) return { objects };
  const { lookup, reference } = broken;
  // A pod whose controller is gone will soon be garbage collected, so editing it would be wasted work.
  if (lookup.state === 'absent') return { objects, lost: true };
  return lookup.lasting
    ? { objects, lost: reach.kinds.includes(kindOf(reference)) }
    : { objects, whyUnknown: lookup.why };
}

function byLabel(
  { written, request }: Subject,
  name: string | undefined,
  { kinds }: Reach,
  view: ClusterView,
): Candidates {
  const { namespace } = written.metadata;
  if (name === undefined || objectNameFault(name) !== undefined) return { objects: [] };
  const lookups = kinds.map((kind) =>
    request ? getExpected(view, { kind, namespace, name }) : view.get({ kind, namespace, name }),
  );
  const objects = lookups.flatMap((lookup) => (lookup.state === 'found' ? [lookup.object] : []));
  return {
    objects,
    whyUnknown: lookups.filter((lookup) => lookup.state === 'unknown').find(({ lasting }) => !lasting)?.why,
    // A kind that is not installed has no objects. But the parent may exist in a kind that Chaperone cannot see.
    lost: objects.length === 0 && kinds.some((kind) => view.kind(kind)?.managed === false),
  };
}
