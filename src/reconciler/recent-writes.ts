import { found, type Lookup } from '../engine/contract/view.js';
import type { ObjectKey } from '../model/keys.js';
import type { KubeObject } from '../model/objects.js';

/** In case the watch never reports the write: a relist that finds the object gone again says nothing. */
const MAX_AGE_MS = 30_000;

/** Our writes, until the watch reports them. Without this, a plan from the cache would make the same write again. */
export class RecentWrites {
  private readonly writes = new Map<ObjectKey, { readonly at: number; result?: Lookup }>();

  constructor(private readonly onExpiry: (key: ObjectKey) => void) {}

  async track(key: ObjectKey, write: () => Promise<KubeObject | undefined>): Promise<KubeObject | undefined> {
    // Registered first, because the watch can be quicker than the answer.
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

  /** Returns whether there was one. */
  forget(key: ObjectKey): boolean {
    return this.writes.delete(key);
  }

  forgetOld(): void {
    const now = performance.now();
    for (const [key, { at }] of this.writes) if (now - at > MAX_AGE_MS && this.writes.delete(key)) this.onExpiry(key);
  }
}
