/** What a failed write means for the object. */
import { blocked, conflict, unknownReason, type Reason } from '../engine/contract/findings.js';
import { ApiError, hasStatus, isConflict, isNotFound, isTransient } from '../kube/errors.js';
import { messageOf } from '../model/errors.js';
import { OmittedValueError } from '../model/omitted.js';

export const UNCONFIRMED = unknownReason('nothing is removed until the API server confirms what became of the policy');

/** Thrown when the API server refuses some of a plan's changes. The reconcile tries again without them. */
export class PartlyRefused extends Error {}

export function isInvalid(error: unknown): boolean {
  return hasStatus(error, 422) || hasStatus(error, 400);
}

/** The object or its companion is no longer as the plan saw it. */
export function isStale(error: unknown): boolean {
  return isConflict(error) || isNotFound(error);
}

export function reasonFor(error: unknown): Reason {
  const message = messageOf(error);
  // The read failed, or the object has just been deleted. Neither is a fault for the user to see to.
  if (error instanceof OmittedValueError) return unknownReason(message);
  if (!(error instanceof ApiError)) return blocked('InternalError', `it could not be planned: ${message}`);
  if (isTransient(error) || isStale(error)) return unknownReason(`the write failed, and is tried again: ${message}`);
  // An invalid patch will not succeed later. It counts as a conflict, so that the policy does not wait for it.
  const report = isInvalid(error) ? conflict : blocked;
  return report('WriteRefused', `the write was refused: ${message}`);
}
