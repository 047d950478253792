/** The API server limits a page by count alone, so this chooses each count from the size of the last page. */

/** Parsing a page blocks admission requests, and a large one survives into V8's old heap, so pages are small. */
const MAX_ITEMS = 200;
const TARGET_BYTES = 2 * 2 ** 20;
/** Twice the target, so that objects of uneven sizes seldom cost a second request. */
const MAX_BYTES = 2 * TARGET_BYTES;
/** An abandoned page does not tell how large it was. With this divisor, the third request is for one object. */
const SHRINK_FACTOR = 16;

export class PageSize {
  limit = MAX_ITEMS;

  /** An answer that passes this is abandoned. One object cannot be split, so it may have any size. */
  get maxBytes(): number {
    return this.limit > 1 ? MAX_BYTES : Infinity;
  }

  shrink(): void {
    this.limit = Math.max(1, Math.floor(this.limit / SHRINK_FACTOR));
  }

  /** The limit at most doubles, since one page of small objects says little about the next. */
  adapt(items: number, bytes: number): void {
    const fitting = items === 0 ? MAX_ITEMS : Math.floor((items * TARGET_BYTES) / bytes);
    this.limit = Math.max(1, Math.min(fitting, this.limit * 2, MAX_ITEMS));
  }
}
