/** Stands between a client and a real API server on loopback, records the requests, and fails them on demand. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import { Agent, createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { issuePair, LOOPBACK_HOSTS } from '../../src/tls/issue.js';

export interface SeenRequest {
  readonly method: string;
  /** Without the query. */
  readonly path: string;
  readonly query: Record<string, string>;
  readonly headers: IncomingMessage['headers'];
  readonly watch: boolean;
  /** Set once the answer has begun. */
  status?: number;
}

/** Every part that is given must hold. A string `path` matches any path that contains it. */
export interface Match {
  readonly method?: string;
  readonly path?: string | RegExp;
  readonly watch?: boolean;
  readonly where?: (request: SeenRequest) => boolean;
}

export interface Rule extends Match {
  /** Answers with this status instead of forwarding. */
  readonly status?: number;
  readonly retryAfterSeconds?: number;
  /** Waits first. */
  readonly delayMs?: number;
  /** Holds the request back until this resolves. */
  readonly until?: Promise<unknown>;
  /** Sends the answer's headers at once, and its body this much later. */
  readonly bodyDelayMs?: number;
  /** Never answers. */
  readonly hang?: boolean;
  /** Closes the connection: `before` forwarding, or `after` the server has applied the request. */
  readonly drop?: 'before' | 'after';
  /** How many requests it applies to. Default: all, until it is removed. */
  readonly times?: number;
}

export interface FaultProxy {
  readonly url: string;
  readonly ca: string;
  /** Writes a kubeconfig that leads through the proxy, and gives its path. */
  kubeconfig(token: string): Promise<string>;
  /** The first rule that matches a request applies. Returns the function that removes the rule. */
  inject(rule: Rule): () => void;
  /** The watches that are open now stay open and deliver nothing more, not even their end. */
  silenceWatches(match?: Match): void;
  /** Closes every connection. New ones are accepted. */
  cutConnections(): void;
  requests(match?: Match): SeenRequest[];
  /** Forgets the rules and the requests seen. */
  reset(): void;
  close(): Promise<void>;
}

/** `upstream` can be a `ControlPlane`. Kubeconfigs go into its `dir`. */
export async function startFaultProxy(upstream: { url: string; ca: string; dir: string }): Promise<FaultProxy> {
  const { ca, cert, key } = await issuePair(LOOPBACK_HOSTS, new Date());
  const agent = new Agent({ ca: upstream.ca, keepAlive: true });
  const rules = new Map<Rule, { left: number }>();
  const openWatches = new Map<SeenRequest, () => void>();
  let seen: SeenRequest[] = [];

  function takeRule(entry: SeenRequest): Rule {
    for (const [rule, uses] of rules) {
      if (!matches(rule, entry)) continue;
      if (--uses.left <= 0) rules.delete(rule);
      return rule;
    }
    return {};
  }

  function forward(incoming: IncomingMessage, outgoing: ServerResponse, entry: SeenRequest, rule: Rule): void {
    let silenced = false;
    const fail = (): void => void (silenced || outgoing.destroy());
    const headers = { ...incoming.headers, host: new URL(upstream.url).host };
    const onward = request(upstream.url, { path: incoming.url, method: entry.method, headers, agent }, (answer) => {
      answer.on('error', fail);
      entry.status = answer.statusCode;
      if (rule.drop === 'after') return fail();
      outgoing.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      if (rule.bodyDelayMs === undefined) answer.pipe(outgoing);
      else setTimeout(() => answer.pipe(outgoing), rule.bodyDelayMs);
      if (!entry.watch) return;
      openWatches.set(entry, () => {
        silenced = true;
        answer.unpipe(outgoing).resume();
      });
    });
    outgoing.on('close', () => {
      openWatches.delete(entry);
      if (!outgoing.writableFinished) onward.destroy();
    });
    incoming.pipe(onward.on('error', fail));
  }

  const server = createServer({ cert, key, keepAliveTimeout: 90_000 }, (incoming, outgoing) => {
    const entry = describeRequest(incoming);
    seen.push(entry);
    const rule = takeRule(entry);
    if (rule.hang) return void incoming.resume();
    const answer = (): void => {
      if (outgoing.destroyed) return;
      if (rule.drop === 'before') outgoing.destroy();
      else if (rule.status === undefined) forward(incoming, outgoing, entry, rule);
      else refuse(outgoing, (entry.status = rule.status), rule.retryAfterSeconds);
    };
    const timer = setTimeout(() => (rule.until ? void rule.until.then(answer) : answer()), rule.delayMs ?? 0);
    outgoing.on('close', () => clearTimeout(timer));
  });
  // closeAllConnections misses one that is still in its TLS handshake.
  const sockets = new Set<Duplex>();
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    ca,
    async kubeconfig(token) {
      const file = join(upstream.dir, `kubeconfig-${randomUUID()}`);
      const config = kubeconfigFor({ server: url, 'certificate-authority-data': btoa(ca) }, { token });
      await writeFile(file, JSON.stringify(config), { mode: 0o600 });
      return file;
    },
    inject(given) {
      const rule = { ...given };
      rules.set(rule, { left: rule.times ?? Infinity });
      return () => void rules.delete(rule);
    },
    silenceWatches(match = {}) {
      for (const [entry, silence] of openWatches) if (matches(match, entry)) silence();
    },
    cutConnections: () => server.closeAllConnections(),
    requests: (match = {}) => seen.filter((entry) => matches(match, entry)),
    reset() {
      rules.clear();
      seen = [];
    },
    async close() {
      const closed = once(server.close(), 'close');
      for (const socket of sockets) socket.destroy();
      agent.destroy();
      await closed;
    },
  };
}

/** A kubeconfig with one context, whose entries are all called `name`. */
export function kubeconfigFor(cluster: object, user: object, name = 'test'): object {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
}

export function describeRequest({ method = '', url = '', headers }: IncomingMessage): SeenRequest {
  const { pathname: path, searchParams } = new URL(url, 'https://localhost');
  const query = Object.fromEntries(searchParams);
  return { method, path, query, headers, watch: query.watch === 'true' || query.watch === '1' };
}

/** Answers with a `Status`, as the API server would. */
export function refuse(response: ServerResponse, code: number, retryAfterSeconds?: number): void {
  const reason = code === 410 ? 'Expired' : STATUS_CODES[code]?.replaceAll(' ', '');
  if (retryAfterSeconds !== undefined) response.setHeader('retry-after', retryAfterSeconds);
  response.writeHead(code, { 'content-type': 'application/json' });
  const message = `injected fault: ${code}`;
  response.end(JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message }));
}

function matches({ method, path, watch, where }: Match, entry: SeenRequest): boolean {
  return (
    (method === undefined || method === entry.method) &&
    (path === undefined || (typeof path === 'string' ? entry.path.includes(path) : path.test(entry.path))) &&
    (watch === undefined || watch === entry.watch) &&
    (where === undefined || where(entry))
  );
}
