/** A manifest whose object is stored already will be an UPDATE, and only an update can change an immutable key. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Policy } from '../../engine/contract/policy.js';
import { appliedIn } from '../../engine/ledger/declared.js';
import type { Slot, Write } from '../../engine/ledger/slot-kind.js';
import { readSlot, slotKind, writeSlots } from '../../engine/ledger/slot.js';
import { reviewWrite } from '../../engine/planning/review.js';
import { planWrite } from '../../engine/updates/plan-write.js';
import { formatFault } from '../../model/faults.js';
import { valueAt, withValueAt } from '../../model/json.js';
import { keyOfObject } from '../../model/keys.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { isStringMap } from '../../model/selector.js';
import { templateLabelsPath } from '../../model/workloads.js';
import { CREATE } from '../simulate/simulation.js';
import type { Manifest } from '../simulate/world.js';
import { IMMUTABLE, type Finding } from './finding.js';
import { keyOfRefusal } from './keys.js';

function hasImmutableKey(policy: KubeObject): boolean {
  return ['labels', 'annotations'].some((field) => {
    const keys = valueAt(policy, ['spec', 'require', field]);
    return Array.isArray(keys) && keys.some((key) => valueAt(key, ['immutable']) === true);
  });
}

/** The kinds whose stored objects matter. No others are read, so a check needs no right to them. */
export function kindsWithImmutableKeys(policies: readonly Policy[]): Set<KindId> {
  return new Set(
    policies
      .filter(({ object }) => hasImmutableKey(object))
      .flatMap(({ reach }) => [...reach.kinds, ...(reach.reportsOn ?? [])]),
  );
}

/**
 * Sets the policy to Enforce and Deny. `check` reports a changed immutable key under any mode and action, but
 * `reviewWrite` returns it as a fault only under those.
 */
export function asDenying(policy: KubeObject): KubeObject {
  if (!hasImmutableKey(policy)) return policy;
  return withValueAt(withValueAt(policy, ['spec', 'mode'], 'Enforce'), ['spec', 'require', 'action'], 'Deny');
}

/** The object as `kubectl apply` would leave it: the manifest, plus the stored keys that no earlier manifest set. */
export function asApplied(manifest: KubeObject, stored: KubeObject): KubeObject {
  const wasApplied = appliedIn(stored);
  const path = templateLabelsPath(kindOf(stored));
  const places: Omit<Slot, 'key'>[] = [{ at: 'label' }, { at: 'annotation' }];
  if (path !== undefined) places.push({ at: 'template', path });
  const kept = places.flatMap((place) => {
    const anySlot = { ...place, key: '' };
    const map = valueAt(stored, slotKind(anySlot).parentPath(anySlot));
    return Object.entries(isStringMap(map) ? map : {})
      .map(([key, value]): Write => [{ ...place, key }, value])
      .filter(([slot]) => readSlot(manifest, slot) === undefined && !wasApplied(slot));
  });
  const { uid, ownerReferences = stored.metadata.ownerReferences } = { ...manifest.metadata, uid: stored.metadata.uid };
  return writeSlots({ ...manifest, metadata: { ...manifest.metadata, uid, ownerReferences } }, kept);
}

/** The policies of `view` must have passed through `asDenying`. */
export function updateFindings({ object, locate }: Manifest, stored: KubeObject, view: ClusterView): Finding[] {
  const request = { ...CREATE, oldObject: stored };
  const admitted = planWrite(asApplied(object, stored), request, view).object;
  return reviewWrite(admitted, request, view)
    .faults.filter(({ reason }) => reason === IMMUTABLE)
    .map((fault) => ({
      object: keyOfObject(stored),
      by: fault.by ?? 'chaperone',
      severity: 'error',
      reason: IMMUTABLE,
      ...keyOfRefusal(fault),
      message: formatFault(fault),
      source: locate(fault.path),
    }));
}
