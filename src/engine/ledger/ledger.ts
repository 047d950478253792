/** The ledger annotation. It is stored user data, which later releases must read, and input that anyone can forge. */
import { isMap, own, parseJson } from '../../model/json.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import { LEDGER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import type { Edit, Slot } from './slot-kind.js';
import { bySlot, readSlot, sameSlot, SLOT_KINDS, slotFinder, slotId, slotKind, writeSlot, writeSlots } from './slot.js';

const LEDGER_VERSION = 1;
export const LEDGER_SLOT: Slot = { at: 'annotation', key: LEDGER_ANNOTATION };

/** Marks a whole object as made by us. It holds the object's own name, so that a renamed copy is the user's. */
export interface CompanionMark {
  readonly name: string;
  /** `Kind/name` of the object that it accompanies. */
  readonly of: string;
  readonly by: string;
}

export interface Ledger {
  /** Controllers copy annotations to their children, so a ledger that names another kind is `foreign`, and ignored. */
  readonly state: 'none' | 'read' | 'foreign' | 'unreadable';
  readonly edits: readonly Edit[];
  readonly companion?: CompanionMark;
  /** Why it is unreadable. */
  readonly fault?: string;
}

const NO_LEDGER: Ledger = { state: 'none', edits: [] };

export function ledgerText(object: KubeObject): string | undefined {
  return own(object.metadata.annotations, LEDGER_ANNOTATION);
}

/** Several steps of a plan read the same ledger in turn, so the last result is cached. */
let lastRead: { readonly text: string; readonly kind: KindId; readonly ledger: Ledger } | undefined;

export function readLedger(object: KubeObject): Ledger {
  const text = ledgerText(object);
  if (text === undefined) return NO_LEDGER;
  const kind = kindOf(object);
  if (lastRead?.text !== text || lastRead.kind !== kind) lastRead = { text, kind, ledger: parseLedger(text, kind) };
  return lastRead.ledger;
}

export function parseLedger(text: string, kind: KindId): Ledger {
  const stored = parseJson(text);
  if (stored === undefined) return unreadable('it is not JSON');
  if (!isMap(stored) || typeof stored.v !== 'number') return unreadable('it has no version');
  if (stored.v !== LEDGER_VERSION) return unreadable(`this release cannot read version ${stored.v}`);
  if (typeof stored.kind !== 'string' || !Array.isArray(stored.edits)) return unreadable('it has no kind or no edits');
  if (stored.kind !== kind) return { state: 'foreign', edits: [] };

  const edits: unknown[] = stored.edits;
  const { companion } = stored;
  if (!edits.every((edit) => isEdit(edit, kind))) return unreadable('an entry is malformed');
  if (new Set(edits.map(slotId)).size < edits.length) return unreadable('two entries are for one key');
  if (companion !== undefined && !isCompanionMark(companion)) return unreadable('its companion entry is malformed');
  // The chart's ValidatingAdmissionPolicy finds owner entries by their exact text. A ledger that is formatted
  // differently could get past it, and so must not be trusted.
  if (edits.some((edit) => slotKind(edit).isReference) && formatLedger(kind, edits, companion) !== text) {
    return unreadable('it has been reformatted');
  }
  return { state: 'read', edits, companion };
}

function unreadable(fault: string): Ledger {
  return { state: 'unreadable', edits: [], fault };
}

/** Undefined if there is nothing to record, so that the annotation is removed with its last entry. */
export function formatLedger(kind: KindId, edits: readonly Edit[], mark?: CompanionMark): string | undefined {
  if (edits.length === 0 && mark === undefined) return undefined;
  return JSON.stringify({
    v: LEDGER_VERSION,
    kind,
    companion: mark && { name: mark.name, of: mark.of, by: mark.by },
    edits: edits
      .toSorted(bySlot)
      .map(({ at, path, key, set, was, by, made }) => ({ at, path, key, set, was, by, made })),
  });
}

export function sameEdit(a: Edit, b: Edit): boolean {
  return sameSlot(a, b) && a.set === b.set && a.was === b.was && a.by === b.by;
}

/** Returns a test of whether an edit is one of these. */
export function amongEdits(edits: readonly Edit[]): (edit: Edit) => boolean {
  const find = slotFinder(edits);
  return (edit) => {
    const other = find(edit);
    return other !== undefined && sameEdit(other, edit);
  };
}

/** Whether the object still holds what we wrote. Once a user has changed it, the entry is void. */
export function isIntact(object: KubeObject, edit: Edit): boolean {
  return readSlot(object, edit) === edit.set;
}

export function withLedger(object: KubeObject, edits: readonly Edit[], mark?: CompanionMark): KubeObject {
  return writeSlot(object, LEDGER_SLOT, formatLedger(kindOf(object), edits, mark));
}

export function undoEdits(object: KubeObject, edits: readonly Edit[]): KubeObject {
  return writeSlots(
    object,
    edits.toSorted(bySlot).map((edit) => [edit, edit.was]),
  );
}

const MAX_BY_LENGTH = 400;

export function isEdit(value: unknown, kind: KindId): value is Edit {
  if (!isMap(value)) return false;
  const { at, key, set, was = '', by } = value;
  const isWellTyped = [at, key, set, was].every((field) => typeof field === 'string') && isSource(by);
  return isWellTyped && own(SLOT_KINDS, at as string)?.validate(value as unknown as Edit, kind) === true;
}

function isSource(value: unknown): value is string {
  return typeof value === 'string' && value.length <= MAX_BY_LENGTH && /^[\w.-]+(?:\/[\w.-]*){1,2}$/.test(value);
}

function isCompanionMark(value: unknown): value is CompanionMark {
  return isMap(value) && typeof value.name === 'string' && typeof value.of === 'string' && isSource(value.by);
}

/** An object with the entries of its ledger. */
export interface Edited {
  readonly object: KubeObject;
  readonly edits: readonly Edit[];
}

export function edited(object: KubeObject): Edited {
  return { object, edits: readLedger(object).edits };
}
