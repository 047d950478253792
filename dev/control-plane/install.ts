import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { API_VERSION, DEFAULT_NAMESPACE } from '../../src/model/names.js';
import { CONFIGURATION_KINDS, registrationsIn } from '../../src/model/webhook-paths.js';
import { markPodsReady } from './actions.js';
import { parseObjects } from './api.js';
import { startBalancer } from './balancer.js';
import { bodyOf, type Json } from './connection.js';
import type { ControlPlane } from './control-plane.js';
import { eventually } from './eventually.js';
import { outputOf } from './process.js';
import { PROJECT_ROOT, startReplica, type CliOptions, type Replica } from './replica.js';

const NAME = 'chaperone';
const SERVICE_PORT = 443;
const TOKEN_SECONDS = 7 * 24 * 3600;

export interface InstallOptions extends CliOptions {
  /** The chart value of that name. */
  readonly extraResources?: readonly unknown[];
  /** Chart values. With these or `extraResources` the chart is rendered; without, install.yaml is used. */
  readonly values?: Readonly<Record<string, unknown>>;
}

export interface StartOptions extends CliOptions {
  /** Flags that follow, and so override, the Deployment's. */
  readonly args?: readonly string[];
  /** In place of the ServiceAccount's own; see `Installation.writeKubeconfig`. */
  readonly kubeconfig?: string;
  /** False returns as soon as the replica listens. */
  readonly wait?: boolean;
}

export interface Installation {
  readonly namespace: string;
  /** The ServiceAccount's user name, as the audit log has it. */
  readonly user: string;
  /** The replicas that are running, oldest first. */
  readonly replicas: readonly Replica[];
  /** A kubeconfig with the ServiceAccount's token, for `server` if a proxy is to stand between. */
  writeKubeconfig(server?: string): Promise<string>;
  /** Starts one more replica, and waits until it is ready and the API server calls the webhook. */
  start(options?: StartOptions): Promise<Replica>;
  waitForWebhook(): Promise<void>;
  /** Runs `work` with the webhooks' shipped port in place of the local one, which an upgrade would see as drift. */
  withShippedPort(work: () => Promise<unknown>): Promise<void>;
  /** Ends every replica with SIGTERM. */
  stop(): Promise<void>;
  /** Ends every replica with SIGKILL. */
  kill(): Promise<void>;
  /** The log records of every replica, ended ones too. */
  logs(): Json[];
  logTail(lines?: number): string;
  /** These two read the newest running replica. */
  metrics: Replica['metrics'];
  metric: Replica['metric'];
  close(): Promise<void>;
}

/** Applies the shipped manifests with kubectl. Nothing runs until `start()`. */
export async function installChaperone(plane: ControlPlane, options: InstallOptions = {}): Promise<Installation> {
  const manifests = await render(plane, options);
  if (!parseObjects(manifests).some((object) => object.kind === 'Namespace')) {
    await plane.api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: DEFAULT_NAMESPACE } });
  }
  outputOf(await plane.kubectl(['apply', '-f', '-'], { stdin: manifests }));
  return attachChaperone(plane, options);
}

async function render(plane: ControlPlane, { values, extraResources }: InstallOptions): Promise<string> {
  if (!values && !extraResources) return readFile(join(PROJECT_ROOT, 'manifests/install.yaml'), 'utf8');
  const chart = join(PROJECT_ROOT, 'manifests/chart');
  const args = ['template', NAME, chart, '--namespace', DEFAULT_NAMESPACE, '--include-crds', '--values', '-'];
  return outputOf(await plane.helm(args, { stdin: JSON.stringify({ extraResources, ...values }) }));
}

/** Stands in for the kubelet and the Service of a Chaperone that is already installed, by Helm for example. */
export async function attachChaperone(
  plane: ControlPlane,
  options: CliOptions & { readonly name?: string; readonly namespace?: string } = {},
): Promise<Installation> {
  const { api } = plane;
  const { name = NAME, namespace = DEFAULT_NAMESPACE } = options;
  const podSpec = async (): Promise<Json> =>
    (await api.get({ kind: 'Deployment', name, namespace })).spec.template.spec;
  const account = { kind: 'ServiceAccount', name: (await podSpec()).serviceAccountName, namespace };
  const granted = await api.raw.post(account, 'token', { spec: { expirationSeconds: TOKEN_SECONDS } });
  const { token } = bodyOf(granted).status;
  const writeKubeconfig = (server?: string): Promise<string> => plane.writeKubeconfig({ token, server });

  const started: Replica[] = [];
  const running = (): Replica[] => started.filter((replica) => replica.process.running);
  const balancer = await startBalancer(() => started.filter(({ ready }) => ready).map(({ port }) => port));
  await routeWebhooks(plane, balancer.port, { name, namespace }).catch(async (error: unknown) => {
    await balancer.close();
    throw error;
  });

  function newest(): Replica {
    const replica = running().at(-1);
    if (replica === undefined) throw new Error('No replica of Chaperone is running');
    return replica;
  }

  async function kill(): Promise<void> {
    await Promise.all(running().map((replica) => replica.kill()));
  }

  return {
    namespace,
    user: `system:serviceaccount:${namespace}:${account.name}`,
    get replicas() {
      return running();
    },
    writeKubeconfig,
    async start(given = {}) {
      const shipped: string[] = (await podSpec()).containers[0].args ?? [];
      const kubeconfig = given.kubeconfig ?? (await writeKubeconfig());
      const flags = [...portableFlags(shipped), '--kubeconfig', kubeconfig, ...(given.args ?? [])];
      const replica = await startReplica(flags, { ...options, ...given });
      started.push(replica);
      if (given.wait !== false) {
        await replica.waitReady();
        await waitForWebhook(plane, name);
      }
      return replica;
    },
    waitForWebhook: () => waitForWebhook(plane, name),
    async withShippedPort(work) {
      await setWebhookPort(plane, name, SERVICE_PORT);
      await work();
      await routeWebhooks(plane, balancer.port, { name, namespace });
    },
    async stop() {
      await Promise.all(running().map((replica) => replica.stop()));
    },
    kill,
    logs: () => started.flatMap((replica) => replica.logs()),
    logTail: (lines = 30) =>
      started
        .slice(-3)
        .map(({ process }) => [`--- chaperone, pid ${process.pid}`, ...process.lines.slice(-lines)].join('\n'))
        .join('\n'),
    metrics: () => newest().metrics(),
    metric: (metric, labels) => newest().metric(metric, labels),
    close: () => kill().then(balancer.close),
  };
}

/**
 * The replicas run as local processes, so the pods of Chaperone's Deployment stay Pending. `drain-check` counts on no
 * surge until the Deployment has a Ready pod, so this reports them as a kubelet would.
 */
export async function markChaperoneReady({ api }: Pick<ControlPlane, 'api'>): Promise<void> {
  const deployment = { kind: 'Deployment', name: NAME, namespace: DEFAULT_NAMESPACE };
  await markPodsReady(api, deployment);
  await eventually(async () => (await api.get(deployment)).status.readyReplicas > 0, {
    what: "Chaperone's Deployment to have a Ready replica",
  });
}

/** The container's arguments, less the command and the flags that only suit a pod. */
function portableFlags(args: readonly string[]): string[] {
  const podOnly = ['--host', '--port', '--ops-port', '--shutdown-delay'];
  return args
    .slice(args.indexOf('serve') + 1)
    .filter((arg, i, all) => !podOnly.includes(arg.split('=')[0] ?? '') && !podOnly.includes(all[i - 1] ?? ''));
}

/** Sends the API server's webhook calls to a local port. It still checks the certificate against the Service's name. */
export async function routeWebhooks(
  plane: ControlPlane,
  port: number,
  { name = NAME, namespace = DEFAULT_NAMESPACE } = {},
): Promise<void> {
  const spec = { type: 'ExternalName', externalName: 'localhost' };
  await plane.api.patch({ kind: 'Service', name, namespace }, { spec });
  await setWebhookPort(plane, name, port);
}

/** Each webhook's path as it is now, by the webhook's name. A fail-closed one is replaced every minute. */
export async function webhookPaths({ api }: Pick<ControlPlane, 'api'>): Promise<Record<string, string>> {
  const configurations = await Promise.all(CONFIGURATION_KINDS.map((kind) => api.get({ kind, name: NAME })));
  return Object.fromEntries(configurations.flatMap(registrationsIn).map(({ name, path }) => [name, path]));
}

/** The path at which the API server has objects mutated, for whoever posts to a replica directly. */
export async function mutatePath(plane: Pick<ControlPlane, 'api'>): Promise<string> {
  return (await webhookPaths(plane))['objects.mutate.chaperone.dev'] ?? '';
}

/** Has each webhook name its plain route, which opens those to any caller. */
export async function namePlainRoutes({ api }: Pick<ControlPlane, 'api'>): Promise<void> {
  for (const kind of CONFIGURATION_KINDS) {
    const patch = registrationsIn(await api.get({ kind, name: NAME })).map(({ webhook }, index) => ({
      op: 'add',
      path: `/webhooks/${index}/clientConfig/service/path`,
      value: `/${webhook}`,
    }));
    await api.patch({ kind, name: NAME }, patch, { type: 'json' });
  }
}

async function setWebhookPort({ api }: ControlPlane, name: string, port: number): Promise<void> {
  for (const kind of CONFIGURATION_KINDS) {
    const { webhooks } = await api.get({ kind, name });
    const path = (index: number): string => `/webhooks/${index}/clientConfig/service/port`;
    const patch = webhooks.map((_: Json, index: number) => ({ op: 'add', path: path(index), value: port }));
    await api.patch({ kind, name }, patch, { type: 'json' });
  }
}

/** Policies fail closed, so one that is admitted proves that the API server reaches and trusts the webhook. */
async function waitForWebhook({ api }: ControlPlane, name: string): Promise<void> {
  const probe = {
    apiVersion: API_VERSION,
    kind: 'ClusterMetadataPolicy',
    metadata: { generateName: 'probe-' },
    spec: { match: { kinds: ['ConfigMap'] }, labels: { probe: 'probe' } },
  };
  await eventually(
    async () => {
      for (const kind of CONFIGURATION_KINDS) {
        const { webhooks } = await api.get({ kind, name });
        if (!webhooks.every((hook: Json) => hook.clientConfig.caBundle)) throw new Error(`${kind} has no caBundle`);
        if (!webhooks.every((hook: Json) => hook.clientConfig.service.path)) throw new Error(`${kind} has no path`);
      }
      await api.create(probe, { dryRun: true });
    },
    { what: 'the API server to call the webhook', intervalMs: 100 },
  );
}
