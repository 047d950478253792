import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Runs `work`, and meanwhile runs `step` again and again, with a pause between. The signal tells a long step that the
 * work has ended. A step that throws is only tried again, since an API server may be away during an upgrade.
 */
export async function repeatDuring<T>(
  step: (signal: AbortSignal) => Promise<unknown>,
  pauseMs: number,
  work: () => Promise<T>,
): Promise<T> {
  const ended = new AbortController();
  const { signal } = ended;
  const loop = async (): Promise<void> => {
    while (!signal.aborted) {
      await step(signal).catch(() => {});
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  };
  const looping = loop();
  try {
    return await work();
  } finally {
    ended.abort();
    await looping;
  }
}
