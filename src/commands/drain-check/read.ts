/** Reads what a rehearsal needs from a cluster: every node and pod, and the other kinds only where they can matter. */
import { CLUSTER_DISRUPTION_POLICY } from '../../behaviours/disruption/policy.js';
import { PDB_KIND } from '../../drain/budget.js';
import { needsBody, trimForDrain } from '../../drain/facts.js';
import { selectsNamespacesForEvictions } from '../../drain/webhooks.js';
import type { KubeClient } from '../../kube/client.js';
import { ignoring, isNotFound } from '../../kube/errors.js';
import { Interner } from '../../kube/interner.js';
import { isMap } from '../../model/json.js';
import { keyOfObject } from '../../model/keys.js';
import { EXCLUDABLE_KINDS, resourceName, resourceOf } from '../../model/kinds.js';
import { apiVersionOf, type ApiResource, type KubeObject } from '../../model/objects.js';
import { settingsFrom, type Settings } from '../../model/settings.js';
import { unreadMessage, type ClusterReader } from '../../views/cluster-reader.js';
import { installedSettings, type InstallFlags } from '../session.js';
import { evictionWebhookAmong, namespaceWhereDown } from './eviction-webhook.js';
import { PodNeeds } from './needs.js';
import { platformResourcesFor, readAutoscalerStatus } from './read-platform.js';
import { readScales } from './read-scales.js';
import type { Reading, Snapshot } from './saved.js';

export interface Source {
  readonly client: KubeClient;
  readonly reader: ClusterReader;
  readonly flags: InstallFlags;
  readonly warn: (message: string) => void;
}

const NODES = resourceOf('Node');
const WEBHOOK_CONFIGURATIONS: ApiResource = {
  group: 'admissionregistration.k8s.io',
  version: 'v1',
  kind: 'ValidatingWebhookConfiguration',
  plural: 'validatingwebhookconfigurations',
  namespaced: false,
};
const MUTATING_CONFIGURATIONS: ApiResource = {
  ...WEBHOOK_CONFIGURATIONS,
  kind: 'MutatingWebhookConfiguration',
  plural: 'mutatingwebhookconfigurations',
};

/** Every node. A user who may not list them gets the named ones that exist. */
export async function readNodes(reader: ClusterReader, names: readonly string[] = []): Promise<KubeObject[]> {
  const listed = await reader.collect({ resource: NODES }, trimForDrain);
  if (listed !== undefined) return listed;
  if (names.length === 0) throw new Error(unreadMessage([NODES], 'there is nothing to check'));
  const nodes: KubeObject[] = [];
  for (const name of names) {
    const node = await reader.get({ resource: NODES, name });
    if (node.state === 'found') nodes.push(trimForDrain(node.object));
    else if (node.state === 'unknown') nodes.push({ apiVersion: 'v1', kind: 'Node', metadata: { name } });
  }
  return nodes;
}

/** The whole cluster as objects, to be saved or changed. */
export async function readSnapshot(source: Source, nodes: readonly KubeObject[]): Promise<Snapshot> {
  const interner = new Interner();
  const keep = (pod: KubeObject): KubeObject => sharingParts(trimForDrain(pod), interner);
  const { reading, pods, objects } = await readBeside(source, nodes, keep, true);
  return { reading, objects: objects.concat(pods) };
}

/** Replicas have most of their parts in common, and 150,000 copies of those would fill the memory. */
export function sharingParts(object: KubeObject, interner: Interner): KubeObject {
  for (const part of [object.metadata, object.spec, object.status])
    if (isMap(part)) for (const key in part) Reflect.set(part, key, interner.json(part[key]));
  return object;
}

/**
 * Reads the pods and every other kind that a drain of the nodes depends on. Of each pod, it holds only what `keep`
 * returns. `isForLater` also reads Namespaces, since a policy that is added later may select on them.
 */
export async function readBeside<Pod>(
  source: Source,
  nodes: readonly KubeObject[],
  keep: (pod: KubeObject, now: number) => Pod,
  isForLater = false,
): Promise<{ reading: Reading; pods: Pod[]; objects: KubeObject[] }> {
  const { client, reader } = source;
  const [now, needs] = [Date.now(), new PodNeeds()];
  // Pods come first, so that a controller that is not listed afterwards is really gone.
  const pods = await reader.collectIn(resourceOf('Pod'), undefined, (pod) => (needs.add(pod), keep(pod, now)));
  const policies = await readServed(source, CLUSTER_DISRUPTION_POLICY);

  const webhooks = await readServed(source, WEBHOOK_CONFIGURATIONS);
  const allWebhooks = [...(webhooks ?? []), ...((await readServed(source, MUTATING_CONFIGURATIONS)) ?? [])];

  const kinds = ['ReplicaSet', 'Deployment', 'StatefulSet', 'DaemonSet', PDB_KIND];
  if (needs.controllers.size > 0) kinds.push('ResourceQuota', 'LimitRange');
  if (needs.hasClaims) kinds.push('PersistentVolume', 'PersistentVolumeClaim');
  if (isForLater || needs.selectsNamespaces || policies?.length || allWebhooks.some(selectsNamespacesForEvictions))
    kinds.push('Namespace');
  const objects = new Map(nodes.map((node) => [keyOfObject(node), node]));
  const add = (list: readonly KubeObject[] = []): void => list.forEach((each) => objects.set(keyOfObject(each), each));
  for (const kind of kinds) {
    const metadataOnly = kind === 'ReplicaSet' || !needsBody(kind);
    add(await reader.collect({ resource: resourceOf(kind) }, trimForDrain, { metadataOnly }));
  }
  add((await readScales(client, [...needs.controllers.values()], objects)).map(trimForDrain));
  add(policies);
  for (const resource of platformResourcesFor([...objects.values()], needs)) add(await readServed(source, resource));
  add(await readAutoscalerStatus(client));
  add(allWebhooks);

  const [all, unread] = [[...objects.values()], [...reader.unread.keys()]];
  const installation = await readInstallation(source, policies, webhooks);
  const chaperone = { ...installation, downIn: namespaceWhereDown(all, unread) };
  return { reading: { time: new Date(now).toISOString(), unread, chaperone }, pods, objects: all };
}

/** Lists a kind that a cluster may not have. Undefined if the cluster does not serve it, or the user is refused. */
async function readServed(
  { client, reader }: Source,
  resource: ApiResource,
  keep = trimForDrain,
): Promise<KubeObject[] | undefined> {
  // A list gives 403 to a user without the right, even if the kind does not exist. Discovery is open to everyone.
  const group = await client.request('GET', `/apis/${apiVersionOf(resource)}`).catch(ignoring(isNotFound));
  return group === undefined ? undefined : reader.collect({ resource }, keep).catch(ignoring(isNotFound));
}

/** How the Chaperone that would act on the policies is installed. */
async function readInstallation(
  { client, flags, warn }: Source,
  policies: readonly KubeObject[] | undefined,
  webhooks: readonly KubeObject[] | undefined,
): Promise<Reading['chaperone']> {
  if (policies === undefined) return uninstalled(flags);
  const { settings, managed, wasRead } = await installedSettings(client, flags, warn);
  const excludedKinds = EXCLUDABLE_KINDS.filter((kind) => !managed.has(resourceName(resourceOf(kind))));
  const installed = webhooks ? evictionWebhookAmong(webhooks) !== undefined : wasRead;
  return { ...described(settings), installed, excludedKinds };
}

/** A cluster that has no Chaperone yet. The flags say how one would be installed. */
export function uninstalled(flags: Partial<InstallFlags>): Reading['chaperone'] {
  const settings = settingsFrom({ ...flags, namespace: flags.chaperoneNamespace });
  return { ...described(settings), installed: false, excludedKinds: [] };
}

function described(settings: Settings): Omit<Reading['chaperone'], 'installed' | 'excludedKinds'> {
  const { seesEvictions, excludedNamespaces, poolLabels } = settings;
  return { evictions: seesEvictions, excludedNamespaces: [...excludedNamespaces], poolLabels: [...poolLabels] };
}
