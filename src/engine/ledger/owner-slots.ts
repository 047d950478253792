/** The slots that are owner references. The key is the owner's UID, and the value is the rest of the reference. */
import { nameOf } from '../../model/keys.js';
import { withOwnerReferences, type OwnerReference } from '../../model/objects.js';
import type { Edit, Slot, SlotKind, Write } from './slot-kind.js';

export const ownerSlots: SlotKind = {
  isReference: true,
  read({ metadata }, { key }) {
    const reference = metadata.ownerReferences?.find(({ uid }) => uid === key);
    return reference && encodeReference(reference);
  },
  write: (object, writes) =>
    withOwnerReferences(object, writes.reduce(withReference, object.metadata.ownerReferences ?? [])),
  validate: ({ key, set, was, path, made }) =>
    [was, path, made].every((field) => field === undefined) &&
    /^[\w-]{1,128}$/.test(key) &&
    /^[^\s}]+ [^\s}]+ [^\s}]+(?: controller(?: blocking)?)?$/.test(set),
  describe: (_slot, value) => (value === undefined ? 'owner reference' : `owner reference to ${ownerNameIn(value)}`),
  parentPath: () => ['metadata', 'ownerReferences'],
  fieldName: ({ key }) => `k:${JSON.stringify({ uid: key })}`,
};

function withReference(references: readonly OwnerReference[], [{ key }, value]: Write): readonly OwnerReference[] {
  if (value === undefined) return references.filter(({ uid }) => uid !== key);
  const index = references.findIndex(({ uid }) => uid === key);
  return references.toSpliced(index < 0 ? references.length : index, 1, decodeReference(key, value));
}

export function isOwnerEdit({ at }: Slot): boolean {
  return at === 'owner';
}

export function referenceIn({ key, set }: Edit): OwnerReference {
  return decodeReference(key, set);
}

/** The owner's `Kind/name`. */
export function ownerNameIn(value: string): string {
  return nameOf(decodeReference('', value));
}

/** A reference without its UID, as the ledger holds it: `apps/v1 Deployment web controller blocking`. */
export function encodeReference({ apiVersion, kind, name, controller, blockOwnerDeletion }: OwnerReference): string {
  return `${apiVersion} ${kind} ${name}${controller ? ' controller' : ''}${blockOwnerDeletion ? ' blocking' : ''}`;
}

export function decodeReference(uid: string, value: string): OwnerReference {
  const [apiVersion = '', kind = '', name = '', ...flags] = value.split(' ');
  const reference = { apiVersion, kind, name, uid };
  const blockOwnerDeletion = flags.includes('blocking');
  return flags.includes('controller') ? { ...reference, controller: true, blockOwnerDeletion } : reference;
}
