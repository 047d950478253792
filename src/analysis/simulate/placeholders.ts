/**
 * A plan needs fields that the API server sets on creation, such as the UID. This file adds placeholders for them, and
 * removes the placeholders before anything is printed.
 */
import { createHash } from 'node:crypto';
import { readLedger, withLedger } from '../../engine/ledger/ledger.js';
import { slotKind } from '../../engine/ledger/slot.js';
import { isEmpty, own, valueAt, withKey } from '../../model/json.js';
import { keyOfObject } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { withMetadata, withOwnerReferences, type KubeObject } from '../../model/objects.js';
import { POD_TEMPLATE_LABELS } from '../../model/workloads.js';

const UID_PREFIX = 'preview-';
export const NAME_LABEL = 'kubernetes.io/metadata.name';

/**
 * Returns the object as the API server would create it, with the same placeholders on every run. `serial` tells apart
 * objects that share a `generateName`.
 */
export function asCreated(object: KubeObject, serial = 0): KubeObject {
  const { name, generateName = '', labels } = object.metadata;
  let result = withMetadata(object, 'name', name ?? `${generateName}preview${serial}`);
  const kind = kindOf(object);
  if (kind === 'Namespace') result = withMetadata(result, 'labels', { ...labels, [NAME_LABEL]: result.metadata.name });
  if ((kind === 'Job' || kind === 'ReplicationController') && isEmpty(labels)) {
    result = withMetadata(result, 'labels', valueAt(object, POD_TEMPLATE_LABELS.split('.')));
  }
  const uid = UID_PREFIX + createHash('sha256').update(keyOfObject(result)).digest('hex').slice(0, 24);
  return withMetadata(result, 'uid', object.metadata.uid ?? uid);
}

/**
 * Returns the object with its placeholders removed. Someone may apply the output, and the garbage collector deletes an
 * object whose owner's UID is wrong. So a placeholder owner UID is left empty, which the API server refuses.
 * `written` is the object as its file has it.
 */
export function withoutPlaceholders(object: KubeObject, written?: KubeObject): KubeObject {
  let result = object;
  const references = object.metadata.ownerReferences ?? [];
  if (references.some(({ uid }) => isPlaceholder(uid))) {
    const blanked = references.map((reference) =>
      isPlaceholder(reference.uid) ? { ...reference, uid: '' } : reference,
    );
    result = withOwnerReferences(result, blanked);
    const { edits, companion } = readLedger(object);
    const real = edits.filter((edit) => !(slotKind(edit).isReference && isPlaceholder(edit.key)));
    if (real.length < edits.length) result = withLedger(result, real, companion);
  }
  if (written === undefined) return result;
  const { name, uid, labels } = written.metadata;
  if (kindOf(written) === 'Namespace' && own(labels, NAME_LABEL) === undefined) {
    const rest = withKey(result.metadata.labels, NAME_LABEL, undefined);
    result = withMetadata(result, 'labels', isEmpty(rest) ? undefined : rest);
  }
  return withMetadata(withMetadata(result, 'uid', uid), 'name', name);
}

function isPlaceholder(uid: string): boolean {
  return uid.startsWith(UID_PREFIX);
}
