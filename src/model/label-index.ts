/** Finds the items that a selector matches without trying them all. `selector-index.ts` answers the reverse question. */
import { own } from './json.js';
import { memoized, Multimap } from './multimap.js';
import type { StringMap } from './objects.js';
import { requiredLabelsOf, type LabelSelector, type RequiredLabel } from './selector.js';

/** Testing this many items is cheaper than an index for them, which takes memory. */
export const FEW_ITEMS = 50;
/** How many keys get a pass of their own before all the rare keys get one together. */
const MAX_SINGLE_PASSES = 16;
/** A key that more items have is common. */
export const MAX_RARE = 1000;

/** The items that have one key. */
class Holders<Item extends object> {
  count = 0;
  readonly byValue = new Multimap<string, Item>();
}

/**
 * Most labels are in no selector, so a key is indexed only once a selector asks for it, in a pass over the items. Where
 * each workload has a key of its own, that would be a pass for each. So after a few, one pass indexes every rare key.
 */
export class LabelIndex<Item extends object> {
  private readonly byKey = new Map<string, Holders<Item>>();
  /** The keys that have had a pass of their own. They stay indexed, however many items have them. */
  private readonly asked = new Set<string>();
  /** Undefined until the rare keys are indexed. Indexing these too would take much time and memory. */
  private common: Set<string> | undefined;

  /** `items` belongs to the caller, who reports each change to it with `add` or `delete`. */
  constructor(
    private readonly items: { values(): Iterable<Item> },
    private readonly labelsOf: (item: Item) => StringMap | undefined,
  ) {}

  add(item: Item): void {
    const labels = this.labelsOf(item);
    for (const key in labels) if (this.isIndexed(key)) this.file(item, key, labels[key]);
  }

  delete(item: Item): void {
    const labels = this.labelsOf(item);
    for (const key in labels) {
      const [holders, value] = [this.byKey.get(key), labels[key]];
      if (holders === undefined || value === undefined) continue;
      holders.byValue.delete(value, item);
      if (--holders.count === 0) this.byKey.delete(key);
    }
  }

  /** The items that have the rarest label that the selector requires. The caller tests each, before any changes. */
  candidates(selector: LabelSelector): Iterable<Item> {
    let [rarest, fewest]: [RequiredLabel | undefined, number] = [undefined, Infinity];
    for (const required of requiredLabelsOf(selector)) {
      const holders = this.holdersOf(required.key);
      if (holders === undefined) return [];
      const count = required.values?.reduce((sum, value) => sum + holders.byValue.count(value), 0) ?? holders.count;
      if (count < fewest) [rarest, fewest] = [required, count];
      if (count <= FEW_ITEMS) break;
    }
    return rarest === undefined ? this.items.values() : this.itemsWith(rarest);
  }

  private *itemsWith({ key, values }: RequiredLabel): Generator<Item> {
    const byValue = this.byKey.get(key)?.byValue;
    if (byValue === undefined) return;
    if (values === undefined) yield* byValue.values();
    else for (const value of new Set(values.filter((each) => byValue.has(each)))) yield* byValue.asSet(value);
  }

  private isIndexed(key: string): boolean {
    return this.asked.has(key) || this.common?.has(key) === false;
  }

  /** Undefined if no item has the key. */
  private holdersOf(key: string): Holders<Item> | undefined {
    if (!this.isIndexed(key) && this.common === undefined && this.asked.size >= MAX_SINGLE_PASSES) {
      this.common = new Set();
      this.byKey.clear();
      for (const item of this.items.values()) this.add(item);
    }
    if (!this.isIndexed(key)) {
      this.asked.add(key);
      for (const item of this.items.values()) this.file(item, key, own(this.labelsOf(item), key));
    }
    return this.byKey.get(key);
  }

  private file(item: Item, key: string, value: string | undefined): void {
    if (value === undefined) return;
    const holders = memoized(this.byKey, key, () => new Holders<Item>());
    holders.byValue.add(value, item);
    if (++holders.count <= MAX_RARE || this.asked.has(key)) return;
    this.byKey.delete(key);
    this.common?.add(key);
  }
}
