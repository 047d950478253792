/** Which kinds the cluster serves, and which of them Chaperone manages. */
import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import type { KubeClient } from '../kube/client.js';
import { discover } from '../kube/discovery.js';
import { isForbidden } from '../kube/errors.js';
import { kindDefinedBy } from '../model/custom-kinds.js';
import { InputError } from '../model/errors.js';
import {
  BUILT_IN_RESOURCES,
  DEFAULT_KINDS,
  EXCLUDABLE_KINDS,
  kindId,
  resourceName,
  resourceOf,
  type KindId,
  type KindInfo,
} from '../model/kinds.js';
import { GROUP } from '../model/names.js';
import { typed, type ApiResource, type KubeObject } from '../model/objects.js';
import { isDnsSubdomain, quote } from '../model/syntax.js';

export type Catalog = ReadonlyMap<KindId, KindInfo>;

export const CRDS = resourceOf('CustomResourceDefinition');

/** The default resources and those of `--resource`, less those of `--exclude-resource`, each as `plural` or `plural.group`. */
export function managedResources(flags: readonly string[], excluded: readonly string[] = []): ReadonlySet<string> {
  const extra = flags.map((name) => {
    const builtIn = BUILT_IN_RESOURCES.find((resource) => name === resource.plural || name === resourceName(resource));
    if (builtIn !== undefined) return resourceName(builtIn);
    if (isDnsSubdomain(name) && name.split('.').length > 2 && name.slice(name.indexOf('.') + 1) !== GROUP) return name;
    throw new InputError(
      `--resource ${quote(name)} is not a resource that Chaperone can be given, such as secrets or widgets.example.com`,
    );
  });
  const managed = new Set([...namesOf(DEFAULT_KINDS), ...extra]);
  for (const name of excluded) {
    const fault = exclusionFault(name, extra);
    if (fault !== undefined) throw new InputError(`--exclude-resource ${quote(name)} ${fault}`);
    managed.delete(name);
  }
  return managed;
}

function namesOf(kinds: readonly KindId[]): string[] {
  return kinds.map((kind) => resourceName(resourceOf(kind)));
}

function exclusionFault(name: string, extra: readonly string[]): string | undefined {
  const excludable = namesOf(EXCLUDABLE_KINDS);
  if (excludable.includes(name)) return extra.includes(name) ? 'is also named by --resource' : undefined;
  const isDefault = DEFAULT_KINDS.map(resourceOf).some((each) => [each.plural, resourceName(each)].includes(name));
  const why = isDefault ? 'is a resource that Chaperone cannot do without' : 'is not a default resource';
  return `${why}; these can be excluded: ${excludable.join(', ')}`;
}

function infoOf({ group, version, kind, plural, namespaced }: ApiResource, managed: ReadonlySet<string>): KindInfo {
  return { group, version, kind, plural, namespaced, managed: managed.has(resourceName({ group, plural })) };
}

function catalogOf(kinds: readonly KindInfo[]): Catalog {
  return new Map(kinds.map((info) => [kindId(info.group, info.kind), info]));
}

export function builtInCatalog(managed: ReadonlySet<string>): Catalog {
  return catalogOf(BUILT_IN_RESOURCES.map((resource) => infoOf(resource, managed)));
}

/** An API group that does not answer keeps the kinds that it had in `previous`. */
export async function loadCatalog(
  client: KubeClient,
  managed: ReadonlySet<string>,
  previous: Catalog,
): Promise<Catalog> {
  const builtIn = [...builtInCatalog(managed).values()];
  const custom = [...managed].filter((name) => !builtIn.some((resource) => resourceName(resource) === name));
  const silentGroups = new Set<string>();
  const [served, defined] = await Promise.all([
    discover(client, { onUnavailable: (group) => silentGroups.add(group) }),
    Promise.all(custom.map((name) => definitionOf(client, name, previous))),
  ]);
  return catalogOf([
    ...served.map((resource) => infoOf(resource, managed)),
    ...[...previous.values()].filter(({ group }) => silentGroups.has(group)),
    ...defined.filter((info) => info !== undefined),
    ...builtIn,
  ]);
}

async function definitionOf(client: KubeClient, name: string, previous: Catalog): Promise<KindInfo | undefined> {
  try {
    const crd = await client.get({ resource: CRDS, name });
    return crd !== undefined && isEstablished(crd) ? kindDefinedBy(crd) : undefined;
  } catch (error) {
    if (!isForbidden(error)) throw error;
    return [...previous.values()].find((info) => resourceName(info) === name);
  }
}

function isEstablished(crd: KubeObject): boolean {
  const conditions = typed<V1CustomResourceDefinition>(crd).status?.conditions ?? [];
  return conditions.some((each) => each?.type === 'Established' && each.status === 'True');
}
