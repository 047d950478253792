/**
 * HTTP to one API server: kept-alive connections, a deadline on each call, and the retries that are always safe.
 * Every failure is an `ApiError`. Any other retry is the caller's decision.
 */
import { setMaxListeners } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { urlToHttpOptions } from 'node:url';
import { nextTurn } from '../event-loop/turns.js';
import { messageOf } from '../model/errors.js';
import { parseJson } from '../model/json.js';
import type { Connection } from './connection.js';
import type { Credentials } from './credentials.js';
import { ApiError, errorFromStatus } from './errors.js';
import { onAbort, sleep, unlessAborted } from './waiting.js';

export interface Call {
  readonly method: string;
  /** Escaped, with its query. */
  readonly path: string;
  readonly accept: string;
  readonly body?: { readonly type: string; readonly text: string };
  /** Whether sending it twice does no harm. */
  readonly idempotent: boolean;
  /** Covers every attempt and the waits between them. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  /** Takes out of a successful answer what need not be parsed. */
  readonly prune?: (answer: Buffer) => Buffer;
}

const DEFAULT_TIMEOUT_MS = 30_000;
/** Below the idle limits of the API server (90 s) and of common load balancers (60 s). */
const IDLE_SOCKET_MS = 30_000;
const TCP_KEEP_ALIVE_MS = 15_000;
/** A call that goes unanswered for this long suggests a dead route rather than a busy server. */
const SUSPECT_SILENCE_MS = 5000;
/** Parsing this much takes about a millisecond. */
const LARGE_ANSWER_BYTES = 128 * 1024;
const MAX_THROTTLED_RETRIES = 5;
const MAX_RETRY_AFTER_MS = 30_000;

/** The server closed a kept-alive connection as we reused it. */
class StaleSocketError extends Error {}

export class Transport {
  private readonly url: URL;
  private readonly protocol: typeof http | typeof https;
  private readonly agent: http.Agent;
  private readonly closed = new AbortController();

  constructor(private readonly connection: Connection) {
    this.url = new URL(connection.server);
    this.protocol = this.url.protocol === 'http:' ? http : https;
    // Each socket to a proxy listens to this signal.
    setMaxListeners(0, this.closed.signal);
    this.agent = connection.proxy?.createAgent(this.closed.signal) ?? new this.protocol.Agent({ keepAlive: true });
    // Given to its constructor, the SOCKS agent would also apply this timeout to a quiet watch.
    Object.assign((this.agent as https.Agent).options, { timeout: IDLE_SOCKET_MS });
    // The agent sets this on each socket that it takes back. If it differed from ours, each call would change it twice.
    Object.assign(this.agent, { keepAliveMsecs: TCP_KEEP_ALIVE_MS });
  }

  /** The parsed body of a successful answer. */
  async json(call: Call): Promise<unknown> {
    return (await this.boundedJson(call, Infinity))?.body;
  }

  /** Like `json`, but it hangs up and returns undefined once the answer passes `maxBytes`. */
  boundedJson(call: Call, maxBytes: number): Promise<{ body: unknown; bytes: number } | undefined> {
    return this.exchange(call, async (response) => {
      const chunks: Buffer[] = [];
      let bytes = 0;
      for await (const chunk of response as AsyncIterable<Buffer>) {
        bytes += chunk.length;
        if (bytes > maxBytes) return undefined;
        chunks.push(chunk);
      }
      // Many large answers can end at once. Each is parsed in a turn of its own, so that reviews pass between them.
      if (bytes > LARGE_ANSWER_BYTES) await nextTurn('large-answer');
      // Parsing sets off garbage collections, and chunks that were still held would move to V8's old heap.
      const answer = Buffer.concat(chunks.splice(0));
      return { body: this.parse(call, (call.prune?.(answer) ?? answer).toString()), bytes };
    });
  }

  /** Hands a successful answer to `consume`. The timeout covers only the headers; the signal covers the body too. */
  stream(call: Call, consume: (response: IncomingMessage) => Promise<void>): Promise<void> {
    return this.exchange(call, (response, deadline) => {
      clearTimeout(deadline);
      return consume(response);
    });
  }

  /** Fails the calls under way and all later ones. */
  close(): void {
    this.closed.abort();
    this.agent.destroy();
  }

  private parse(call: Call, answer: string): unknown {
    const body = parseJson(answer);
    if (body !== undefined) return body;
    throw new ApiError(502, 'InvalidResponse', `${this.connection.server} did not answer ${describe(call)} with JSON`);
  }

  /** When a call times out, the idle sockets probably share its dead route, and each would time out another call. */
  private dropIdleSockets(): void {
    for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
  }

  private async exchange<T>(
    call: Call,
    consume: (response: IncomingMessage, deadline: NodeJS.Timeout) => Promise<T>,
  ): Promise<T> {
    const { server, proxy } = this.connection;
    const timeoutMs = call.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const ending = new AbortController();
    const deadline = setTimeout(() => {
      if (timeoutMs >= SUSPECT_SILENCE_MS) this.dropIdleSockets();
      ending.abort(
        new ApiError(0, 'Timeout', `no answer from the cluster at ${server} within ${Math.ceil(timeoutMs)} ms`),
      );
    }, timeoutMs);
    const cancel = (): void => ending.abort(new ApiError(0, 'Aborted', `${describe(call)} was cancelled`));
    const listeners = [onAbort(call.signal, cancel), onAbort(this.closed.signal, cancel)];
    try {
      // A credential plugin or a proxy's handshake ignores the signal, so the answer is raced against it.
      const answer = this.sendUntilAccepted(call, ending.signal, performance.now() + timeoutMs);
      return await consume(await unlessAborted(answer, ending.signal), deadline);
    } catch (error) {
      if (ending.signal.aborted) throw ending.signal.reason;
      if (error instanceof ApiError) throw error;
      const route = proxy ? `${server} through the proxy ${proxy.address}` : server;
      throw new ApiError(0, 'Unreachable', `cannot reach the cluster at ${route}: ${causeOf(error)}`);
    } finally {
      clearTimeout(deadline);
      for (const stopListening of listeners) stopListening();
    }
  }

  private async sendUntilAccepted(call: Call, signal: AbortSignal, endsAt: number): Promise<IncomingMessage> {
    let throttled = 0;
    let reauthenticated = false;
    for (;;) {
      const credentials = await this.connection.credentials();
      signal.throwIfAborted();
      const response = await this.send(call, credentials, signal).catch((error: unknown) => {
        // Each stale socket leaves the pool when it fails, so these retries need no limit.
        if (error instanceof StaleSocketError && call.idempotent) return undefined;
        throw error;
      });
      if (response === undefined) continue;
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;

      const error = await this.errorFromResponse(call, status, response);
      if (status === 401 && !reauthenticated) {
        reauthenticated = true;
        this.connection.forgetCredentials(credentials);
        continue;
      }
      const wait = error.retryAfterMs;
      // A 429 is sent before any work is done. After a 5xx, a write may have been applied.
      const safe = status === 429 || (status >= 500 && call.idempotent);
      if (!safe || wait === undefined || performance.now() + wait >= endsAt) throw error;
      if (++throttled > MAX_THROTTLED_RETRIES) throw error;
      await sleep(wait, signal);
    }
  }

  private send(call: Call, credentials: Credentials, signal: AbortSignal): Promise<IncomingMessage> {
    const { hostname, port } = urlToHttpOptions(this.url);
    const { body } = call;
    return new Promise((resolve, reject) => {
      const request = this.protocol.request({
        ...credentials,
        agent: this.agent,
        // A proxy agent needs the protocol to find a kept-alive tunnel again.
        protocol: this.url.protocol,
        hostname,
        port,
        method: call.method,
        path: this.url.pathname.replace(/\/$/, '') + call.path,
        headers: {
          ...credentials.headers,
          Accept: call.accept,
          'User-Agent': 'chaperone',
          ...(body && { 'Content-Type': body.type, 'Content-Length': Buffer.byteLength(body.text) }),
        },
      });
      const stopListening = onAbort(signal, () => request.destroy());
      request.on('close', stopListening);
      request.on('socket', (socket) => socket.setKeepAlive(true, TCP_KEEP_ALIVE_MS));
      request.on('response', resolve);
      // The agent passes on a proxy's refusal as if the server had sent it, and a 403 would then be taken for RBAC's.
      request.on('proxyConnect', ({ statusCode = 200 }: { statusCode?: number }) => {
        if (statusCode !== 200) reject(new Error(`the proxy answered HTTP ${statusCode}`));
      });
      request.on('error', (error: NodeJS.ErrnoException) => {
        const stale = request.reusedSocket && (error.code === 'ECONNRESET' || error.code === 'EPIPE');
        reject(stale ? new StaleSocketError(error.message) : error);
      });
      // Node would encode the headers together with a body that is text, which garbles a user name outside ASCII.
      request.end(body && Buffer.from(body.text));
    });
  }

  private async errorFromResponse(call: Call, status: number, response: IncomingMessage): Promise<ApiError> {
    const { server } = this.connection;
    const body = await readJson(response);
    if (status === 401) return new ApiError(401, 'Unauthorized', `the cluster at ${server} rejected the credentials`);
    const seconds = response.headers['retry-after'] ?? '';
    const retryAfterMs = /^\d+$/.test(seconds) ? Math.min(Number(seconds) * 1000, MAX_RETRY_AFTER_MS) : undefined;
    return errorFromStatus(status, body, `${server} answered ${describe(call)} with HTTP ${status}`, retryAfterMs);
  }
}

/** Undefined when the body is not JSON, as with the error page of a load balancer. */
async function readJson(response: IncomingMessage): Promise<unknown> {
  return parseJson(await text(response));
}

function describe(call: Call): string {
  return `${call.method} ${call.path.split('?')[0]}`;
}

/** A host with several addresses fails with an `AggregateError`, whose own message is empty. */
function causeOf(error: unknown): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}
