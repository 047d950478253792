/** What a policy requires of a value. Nothing here plans an object, so a behaviour may ask while it plans. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Policy, StoredPolicy } from '../../engine/contract/policy.js';
import type { CommonSpec } from '../../engine/schema/fields.js';
import { matchesAny } from '../../model/wildcard.js';
import type { RequiredKey, Requirements } from './schema.js';

export type RequiringPolicy = Policy<CommonSpec & { readonly require: Requirements }>;

export function requires(policy: StoredPolicy): policy is RequiringPolicy {
  return policy.valid && 'require' in policy.spec;
}

export function meets({ values }: RequiredKey, value: string | undefined): boolean {
  return value !== undefined && (values ? matchesAny(values, value) : value !== '');
}

/** The enforced policies whose `Deny` refuses this value of an annotation, whichever objects they match. */
export function policiesDenying(key: string, value: string, view: ClusterView): RequiringPolicy[] {
  return view.policies.all
    .filter(requires)
    .filter(({ spec }) => spec.mode === 'Enforce' && spec.require?.action === 'Deny')
    .filter(({ spec }) => spec.require?.annotations?.some((each) => each.key === key && !meets(each, value)));
}
