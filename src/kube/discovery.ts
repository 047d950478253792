import type { V1APIGroup, V1APIResourceList } from '@kubernetes/client-node';
import type { ApiResource } from '../model/objects.js';
import type { CallOptions, KubeClient } from './client.js';
import { groupVersionPath } from './target.js';

export interface DiscoveredResource extends ApiResource {
  readonly singular: string;
  readonly shortNames: readonly string[];
  /** Such as `status` and `scale`. */
  readonly subresources: readonly string[];
  readonly verbs: readonly string[];
}

export interface DiscoveryOptions {
  /** Called for each group that could not be read. Its kinds may exist although the result lacks them. */
  readonly onUnavailable?: (group: string) => void;
}

interface AggregatedResource {
  readonly resource: string;
  readonly responseKind?: { readonly kind?: string };
  readonly scope: string;
  readonly singularResource?: string;
  readonly shortNames?: string[];
  readonly verbs?: string[];
  readonly subresources?: { readonly subresource: string }[];
}

interface AggregatedGroup {
  readonly metadata?: { readonly name?: string };
  readonly versions?: { version: string; freshness?: string; resources?: AggregatedResource[] }[];
}

/** The answer to `/api` or `/apis`: `items` if aggregated, else `versions` or `groups`. */
interface Root {
  readonly items?: AggregatedGroup[];
  readonly versions?: string[];
  readonly groups?: V1APIGroup[];
}

const ACCEPT = [
  'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList',
  'application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList',
  'application/json',
].join(',');

/** A dead extension server can hang rather than fail, and must not hold up the rest for long. */
const GROUP_TIMEOUT_MS = 5000;

/** Every resource once, at the most preferred version that serves it, the core group first. */
export async function discover(client: KubeClient, options: DiscoveryOptions = {}): Promise<DiscoveredResource[]> {
  const roots = await Promise.all(
    ['/api', '/apis'].map(async (path) => {
      const root = await client.request<Root>('GET', path, { accept: ACCEPT });
      return root.items?.flatMap((group) => fromAggregated(group, options)) ?? fromLegacy(client, root, options);
    }),
  );
  const preferred = new Map<string, DiscoveredResource>();
  for (const resource of roots.flat()) {
    const key = `${resource.group}/${resource.plural}`;
    if (!preferred.has(key)) preferred.set(key, resource);
  }
  return [...preferred.values()];
}

function fromAggregated({ metadata, versions = [] }: AggregatedGroup, options: DiscoveryOptions): DiscoveredResource[] {
  const group = metadata?.name ?? '';
  if (versions.some(({ freshness }) => freshness === 'Stale')) options.onUnavailable?.(group);
  return versions.flatMap(({ version, resources }) =>
    (resources ?? []).flatMap((entry) => {
      const kind = entry.responseKind?.kind;
      // An entry with no kind exists only to hold subresources.
      if (!kind) return [];
      return {
        group,
        version,
        kind,
        plural: entry.resource,
        namespaced: entry.scope === 'Namespaced',
        singular: entry.singularResource || kind.toLowerCase(),
        shortNames: entry.shortNames ?? [],
        subresources: (entry.subresources ?? []).map(({ subresource }) => subresource),
        verbs: entry.verbs ?? [],
      };
    }),
  );
}

async function fromLegacy(client: KubeClient, root: Root, options: DiscoveryOptions): Promise<DiscoveredResource[]> {
  const reads = (root.versions ?? []).map((version) => readGroupVersion(client, '', version, {}));
  for (const { name, versions, preferredVersion } of root.groups ?? []) {
    const ordered = preferredVersion === undefined ? versions : [preferredVersion, ...versions];
    for (const version of new Set(ordered.map((entry) => entry.version))) {
      const read = readGroupVersion(client, name, version, { timeoutMs: GROUP_TIMEOUT_MS });
      reads.push(
        read.catch(() => {
          options.onUnavailable?.(name);
          return [];
        }),
      );
    }
  }
  return (await Promise.all(reads)).flat();
}

async function readGroupVersion(
  client: KubeClient,
  group: string,
  version: string,
  options: CallOptions,
): Promise<DiscoveredResource[]> {
  const list = await client.request<Partial<V1APIResourceList>>('GET', groupVersionPath(group, version), options);
  const entries = list.resources ?? [];
  return entries
    .filter(({ name }) => !name.includes('/'))
    .map((entry) => ({
      group,
      version,
      kind: entry.kind,
      plural: entry.name,
      namespaced: entry.namespaced,
      singular: entry.singularName || entry.kind.toLowerCase(),
      shortNames: entry.shortNames ?? [],
      subresources: entries
        .filter(({ name }) => name.startsWith(`${entry.name}/`))
        .map(({ name }) => name.slice(entry.name.length + 1)),
      verbs: entry.verbs ?? [],
    }));
}
