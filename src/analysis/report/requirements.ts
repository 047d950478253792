/** What a report needs to know of the policies themselves. */
import { CLUSTER_INHERITANCE_POLICY, type InheritanceSpec } from '../../behaviours/inheritance/policy.js';
import { CLUSTER_METADATA_POLICY, METADATA_POLICY } from '../../behaviours/metadata/policy.js';
import { endOf } from '../../behaviours/requirements/exemptions.js';
import { requires, type RequiringPolicy } from '../../behaviours/requirements/rules.js';
import type { Exemption } from '../../behaviours/requirements/schema.js';
import type { ClusterView, Policies } from '../../engine/contract/behaviour.js';
import type { InvalidPolicy } from '../../engine/contract/policy.js';
import { kindObstacles } from '../../engine/policies/kind-checks.js';
import { policyKindNamed } from '../../engine/policies/registry.js';
import { formatFault } from '../../model/faults.js';
import { compareText } from '../../model/json.js';
import { builtInResource, parseKind, pluralOf, resourceName, splitKind, type KindId } from '../../model/kinds.js';
import { matchesAny, matchesPattern } from '../../model/wildcard.js';
import { TEMPLATED_KINDS } from '../../model/workloads.js';
import type { ReportedExemption } from './report.js';

const REQUIRING_KINDS = [METADATA_POLICY, CLUSTER_METADATA_POLICY];
/** The policies that hold requirements, and those that decide which labels a workload's pods would get. */
export const POLICY_KINDS = [...REQUIRING_KINDS, CLUSTER_INHERITANCE_POLICY];

/** The policies with requirements that may apply in `namespace`, or in any if it is undefined, sorted by id. */
export function requiringPolicies({ policies }: Pick<ClusterView, 'policies'>, namespace?: string): RequiringPolicy[] {
  return policies.all
    .filter(requires)
    .filter(({ reach }) => namespace === undefined || matchesAny(reach.namespaces ?? ['*'], namespace))
    .sort((a, b) => compareText(a.id, b.id));
}

/**
 * The kinds to list in order to judge the kinds in `judged`: those themselves, and any that their verdicts depend on.
 */
export function kindsToRead(judged: readonly KindId[], policies: Policies, managed: readonly KindId[]): KindId[] {
  if (judged.length === 0) return [];
  const parents = policies.all.flatMap((policy) =>
    policy.valid && policy.object.kind === CLUSTER_INHERITANCE_POLICY.kind
      ? (policy.spec as InheritanceSpec).match.kinds.map(parseKind)
      : [],
  );
  const custom = managed.filter((kind) => builtInResource(kind) === undefined);
  const hasWorkloads = judged.includes('Pod') || judged.includes('PersistentVolumeClaim');
  const wanted = new Set([
    ...judged,
    ...(hasWorkloads ? [...TEMPLATED_KINDS, ...custom, ...parents] : []),
    'Namespace',
  ]);
  // Every templated kind is watched even if it is not managed, since its selector decides which labels may change.
  const kinds = [...wanted].filter((kind) => managed.includes(kind) || TEMPLATED_KINDS.includes(kind));
  // Pods come first, so that a controller that is not listed afterwards is really gone.
  return kinds.includes('Pod') ? ['Pod', ...kinds.filter((kind) => kind !== 'Pod')] : kinds;
}

export function requiredKinds(policies: Policies, namespace?: string): KindId[] {
  return [...new Set(requiringPolicies({ policies }, namespace).flatMap(({ reach }) => reach.kinds))];
}

/** Tests whether any requirement reads the value of an annotation. */
export function judgesAnnotation(policies: Policies): (key: string) => boolean {
  const keys = requiringPolicies({ policies })
    .flatMap(({ spec: { require } }) => [...(require.annotations ?? []), ...(require.forbid?.annotations ?? [])])
    .map(({ key }) => key);
  return (key) => matchesAny(keys, key);
}

/** The policies' exemptions that concern `namespace`, or all of them, each with its form in a report. */
export function exemptionsOf(view: ClusterView, namespace: string | undefined): Map<Exemption, ReportedExemption> {
  const reported = new Map<Exemption, ReportedExemption>();
  for (const policy of requiringPolicies(view, namespace)) {
    for (const exemption of policy.spec.require.exempt ?? []) {
      const { kind, namespace: where = policy.namespace, name, reason, until } = exemption;
      if (namespace !== undefined && !matchesPattern(where ?? '', namespace)) continue;
      reported.set(exemption, {
        policy: policy.id,
        ...(kind !== undefined && { kind }),
        ...(where !== undefined && { namespace: where }),
        name,
        reason: reason.trim(),
        ...(until !== undefined && { until }),
        ended: endOf(exemption) <= view.now,
      });
    }
  }
  return reported;
}

interface Scope {
  readonly view: ClusterView;
  readonly namespace: string | undefined;
  readonly resources?: readonly string[] | undefined;
}

/** The reasons why a report is incomplete that come from the policies. */
export function requirementGaps({ view, namespace, resources = [] }: Scope): string[] {
  const policies = requiringPolicies(view, namespace);
  const invalid = view.policies.all
    .filter((policy) => !policy.valid)
    .filter((policy) => mayRequire(policy, view, namespace));
  const isAssumed = (kind: KindId): boolean => {
    const split = splitKind(kind);
    return resources.includes(resourceName({ group: split.group, plural: pluralOf(split.kind) }));
  };
  const isExcluded = namespace !== undefined && view.settings.excludedNamespaces.has(namespace);
  return [
    ...invalid.map(({ id, faults }) => `${id} is invalid: ${faults.slice(0, 1).map(formatFault).join('')}`),
    ...policies.flatMap(({ id, reach }) =>
      kindObstacles(
        reach.kinds.filter((kind) => !isAssumed(kind)),
        [],
        view,
      ).map(({ message }) => `${id} cannot judge all that it names: ${message}`),
    ),
    ...(policies.length === 0
      ? [`no requirement was found${namespace ? ` for ${namespace}` : ''}, so nothing was judged`]
      : []),
    ...(isExcluded ? [`the namespace ${namespace} is excluded, so nothing was judged`] : []),
  ];
}

/** Whether an invalid policy may be meant to have requirements. Its fault could be a misspelt `require` or `kind`. */
function mayRequire({ object }: InvalidPolicy, view: ClusterView, namespace: string | undefined): boolean {
  if (namespace !== undefined && (object.metadata.namespace ?? namespace) !== namespace) return false;
  const isKnown = policyKindNamed(view.policies.behaviours, object.kind) !== undefined;
  return !isKnown || REQUIRING_KINDS.some(({ kind }) => kind === object.kind);
}
