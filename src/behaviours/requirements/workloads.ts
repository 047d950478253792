/**
 * Nobody sees the refusal of a pod or claim that a controller creates, so a requirement on those is judged on their
 * workload.
 */
import type { Bearing, ClusterView } from '../../engine/contract/behaviour.js';
import type { Policy } from '../../engine/contract/policy.js';
import { mismatchOf } from '../../engine/policies/match.js';
import { isMadeByWorkload, withDescendants } from '../../model/children.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { TEMPLATED_KINDS } from '../../model/workloads.js';
import { requires } from './rules.js';

/** The built-in workloads that a requirement on these kinds is judged on. */
export function workloadKindsFor(kinds: readonly KindId[]): readonly KindId[] {
  if (kinds.includes('Pod')) return TEMPLATED_KINDS;
  return kinds.includes('PersistentVolumeClaim') ? ['StatefulSet'] : [];
}

export function bearingOfRequirements(policy: Policy, object: KubeObject, view: ClusterView): Bearing | undefined {
  if (!requires(policy)) return undefined;
  const { reach } = policy;
  const judgesPods = reach.kinds.includes('Pod') && !isMadeByWorkload(object);
  const pod = judgesPods
    ? withDescendants(object)
        .slice(1)
        .find(({ kind }) => kind === 'Pod')
    : undefined;
  const mismatch = pod && mismatchOf(reach, pod, view);
  if (mismatch !== undefined) return { why: `its pods are not matched: ${mismatch.why}` };
  if (pod !== undefined) return { matchesPods: true, why: 'the policy is for its pods, by which it is judged' };
  const judgesClaims = reach.kinds.includes('PersistentVolumeClaim') && kindOf(object) === 'StatefulSet';
  return judgesClaims ? { why: 'the policy is for its claims, by which it is judged' } : undefined;
}
