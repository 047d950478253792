/** Chooses the proxy for a cluster by Go's rules. The libraries that speak to it load only when there is one. */
import type { Agent } from 'node:http';
import { BlockList, isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { InputError } from '../model/errors.js';
import type { ClusterEntry } from './kubeconfig.js';

export interface Proxy {
  /** For messages, so without the password. */
  readonly address: string;
  /** The signal ends handshakes that are under way, which `Agent.destroy` does not. */
  createAgent(signal: AbortSignal): Agent;
}

const SCHEMES = ['http:', 'https:', 'socks5:', 'socks5h:'];

/** `proxy-url` always applies. The environment's proxy applies unless the server is on loopback or in NO_PROXY. */
export function proxyUrlFor(cluster: ClusterEntry, env: NodeJS.ProcessEnv): URL | undefined {
  if (cluster['proxy-url']) return parseProxy(cluster['proxy-url'], "the cluster's proxy-url");
  const server = new URL(cluster.server);
  const isSecure = server.protocol === 'https:';
  const variable = isSecure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const address = env[variable] || env[variable.toLowerCase()];
  if (!address) return undefined;
  const exempt = `127.0.0.0/8,::1,${env.NO_PROXY || env.no_proxy || ''}`.toLowerCase().split(',');
  const host = hostOf(server);
  const port = server.port || (isSecure ? '443' : '80');
  if (host === 'localhost' || exempt.some((entry) => covers(entry.trim(), host, port))) return undefined;
  return parseProxy(address.includes('://') ? address : `http://${address}`, variable);
}

/** The host of a URL, without the brackets of an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

function parseProxy(address: string, source: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  // The address may hold a password, so the messages do not quote it.
  if (!url?.hostname || !SCHEMES.includes(url.protocol)) {
    throw new InputError(`${source} must be a URL that starts with http://, https:// or socks5://`);
  }
  try {
    decodeURIComponent(`${url.username}:${url.password}`);
  } catch {
    throw new InputError(`${source} has a bad escape in its user or password: write % as %25`);
  }
  return url;
}

/** An entry is `*`, a CIDR range, or an address or domain with an optional port. `.a.test` leaves out `a.test` itself. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, name = entry, wantedPort = port] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (name === '' || wantedPort !== port) return false;
  if (isIP(host)) return inRange(name, host);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inRange(range: string, address: string): boolean {
  const familyOf = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 4 ? 'ipv4' : 'ipv6');
  const [, network = '', prefix] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  const width = isIP(network) === 4 ? 32 : 128;
  const bits = Number(prefix ?? width);
  if (!isIP(network) || bits > width) return false;
  const list = new BlockList();
  list.addSubnet(network, bits, familyOf(network));
  return list.check(address, familyOf(address));
}

/** `tls` is for the connection to an https:// proxy, not for the one that goes through it. */
export async function loadProxy(url: URL, server: string, tls: ConnectionOptions): Promise<Proxy> {
  const address = `${url.protocol}//${url.host}`;
  if (url.protocol.startsWith('socks')) {
    const { SocksAgent } = await import('./socks-agent.js');
    return { address, createAgent: (signal) => new SocksAgent(url, hostOf(url), signal) };
  }
  const ProxyAgent = server.startsWith('https:')
    ? (await import('https-proxy-agent')).HttpsProxyAgent
    : (await import('http-proxy-agent')).HttpProxyAgent;
  return { address, createAgent: (signal) => new ProxyAgent(url, { ...(tls as object), keepAlive: true, signal }) };
}
