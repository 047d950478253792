/** Questions about workloads and owners that several behaviours ask of a view. */
import { carriesSelectorOf, hasClaimTemplate, readingsOf } from '../../model/claims.js';
import { NO_FIELDS, valueAt } from '../../model/json.js';
import type { ObjectRef } from '../../model/keys.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import { controllerOf, type KubeObject, type OwnerReference } from '../../model/objects.js';
import { readSelector, type LabelSelector } from '../../model/selector.js';
import { ABSENT, found, type ClusterReader, type Listing, type Lookup, type Query, type Unknown } from './view.js';

/**
 * Gets an object that ought to exist, such as an owner. A cache miss probably means that the cache lags, so the API
 * server is asked. An object from a file has no UID, and matches any `uid`.
 */
export function getExpected(view: ClusterReader, ref: ObjectRef, uid?: string): Lookup {
  const isIt = (lookup: Lookup): boolean =>
    lookup.state === 'found' && (uid === undefined || (lookup.object.metadata.uid ?? uid) === uid);
  const cached = view.get(ref);
  if (isIt(cached) || (cached.state === 'unknown' && cached.lasting)) return cached;
  const live = view.getLive(ref);
  return live.state === 'found' && !isIt(live) ? ABSENT : live;
}

/**
 * The selector of a workload's pods, if it has one. A custom kind with no pod template may use `spec.selector` for
 * anything, so there the scale subresource's selector comes first.
 */
export function selectorOf(workload: KubeObject, view: Pick<ClusterReader, 'kind'>): LabelSelector | undefined {
  const inSpec = readSelector(valueAt(workload, ['spec', 'selector']));
  const selectorPath = view.kind(kindOf(workload))?.definition?.scale?.selectorPath;
  if (selectorPath === undefined || (inSpec && valueAt(workload, ['spec', 'template']) !== undefined)) return inSpec;
  return readSelector(valueAt(workload, selectorPath)) ?? inSpec;
}

export function getOwner(view: ClusterReader, child: KubeObject, reference: OwnerReference): Lookup {
  const ref = { kind: kindOf(reference), namespace: child.metadata.namespace, name: reference.name };
  return getExpected(view, ref, reference.uid);
}

/** Asks the API server, not a cache, whether this very owner exists and is not being deleted. */
export function isOwnerAlive(view: ClusterReader, child: KubeObject, reference: OwnerReference): boolean | Unknown {
  const lookup = view.getLive({ kind: kindOf(reference), namespace: child.metadata.namespace, name: reference.name });
  if (lookup.state === 'unknown') return lookup;
  const owner = lookup.state === 'found' ? lookup.object.metadata : undefined;
  return owner?.uid === reference.uid && !owner.deletionTimestamp;
}

export interface ControllerChain {
  /** Nearest first. */
  readonly ancestors: readonly KubeObject[];
  /** The reference that could not be followed, if the chain did not end by itself. */
  readonly broken?: { readonly reference: OwnerReference; readonly lookup: Exclude<Lookup, { state: 'found' }> };
}

/** Real chains have three or four links; the bound is for cycles. */
const MAX_CHAIN_LENGTH = 10;

export function controllerChain(object: KubeObject, view: ClusterReader): ControllerChain {
  const ancestors: KubeObject[] = [];
  let reference = controllerOf(object);
  while (reference !== undefined && ancestors.length < MAX_CHAIN_LENGTH) {
    const lookup = getOwner(view, object, reference);
    if (lookup.state !== 'found') return { ancestors, broken: { reference, lookup } };
    ancestors.push(lookup.object);
    reference = controllerOf(lookup.object);
  }
  return { ancestors };
}

/**
 * The StatefulSets that use a claim. Claims seldom have an owner reference, so this goes by the claim's name, which can
 * fit several: `data-web-db-0` may belong to `web-db` or to `db`. Kubernetes copies a StatefulSet's selector labels to
 * its claims, so those decide, and several are returned only if the labels do not tell them apart.
 *
 * A StatefulSet's first claim can arrive before the StatefulSet is in the cache. With `isNew`, the API server is asked.
 */
export function statefulSetsOf(claim: KubeObject, view: ClusterReader, isNew = false): Listing {
  const { name = '', namespace } = claim.metadata;
  const search = (read: (ref: ObjectRef) => Lookup): { sets: KubeObject[]; unread?: Unknown | undefined } => {
    const lookups = readingsOf(name).map(({ templateName, setName }) => {
      const lookup = read({ kind: 'StatefulSet', namespace, name: setName });
      return lookup.state === 'found' && !hasClaimTemplate(lookup.object, templateName) ? ABSENT : lookup;
    });
    const sets = lookups.flatMap((lookup) => (lookup.state === 'found' ? [lookup.object] : []));
    return { sets, unread: lookups.find((lookup) => lookup.state === 'unknown') };
  };
  const isMaker = (set: KubeObject): boolean => carriesSelectorOf(claim, set);
  const cached = search((ref) => view.get(ref));
  const { sets, unread } = isNew && !cached.sets.some(isMaker) ? search((ref) => view.getLive(ref)) : cached;
  const makers = sets.filter(isMaker);
  if (makers.length > 0) return { state: 'found', objects: makers };
  return unread ?? { state: 'found', objects: sets };
}

/** The one StatefulSet whose claim this is. It is absent for a claim that several share. */
export function statefulSetOf(claim: KubeObject, view: ClusterReader): Lookup {
  const sets = statefulSetsOf(claim, view);
  if (sets.state === 'unknown') return sets;
  return sets.objects.length === 1 ? found(sets.objects[0]) : ABSENT;
}

/** Runs the query for each of the kinds. If one kind cannot be listed, the whole answer is unknown. */
export function findAll(view: ClusterReader, kinds: readonly KindId[], query: Omit<Query, 'kind'>): Listing {
  const listings = kinds.map((kind) => view.find({ ...NO_FIELDS, ...query, kind }));
  const objects = listings.flatMap((listing) => (listing.state === 'found' ? listing.objects : []));
  return listings.find(({ state }) => state === 'unknown') ?? { state: 'found', objects };
}

/**
 * The admission plugin OwnerReferencesPermissionEnforcement lets an UPDATE change owner references only if the
 * requester may delete the object. It counts our patch as part of the request.
 */
export function mayChangeOwners(view: ClusterReader, child: KubeObject): boolean {
  const { namespace, name } = child.metadata;
  const resource = view.kind(kindOf(child));
  return resource !== undefined && view.permits({ verb: 'delete', resource, namespace, name });
}
