/** A connection through a program's own `KubeConfig`, so that its way of signing in and its proxy are used. */
import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import { InputError } from '../model/errors.js';
import type { Connection } from './connection.js';
import type { Credentials } from './credentials.js';

/** The part of `KubeConfig` from `@kubernetes/client-node` that is called. */
export interface KubeConfigLike {
  getCurrentCluster(): { readonly server: string; readonly proxyUrl?: string } | null;
  getCurrentContext?(): string;
  applyToHTTPSOptions(options: object): Promise<void>;
}

export async function connectThrough(kubeConfig: KubeConfigLike): Promise<Connection> {
  if (typeof kubeConfig?.applyToHTTPSOptions !== 'function')
    throw new InputError('give a KubeConfig from @kubernetes/client-node');
  const cluster = kubeConfig.getCurrentCluster();
  if (!cluster) throw new InputError('the KubeConfig has no current cluster; load it first, as with loadFromDefault()');
  const optionsNow = async (): Promise<RequestOptions> => {
    const options: RequestOptions = { headers: {} };
    await kubeConfig.applyToHTTPSOptions(options);
    return options;
  };
  // Its agent knows the proxy. Without a proxy ours is better, since it keeps connections alive.
  const proxy = cluster.proxyUrl
    ? { host: new URL(cluster.proxyUrl).host, agent: (await optionsNow()).agent }
    : undefined;
  return {
    server: cluster.server.replace(/\/+$/, ''),
    namespace: undefined,
    proxy: proxy && { address: proxy.host, createAgent: () => proxy.agent as Agent },
    // A KubeConfig keeps its tokens until they expire, so it can be asked for each request.
    credentials: async () => (await optionsNow()) as Credentials,
    forgetCredentials: () => undefined,
  };
}
