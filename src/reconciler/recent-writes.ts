import { found, type Lookup } from '../engine/contract/view.js';
import type { ObjectKey } from '../model/keys.js';
import type { KubeObject } from '../model/objects.js';

/**
 * The watch may never report a write: if the object is created and deleted between two lists, there is no event. So an
 * entry expires after this time.
 */
const MAX_AGE_MS = 30_000;

/**
 * The cache lags behind our own writes, so a plan made from it would repeat them. This holds the result of each write
 * until the watch reports it.
 */
export class RecentWrites {
  private readonly writes = new Map<ObjectKey, { readonly at: number; result?: Lookup }>();

  constructor(private readonly onExpiry: (key: ObjectKey) => void) {}

  async track(key: ObjectKey, write: () => Promise<KubeObject | undefined>): Promise<KubeObject | undefined> {
    // The watch event can arrive before the response does, so the entry is added before the write is sent.
    const entry: { readonly at: number; result?: Lookup } = { at: performance.now() };
    this.writes.set(key, entry);
    try {
      const object = await write();
      entry.result = found(object);
      return object;
    } catch (error) {
      this.writes.delete(key);
      throw error;
    }
  }

  get(key: ObjectKey): Lookup | undefined {
    return this.writes.get(key)?.result;
  }

  *startingWith(prefix: string): Iterable<[ObjectKey, Lookup]> {
    for (const [key, { result }] of this.writes) if (result && key.startsWith(prefix)) yield [key, result];
  }

  /** Drops the write that is remembered for this object. Returns whether there was one. */
  forget(key: ObjectKey): boolean {
    return this.writes.delete(key);
  }

  forgetOld(): void {
    const now = performance.now();
    for (const [key, { at }] of this.writes) if (now - at > MAX_AGE_MS && this.writes.delete(key)) this.onExpiry(key);
  }
}
