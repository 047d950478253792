/** Turns a context into options for `https.request`: whom we trust, and how we prove who we are. */
import { readFile } from 'node:fs/promises';
import type { OutgoingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext, type ConnectionOptions, type SecureContext } from 'node:tls';
import { authProviderToken } from './auth-provider.js';
import type { PluginCredentials } from './exec-plugin.js';
import type { ClusterEntry, ResolvedContext, UserEntry } from './kubeconfig.js';
import { hostOf } from './proxy.js';
import { systemRoots } from './trust.js';

export interface Credentials extends Pick<
  ConnectionOptions,
  'servername' | 'checkServerIdentity' | 'rejectUnauthorized' | 'allowPartialTrustChain' | 'secureContext'
> {
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  readonly headers: OutgoingHttpHeaders;
}

/** Reads the credentials' files again at each call, and runs the plugin if it has not run or its answer is spent. */
export class CredentialSource {
  private issued: PluginCredentials | undefined;
  private system: { readonly cert: string | undefined; readonly context: SecureContext } | undefined;

  constructor(
    private readonly context: ResolvedContext,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  /** When the plugin's answer expires, in milliseconds since the epoch. */
  get expiresAt(): number {
    return this.issued?.expiresAt ?? Infinity;
  }

  /** Makes the next read run the plugin again. */
  forget(): void {
    this.issued = undefined;
  }

  async read(): Promise<Credentials> {
    const { cluster } = this.context;
    // Plain HTTP would expose the credentials, so none are read.
    if (!cluster.server.startsWith('https:')) return { headers: {} };
    const ca = await readPem(cluster['certificate-authority-data'], cluster['certificate-authority']);
    const { authorization, cert, key } = await this.identify(ca);
    const rejectUnauthorized = cluster['insecure-skip-tls-verify'] !== true;
    return {
      headers: authorization === undefined ? {} : { Authorization: authorization },
      ca,
      cert,
      key,
      rejectUnauthorized,
      // Go trusts every certificate that it is given. Without this, OpenSSL trusts only the self-signed ones.
      allowPartialTrustChain: true,
      ...serverName(cluster),
      ...(!ca && rejectUnauthorized && { secureContext: await this.systemContext(cert, key) }),
    };
  }

  /** As in kubectl, a token, a password or a client certificate in the kubeconfig wins over the plugin. */
  private async identify(
    ca: string | undefined,
  ): Promise<Record<'authorization' | 'cert' | 'key', string | undefined>> {
    const { cluster, user } = this.context;
    const authorization = await readAuthorization(user);
    const cert = await readPem(user['client-certificate-data'], user['client-certificate']);
    const key = await readPem(user['client-key-data'], user['client-key']);
    if (!user.exec || authorization !== undefined || cert !== undefined) return { authorization, cert, key };
    if (this.issued === undefined || Date.now() >= this.issued.expiresAt) {
      const { runPlugin } = await import('./exec-plugin.js');
      this.issued = await runPlugin(user.exec, { cluster, ca, env: this.env });
    }
    const { issued } = this;
    return { authorization: issued.token && `Bearer ${issued.token}`, cert: issued.cert, key: issued.key };
  }

  /** Parsing the system's store holds the event loop, so it is done once for each client certificate. */
  private async systemContext(cert: string | undefined, key: string | undefined): Promise<SecureContext> {
    if (this.system === undefined || this.system.cert !== cert) {
      const ca = await systemRoots(this.env);
      this.system = { cert, context: createSecureContext({ ca, cert, key, allowPartialTrustChain: true }) };
    }
    return this.system.context;
  }
}

/** TLS cannot send an IP address as the server's name, so the certificate is checked against it separately. */
function serverName(cluster: ClusterEntry): Pick<Credentials, 'servername' | 'checkServerIdentity'> {
  const name = cluster['tls-server-name'];
  if (!name) return {};
  return isIP(name) ? expectAddress(name) : { servername: name };
}

/** In a tunnel to an IP address, Node would check the server's certificate against the name of the proxy. */
export function tunnelOptions(cluster: ClusterEntry): Pick<Credentials, 'servername' | 'checkServerIdentity'> {
  const host = hostOf(new URL(cluster.server));
  return !cluster['tls-server-name'] && isIP(host) ? expectAddress(host) : {};
}

function expectAddress(address: string): Pick<Credentials, 'servername' | 'checkServerIdentity'> {
  return { servername: '', checkServerIdentity: (_, certificate) => checkServerIdentity(address, certificate) };
}

async function readAuthorization(user: UserEntry): Promise<string | undefined> {
  const token = await readToken(user);
  if (token) return `Bearer ${token}`;
  if (user.username) return `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}`;
  return user['auth-provider'] ? `Bearer ${authProviderToken(user['auth-provider'])}` : undefined;
}

/** The file wins, because it may be newer. The token beside it serves while the file cannot be read. */
async function readToken({ token, tokenFile }: UserEntry): Promise<string | undefined> {
  const fromFile = !tokenFile
    ? ''
    : await readFile(tokenFile, 'utf8').catch((error: unknown) => {
        if (token) return '';
        throw error;
      });
  return fromFile.trim() || token?.trim();
}

async function readPem(
  base64: string | null | undefined,
  path: string | null | undefined,
): Promise<string | undefined> {
  if (base64) return Buffer.from(base64, 'base64').toString();
  return path ? readFile(path, 'utf8') : undefined;
}
