/**
 * The value that an expired key returns to. We write it with our own rights, and its record may be forged, so it is
 * checked against the policies first.
 */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { isCopied } from '../../engine/contract/copies.js';
import type { Policy } from '../../engine/contract/policy.js';
import type { Subject } from '../../engine/contract/subject.js';
import { unknown, type Unknown } from '../../engine/contract/view.js';
import { mismatchOf } from '../../engine/policies/match.js';
import { withDescendants } from '../../model/children.js';
import { CLAIM_KIND, claimsOf } from '../../model/claims.js';
import { policiesDenying } from '../requirements/rules.js';
import { RETURNS_ANNOTATION, returnValuesOf } from './expiry-annotations.js';
import { parentReachOf } from './parents.js';
import { heirKindsOf, inheritancePolicies, isAllowed, type InheritanceSpec } from './policy.js';

/** Undefined if the key is to be removed: no value is recorded, the record is a copy, or a policy refuses the value. */
export function returnValueOf(
  { object, written }: Subject,
  key: string,
  view: ClusterView,
): string | undefined | Unknown {
  const value = returnValuesOf(object).get(key);
  if (value === undefined) return undefined;
  const copied = isCopied(object, RETURNS_ANNOTATION, view);
  if (copied !== false) return copied === true ? undefined : copied;

  const forbidding = inheritancePolicies(view).filter(
    ({ spec }) =>
      spec.mode === 'Enforce' && spec.annotations?.some((each) => each.key === key && !isAllowed(each, value)),
  );
  // The pods inherit the value, and the claims may, so a requirement on them counts too.
  const isForClaims = ({ spec }: Policy<InheritanceSpec>): boolean =>
    heirKindsOf(spec).includes(CLAIM_KIND) && spec.annotations?.some((each) => each.key === key) === true;
  const claims = inheritancePolicies(view).some(isForClaims) ? claimsOf(written) : [];
  const family = [...withDescendants(written), ...claims.map(({ claim }) => claim)];
  const mismatches = [
    ...forbidding.map(({ spec }) => mismatchOf(parentReachOf(spec), written, view)),
    ...policiesDenying(key, value, view).flatMap(({ reach }) => family.map((each) => mismatchOf(reach, each, view))),
  ];
  if (mismatches.includes(undefined)) return undefined;
  const unread = mismatches.find((mismatch) => mismatch?.unknown);
  return unread ? unknown(unread.why) : value;
}
