/** What a rollout has missed while a cache could not follow the API server. */
import type { PolicyId } from '../engine/contract/policy.js';
import type { KindId } from '../model/kinds.js';
import type { ClusterState } from '../views/state.js';
import { isRolledOut } from './status-writer.js';

/**
 * A sweep finds only cached objects, so one that ran while the cache was behind has passed over the newest. Returns the
 * policies that would be called Ready too early, now that the kind's cache has caught up.
 */
export function interruptedRollouts(state: ClusterState, kind: KindId): PolicyId[] {
  return state.policies.current.all
    .filter((policy) => policy.valid && policy.reach.kinds.includes(kind))
    .map(({ id }) => id)
    .filter((id) => !isRolledOut(state.policies.stored(id)));
}
