import { firstLines, type Fault } from '../../model/faults.js';
import type { KubeObject } from '../../model/objects.js';
import type { Settings } from '../../model/settings.js';
import { quote } from '../../model/syntax.js';
import type { Behaviour } from '../contract/behaviour.js';
import { policyIdOf, type StoredPolicy } from '../contract/policy.js';
import { parseSpec } from '../schema/parse.js';
import { limitFaults } from './limits.js';
import { behaviourOf, policyKindNamed } from './registry.js';

/** A cluster policy that overwrites is a rule, and beats a tenant's policy. One that does not is a default, and loses. */
export const TIER = { clusterOverwrite: 0, namespaced: 1, clusterDefault: 2 };

/** The faults, or the warnings, of one policy. */
const MAX_LISTED = 100;

/** Runs every check that needs no cluster. */
export function compilePolicy(object: KubeObject, behaviours: readonly Behaviour[], settings: Settings): StoredPolicy {
  const id = policyIdOf(object);
  const behaviour = behaviourOf(behaviours, object.kind);
  const kind = policyKindNamed(behaviours, object.kind);
  if (behaviour === undefined || kind === undefined) {
    const message = `${quote(object.kind)} is not a kind of policy`;
    return { valid: false, id, object, faults: [{ path: ['kind'], message }] };
  }

  const name = object.metadata.name ?? '';
  const { spec, faults: schemaFaults } = parseSpec(kind, object.spec);
  const review = spec && behaviour.checkPolicy?.(spec, { kind, name, settings });
  const faults = [...schemaFaults, ...(review?.faults ?? [])];
  if (spec === undefined || faults.length > 0) return { valid: false, id, object, faults: listed(faults, object) };

  const namespace = kind.namespaced ? (object.metadata.namespace ?? '') : undefined;
  const overwrites = 'onConflict' in spec && spec.onConflict === 'Overwrite';
  const clusterTier = overwrites ? TIER.clusterOverwrite : TIER.clusterDefault;
  return {
    valid: true,
    id,
    name,
    namespace,
    object,
    kind,
    spec,
    tier: kind.namespaced ? TIER.namespaced : clusterTier,
    priority: spec.priority,
    reach: { ...behaviour.reach(spec), ...(namespace !== undefined && { namespaces: [namespace] }) },
    warnings: firstLines(review?.warnings ?? [], MAX_LISTED),
    notices: review?.notices ?? [],
  };
}

/** So many faults mostly come from a policy that is too large, and then that is the first thing to say. */
function listed(faults: readonly Fault[], policy: KubeObject): readonly Fault[] {
  if (faults.length <= MAX_LISTED) return faults;
  const first = [...limitFaults(policy), ...faults].slice(0, MAX_LISTED - 1);
  return [...first, { path: ['spec'], message: `has more faults than these ${first.length}` }];
}
