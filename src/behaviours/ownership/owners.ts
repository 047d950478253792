import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Unknown } from '../../engine/contract/view.js';
import { decodeReference } from '../../engine/ledger/owner-slots.js';
import type { Edit, Slot } from '../../engine/ledger/slot-kind.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject, OwnerReference } from '../../model/objects.js';

/** Asks the API server, not a cache, whether this very owner exists and is not being deleted. */
export function isOwnerAlive(view: ClusterView, child: KubeObject, reference: OwnerReference): boolean | Unknown {
  const lookup = view.getLive({ kind: kindOf(reference), namespace: child.metadata.namespace, name: reference.name });
  if (lookup.state === 'unknown') return lookup;
  const owner = lookup.state === 'found' ? lookup.object.metadata : undefined;
  return owner?.uid === reference.uid && !owner.deletionTimestamp;
}

export function isOwnerEdit({ at }: Slot): boolean {
  return at === 'owner';
}

export function referenceIn({ key, set }: Edit): OwnerReference {
  return decodeReference(key, set);
}
