/**
 * Turns a context into options for `https.request`. Files and tokens are read here. Credential plugins and proxies
 * are left to `@kubernetes/client-node`, which is loaded only for them: even its config module alone takes about
 * 70 MiB and half a second.
 */
import { readFile } from 'node:fs/promises';
import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import type { KubeConfig, User } from '@kubernetes/client-node';
import { messageOf } from '../model/errors.js';
import type { ClusterEntry, ResolvedContext, UserEntry } from './kubeconfig.js';

export type Credentials = Pick<
  RequestOptions,
  'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized' | 'agent'
> & {
  readonly headers: OutgoingHttpHeaders;
};

/** Returns a function that gives the credentials as they are now, reading their files again at each call. */
export function credentialSource({ cluster, user: configured }: ResolvedContext): () => Promise<Credentials> {
  // Plain HTTP would expose the credentials, so they are sent over it only with `insecure-skip-tls-verify`.
  const user = cluster.server.startsWith('https:') || cluster['insecure-skip-tls-verify'] ? configured : {};
  const needsLibrary = Boolean(user.exec ?? user['auth-provider'] ?? cluster['proxy-url']);
  // Kept between calls, because it remembers a plugin's token until that expires.
  let library: KubeConfig | undefined;

  return async () => {
    const credentials = await readCredentials(cluster, user);
    if (!needsLibrary) return credentials;
    library ??= await loadLibrary(cluster, user);
    try {
      await library.applyToHTTPSOptions(credentials);
    } catch (error) {
      const source = user.exec?.command ?? user['auth-provider']?.name ?? 'proxy-url';
      throw new Error(`${source} failed: ${messageOf(error)}`, { cause: error });
    }
    // The library's agent opens a connection for each request. Only a proxy needs it at all.
    const agent = cluster['proxy-url'] ? Object.assign(credentials.agent ?? {}, { keepAlive: true }) : undefined;
    return { ...credentials, agent: agent as RequestOptions['agent'] };
  };
}

async function readCredentials(cluster: ClusterEntry, user: UserEntry): Promise<Credentials> {
  const headers: OutgoingHttpHeaders = {};
  const token = user.tokenFile ? (await readFile(user.tokenFile, 'utf8')).trim() : user.token;
  if (token) headers.Authorization = `Bearer ${token}`;
  else if (user.username) {
    headers.Authorization = `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}`;
  }
  if (user.as) headers['Impersonate-User'] = user.as;
  if (user['as-uid']) headers['Impersonate-Uid'] = user['as-uid'];
  if (user['as-groups']?.length) headers['Impersonate-Group'] = user['as-groups'];
  return {
    headers,
    ca: await readPem(cluster['certificate-authority-data'], cluster['certificate-authority']),
    cert: await readPem(user['client-certificate-data'], user['client-certificate']),
    key: await readPem(user['client-key-data'], user['client-key']),
    servername: cluster['tls-server-name'] || undefined,
    rejectUnauthorized: cluster['insecure-skip-tls-verify'] !== true,
  };
}

async function readPem(
  base64: string | null | undefined,
  path: string | null | undefined,
): Promise<string | undefined> {
  if (base64) return Buffer.from(base64, 'base64').toString();
  return path ? readFile(path, 'utf8') : undefined;
}

async function loadLibrary(cluster: ClusterEntry, user: UserEntry): Promise<KubeConfig> {
  const { KubeConfig } = await import('@kubernetes/client-node');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'cluster',
      server: cluster.server,
      skipTLSVerify: cluster['insecure-skip-tls-verify'] === true,
      proxyUrl: cluster['proxy-url'] ?? undefined,
    },
    libraryUser(cluster, user),
  );
  return config;
}

function libraryUser(cluster: ClusterEntry, { exec, 'auth-provider': authProvider }: UserEntry): User {
  if (!exec) return { name: 'user', authProvider };
  // The plugin protocol promises this variable, and the library does not set it.
  const info = {
    apiVersion: exec.apiVersion,
    kind: 'ExecCredential',
    spec: { interactive: false, cluster: exec.provideClusterInfo === true ? cluster : undefined },
  };
  const env = [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify(info) }];
  return { name: 'user', exec: { ...exec, args: exec.args ?? [], env } };
}
