/** Questions about workloads and owners that several behaviours ask of a view. */
import { NO_FIELDS, valueAt } from '../../model/json.js';
import type { ObjectRef } from '../../model/keys.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import { controllerOf, type KubeObject, type OwnerReference } from '../../model/objects.js';
import { readSelector, type LabelSelector } from '../../model/selector.js';
import { ABSENT, type ClusterReader, type Listing, type Lookup, type Query } from './view.js';

/**
 * Gets an object that ought to exist, such as an owner. A miss more likely means that the cache lags, so the API server
 * is asked. An object from a file has no UID, and passes for any.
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
export function selectorOf(workload: KubeObject, view: ClusterReader): LabelSelector | undefined {
  const inSpec = readSelector(valueAt(workload, ['spec', 'selector']));
  const selectorPath = view.kind(kindOf(workload))?.definition?.scale?.selectorPath;
  if (selectorPath === undefined || (inSpec && valueAt(workload, ['spec', 'template']) !== undefined)) return inSpec;
  return readSelector(valueAt(workload, selectorPath)) ?? inSpec;
}

export function getOwner(view: ClusterReader, child: KubeObject, reference: OwnerReference): Lookup {
  const ref = { kind: kindOf(reference), namespace: child.metadata.namespace, name: reference.name };
  return getExpected(view, ref, reference.uid);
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

/** The answers among several kinds. If one kind cannot be listed, the whole answer is unknown. */
export function findAll(view: ClusterReader, kinds: readonly KindId[], query: Omit<Query, 'kind'>): Listing {
  const listings = kinds.map((kind) => view.find({ ...NO_FIELDS, ...query, kind }));
  const objects = listings.flatMap((listing) => (listing.state === 'found' ? listing.objects : []));
  return listings.find(({ state }) => state === 'unknown') ?? { state: 'found', objects };
}

/** OwnerReferencesPermissionEnforcement judges our patch as the requester's, and any change on UPDATE needs `delete`. */
export function mayChangeOwners(view: ClusterReader, child: KubeObject): boolean {
  const { namespace, name } = child.metadata;
  const resource = view.kind(kindOf(child));
  return resource !== undefined && view.permits({ verb: 'delete', resource, namespace, name });
}
