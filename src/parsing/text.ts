import type { Readable } from 'node:stream';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { inMebibytes, MAX_FILE_BYTES } from './limits.js';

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
  return legacyHookDecode(Buffer.concat(chunks)).replace(/\r\n?/g, '\n');
}

export function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}
