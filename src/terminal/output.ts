/** Writing for people. Colour and progress appear only on a terminal, and users' text can never act on one. */
import { styleText } from 'node:util';

export type Style = 'red' | 'green' | 'yellow' | 'cyan' | 'bold' | 'dim';

export interface Output {
  /** Whether a person is watching. */
  readonly isTerminal: boolean;
  /** One line of text, with its control characters escaped. */
  line(text?: string, style?: Style): void;
  /** Rows in aligned columns, the first row being the heading. */
  table(rows: readonly (readonly string[])[]): void;
  /** Writes the text with no escaping. It is for the output of `serialize`, and for the progress bar. */
  raw(text: string): void;
}

export function outputTo(stream: NodeJS.WriteStream, env: NodeJS.ProcessEnv = process.env): Output {
  const isTerminal = stream.isTTY === true && env.TERM !== 'dumb';
  const coloured = isTerminal && !env.NO_COLOR;
  const line: Output['line'] = (text = '', style) => {
    const safe = printable(text);
    stream.write(`${coloured && style ? styleText(style, safe, { validateStream: false }) : safe}\n`);
  };
  return {
    isTerminal,
    line,
    raw: (text) => void stream.write(text),
    table(rows) {
      const cells = rows.map((row) => row.map(printable));
      const widths = cells.reduce<number[]>(
        (widest, row) => row.map((cell, at) => Math.max(cell.length, widest[at] ?? 0)),
        [],
      );
      for (const [index, row] of cells.entries()) {
        line(
          row
            .map((cell, at) => cell.padEnd(widths[at] ?? 0))
            .join('   ')
            .trimEnd(),
          index === 0 ? 'bold' : undefined,
        );
      }
    },
  };
}

/** Escapes control characters, and those that reorder the text around them. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code > 0xff ? `\\u${code.toString(16).padStart(4, '0')}` : `\\x${code.toString(16).padStart(2, '0')}`;
  });
}

export function warn(message: string): void {
  outputTo(process.stderr).line(`warning: ${message}`, 'yellow');
}
