import type { CarryOverRules } from '../../../engine/contract/behaviour.js';
import { readSlot, writeSlot } from '../../../engine/ledger/slot.js';
import { kindOf, resourceOf } from '../../../model/kinds.js';
import { isReleasedPod, NOTE_SLOT } from './marks.js';

/**
 * Puts a surge's note back when an update drops it, in two cases. If the writer may not evict the pod, the API server
 * would refuse the change, and the whole update with it. If the pod is released, only the note names its ReplicaSet.
 */
export const KEEP_NOTE: CarryOverRules = {
  before(update, view) {
    const { object, oldObject } = update;
    const stored = readSlot(oldObject, NOTE_SLOT);
    if (stored === undefined || readSlot(object, NOTE_SLOT) !== undefined || kindOf(object) !== 'Pod') return update;
    const { namespace, name } = object.metadata;
    const resource = resourceOf('Pod');
    const mayEvict = view.permits({ verb: 'create', resource, subresource: 'eviction', namespace, name });
    return mayEvict && !isReleasedPod(object) ? update : { ...update, object: writeSlot(object, NOTE_SLOT, stored) };
  },
};
