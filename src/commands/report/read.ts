/** Reads the kinds that the requirements concern, with the user's own rights. No object is held whole. */
import { judgesAnnotation, kindsToRead, requiredKinds } from '../../analysis/report/requirements.js';
import type { Extent } from '../../analysis/report/stored-view.js';
import type { PolicySet } from '../../engine/policies/policy-set.js';
import { needsOnlyMetadata } from '../../engine/policies/registry.js';
import { InputError } from '../../model/errors.js';
import { kindId, resourceOf, type KindId, type KindInfo } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { builtInCatalog, loadCatalog } from '../../views/catalog.js';
import type { Session } from '../session.js';
import { Trimmer } from './trim.js';

export interface ReadOptions {
  readonly policies: PolicySet;
  /** The resources that Chaperone manages. */
  readonly managed: ReadonlySet<string>;
  readonly namespace?: string | undefined;
  /**
   * Set if the objects are for a program, which may try other policies on them later. Pods and their workloads are then
   * always read, with all their annotations. The function adds to a trimmed object whatever else the program needs.
   */
  readonly forLater?: (trimmed: KubeObject, whole: KubeObject) => KubeObject;
  /** Kinds whose bodies `forLater` reads. */
  readonly needsBody?: (kind: KindId) => boolean;
}

export async function readObjects(
  { client, reader }: Pick<Session, 'client' | 'reader'>,
  { policies, managed, namespace, forLater, needsBody }: ReadOptions,
): Promise<{ lists: Map<KindId, KubeObject[]>; extent: Extent }> {
  const catalog = await loadCatalog(client, managed, builtInCatalog(managed));
  const infos = [...catalog.values()].filter((info) => info.managed);
  const judged = [...requiredKinds(policies, namespace), ...(forLater ? ['Pod'] : [])];
  const trimmer = new Trimmer(forLater ? undefined : judgesAnnotation(policies));

  async function list(kind: KindId, resource: KindInfo): Promise<KubeObject[] | undefined> {
    const keep = (object: KubeObject): KubeObject => {
      const trimmed = trimmer.trim(object, resource);
      return forLater?.(trimmed, object) ?? trimmed;
    };
    const metadataOnly = kind !== 'Pod' && needsOnlyMetadata(policies.behaviours, kind) && !needsBody?.(kind);
    if (kind !== 'Namespace' || namespace === undefined)
      return reader.collect({ resource, namespace: resource.namespaced ? namespace : undefined }, keep, {
        metadataOnly,
      });
    // A namespace's admin may get their own Namespace, and may not list any.
    const lookup = await reader.get({ resource: resourceOf(kind), name: namespace }, { metadataOnly });
    if (lookup.state === 'absent') throw new InputError(`the namespace ${namespace} does not exist`);
    return lookup.state === 'found' ? [keep(lookup.object)] : undefined;
  }

  const managedKinds = infos.map(({ group, kind }) => kindId(group, kind));
  // A report on one namespace leaves out cluster-scoped kinds, except for that Namespace itself, which must exist.
  const inScope = judged.filter((kind) => namespace === undefined || catalog.get(kind)?.namespaced);
  const lists = new Map<KindId, KubeObject[]>();
  for (const kind of kindsToRead([...inScope, 'Namespace'], policies, managedKinds)) {
    const resource = catalog.get(kind);
    const objects = resource && (await list(kind, resource));
    if (objects !== undefined) lists.set(kind, objects);
  }
  return { lists, extent: { managed: infos, listed: [...lists.keys()], unread: [...reader.unread.keys()] } };
}
