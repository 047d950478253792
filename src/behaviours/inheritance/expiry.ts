/** `chaperone.dev/expires` on a parent ends the value of an inherited annotation at a set time. Its pods follow. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { isCopied } from '../../engine/contract/copies.js';
import { conflict, skip, unknownReason, type Finding } from '../../engine/contract/findings.js';
import type { Policy } from '../../engine/contract/policy.js';
import type { Subject } from '../../engine/contract/subject.js';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { describeSlot, readSlot, writeSlot } from '../../engine/ledger/slot.js';
import { asWritten } from '../../engine/planning/subject.js';
import { mismatchOf } from '../../engine/policies/match.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import {
  EXPIRES_ANNOTATION,
  EXPIRES_RULE,
  EXPIRES_SLOT,
  expiriesOf,
  parseExpiries,
  withoutExpiry,
} from './expiry-annotations.js';
import { parentReachOf } from './parents.js';
import { CLUSTER_INHERITANCE_POLICY, type InheritanceSpec } from './policy.js';
import { returnValueOf } from './return-value.js';

/** A change to an inheritance policy queues pods, not their parents. So a parent that no policy matches has to poll. */
const RECHECK_MS = 30_000;

/** An expiry removes only what a user wrote, so it leaves a value that a policy has set. */
export function isSetByPolicy(object: KubeObject, slot: Slot, view: ClusterView): boolean {
  return readSlot(asWritten(object, view), slot) !== readSlot(object, slot);
}

export function planExpiry(subject: Subject, view: ClusterView): Finding[] {
  const { object, written, request } = subject;
  const copied = isCopied(object, EXPIRES_ANNOTATION, view);
  if (copied !== false) return copied === true ? [] : [skip(EXPIRES_ANNOTATION, unknownReason(copied.why))];
  const expiries = parseExpiries(readSlot(object, EXPIRES_SLOT) ?? '');
  if (expiries === undefined) return [skip(EXPIRES_ANNOTATION, conflict('InvalidAnnotation', `it ${EXPIRES_RULE}`))];

  return [...expiries].flatMap(([key, at]): Finding[] => {
    const slot: Slot = { at: 'annotation', key };
    const oldObject = request?.oldObject;
    // The write changes the value but not its expiry. That expiry was meant for the old value, so it is dropped.
    if (oldObject && readSlot(oldObject, slot) !== readSlot(object, slot) && expiriesOf(oldObject).get(key) === at) {
      return [
        {
          type: 'action',
          by: EXPIRES_ANNOTATION,
          description: `drop the expiry of ${quote(key)}`,
          rewrite: (each) => withoutExpiry(each, key),
        },
      ];
    }
    // Only an inherited key expires. Otherwise anyone could have us remove any annotation, with our rights.
    const policy = inheritingPolicy(written, key, view);
    if (policy === undefined) {
      const unread = policiesListing(key, view)
        .map(({ spec }) => mismatchOf(parentReachOf(spec), written, view))
        .find((mismatch) => mismatch?.unknown);
      if (unread !== undefined) return [skip(EXPIRES_ANNOTATION, unknownReason(unread.why))];
      const message = `${quote(key)} does not expire, because no enforced ${CLUSTER_INHERITANCE_POLICY.kind} inherits it from this object`;
      return [
        skip(EXPIRES_ANNOTATION, { severity: 'warning', reason: 'NotInherited', message }),
        { type: 'requeue', at: view.now + RECHECK_MS },
      ];
    }
    if (request !== undefined || view.now < Date.parse(at)) return [{ type: 'requeue', at: Date.parse(at) }];
    // A value that a metadata policy has set is not the user's to expire.
    const isUsers = readSlot(written, slot) === readSlot(object, slot);
    const earlier = returnValueOf(subject, key, view);
    if (typeof earlier === 'object') return [skip(EXPIRES_ANNOTATION, unknownReason(earlier.why))];
    const rewrite = (each: KubeObject): KubeObject =>
      withoutExpiry(isUsers ? writeSlot(each, slot, earlier) : each, key);
    const event = {
      object,
      type: 'Normal',
      reason: 'Expired',
      message: `${policy.id}: ${describeSlot(slot)} expired at ${at}`,
    } as const;
    const description = `${earlier === undefined ? 'remove' : 'revert'} ${describeSlot(slot)}, which has expired`;
    return [{ type: 'action', by: policy.id, description, rewrite, event }];
  });
}

/** The enforced policy under which the object's pods inherit this annotation from it. */
export function inheritingPolicy(
  written: KubeObject,
  key: string,
  view: ClusterView,
): Policy<InheritanceSpec> | undefined {
  return policiesListing(key, view).find(({ spec }) => !mismatchOf(parentReachOf(spec), written, view));
}

/** The enforced policies that list this annotation, whichever parents they match. */
function policiesListing(key: string, view: ClusterView): Policy<InheritanceSpec>[] {
  return view.policies.all
    .filter((policy): policy is Policy<InheritanceSpec> => policy.valid && policy.kind === CLUSTER_INHERITANCE_POLICY)
    .filter(({ spec }) => spec.mode === 'Enforce' && spec.annotations?.some((each) => each.key === key));
}
