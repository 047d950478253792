/** An answer is kept this long for callers that were already waiting when it was asked for. */
const RETENTION_MS = 1000;

interface Read<T> {
  readonly startedAt: number;
  readonly answer: Promise<T>;
  inFlight: boolean;
}

/** Lets the hundred pods of one workload ask the API server about it once. */
export class SharedReads<T> {
  private readonly reads = new Map<string, Read<T>>();

  /** Whether a read with a `since` of 0 would make no request. */
  has(key: string): boolean {
    return this.reads.has(key);
  }

  /** Joins a read that began after `since`, on the `performance` clock. With no `since`, only one still in flight. */
  read(key: string, since: number | undefined, ask: () => Promise<T>): Promise<T> {
    const known = this.reads.get(key);
    if (known && (since === undefined ? known.inFlight : known.startedAt >= since)) return known.answer;

    const read: Read<T> = { startedAt: performance.now(), answer: ask(), inFlight: true };
    this.reads.set(key, read);
    const finish = (): void => {
      read.inFlight = false;
      setTimeout(() => this.reads.get(key) === read && this.reads.delete(key), RETENTION_MS).unref();
    };
    read.answer.then(finish, finish);
    return read.answer;
  }
}
