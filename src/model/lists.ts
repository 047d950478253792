/**
 * For lists that may be very long. A spread argument, as in `list.push(...items)`, puts each item on the stack, which
 * overflows at about 120,000.
 */

export function append<T>(list: T[], items: Iterable<T>): void {
  for (const item of items) list.push(item);
}

/** Infinity if there are no numbers. */
export function smallest(numbers: Iterable<number>): number {
  let least = Infinity;
  for (const number of numbers) least = Math.min(least, number);
  return least;
}

const MAX_NAMED = 3;

/** A sentence that named every object would grow with the cluster, so this gives `a, b, c and 2 more`. */
export function nameSome(names: readonly string[], separator = ', '): string {
  if (names.length <= MAX_NAMED) return names.join(separator);
  return `${names.slice(0, MAX_NAMED).join(', ')} and ${names.length - MAX_NAMED} more`;
}
