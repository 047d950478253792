/** What the commands that talk to a cluster have in common. */
import { BEHAVIOURS } from '../behaviours/index.js';
import { compilePolicy } from '../engine/policies/compile.js';
import { PolicySet } from '../engine/policies/policy-set.js';
import { policyKindsOf } from '../engine/policies/registry.js';
import { KubeClient } from '../kube/client.js';
import { connect, type Connection } from '../kube/connection.js';
import { isForbidden, isNotFound } from '../kube/errors.js';
import { valueAt } from '../model/json.js';
import { resourceOf } from '../model/kinds.js';
import type { ApiResource, KubeObject } from '../model/objects.js';
import { settingsFrom, type SettingFlags, type Settings } from '../model/settings.js';
import { warn } from '../terminal/output.js';
import { builtInCatalog, loadCatalog, managedResources } from '../views/catalog.js';
import { ClusterReader } from '../views/cluster-reader.js';
import { RemoteView } from '../views/remote-view.js';

export interface ClusterFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly as?: string;
  readonly asGroup?: readonly string[];
}

/** Flags that describe the installation. They are combined with those read from the installed Deployment. */
export interface InstallFlags extends ClusterFlags, Omit<SettingFlags, 'namespace'> {
  readonly chaperoneNamespace: string;
  readonly resource: readonly string[];
  readonly excludeResource?: readonly string[];
}

export interface Session {
  readonly client: KubeClient;
  /** For every list. It knows which kinds the user was refused. */
  readonly reader: ClusterReader;
  /** For people to read: the API server's URL, less any password, and the context. */
  readonly cluster: string;
  /** The context's namespace, or `default`. */
  readonly namespace: string;
}

export function describeCluster({ server, contextName }: Pick<Connection, 'server' | 'contextName'>): string {
  const { origin, pathname } = new URL(server);
  return origin + pathname.replace(/\/$/, '') + (contextName === undefined ? '' : ` (context ${contextName})`);
}

export async function withSession<T>(flags: ClusterFlags, work: (session: Session) => Promise<T>): Promise<T> {
  const connection = await connect(flags);
  const cluster = describeCluster(connection);
  const client = new KubeClient(connection);
  try {
    return await work({
      client,
      reader: new ClusterReader(client),
      cluster,
      namespace: connection.namespace ?? 'default',
    });
  } finally {
    client.close();
  }
}

/** What a plan needs to know of the installation. */
export interface Setup {
  readonly settings: Settings;
  readonly managed: ReadonlySet<string>;
}

export interface Installed extends Setup {
  /** False when the Deployment is absent or forbidden, so that these are only the defaults and the command's flags. */
  readonly wasRead: boolean;
}

/** Reads the server's flags from its Deployment, so that a command plans as the server does. Warns if it cannot. */
export async function installedSettings(client: KubeClient, flags: InstallFlags, say = warn): Promise<Installed> {
  const deployment = await readDeployment(client, flags.chaperoneNamespace, say);
  const args = valueAt(deployment, ['spec', 'template', 'spec', 'containers']);
  const words = (Array.isArray(args) ? args : [])
    .flatMap((container) => valueAt(container, ['args']) ?? [])
    .flatMap((arg) => (typeof arg === 'string' ? arg.split('=') : []));
  const values = (flag: string, more: readonly string[] = []): string[] => [
    ...words.filter((_, index) => words[index - 1] === flag),
    ...more,
  ];
  return {
    wasRead: deployment !== undefined,
    managed: managedResources(
      values('--resource', flags.resource),
      values('--exclude-resource', flags.excludeResource),
    ),
    settings: settingsFrom({
      namespace: flags.chaperoneNamespace,
      excludeNamespace: values('--exclude-namespace', flags.excludeNamespace),
      poolLabel: flags.poolLabel?.length ? flags.poolLabel : values('--pool-label'),
      allowNodeLabel: values('--allow-node-label', flags.allowNodeLabel),
      evictions: !words.includes('--no-evictions'),
    }),
  };
}

async function readDeployment(
  client: KubeClient,
  namespace: string,
  say: typeof warn,
): Promise<KubeObject | undefined> {
  const subject = `the Deployment ${namespace}/chaperone`;
  const assumed = "so Chaperone's default settings are assumed";
  const flags =
    'any --exclude-namespace, --pool-label, --allow-node-label, --resource and --exclude-resource of the server';
  try {
    const deployment = await client.get({ resource: resourceOf('Deployment'), namespace, name: 'chaperone' });
    if (deployment === undefined)
      say(`${subject} does not exist, ${assumed}; pass --chaperone-namespace if it is elsewhere, or else ${flags}`);
    return deployment;
  } catch (error) {
    if (!isForbidden(error)) throw error;
    say(`you may not get ${subject}, ${assumed}; pass ${flags}`);
    return undefined;
  }
}

export interface StoredPolicies {
  readonly objects: KubeObject[];
  /** Kinds that the user may not list. */
  readonly unknownKinds: Set<string>;
}

/** Lists the cluster-scoped policies, and those of `namespace` or of every namespace. A kind with no CRD has none. */
export async function listPolicies(
  reader: ClusterReader,
  namespace?: string,
  kinds: readonly ApiResource[] = policyKindsOf(BEHAVIOURS),
): Promise<StoredPolicies> {
  const lists = await Promise.all(
    kinds.map((resource) =>
      reader.list({ resource, namespace }).catch((error: unknown) => {
        if (!isNotFound(error)) throw error;
        return [];
      }),
    ),
  );
  const unknownKinds = new Set(kinds.filter((_, index) => lists[index] === undefined).map(({ kind }) => kind));
  return { objects: lists.flatMap((list) => list ?? []), unknownKinds };
}

export function unreadPolicyKinds({ unknownKinds }: StoredPolicies): ApiResource[] {
  return policyKindsOf(BEHAVIOURS).filter(({ kind }) => unknownKinds.has(kind));
}

export function policySetOf({ objects, unknownKinds }: StoredPolicies, settings: Settings): PolicySet {
  const policies = objects.map((object) => compilePolicy(object, BEHAVIOURS, settings));
  return new PolicySet(BEHAVIOURS, policies, unknownKinds);
}

/** Returns a view of the cluster. Replace its `policies` to plan under other policies than the stored ones. */
export async function openView(
  { client, reader }: Session,
  setup: Setup,
  policies: StoredPolicies,
): Promise<RemoteView> {
  const { settings, managed } = setup;
  const catalog = await loadCatalog(client, managed, builtInCatalog(managed));
  return new RemoteView({ reader, catalog, settings, policies: policySetOf(policies, settings) });
}
