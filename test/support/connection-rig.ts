/** API servers and proxies on loopback that record what they see, with certificates made for the run. */
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import net, { type AddressInfo, type Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import forge from 'node-forge';
import { onTestFinished } from 'vitest';

/** Only the rig's proxies know this name. */
export const HIDDEN_NAME = 'api.cluster.test';
/** An address from the range for documentation, which only the rig's proxies lead anywhere. */
export const HIDDEN_ADDRESS = '192.0.2.7';
/** Connecting to it reaches loopback, but Go does not exempt it from proxies as it does 127.0.0.1. */
export const ANY_ADDRESS = '0.0.0.0';

export type Pki = Record<'key' | 'root' | 'intermediate' | 'server' | 'client' | 'stranger', string>;

/** All certificates share one key, since making a key is the slow part. */
export function makePki(): Pki {
  const pair = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const key = pair.privateKey.export({ type: 'pkcs1', format: 'pem' }).toString();
  const privateKey = forge.pki.privateKeyFromPem(key);
  function issue(name: string, issuer: string, extension: object): string {
    const certificate = forge.pki.createCertificate();
    certificate.publicKey = forge.pki.setRsaPublicKey(privateKey.n, privateKey.e);
    certificate.serialNumber = '01';
    certificate.validity.notBefore = new Date(Date.now() - 3_600_000);
    certificate.validity.notAfter = new Date(Date.now() + 3_600_000);
    certificate.setSubject([{ name: 'commonName', value: name }]);
    certificate.setIssuer([{ name: 'commonName', value: issuer }]);
    certificate.setExtensions([extension]);
    certificate.sign(privateKey, forge.md.sha256.create());
    return forge.pki.certificateToPem(certificate);
  }
  const authority = { name: 'basicConstraints', cA: true };
  const addresses = ['127.0.0.1', HIDDEN_ADDRESS, ANY_ADDRESS].map((ip) => ({ type: 7, ip }));
  const names = { name: 'subjectAltName', altNames: [{ type: 2, value: HIDDEN_NAME }, ...addresses] };
  return {
    key,
    root: issue('root', 'root', authority),
    intermediate: issue('intermediate', 'root', authority),
    server: issue('server', 'intermediate', names),
    client: issue('ann', 'intermediate', { name: 'extKeyUsage', clientAuth: true }),
    stranger: issue('stranger', 'stranger', authority),
  };
}

/** The last request that the server accepted, and how it came. */
export interface Seen {
  readonly authorization?: string;
  readonly certificate?: string;
  /** The `Impersonate-` headers, decoded as the API server decodes them. */
  readonly impersonate?: Record<string, string[]>;
  /** The proxy's protocol, the host that it was asked for, and any `user:password`. */
  readonly proxy?: string;
}

export type Ports = Record<'https' | 'http' | 'httpProxy' | 'httpsProxy' | 'socksProxy', number>;

export interface Rig {
  readonly ports: Ports;
  /** Returns what was seen since the last call; undefined if the server accepted nothing. */
  take(): Seen | undefined;
}

/** The server rejects the token `revoked`, and the HTTP proxies refuse the user `banned`. */
export async function startRig(pki: Pki): Promise<Rig> {
  let seen: Seen | undefined;
  let proxy: string | undefined;

  function answer(request: IncomingMessage, response: ServerResponse): void {
    const { authorization } = request.headers;
    if (authorization === 'Bearer revoked') return void response.writeHead(401).end();
    const certificate = (request.socket as Partial<TLSSocket>).getPeerCertificate?.().subject?.CN as string | undefined;
    seen = { authorization, certificate, impersonate: impersonationIn(request), proxy };
    response.writeHead(200, { 'Content-Type': 'application/json' }).end('{"items":[],"metadata":{}}');
  }

  function admit(protocol: string, host: string, request: IncomingMessage): boolean {
    const login = atob(request.headers['proxy-authorization']?.replace('Basic ', '') ?? '');
    proxy = `${protocol} ${host} ${login}`.trim();
    return !login.startsWith('banned:');
  }

  /** Whatever host is asked for, a tunnel leads to the rig's own server. */
  function tunnel(socket: Socket): void {
    const onward = net.connect(ports.https, '127.0.0.1').on('error', () => socket.destroy());
    socket.on('close', () => onward.destroy());
    socket.pipe(onward).pipe(socket);
  }

  function asProxy(protocol: string, server: http.Server): http.Server {
    server.on('request', (request: IncomingMessage, response: ServerResponse) => {
      if (admit(protocol, new URL(request.url ?? '').hostname, request)) answer(request, response);
      else response.writeHead(403).end();
    });
    return server.on('connect', (request: IncomingMessage, socket: Socket) => {
      socket.on('error', () => {});
      if (!admit(protocol, request.url?.split(':')[0] ?? '', request))
        return void socket.end('HTTP/1.1 403 No\r\n\r\n');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      tunnel(socket);
    });
  }

  async function socks(socket: Socket): Promise<void> {
    proxy = await socksHandshake(socket);
    tunnel(socket);
  }

  const tls = { key: pki.key, cert: pki.server + pki.intermediate };
  const ports: Ports = {
    https: await listen(https.createServer({ ...tls, requestCert: true, rejectUnauthorized: false }, answer)),
    http: await listen(http.createServer(answer)),
    httpProxy: await listen(asProxy('http', http.createServer())),
    httpsProxy: await listen(asProxy('https', https.createServer(tls))),
    socksProxy: await listen(net.createServer((socket) => void socks(socket).catch(() => socket.destroy()))),
  };
  return {
    ports,
    take() {
      const last = seen;
      seen = proxy = undefined;
      return last;
    },
  };
}

function impersonationIn(request: IncomingMessage): Seen['impersonate'] {
  const entries = Object.entries(request.headersDistinct)
    .filter(([name]) => name.startsWith('impersonate-'))
    .map(([name, values = []]) => [
      decodeURIComponent(name.replace('impersonate-', '')),
      values.map((value) => Buffer.from(value, 'latin1').toString()),
    ]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The server's side of SOCKS5 (RFC 1928 and 1929), for a destination that is a name. */
async function socksHandshake(socket: Socket): Promise<string> {
  const next = async (): Promise<Buffer> => (await once(socket, 'data'))[0];
  const field = (message: Buffer, at: number): string =>
    message.toString('utf8', at + 1, at + 1 + message.readUInt8(at));
  const hasPassword = (await next()).subarray(2).includes(2);
  socket.write(Buffer.from([5, hasPassword ? 2 : 0]));
  let login = '';
  if (hasPassword) {
    const message = await next();
    login = `${field(message, 1)}:${field(message, 2 + message.readUInt8(1))}`;
    socket.write(Buffer.from([1, 0]));
  }
  const host = field(await next(), 4);
  socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
  return `socks5 ${host} ${login}`.trim();
}

async function listen(server: net.Server): Promise<number> {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}
