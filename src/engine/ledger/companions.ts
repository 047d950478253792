/** Companions are objects that we create for other objects. A mark in the ledger makes one ours, not a label. */
import { createHash } from 'node:crypto';
import { splitKind } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { MAX_NAME_LENGTH } from '../../model/syntax.js';
import { readLedger, type CompanionMark } from './ledger.js';

const NAME_SUFFIX = '-chaperone';
const HASH_LENGTH = 10;

/**
 * The name for the companion of `Kind/name`. Charts name their own objects after the workload, so ours has a suffix.
 */
export function companionName(of: string): string {
  const { name, suffix } = partsOf(of);
  return name.length + suffix.length <= MAX_NAME_LENGTH ? name + suffix : hashedName(of, name);
}

/** The usual name omits the API group, so two objects can need the same one. The second companion gets this name. */
export function distinctCompanionName(of: string): string {
  return hashedName(of, of);
}

function partsOf(of: string): { name: string; suffix: string } {
  const [kind = '', name = ''] = of.split('/');
  return { name, suffix: `-${splitKind(kind).kind.toLowerCase()}${NAME_SUFFIX}` };
}

function hashedName(of: string, identity: string): string {
  const { name, suffix } = partsOf(of);
  const hash = createHash('sha256').update(identity).digest('hex').slice(0, HASH_LENGTH);
  const stem = name.slice(0, MAX_NAME_LENGTH - suffix.length - HASH_LENGTH - 1).replace(/[.-]+$/, '');
  return `${stem}-${hash}${suffix}`;
}

const marks = new WeakMap<KubeObject, CompanionMark | undefined>();

/** The mark on an object whose kind is known to be a companion's. For any other object, use `companionOf`. */
export function companionMarkOf(object: KubeObject): CompanionMark | undefined {
  if (!object.metadata.name?.endsWith(NAME_SUFFIX)) return undefined;
  if (!marks.has(object)) {
    const mark = readLedger(object).companion;
    // Anyone who can patch an object can forge a mark, but cannot rename the object. So the name must fit the mark.
    const isGenuine =
      mark !== undefined &&
      mark.name === object.metadata.name &&
      (mark.name === companionName(mark.of) || mark.name === distinctCompanionName(mark.of));
    marks.set(object, isGenuine ? mark : undefined);
  }
  return marks.get(object);
}
