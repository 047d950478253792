/** Finds the items that a selector matches without trying them all. `selector-index.ts` answers the reverse question. */
import { own } from './json.js';
import { memoized, Multimap } from './multimap.js';
import type { StringMap } from './objects.js';
import { requiredLabelsOf, type LabelSelector, type RequiredLabel } from './selector.js';

/** Testing this many items is cheaper than an index for them, which takes memory. */
export const FEW_ITEMS = 50;
/** Each key that is indexed costs a pass over the items. Selectors that use more keys than this get one pass for all. */
const MAX_SINGLE_KEYS = 16;

/** The items that have one key. */
class Holders<Item extends object> {
  count = 0;
  readonly byValue = new Multimap<string, Item>();
}

/** Most labels are in no selector, so a key is indexed only once a selector has asked for it. */
export class LabelIndex<Item extends object> {
  private readonly byKey = new Map<string, Holders<Item>>();
  private hasAllKeys = false;

  /** `items` belongs to the caller, who reports each change to it with `add` or `delete`. */
  constructor(
    private readonly items: { values(): Iterable<Item> },
    private readonly labelsOf: (item: Item) => StringMap | undefined,
  ) {}

  add(item: Item): void {
    const labels = this.labelsOf(item);
    for (const key in labels) if (this.hasAllKeys || this.byKey.has(key)) this.file(item, key, labels[key]);
  }

  delete(item: Item): void {
    const labels = this.labelsOf(item);
    for (const key in labels) {
      const [holders, value] = [this.byKey.get(key), labels[key]];
      if (holders === undefined || value === undefined) continue;
      holders.byValue.delete(value, item);
      if (--holders.count === 0 && this.hasAllKeys) this.byKey.delete(key);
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

  private holdersOf(key: string): Holders<Item> | undefined {
    if (this.hasAllKeys || this.byKey.has(key)) return this.byKey.get(key);
    if (this.byKey.size < MAX_SINGLE_KEYS) {
      this.byKey.set(key, new Holders());
      for (const item of this.items.values()) this.file(item, key, own(this.labelsOf(item), key));
    } else {
      this.hasAllKeys = true;
      this.byKey.clear();
      for (const item of this.items.values()) this.add(item);
    }
    return this.byKey.get(key);
  }

  private file(item: Item, key: string, value: string | undefined): void {
    if (value === undefined) return;
    const holders = memoized(this.byKey, key, () => new Holders<Item>());
    holders.byValue.add(value, item);
    holders.count++;
  }
}
