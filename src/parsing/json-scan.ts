/** Measures JSON while it is still bytes, which takes no memory and a fraction of the time that parsing does. */

export interface JsonExtent {
  /** The index after the closing bracket. Undefined if the bytes end first, or the scan stopped at `maxDepth`. */
  readonly end: number | undefined;
  /** The levels of maps and lists. */
  readonly depth: number;
  /** The entries of all its maps and lists. */
  readonly values: number;
  /** The entries of the map or list that has the most. */
  readonly widest: number;
}

const SPACE = 0x20;
const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\,[]{}');

/**
 * Measures the first map or list from `start` on, and stops at the first level past `maxDepth`. It does not validate:
 * for text that is not JSON, the counts are at least those of the part that `JSON.parse` would read.
 */
export function scanJson(bytes: Uint8Array, start = 0, maxDepth = Infinity): JsonExtent {
  const { length } = bytes;
  let [depth, values, widest] = [0, 0, 0];
  /** The entries so far of the innermost map or list, and of those around it. */
  let entries = 0;
  const outer: number[] = [];
  for (let index = start; index < length && depth <= maxDepth; index++) {
    const byte = bytes[index];
    if (byte === QUOTE) {
      while (++index < length && bytes[index] !== QUOTE) if (bytes[index] === BACKSLASH) index++;
    } else if (byte === COMMA) {
      entries++;
    } else if (byte === OPEN_MAP || byte === OPEN_LIST) {
      depth = Math.max(depth, outer.push(entries));
      // A comma comes before each entry but the first, which is counted here.
      while ((bytes[index + 1] ?? Infinity) <= SPACE) index++;
      entries = isClosing(bytes[index + 1]) ? 0 : 1;
    } else if (isClosing(byte)) {
      values += entries;
      widest = Math.max(widest, entries);
      entries = outer.pop() ?? 0;
      if (outer.length === 0) return { end: index + 1, depth, values, widest };
    }
  }
  for (const count of [...outer, entries]) [values, widest] = [values + count, Math.max(widest, count)];
  return { end: undefined, depth, values, widest };
}

function isClosing(byte: number | undefined): boolean {
  return byte === CLOSE_MAP || byte === CLOSE_LIST;
}
