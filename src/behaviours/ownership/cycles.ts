import type { ClusterView } from '../../engine/contract/behaviour.js';
import { conflict, unknownReason, type Reason } from '../../engine/contract/findings.js';
import { nameOf, type ObjectRef } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { namedOwnerOf } from './owner-annotation.js';

/** Each generation costs a round of live reads. Real chains have two or three. */
const MAX_GENERATIONS = 8;
const MAX_ANCESTORS = 100;

/**
 * Why `parent` may not own `child`: it is the child, or descends from it. A `chaperone.dev/owner` annotation that has
 * not become a reference yet counts too.
 */
export function cycleBetween(child: KubeObject, parent: KubeObject, view: ClusterView): Reason | undefined {
  const childName = nameOf(child);
  if (nameOf(parent) === childName) return conflict('SelfOwnership', 'an object cannot own itself');

  const seen = new Set([nameOf(parent)]);
  let generation = [parent];
  for (let depth = 0; generation.length > 0; depth++) {
    if (depth === MAX_GENERATIONS || seen.size > MAX_ANCESTORS) {
      return conflict('OwnershipCycle', `${nameOf(parent)} has too many ancestors to rule out a cycle`);
    }
    const next: KubeObject[] = [];
    for (const ref of generation.flatMap((object) => ownersOf(object, view))) {
      const name = `${ref.kind}/${ref.name}`;
      const message = `${nameOf(parent)} is itself owned by ${childName}, which would make a cycle`;
      if (name === childName) return conflict('OwnershipCycle', message);
      if (seen.has(name)) continue;
      seen.add(name);
      const lookup = view.getLive(ref);
      if (lookup.state === 'found') next.push(lookup.object);
      else if (lookup.state === 'unknown' && !lookup.lasting) return unknownReason(lookup.why);
    }
    generation = next;
  }
  return undefined;
}

function ownersOf(object: KubeObject, view: ClusterView): ObjectRef[] {
  const { namespace, ownerReferences = [] } = object.metadata;
  const named = namedOwnerOf(object, view)?.owner;
  return [
    ...ownerReferences.map((reference) => ({ kind: kindOf(reference), namespace, name: reference.name })),
    ...(named ? [named] : []),
  ];
}
