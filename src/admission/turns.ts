/**
 * Returns a function whose promises resolve in order, one in each turn of the event loop. Sockets are read between two
 * turns, so however much work waits here, a small review waits for only one piece of it.
 */
export function createTurns(): () => Promise<void> {
  const waiting: (() => void)[] = [];
  function next(): void {
    waiting.shift()?.();
    if (waiting.length > 0) setImmediate(next);
  }
  return () =>
    new Promise((resolve) => {
      if (waiting.length === 0) setImmediate(next);
      waiting.push(resolve);
    });
}
