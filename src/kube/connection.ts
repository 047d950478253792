import { createSecureContext, type ConnectionOptions } from 'node:tls';
import { InputError, messageOf } from '../model/errors.js';
import { CredentialSource, tunnelOptions, type Credentials } from './credentials.js';
import { oneLine } from './errors.js';
import { impersonationHeaders, type ImpersonationFlags } from './impersonation.js';
import { resolveContext, type ContextOptions } from './kubeconfig.js';
import { loadProxy, proxyUrlFor, type Proxy } from './proxy.js';
import { systemRoots } from './trust.js';

/** Where an API server is, and who we are to it. */
export interface Connection {
  /** The server's URL, with its path prefix if it has one, and no trailing slash. */
  readonly server: string;
  readonly contextName?: string | undefined;
  /** The context's namespace, or in a cluster the pod's. */
  readonly namespace: string | undefined;
  readonly proxy?: Proxy | undefined;
  /** Cheap enough to call for each request. */
  credentials(): Promise<Credentials>;
  /** Makes the next call of `credentials` go back to the source, unless the rejected ones are already replaced. */
  forgetCredentials(rejected: Credentials): void;
}

/** The kubelet replaces a token at least two minutes before it expires. */
const CREDENTIALS_TTL_MS = 60_000;

/** Reads the configuration and the first credentials, but does not call the server. Faults are `InputError`s. */
export async function connect(options: ContextOptions & ImpersonationFlags): Promise<Connection> {
  const env = options.env ?? process.env;
  const context = await resolveContext(options);
  const { server } = context.cluster;
  const impersonation = impersonationHeaders(context.user, options);
  const proxyUrl = proxyUrlFor(context.cluster, env);
  const tunnel = proxyUrl && tunnelOptions(context.cluster);
  const source = new CredentialSource(context, env);
  let cached: { readonly value: Credentials; readonly until: number } | undefined;
  // A plugin may ask the user to sign in, so calls that need credentials at the same time share one read.
  let reading: Promise<Credentials> | undefined;

  async function read(): Promise<Credentials> {
    const own = await source.read().catch((error: unknown) => {
      throw new InputError(oneLine(`cannot load the credentials for ${server}: ${messageOf(error)}`));
    });
    const value = { ...own, ...tunnel, headers: { ...own.headers, ...impersonation } };
    cached = { value, until: performance.now() + CREDENTIALS_TTL_MS };
    return value;
  }

  async function credentials(): Promise<Credentials> {
    if (reading) return reading;
    if (cached && performance.now() < cached.until && Date.now() < source.expiresAt) return cached.value;
    cached = undefined;
    return (reading = read().finally(() => (reading = undefined)));
  }

  const first = await credentials();
  return {
    server,
    contextName: context.name,
    namespace: context.namespace,
    proxy: proxyUrl && (await loadProxy(proxyUrl, server, await proxyTls(proxyUrl, first, env))),
    credentials,
    forgetCredentials(rejected) {
      if (cached?.value !== rejected) return;
      cached = undefined;
      source.forget();
    },
  };
}

/** kubectl meets an https:// proxy with the cluster's TLS settings. We trust the system's store for it as well. */
async function proxyTls(proxy: URL, credentials: Credentials, env: NodeJS.ProcessEnv): Promise<ConnectionOptions> {
  if (proxy.protocol !== 'https:') return {};
  const { cert, key, rejectUnauthorized = true } = credentials;
  const ca = [...(await systemRoots(env)), ...(credentials.ca ? [credentials.ca] : [])];
  return { rejectUnauthorized, secureContext: createSecureContext({ ca, cert, key, allowPartialTrustChain: true }) };
}
