import { once } from 'node:events';
import { createInterface } from 'node:readline';

/** The next line that the user types, or an empty one if the input ends. */
export async function readLine(prompt: string, signal?: AbortSignal): Promise<string> {
  process.stdout.write(prompt);
  // With `terminal`, readline would take Ctrl-C for itself, and the process would get no signal.
  const lines = createInterface({ input: process.stdin, terminal: false });
  try {
    const [line = ''] = (await Promise.race([once(lines, 'line', { signal }), once(lines, 'close')])) as string[];
    return line;
  } finally {
    lines.close();
  }
}
