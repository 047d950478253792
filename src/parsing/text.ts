import type { Readable } from 'node:stream';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { inMebibytes, MAX_FILE_BYTES, MAX_FILE_LINES } from './limits.js';

/** Reads UTF-8, or UTF-16 with a byte-order mark. The text has no such mark, and every line ends in `\n`. */
export async function readText(stream: Readable): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer | string>) {
    const bytes = typeof chunk === 'string' ? Buffer.from(chunk) : chunk;
    size += bytes.length;
    if (size > MAX_FILE_BYTES) throw new Error(`larger than the limit of ${inMebibytes(MAX_FILE_BYTES)}`);
    chunks.push(bytes);
  }
  const text = legacyHookDecode(Buffer.concat(chunks));
  if (['\n', '\r'].some((end) => countOf(end, text, MAX_FILE_LINES + 1) > MAX_FILE_LINES))
    throw new Error(`more than ${MAX_FILE_LINES} lines in one file`);
  return text.replace(/\r\n?/g, '\n');
}

export function countLines(text: string): number {
  return countOf('\n', text);
}

/** How often `part` is in `text`. Counting stops at `limit`. */
export function countOf(part: string, text: string, limit = Infinity): number {
  let count = 0;
  for (let at = text.indexOf(part); at >= 0 && count < limit; at = text.indexOf(part, at + part.length)) count++;
  return count;
}
