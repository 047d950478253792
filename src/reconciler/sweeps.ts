import type { PolicyId } from '../engine/contract/policy.js';
import type { ObjectKey } from '../model/keys.js';

/** The sweep of every object, which a new leader or a newly listed kind calls for. */
export const FULL_SWEEP = '';

/** The sweeps that wait for an object, and since when. Objects that the same sweeps wait for share one list. */
type Waits = readonly { readonly id: PolicyId; readonly since: number }[];

const NO_WAITS: Waits = [];

/**
 * A sweep plans again every object that a change may affect. This tracks the objects that each sweep has yet to reach.
 * A plan that began before the sweep may have missed the change, so it does not count.
 */
export class Sweeps {
  private readonly waits = new Map<ObjectKey, Waits>();
  private readonly counts = new Map<PolicyId, number>();
  private clock = 0;

  /** Advances a logical clock, and returns a time later than every earlier one. */
  tick(): number {
    return ++this.clock;
  }

  /** Begins a sweep whose objects are added over time. It cannot end before it is closed. */
  open(id: PolicyId): { add: (key: ObjectKey) => void; close: () => void } {
    const wait = { id, since: this.tick() };
    const extended = new Map<Waits, Waits>();
    this.count(id, 1);
    const add = (key: ObjectKey): void => {
      const before = this.waits.get(key) ?? NO_WAITS;
      const after = extended.get(before) ?? [...before.filter((other) => other.id !== id), wait];
      extended.set(before, after);
      this.waits.set(key, after);
      if (after.length > before.length) this.count(id, 1);
    };
    return { add, close: () => this.count(id, -1) };
  }

  private count(id: PolicyId, change: number): void {
    const remaining = this.remaining(id) + change;
    if (remaining === 0) this.counts.delete(id);
    else this.counts.set(id, remaining);
  }

  /** Records that the object has been planned. Returns the sweeps for which it was the last object, if any. */
  reached(key: ObjectKey, plannedAt: number): PolicyId[] {
    const waits = this.waits.get(key) ?? NO_WAITS;
    const later = waits.filter(({ since }) => since >= plannedAt);
    if (later.length > 0) this.waits.set(key, later);
    else this.waits.delete(key);

    const ended: PolicyId[] = [];
    for (const { id, since } of waits) {
      if (since >= plannedAt) continue;
      this.count(id, -1);
      if (this.remaining(id) === 0) ended.push(id);
    }
    return ended;
  }

  /** The policies that have yet to reach this object. */
  holding(key: ObjectKey): PolicyId[] {
    return (this.waits.get(key) ?? NO_WAITS).flatMap(({ id }) => (id === FULL_SWEEP ? [] : [id]));
  }

  remaining(id: PolicyId): number {
    return this.counts.get(id) ?? 0;
  }
}
