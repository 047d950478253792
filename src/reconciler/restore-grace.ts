import type { Reason } from '../engine/contract/findings.js';
import type { Change } from '../engine/contract/subject.js';
import { describeSlot, slotKind } from '../engine/ledger/slot.js';
import type { ObjectKey } from '../model/keys.js';
import type { KindId } from '../model/kinds.js';

/**
 * A restore brings objects back before their policies. Taking an edit back then, and making it again a moment later,
 * is harmless unless it restarts or moves pods. Those edits wait for a while. A new leader starts the wait afresh.
 */
export class RestoreGrace {
  private readonly startedAt = new Map<ObjectKey, number>();

  constructor(private readonly seconds: number) {}

  /** Starts the object's grace if it has none, and returns the milliseconds that are left of it. */
  remaining(key: ObjectKey): number {
    const startedAt = this.startedAt.get(key) ?? performance.now();
    this.startedAt.set(key, startedAt);
    return Math.max(0, startedAt + this.seconds * 1000 - performance.now());
  }

  forget(key: ObjectKey): void {
    this.startedAt.delete(key);
  }

  reasonFor(change: Change): Reason {
    const message = `the policy does not exist; ${describeSlot(change)} stays for ${this.seconds} seconds, in case it is being restored`;
    return { severity: 'warning', reason: 'AwaitingPolicy', message };
  }
}

/** A template's label restarts the workload's pods, and a node's label decides which DaemonSets run there. */
export function isDisruptive(change: Change, kind: KindId): boolean {
  return slotKind(change).isInPodTemplate === true || (kind === 'Node' && change.at === 'label');
}
