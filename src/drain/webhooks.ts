/**
 * Which admission webhooks, other than Chaperone's, are asked about a pod's eviction. What they answer cannot be known.
 */
import type { V1RuleWithOperations, V1ValidatingWebhookConfiguration } from '@kubernetes/client-node';
import { memoized } from '../model/multimap.js';
import { GROUP } from '../model/names.js';
import { typed, type KubeObject, type Raw } from '../model/objects.js';
import { readSelector, requirementsOf, selects, type LabelSelector } from '../model/selector.js';
import type { Cluster } from './cluster.js';
import type { Pod } from './members.js';

const WEBHOOK_CONFIGURATION_KINDS = ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'];
export const DRAIN_CLEANER = 'strimzi-drain-cleaner.strimzi.io';
export const EVICTION_WEBHOOK = `evictions.validate.${GROUP}`;
const EVICTION_RESOURCES = ['pods/eviction', 'pods/*', '*/eviction', '*/*'];

interface Webhook {
  readonly name: string;
  readonly namespaceSelector: LabelSelector;
}

function matchesEvictions({
  operations,
  apiGroups,
  apiVersions,
  resources,
  scope,
}: Raw<V1RuleWithOperations>): boolean {
  const has = (values: readonly string[] | undefined, wanted: readonly string[]): boolean =>
    wanted.some((value) => values?.includes(value));
  return (
    has(operations, ['CREATE', '*']) &&
    has(apiGroups, ['', '*']) &&
    has(apiVersions, ['v1', '*']) &&
    has(resources, EVICTION_RESOURCES) &&
    scope !== 'Cluster'
  );
}

/** The API server tests an object selector on the Eviction, not on the pod, and drainers give an Eviction no labels. */
function evictionWebhooksIn(object: KubeObject): Webhook[] {
  if (!WEBHOOK_CONFIGURATION_KINDS.includes(object.kind)) return [];
  return (typed<V1ValidatingWebhookConfiguration>(object).webhooks ?? [])
    .filter(({ name, rules }) => name !== EVICTION_WEBHOOK && rules?.some(matchesEvictions))
    .filter(({ objectSelector }) => selects(readSelector(objectSelector) ?? {}, {}))
    .map(({ name = '', namespaceSelector }) => ({ name, namespaceSelector: readSelector(namespaceSelector) ?? {} }));
}

export function selectsNamespacesForEvictions(configuration: KubeObject): boolean {
  return evictionWebhooksIn(configuration).some(
    ({ namespaceSelector }) => requirementsOf(namespaceSelector).length > 0,
  );
}

const known = new WeakMap<Cluster, { all: Webhook[]; byNamespace: Map<string, string[]> }>();

/**
 * The names of the webhooks that would see the pod's eviction. `matchConditions` are not evaluated, and count as met.
 */
export function webhooksAskedAbout({ namespace }: Pod, cluster: Cluster): readonly string[] {
  const webhooks = known.get(cluster) ?? {
    all: cluster.facts.objects.flatMap(evictionWebhooksIn),
    byNamespace: new Map<string, string[]>(),
  };
  known.set(cluster, webhooks);
  return memoized(webhooks.byNamespace, namespace, () => {
    const found = cluster.get({ kind: 'Namespace', name: namespace });
    const labels = { 'kubernetes.io/metadata.name': namespace, ...found?.metadata.labels };
    // If the Namespace was not read, its labels are unknown, so every selector is assumed to match.
    const asked = webhooks.all.filter(({ namespaceSelector }) => !found || selects(namespaceSelector, labels));
    return [...new Set(asked.map(({ name }) => name))].sort();
  });
}

export function hasDrainCleaner(pod: Pod, cluster: Cluster): boolean {
  return webhooksAskedAbout(pod, cluster).includes(DRAIN_CLEANER);
}
