import type { ClusterView } from '../../engine/contract/behaviour.js';
import { holdWhileUnknown, type Finding } from '../../engine/contract/findings.js';
import { controllerChain, getExpected } from '../../engine/contract/lookups.js';
import type { Policy, Reach } from '../../engine/contract/policy.js';
import type { Subject } from '../../engine/contract/subject.js';
import { asWritten } from '../../engine/planning/subject.js';
import { mismatchOf, reachOf } from '../../engine/policies/match.js';
import { own } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { objectNameFault } from '../../model/syntax.js';
import { hasCopiedAnnotations } from '../../model/workloads.js';
import type { InheritanceSpec } from './policy.js';

export interface Parents {
  /** Those that the policy matches, nearest first. */
  readonly parents: readonly KubeObject[];
  /** Why there are none, or why the policy's edits must stay. */
  readonly findings: Finding[];
  /** A farther ancestor is gone or of an unmanaged kind. A key that none of `parents` sets may have come from it. */
  readonly lost?: boolean;
}

interface Candidates {
  readonly objects: readonly KubeObject[];
  /** Set when a candidate cannot be read at the moment. */
  readonly whyUnknown?: string;
  /** A candidate is gone or of an unmanaged kind, so the pod keeps what it inherited. */
  readonly lost?: boolean;
}

const reaches = new WeakMap<InheritanceSpec, Reach>();

export function parentReachOf(spec: InheritanceSpec): Reach {
  const reach = reaches.get(spec) ?? reachOf(spec.match);
  reaches.set(spec, reach);
  return reach;
}

export function findParents(pod: Subject, { id, spec }: Policy<InheritanceSpec>, view: ClusterView): Parents {
  const reach = parentReachOf(spec);
  const candidates =
    spec.parentLabel === undefined ? byOwnership(pod, reach, view) : byLabel(pod, spec.parentLabel, reach, view);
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
  const holds: Finding[] = candidates.lost ? [{ type: 'hold', by: id }] : [];
  return { parents, findings: [...holds, { type: 'mismatch', by: id, why }] };
}

function byOwnership({ written }: Subject, reach: Reach, view: ClusterView): Candidates {
  const { ancestors: objects, broken } = controllerChain(written, view);
  if (broken === undefined) return { objects };
  const { lookup, reference } = broken;
  // A pod whose controller has gone is about to follow it; editing it would be wasted work.
  if (lookup.state === 'absent') return { objects, lost: true };
  return lookup.lasting
    ? { objects, lost: reach.kinds.includes(kindOf(reference)) }
    : { objects, whyUnknown: lookup.why };
}

function byLabel({ written, request }: Subject, label: string, { kinds }: Reach, view: ClusterView): Candidates {
  const { labels, namespace } = written.metadata;
  const name = own(labels, label) ?? '';
  if (objectNameFault(name) !== undefined) return { objects: [] };
  const lookups = kinds.map((kind) =>
    request ? getExpected(view, { kind, namespace, name }) : view.get({ kind, namespace, name }),
  );
  const objects = lookups.flatMap((lookup) => (lookup.state === 'found' ? [lookup.object] : []));
  return {
    objects,
    whyUnknown: lookups.filter((lookup) => lookup.state === 'unknown').find(({ lasting }) => !lasting)?.why,
    // A kind that is not installed has no objects, but one that Chaperone does not manage may hide the parent.
    lost: objects.length === 0 && kinds.some((kind) => view.kind(kind)?.managed === false),
  };
}
