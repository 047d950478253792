import type { WriteRequest } from '../engine/contract/behaviour.js';
import type { Access, ClusterView } from '../engine/contract/view.js';
import { FIELD_MANAGER } from '../model/names.js';
import type { Requester } from '../views/live-reader.js';

/** What the webhooks need of the world, be that a cluster or some files. It only reads. */
export interface AdmissionContext {
  /** The user that the reconciler writes as. */
  readonly self: string | undefined;
  /** Runs a pure function over a view, fetching under a deadline what the caches cannot answer. */
  withView<T>(requester: Requester, run: (view: ClusterView) => T): Promise<T>;
  /** Rejects when the API server cannot say. */
  allows(requester: Requester, access: Access): Promise<boolean>;
}

/** Anyone can name our field manager, so the user must be ours too. */
export function isOwnWrite({ fieldManager, username }: WriteRequest, { self }: AdmissionContext): boolean {
  return fieldManager === FIELD_MANAGER && username === self;
}
