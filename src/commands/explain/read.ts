/** Reads the object that a user names, and the policies that may concern it. */
import { BEHAVIOURS } from '../../behaviours/index.js';
import { needsOnlyMetadata, policyKindsOf } from '../../engine/policies/registry.js';
import type { KubeClient } from '../../kube/client.js';
import type { Target } from '../../kube/target.js';
import { kindId, resourceName } from '../../model/kinds.js';
import { GROUP } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import { warn } from '../../terminal/output.js';
import { builtInCatalog, loadCatalog } from '../../views/catalog.js';
import { RemoteView } from '../../views/remote-view.js';
import { installedSettings, listPolicies, policySetOf, type InstallFlags, type Session } from '../session.js';
import { resolveType } from './resource-names.js';

export async function targetNamed(client: KubeClient, type: string, name: string, namespace: string): Promise<Target> {
  const { resource, rivals } = await resolveType(client, type);
  if (rivals.length > 0)
    warn(`${quote(type)} is taken as ${resourceName(resource)}, not ${rivals.map(resourceName).join(' or ')}`);
  return { resource, name, namespace: resource.namespaced ? namespace : undefined };
}

export async function readObject(client: KubeClient, target: Target): Promise<KubeObject> {
  const { resource, namespace, name } = target;
  const kind = kindId(resource.group, resource.kind);
  const object = await client.get(target, { metadataOnly: needsOnlyMetadata(BEHAVIOURS, kind) });
  if (object === undefined)
    throw new Error(`${kind}/${name} not found${namespace ? ` in namespace ${namespace}` : ''}`);
  return object;
}

/** Reads the settings and the policies once. Each call of the result gives a view that has read no object yet. */
export async function viewsFor(
  { client, reader }: Session,
  target: Target,
  flags: InstallFlags,
): Promise<() => RemoteView> {
  const { resource, namespace } = target;
  // A namespaced policy never reaches a cluster-scoped object.
  const kinds = policyKindsOf(BEHAVIOURS).filter(({ namespaced }) => resource.namespaced || !namespaced);
  const [installed, stored] = await Promise.all([
    installedSettings(client, flags),
    listPolicies(reader, namespace, kinds),
  ]);

  const { settings, wasRead } = installed;
  const managed = new Set(installed.managed);
  // Without the Deployment we cannot tell whether this kind is managed, so assume that it is, unless a flag says
  // otherwise.
  const isExcluded = flags.excludeResource?.includes(resourceName(resource));
  if (!wasRead && !isExcluded && resource.group !== GROUP) managed.add(resourceName(resource));
  const catalog = await loadCatalog(client, managed, builtInCatalog(managed));
  const policies = policySetOf(stored, settings);
  return () => new RemoteView({ reader, catalog, settings, policies });
}
