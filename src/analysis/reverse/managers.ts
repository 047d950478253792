import { ledgerText } from '../../engine/ledger/ledger.js';
import { releaseFields } from '../../engine/ledger/managed-fields.js';
import { FIELD_MANAGER } from '../../model/names.js';
import { withMetadata, type KubeObject } from '../../model/objects.js';

const OURS: readonly unknown[] = [FIELD_MANAGER, `${FIELD_MANAGER}-placeholder`];

/** Removes Chaperone's field managers. The placeholder manager stays only while the object has a ledger. */
export function withoutOurManagers(object: KubeObject): KubeObject {
  if (ledgerText(object) !== undefined) return releaseFields(object, []);
  const { managedFields = [] } = object.metadata;
  const theirs = managedFields.filter(({ manager }) => !OURS.includes(manager));
  if (theirs.length === managedFields.length) return object;
  // The API server ignores an empty list. One empty entry is its way to clear the field.
  return withMetadata(object, 'managedFields', theirs.length > 0 ? theirs : [{}]);
}
