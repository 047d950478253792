import { setMaxListeners } from 'node:events';

/** Exponential backoff: `firstMs` when no earlier attempt has failed, doubled for each one that has, up to `maxMs`. */
export function backoff(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(firstMs * 2 ** failures, maxMs);
}

/** Calls `listener` when the signal aborts, or now if it has. Returns the function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  if (signal === undefined || signal.aborted) return () => {};
  // One shutdown signal serves any number of calls at once, which Node would report as a leak.
  setMaxListeners(0, signal);
  signal.addEventListener('abort', listener, { once: true });
  return () => signal.removeEventListener('abort', listener);
}

/** Resolves after `ms`, or as soon as the signal aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await unlessAborted(new Promise((resolve) => (timer = setTimeout(resolve, ms))), signal).catch(() => {});
  clearTimeout(timer);
}

/** Settles as `work` does, or rejects with the signal's reason if that comes first. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, () => reject(signal?.reason as Error));
    void work.then(resolve, reject).finally(stopListening);
  });
}
