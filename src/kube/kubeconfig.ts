/** Finds the cluster and the user to act as, by kubectl's rules. */
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { InputError, messageOf } from '../model/errors.js';
import { readSecretDocument } from '../parsing/secret-file.js';
import { oneLine } from './errors.js';

const text = z.string().nullish();

// Go reads a null, or a missing field, as the empty value of its type.
const word = text.transform((value) => value ?? '');
const listOf = <T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> =>
  z.preprocess((value) => value ?? [], z.array(item));
const struct = <T extends z.ZodRawShape>(shape: T): z.ZodType<z.output<z.ZodObject<T>>> =>
  z.preprocess((value) => value ?? {}, z.object(shape));

const clusterSchema = struct({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': z.boolean().nullish(),
  extensions: z.array(struct({ name: word, extension: z.unknown().optional() })).nullish(),
});

const execSchema = z.object({
  command: word,
  args: listOf(word),
  env: listOf(struct({ name: word, value: word })),
  apiVersion: text,
  installHint: text,
  provideClusterInfo: z.boolean().nullish(),
  interactiveMode: z.enum(['Never', 'IfAvailable', 'Always', '']).nullish(),
});

const userSchema = struct({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': z.array(word).nullish(),
  'as-user-extra': z.record(z.string(), listOf(word)).nullish(),
  exec: execSchema.nullish(),
  'auth-provider': z.object({ name: word, config: z.record(z.string(), z.unknown()).nullish() }).nullish(),
});

const contextSchema = struct({ cluster: text, user: text, namespace: text });

const fileSchema = z.object({
  'current-context': text,
  clusters: listOf(struct({ name: word, cluster: clusterSchema })),
  users: listOf(struct({ name: word, user: userSchema })),
  contexts: listOf(struct({ name: word, context: contextSchema })),
});

type KubeconfigFile = z.infer<typeof fileSchema>;
export type ClusterEntry = z.infer<typeof clusterSchema> & { readonly server: string };
export type ExecEntry = z.infer<typeof execSchema>;
export type UserEntry = z.infer<typeof userSchema>;

/** One context, with every file path made absolute. */
export interface ResolvedContext {
  /** Absent in a pod. */
  readonly name?: string;
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
  readonly namespace: string | undefined;
}

export interface ContextOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  /** Default: the environment of this process. */
  readonly env?: NodeJS.ProcessEnv;
  /** Default: where the kubelet mounts a pod's credentials. */
  readonly serviceAccountDir?: string;
}

const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

export async function resolveContext(options: ContextOptions): Promise<ResolvedContext> {
  const env = options.env ?? process.env;
  const candidates = env.KUBECONFIG
    ? env.KUBECONFIG.split(delimiter).filter((path) => path !== '')
    : [join(env.HOME ?? homedir(), '.kube', 'config')];
  const paths = options.kubeconfig === undefined ? candidates.filter((path) => existsSync(path)) : [options.kubeconfig];
  if (paths.length > 0) {
    return selectContext(await Promise.all(paths.map(readKubeconfig)), options.context, paths.join(', '));
  }

  const missing = `no kubeconfig at ${candidates.join(', ')}`;
  if (options.context) throw new InputError(`context ${JSON.stringify(options.context)} does not exist: ${missing}`);
  const context = await podContext(env, options.serviceAccountDir ?? SERVICE_ACCOUNT_DIR);
  if (context !== undefined) return context;
  throw new InputError(`${missing}, and not running in a cluster: pass --kubeconfig or set KUBECONFIG`);
}

async function podContext(env: NodeJS.ProcessEnv, dir: string): Promise<ResolvedContext | undefined> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(dir, 'token');
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const namespace = await readFile(join(dir, 'namespace'), 'utf8').catch(() => '');
  return {
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      'certificate-authority': join(dir, 'ca.crt'),
    },
    user: { tokenFile },
    namespace: namespace.trim() || undefined,
  };
}

/** Where several files define one name, or a current context, the first wins. */
function selectContext(files: KubeconfigFile[], wanted: string | undefined, source: string): ResolvedContext {
  function named<T extends { name: string }>(what: string, name: string, entries: T[]): T {
    const entry = entries.find((candidate) => candidate.name === name);
    if (entry === undefined) throw new InputError(`kubeconfig ${source} has no ${what} ${JSON.stringify(name)}`);
    return entry;
  }

  const name = wanted || files.map((file) => file['current-context']).find(Boolean);
  if (!name) throw new InputError(`kubeconfig ${source} has no current context: pass --context`);
  const contexts = files.flatMap((file) => file.contexts);
  const clusters = files.flatMap((file) => file.clusters);
  const users = files.flatMap((file) => file.users);

  const { context } = named('context', name, contexts);
  const { cluster } = named('cluster', context.cluster ?? '', clusters);
  // kubectl takes a user that is not defined for one with no credentials, which suits `kubectl proxy`.
  const user = users.find((entry) => context.user && entry.name === context.user)?.user;
  const address = cluster.server ?? '';
  const server = (address.includes('://') ? address : `https://${address}`).replace(/\/+$/, '');
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new InputError(`kubeconfig ${source}: the server of cluster ${JSON.stringify(context.cluster)} is not a URL`);
  }
  const namespace = context.namespace || undefined;
  return { name, cluster: { ...cluster, server: withoutPassword(server) }, user: user ?? {}, namespace };
}

/** Messages and logs name the server, so a user and password in its URL are dropped. */
function withoutPassword(server: string): string {
  const url = new URL(server);
  if (!url.username && !url.password) return server;
  return (url.origin + url.pathname).replace(/\/+$/, '');
}

async function readKubeconfig(path: string): Promise<KubeconfigFile> {
  let content: unknown;
  try {
    content = await readSecretDocument(path);
  } catch (error) {
    throw new InputError(oneLine(`cannot read kubeconfig ${path}: ${messageOf(error)}`));
  }
  const result = fileSchema.safeParse(content ?? {});
  if (!result.success) {
    const faults = result.error.issues.map((issue) => `${issue.path.join('.') || 'top level'}: ${issue.message}`);
    throw new InputError(oneLine(`${path} is not a valid kubeconfig: ${faults.join('; ')}`));
  }
  anchorPaths(result.data, dirname(path));
  return result.data;
}

/** Paths in a kubeconfig are relative to the file that holds them. */
function anchorPaths(file: KubeconfigFile, dir: string): void {
  for (const { cluster } of file.clusters) {
    cluster['certificate-authority'] &&= resolve(dir, cluster['certificate-authority']);
  }
  for (const { user } of file.users) {
    for (const field of ['tokenFile', 'client-certificate', 'client-key'] as const) {
      user[field] &&= resolve(dir, user[field]);
    }
    // A bare command is looked up on PATH.
    if (user.exec && /[/\\]/.test(user.exec.command)) user.exec.command = resolve(dir, user.exec.command);
  }
}
