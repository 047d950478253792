/** A progress bar on one line. Anywhere but on a terminal it writes nothing. */
import { outputTo } from './output.js';

export interface Progress {
  show(title: string, done: number, total: number): void;
  /** Call it before writing anything else. */
  clear(): void;
}

const BAR_WIDTH = 30;
const REDRAW_MS = 80;
const ERASE_LINE = '\r\x1b[K';

export function progressOn(stream: NodeJS.WriteStream, env: NodeJS.ProcessEnv = process.env): Progress {
  const output = outputTo(stream, env);
  let drawnAt: number | undefined;
  return {
    show(title, done, total) {
      const now = performance.now();
      if (!output.isTerminal || (drawnAt !== undefined && now - drawnAt < REDRAW_MS)) return;
      drawnAt = now;
      const bar = '#'.repeat(Math.floor((BAR_WIDTH * done) / Math.max(total, 1))).padEnd(BAR_WIDTH, '-');
      // A line that wraps cannot be erased, so it is cut to the terminal's width.
      output.raw(ERASE_LINE + `${title} ${done}/${total} [${bar}]`.slice(0, (stream.columns || 80) - 1));
    },
    clear() {
      if (drawnAt !== undefined) output.raw(ERASE_LINE);
      drawnAt = undefined;
    },
  };
}
