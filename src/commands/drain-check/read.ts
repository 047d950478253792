/** Reads what the analysis needs, and no kind that cannot matter to these nodes. */
import { summarizePod, type PodSummary } from '../../analysis/drain-check/pod-summary.js';
import { needsBody, trimForDrain, type DrainSnapshot } from '../../analysis/drain-check/snapshot.js';
import { PDB_KIND } from '../../behaviours/disruption/companion.js';
import { CLUSTER_DISRUPTION_POLICY } from '../../behaviours/disruption/policy.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { asksForSurge } from '../../behaviours/surge/eligibility.js';
import { compilePolicy } from '../../engine/policies/compile.js';
import { hasStatus, ignoring, isForbidden, isNotFound } from '../../kube/errors.js';
import { Interner } from '../../kube/interner.js';
import { InputError, messageOf } from '../../model/errors.js';
import { valueAt } from '../../model/json.js';
import { resourceOf } from '../../model/kinds.js';
import { API_VERSION, GROUP } from '../../model/names.js';
import type { ApiResource, KubeObject } from '../../model/objects.js';
import { settingsFrom, type Settings } from '../../model/settings.js';
import { quote } from '../../model/syntax.js';
import { warn } from '../../terminal/output.js';
import { installedSettings, type InstallFlags } from '../session.js';
import { BulkReader } from './bulk-reader.js';

/** Up to these numbers, it is cheaper to ask for each node's namespaces than to list the whole cluster. */
const FEW_NODES = 10;
const FEW_NAMESPACES = 30;
const NODES = resourceOf('Node');
const PODS = resourceOf('Pod');
const EVICTION_WEBHOOK = `evictions.validate.${GROUP}`;
const WEBHOOK_CONFIGURATIONS: ApiResource = {
  group: 'admissionregistration.k8s.io',
  version: 'v1',
  kind: 'ValidatingWebhookConfiguration',
  plural: 'validatingwebhookconfigurations',
  namespaced: false,
};

export async function readNodes(
  reader: BulkReader,
  names: readonly string[],
  selector?: string,
): Promise<KubeObject[]> {
  if (names.length === 0) return listNodes(reader, selector);
  const nodes: KubeObject[] = [];
  const absent: string[] = [];
  for (const name of names) {
    const node = await reader.permitted('Node', reader.client.get({ resource: NODES, name }));
    if (node === undefined && !reader.unread.has('Node')) absent.push(name);
    nodes.push(trimForDrain(node ?? { apiVersion: 'v1', kind: 'Node', metadata: { name } }));
  }
  if (absent.length > 0) throw new InputError(`there is no node ${absent.map((name) => quote(name)).join(' or ')}`);
  return nodes;
}

async function listNodes(reader: BulkReader, selector: string | undefined): Promise<KubeObject[]> {
  const scope = selector === undefined ? {} : { query: { labelSelector: selector } };
  const nodes = await reader.list(NODES, trimForDrain, scope).catch((error: unknown) => {
    throw selector !== undefined && hasStatus(error, 400) ? new InputError(`--selector: ${messageOf(error)}`) : error;
  });
  if (reader.unread.has('Node')) throw new Error('you may not list nodes; name the nodes to check');
  // A mistyped selector must not pass for a cluster that is ready to upgrade.
  if (nodes.length === 0 && selector !== undefined) throw new InputError(`no node matches ${quote(selector)}`);
  return nodes;
}

export async function readSnapshot(
  reader: BulkReader,
  nodes: readonly KubeObject[],
  flags: InstallFlags,
): Promise<DrainSnapshot> {
  const namespaces = await namespacesOn(reader, nodes);
  const [interner, now] = [new Interner(), Date.now()];
  const summarize = (pod: KubeObject): PodSummary => summarizePod(pod, now, (traits) => interner.json(traits));
  // Pods come first, so that a controller that is not listed afterwards is really gone.
  const pods = await reader.list(PODS, summarize, { namespaces });
  const { policies, settings } = await readSurge(reader, flags);

  const hasClaims = pods.some(({ traits }) => traits.volumes.some((volume) => volume.persistentVolumeClaim));
  const kinds = ['ReplicaSet', 'Deployment', 'StatefulSet', 'DaemonSet', PDB_KIND];
  if (hasClaims) kinds.push('PersistentVolume');
  if (policies.length > 0) kinds.push('Namespace', ...(hasClaims ? ['PersistentVolumeClaim'] : []));
  const lists = [policies];
  for (const kind of kinds)
    lists.push(await reader.list(resourceOf(kind), trimForDrain, { namespaces, metadataOnly: !needsBody(kind) }));
  return { nodes, pods, objects: lists.flat(), settings, unread: reader.unread };
}

/** The namespaces that have pods on the nodes. Undefined stands for all of them. */
async function namespacesOn(reader: BulkReader, nodes: readonly KubeObject[]): Promise<string[] | undefined> {
  if (nodes.length > FEW_NODES) return undefined;
  const namespaces = new Set<string>();
  for (const { metadata } of nodes) {
    const scope = { metadataOnly: true, query: { fieldSelector: `spec.nodeName=${metadata.name}` } };
    await reader.list(PODS, (pod) => namespaces.add(pod.metadata.namespace ?? ''), scope);
  }
  return namespaces.size > FEW_NAMESPACES || reader.unread.has('Pod') ? undefined : [...namespaces];
}

/** The policies that give surge, or none unless Chaperone is there to act on them. */
async function readSurge(
  reader: BulkReader,
  flags: InstallFlags,
): Promise<{ policies: KubeObject[]; settings: Settings }> {
  const { client } = reader;
  const none = { policies: [], settings: settingsFrom() };
  // A user without the right to list policies is refused even where there is no such kind, but anyone may ask this.
  if ((await client.request('GET', `/apis/${API_VERSION}`).catch(ignoring(isNotFound))) === undefined) return none;
  const stored = await reader.list(CLUSTER_DISRUPTION_POLICY, (policy) => policy).catch(ignoring(isNotFound));
  const policies = (stored ?? []).filter((policy) => asksForSurge(compilePolicy(policy, BEHAVIOURS, none.settings)));
  if (policies.length === 0) return none;

  const configurations = await client.list({ resource: WEBHOOK_CONFIGURATIONS }).catch(ignoring(isForbidden));
  reader.progress.clear();
  const { settings, wasRead } = await installedSettings(client, flags);
  const isInstalled = configurations?.some(hasEvictionWebhook) ?? wasRead;
  if (isInstalled) return { policies, settings };
  if (configurations === undefined) reader.unread.add(WEBHOOK_CONFIGURATIONS.kind);
  else warn(`a policy asks for surge, but the webhook ${EVICTION_WEBHOOK} is not installed, so no surge is counted on`);
  return none;
}

function hasEvictionWebhook({ webhooks }: KubeObject): boolean {
  return Array.isArray(webhooks) && webhooks.some((webhook) => valueAt(webhook, ['name']) === EVICTION_WEBHOOK);
}
