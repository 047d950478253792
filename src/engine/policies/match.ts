/** The `match` block that the metadata, inheritance and disruption policies share. */
import { namespaceOf } from '../../model/keys.js';
import { kindOf, parseKind, type KindId } from '../../model/kinds.js';
import { append } from '../../model/lists.js';
import type { KubeObject, StringMap } from '../../model/objects.js';
import { requirementsOf, selects } from '../../model/selector.js';
import { matchesAny, matchesName } from '../../model/wildcard.js';
import { workloadNamesOf } from '../../model/workload-names.js';
import type { ClusterView } from '../contract/behaviour.js';
import { holdWhileUnknown, type Finding } from '../contract/findings.js';
import { getExpected } from '../contract/lookups.js';
import type { Filter, Policy, Reach } from '../contract/policy.js';
import type { Subject } from '../contract/subject.js';
import type { CommonSpec, Match } from '../schema/fields.js';

export interface Mismatch {
  readonly why: string;
  /** It may match after all: something could not be read. */
  readonly unknown?: true;
}

export function reachOf(match: Match): Reach {
  return { ...match, kinds: [...new Set(match.kinds.map(parseKind))] };
}

/** Undefined when they cannot be read. A namespace that does not exist has none. */
export function namespaceLabelsOf(object: KubeObject, view: ClusterView): StringMap | undefined {
  if (kindOf(object) === 'Namespace') return object.metadata.labels ?? {};
  const { namespace } = object.metadata;
  if (namespace === undefined) return {};
  const lookup = getExpected(view, { kind: 'Namespace', name: namespace });
  if (lookup.state === 'unknown') return undefined;
  return (lookup.state === 'found' ? lookup.object.metadata.labels : undefined) ?? {};
}

export const NAMESPACE_UNKNOWN = 'its namespace could not be read';

/** Why the object, as its users wrote it, is out of reach. Undefined when it matches. */
export function mismatchOf(reach: Reach, written: KubeObject, view: ClusterView): Mismatch | undefined {
  const { labels } = written.metadata;
  const namespace = namespaceOf(written);
  if (!reach.kinds.includes(kindOf(written))) return { why: 'the policy is for other kinds' };
  if (reach.namespaces && !(namespace !== undefined && matchesAny(reach.namespaces, namespace)))
    return { why: 'the policy is for other namespaces' };
  if (reach.names && !matchesName(reach.names, written.metadata)) return { why: 'the policy is for other names' };
  if (reach.selector && !selects(reach.selector, labels)) return { why: 'its labels do not match the selector' };
  return namespaceMismatch(reach, written, view) ?? (reach.exclude && exclusionOf(reach.exclude, written, view));
}

function namespaceMismatch(reach: Reach, written: KubeObject, view: ClusterView): Mismatch | undefined {
  const namespace = namespaceOf(written);
  if (reach.namespaceSelector === undefined) return undefined;
  if (namespace === undefined) return { why: 'it has no namespace for the namespaceSelector to match' };
  const namespaceLabels = namespaceLabelsOf(written, view);
  if (namespaceLabels === undefined) return { why: NAMESPACE_UNKNOWN, unknown: true };
  return selects(reach.namespaceSelector, namespaceLabels)
    ? undefined
    : { why: "its namespace's labels do not match the namespaceSelector" };
}

function exclusionOf(exclude: Filter, written: KubeObject, view: ClusterView): Mismatch | undefined {
  const { names = [], namespaces = [], selector = {}, namespaceSelector = {} } = exclude;
  const namespace = namespaceOf(written);
  if (matchesName(names, written.metadata)) return { why: 'the policy excludes its name' };
  if (names.length > 0 && workloadNamesOf(written).some((name) => matchesAny(names, name)))
    return { why: "the policy excludes its workload's name" };
  if (namespace !== undefined && matchesAny(namespaces, namespace)) return { why: 'the policy excludes its namespace' };
  if (requirementsOf(selector).length > 0 && selects(selector, written.metadata.labels))
    return { why: 'the policy excludes its labels' };
  if (namespace === undefined || requirementsOf(namespaceSelector).length === 0) return undefined;
  const namespaceLabels = namespaceLabelsOf(written, view);
  if (namespaceLabels === undefined) return { why: NAMESPACE_UNKNOWN, unknown: true };
  return selects(namespaceSelector, namespaceLabels)
    ? { why: "the policy excludes its namespace's labels" }
    : undefined;
}

/** The kinds and namespaces to list, to find every object that a policy concerns. No namespaces means all. */
export function scopeOf(reach: Reach): { kinds: readonly KindId[]; namespaces?: readonly string[] | undefined } {
  const kinds = [...new Set([...reach.kinds, ...(reach.reportsOn ?? [])])];
  return { kinds, namespaces: reach.namespaces?.some((name) => name.includes('*')) ? undefined : reach.namespaces };
}

export function mismatchFindings(by: string, { why, unknown }: Mismatch): Finding[] {
  return unknown ? holdWhileUnknown(by, why) : [{ type: 'mismatch', by, why }];
}

/** The policies whose reach holds the subject. What was found of each policy is added to `findings`. */
export function matching<Spec extends CommonSpec>(
  policies: readonly Policy<Spec>[],
  subject: Subject,
  view: ClusterView,
  findings: Finding[],
): Policy<Spec>[] {
  return policies.filter((policy) => {
    const mismatch = mismatchOf(policy.reach, subject.written, view);
    if (mismatch === undefined) findings.push({ type: 'match', by: policy.id });
    else append(findings, mismatchFindings(policy.id, mismatch));
    return mismatch === undefined;
  });
}
