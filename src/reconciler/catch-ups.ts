/** What a rollout has missed while a cache could not follow the API server. */
import type { PolicyId } from '../engine/contract/policy.js';
import type { KindId } from '../model/kinds.js';
import type { ClusterState } from '../views/state.js';
import { isRolledOut } from './policy-status.js';

/** A resumed watch first sends the changes that it missed. Nothing marks their end, so they are given this long. */
const CATCH_UP_MS = 1000;

/** The kinds whose watch has just resumed, so that their cache may still lack what it missed. */
export class CatchUps {
  private readonly timers = new Map<KindId, NodeJS.Timeout>();

  begin(kind: KindId, onEnd: () => void): void {
    clearTimeout(this.timers.get(kind));
    const end = (): void => {
      this.timers.delete(kind);
      onEnd();
    };
    this.timers.set(kind, setTimeout(end, CATCH_UP_MS).unref());
  }

  has(kind: KindId): boolean {
    return this.timers.has(kind);
  }
}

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
