import type { RunResult } from '../../dev/control-plane/process.js';
import { runChaperone } from '../../dev/control-plane/replica.js';

/** Runs `chaperone preview` from the project's root. Objects given as `input` are read from standard input. */
export function preview(
  args: readonly string[],
  input?: string | readonly unknown[],
  nodeArgs: readonly string[] = [],
): Promise<RunResult> {
  const stdin = typeof input === 'string' ? input : input?.map((object) => JSON.stringify(object)).join('\n');
  const from = input === undefined ? [] : ['-f', '-'];
  return runChaperone(['preview', ...from, ...args], { nodeArgs, stdin });
}
