/** Reads a JSON body. It replaces `express.json()`, which is several times slower and has no limit on depth. */
import type { IncomingMessage } from 'node:http';
import { nextTurn } from '../event-loop/turns.js';
import { parseJson } from '../model/json.js';
import { scanJson } from '../parsing/json-scan.js';
import { countOf } from '../parsing/text.js';

/** A review holds two objects of up to 3 MB each. */
const MAX_BODY_BYTES = 7 * 1024 * 1024;
/** Far above any real object, and far below what would overflow the stack of code that walks one. */
const MAX_DEPTH = 1000;

/** Room for five of the largest bodies. Their copies as text and as objects take several times as much. */
const MAX_BYTES_IN_FLIGHT = 48 * 1024 * 1024;
/** A body up to this size costs about as much as its connection, so it is not counted and always has room. */
const SMALL_BODY_BYTES = 32 * 1024;

export class BadRequest extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** The body may be fine, but there is no room for it now. */
export class Overloaded extends BadRequest {
  constructor() {
    super(503, 'too many large reviews are in flight; try again');
  }
}

/** Reads the bodies of one server, and bounds the memory that the large ones hold together. */
export class BodyReader {
  /** The bytes that each large body has sent. A length that is only declared holds no room. */
  private readonly held = new Map<IncomingMessage, number>();
  private bytesInFlight = 0;

  /** Returns the parsed body, or throws a `BadRequest`. Either way, the caller must call `release` when it is done. */
  async readJson(request: IncomingMessage): Promise<unknown> {
    const type = request.headers['content-type'] ?? '';
    if (!/^application\/json\s*(?:;|$)/i.test(type))
      throw new BadRequest(415, 'the Content-Type must be application/json');
    const chunks = await this.readChunks(request);
    await nextTurn(this.held.has(request) ? 'large-review' : 'small-review');
    const bytes = chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks.splice(0));
    if (bytes.length === 0) throw new BadRequest(400, 'the body is empty');
    const text = bytes.toString();
    // Parsing megabytes of brackets is slow, so the depth is checked first. Most bodies have too few to need the scan.
    const brackets = countOf('{', text, MAX_DEPTH) + countOf('[', text, MAX_DEPTH);
    if (brackets >= MAX_DEPTH && scanJson(bytes, 0, MAX_DEPTH).depth > MAX_DEPTH)
      throw new BadRequest(400, `the body is nested more than ${MAX_DEPTH} levels deep`);
    const body = parseJson(text);
    if (body === undefined) throw new BadRequest(400, 'the body is not JSON');
    return body;
  }

  release(request: IncomingMessage): void {
    this.bytesInFlight -= this.held.get(request) ?? 0;
    this.held.delete(request);
  }

  private readChunks(request: IncomingMessage): Promise<Buffer[]> {
    return new Promise((resolve, reject) => {
      const declared = Number(request.headers['content-length'] ?? 0);
      const chunks: Buffer[] = [];
      let length = 0;
      const refuse = (error: BadRequest): void => {
        chunks.length = 0;
        this.release(request);
        this.discard(request.off('data', keep));
        reject(error);
      };
      const keep = (chunk: Buffer): void => {
        length += chunk.length;
        if (length > MAX_BODY_BYTES) refuse(tooLarge());
        else if (length > SMALL_BODY_BYTES && !this.hold(request, length, declared)) refuse(new Overloaded());
        else chunks.push(chunk);
      };
      if (declared > MAX_BODY_BYTES) return refuse(tooLarge());
      request.on('data', keep);
      request.on('end', () => resolve(chunks));
      request.on('error', () => reject(new BadRequest(400, 'the body was cut short')));
    });
  }

  /** A body must leave as much room as it takes. The largest are therefore refused first, and smaller ones still fit. */
  private hold(request: IncomingMessage, length: number, declared: number): boolean {
    const others = this.bytesInFlight - (this.held.get(request) ?? 0);
    if (others + 2 * Math.max(length, declared) > MAX_BYTES_IN_FLIGHT) return false;
    this.held.set(request, length);
    this.bytesInFlight = others + length;
    return true;
  }

  /**
   * Closing a socket that has unread data can lose the answer, so the rest of a refused body is read and dropped.
   * Decrypting hundreds of those at full speed would hold the event loop, so they take turns.
   */
  discard(request: IncomingMessage): void {
    request.on('data', () => {
      request.pause();
      void nextTurn('refused-body').then(() => request.resume());
    });
  }
}

function tooLarge(): BadRequest {
  return new BadRequest(413, 'the body is larger than 7 MiB');
}
