/** Reads a JSON body. It replaces `express.json()`, which is several times slower and has no limit on depth. */
import type { IncomingMessage } from 'node:http';
import { nestsDeeperThan, parseJson } from '../model/json.js';

/** A review holds two objects of up to 3 MB each. */
const MAX_BODY_BYTES = 7 * 1024 * 1024;
/** Far above any real object, and far below what would overflow the stack of code that walks one. */
const MAX_DEPTH = 1000;

const SMALL_BODY_BYTES = 32 * 1024;
const TOO_DEEP = Symbol('too deep');

export class BadRequest extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Returns the parsed body, or throws a `BadRequest`. It awaits `nextBatch` between reading and parsing. */
export async function readJson(request: IncomingMessage, nextBatch: () => Promise<void>): Promise<unknown> {
  const type = request.headers['content-type'] ?? '';
  if (!/^application\/json\s*(?:;|$)/i.test(type))
    throw new BadRequest(415, 'the Content-Type must be application/json');
  const bytes = await readBytes(request);
  await nextBatch();
  if (bytes.length === 0) throw new BadRequest(400, 'the body is empty');
  // Parsing megabytes of brackets is slow, so a large body is scanned first. For a small one, a walk afterwards is quicker.
  const isLarge = bytes.length > SMALL_BODY_BYTES;
  const body = isLarge && opensTooDeep(bytes) ? TOO_DEEP : parseJson(bytes.toString());
  if (body === undefined) throw new BadRequest(400, 'the body is not JSON');
  if (body === TOO_DEEP || (!isLarge && nestsDeeperThan(body, MAX_DEPTH))) {
    throw new BadRequest(400, `the body is nested more than ${MAX_DEPTH} levels deep`);
  }
  return body;
}

function readBytes(request: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let length = 0;
    // The rest of an oversized body is read and dropped, so that its sender gets to see the answer.
    const refuse = (): void => reject(new BadRequest(413, 'the body is larger than 7 MiB'));
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) return refuse();
    request.on('data', (chunk: Buffer) => {
      length += chunk.length;
      if (length <= MAX_BODY_BYTES) chunks.push(chunk);
      else if (chunks.splice(0).length > 0) refuse();
    });
    request.on('end', () => resolve(chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks)));
    request.on('error', () => reject(new BadRequest(400, 'the body was cut short')));
  });
}

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\[]{}');

function opensTooDeep(bytes: Buffer): boolean {
  let depth = 0;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index];
    if (byte === QUOTE) {
      while (++index < bytes.length && bytes[index] !== QUOTE) if (bytes[index] === BACKSLASH) index++;
    } else if (byte === OPEN_LIST || byte === OPEN_MAP) {
      if (++depth > MAX_DEPTH) return true;
    } else if (byte === CLOSE_LIST || byte === CLOSE_MAP) depth--;
  }
  return false;
}
