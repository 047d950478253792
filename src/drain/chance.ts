/** The random choices of one rehearsal. The run's number is the seed, so runs differ but results are repeatable. */
export class Chance {
  private state: number;

  /** Run 0 leaves nothing to chance: nodes go in their given order, and each pod goes to the best node. */
  constructor(readonly run: number) {
    this.state = Math.imul(run, 0x9e3779b9) | 1;
  }

  /** A number from 0 to 1, from Marsaglia's xorshift generator. */
  next(): number {
    this.state ^= this.state << 13;
    this.state ^= this.state >>> 17;
    this.state ^= this.state << 5;
    return this.run === 0 ? 0 : (this.state >>> 0) / 2 ** 32;
  }

  shuffled<T>(values: readonly T[]): T[] {
    return values
      .map((value) => ({ value, place: this.next() }))
      .sort((a, b) => a.place - b.place)
      .map(({ value }) => value);
  }
}

/**
 * With 64 runs, a failure that occurs in one order out of ten is missed about once in a thousand checks. With 16 runs,
 * it would be missed once in five.
 */
export const MAX_RUNS = 64;
const MAX_PODS_IN_ALL_RUNS = 16_000;

/**
 * A single rehearsal may fit every pod by luck, so there are several. Small clusters get the most runs, since they have
 * the least spare room and are the cheapest to rehearse.
 */
export function chancesFor(pods: number): Chance[] {
  const runs = Math.max(1, Math.min(MAX_RUNS, Math.floor(MAX_PODS_IN_ALL_RUNS / pods)));
  return Array.from({ length: runs }, (_, run) => new Chance(run));
}
