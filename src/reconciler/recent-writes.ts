import { found, type Lookup } from '../engine/contract/view.js';
import { DIGEST, type DigestedObject } from '../engine/ledger/declared.js';
import type { ObjectKey } from '../model/keys.js';
import type { KubeObject } from '../model/objects.js';
import { looksTheSame } from '../views/trim.js';

/**
 * The watch may never report a write: if the object is created and deleted between two lists, there is no event. So an
 * entry expires after this time.
 */
const MAX_AGE_MS = 30_000;

interface Write {
  readonly at: number;
  readonly expected: KubeObject | undefined;
  result?: Lookup;
}

/**
 * The cache lags behind our own writes, so a plan made from it would repeat them. This holds the result of each write
 * until the watch reports it.
 */
export class RecentWrites {
  private readonly writes = new Map<ObjectKey, Write>();

  constructor(private readonly onExpiry: (key: ObjectKey) => void) {}

  /** `expected` is a version of the object that needs no further plan if the watch reports it. */
  async track(
    key: ObjectKey,
    write: () => Promise<KubeObject | undefined>,
    expected?: KubeObject,
  ): Promise<KubeObject | undefined> {
    // The watch event can arrive before the response does, so the entry is added before the write is sent.
    const entry: Write = { at: performance.now(), expected };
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

  /** Returns whether this is what our write was to store. Another webhook or another writer can make it differ. */
  isExpected(key: ObjectKey, object: DigestedObject): boolean {
    // Our field manager is still to be dropped, and a reconcile does that.
    if (object[DIGEST]?.hasOurManager) return false;
    const expected = this.writes.get(key)?.expected;
    return expected !== undefined && expected.metadata.uid === object.metadata.uid && looksTheSame(expected, object);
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
