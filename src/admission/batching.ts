/**
 * Returns a function whose promise resolves once the event loop has read every socket that is ready. Reviews that
 * arrive together await the same promise, and so go through each step as a batch. That keeps the step's code in the
 * processor's caches. A lone review waits for no other.
 */
export function createBatcher(): () => Promise<void> {
  let batch: Promise<void> | undefined;
  return () =>
    (batch ??= new Promise((resolve) => {
      setImmediate(() => {
        batch = undefined;
        resolve();
      });
    }));
}
