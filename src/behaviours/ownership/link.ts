/** Making one owner reference. A wrong one gets the child deleted, so none is ever made from a cache. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { blocked, note, unknownReason, type Reason } from '../../engine/contract/findings.js';
import type { Subject } from '../../engine/contract/subject.js';
import type { Lookup } from '../../engine/contract/view.js';
import { isOwnerEdit, referenceIn } from '../../engine/ledger/owner-slots.js';
import { own } from '../../model/json.js';
import type { ObjectRef } from '../../model/keys.js';
import { builtInResource, kindOf } from '../../model/kinds.js';
import type { KubeObject, OwnerReference } from '../../model/objects.js';
import { inFull } from '../../model/omitted.js';
import { cycleBetween } from './cycles.js';

export interface LinkRequest {
  readonly parent: ObjectRef;
  readonly controller: boolean;
  readonly blockOwnerDeletion: boolean;
}

export type Link =
  | { readonly reference: OwnerReference; readonly reason?: undefined }
  | { readonly reference?: undefined; readonly reason: Reason };

function ourReferences({ edits }: Subject): OwnerReference[] {
  return edits.filter(isOwnerEdit).map(referenceIn);
}

export function refersTo(reference: OwnerReference, { kind, name }: ObjectRef): boolean {
  return reference.name === name && kindOf(reference) === kind;
}

export function link(request: LinkRequest, child: Subject, view: ClusterView): Link {
  const cached = view.get(request.parent);
  const standing = child.creating ? undefined : standingReference(request, child, cached);
  if (standing !== undefined) return { reference: standing };

  const parentName = `${request.parent.kind}/${request.parent.name}`;
  const lookup = cached.state === 'absent' && child.request === undefined ? cached : view.getLive(request.parent);
  if (lookup.state === 'unknown')
    return { reason: lookup.lasting ? blocked('OwnerUnreadable', lookup.why) : unknownReason(lookup.why) };
  if (lookup.state === 'absent') {
    return { reason: blocked('OwnerNotFound', `owner ${parentName} does not exist; it is linked when it appears`) };
  }
  const parent = lookup.object;
  if (parent.metadata.deletionTimestamp)
    return { reason: note('OwnerDeleting', `owner ${parentName} is being deleted`) };
  if (!parent.metadata.uid) return { reason: blocked('OwnerNotStored', `owner ${parentName} has no UID yet`) };
  const cycle = cycleBetween(child.written, parent, view);
  return cycle === undefined ? { reference: referenceTo(parent, request, child, view) } : { reason: cycle };
}

/** A reference of ours that is already as asked needs no live read, since nothing is written. */
function standingReference(request: LinkRequest, child: Subject, cached: Lookup): OwnerReference | undefined {
  return ourReferences(child).find(
    (reference) =>
      refersTo(reference, request.parent) &&
      (reference.controller ?? false) === request.controller &&
      (reference.blockOwnerDeletion ?? false) === request.blockOwnerDeletion &&
      // The garbage collector cannot follow a reference in a version that is no longer served.
      (cached.state !== 'found' ||
        (cached.object.metadata.uid === reference.uid && cached.object.apiVersion === reference.apiVersion)),
  );
}

function referenceTo(parent: KubeObject, request: LinkRequest, child: Subject, view: ClusterView): OwnerReference {
  const { name = '', uid = '' } = parent.metadata;
  const reference = { apiVersion: parent.apiVersion, kind: parent.kind, name, uid };
  if (!request.controller) return reference;
  const blockOwnerDeletion = request.blockOwnerDeletion && (child.request === undefined || mayBlock(parent, view));
  return { ...reference, controller: true, blockOwnerDeletion };
}

/**
 * `blockOwnerDeletion` requires the right to update the parent's finalizers. If the requester lacks it, the reconciler
 * sets the field later. For up to 30 s the API server may not know a new custom kind, and then demands that right on
 * all resources, so that is what is checked for a custom parent.
 */
function mayBlock(parent: KubeObject, view: ClusterView): boolean {
  const { namespace, name } = parent.metadata;
  const resource = builtInResource(kindOf(parent));
  const target = resource ? { resource, name } : { resource: { group: '*', plural: '*' } };
  return view.permits({ verb: 'update', subresource: 'finalizers', namespace, ...target });
}

export function argoWarning({ metadata }: KubeObject): Reason | undefined {
  const tracked =
    inFull(own(metadata.annotations, 'argocd.argoproj.io/tracking-id')) ??
    own(metadata.labels, 'argocd.argoproj.io/instance');
  if (tracked === undefined) return undefined;
  const message = 'Argo CD tracks this object, and stops pruning it once it has an owner';
  return { severity: 'warning', reason: 'TrackedByArgoCD', message };
}
