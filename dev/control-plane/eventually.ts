import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../src/model/errors.js';

export interface WaitOptions {
  readonly timeoutMs?: number;
  readonly intervalMs?: number;
  /** What is awaited, for the error message. */
  readonly what?: string;
  /** Runs before each try. What it throws ends the wait at once. */
  readonly guard?: () => void;
}

/** Calls `check` until it neither throws nor returns `false`, and returns its result. `undefined` is a success. */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeoutMs = 30_000, intervalMs = 50, what = 'a condition', guard }: WaitOptions = {},
): Promise<Exclude<T, false>> {
  // Made before the first await, so that its stack leads to the caller.
  const timeout = new Error();
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    guard?.();
    let failure: unknown = 'the check returned false';
    try {
      const result = await check();
      if (result !== false) return result as Exclude<T, false>;
    } catch (error) {
      failure = error;
    }
    if (performance.now() >= deadline) {
      timeout.message = `Gave up on ${what} after ${timeoutMs} ms: ${messageOf(failure)}`;
      timeout.cause = failure;
      throw timeout;
    }
    await sleep(intervalMs);
  }
}
