/** The API server refuses an object with more than 256 KiB of annotations, and the ledger counts towards that. */
import { omittedBytes } from '../../model/omitted.js';
import { MAX_ANNOTATION_BYTES } from '../../model/syntax.js';
import { conflict, type Skip } from '../contract/findings.js';
import { DIGEST, type DigestedObject } from '../ledger/declared.js';
import type { Edit } from '../ledger/slot-kind.js';
import { bySlot, describeSlot, sameSlot } from '../ledger/slot.js';

const MAX_BYTES_PER_CODE_UNIT = 3;

export function exceedsAnnotationLimit(object: DigestedObject): boolean {
  const { annotations = {} } = object.metadata;
  const room = MAX_ANNOTATION_BYTES - (object[DIGEST]?.droppedAnnotationBytes ?? 0);
  let codeUnits = 0;
  for (const key in annotations) codeUnits += key.length + sizeOf(annotations[key] ?? '', (text) => text.length);
  if (codeUnits * MAX_BYTES_PER_CODE_UNIT <= room) return false;
  const bytesOf = (text: string): number => sizeOf(text, (each) => Buffer.byteLength(each));
  return Object.entries(annotations).reduce((sum, [key, value]) => sum + bytesOf(key) + bytesOf(value), 0) > room;
}

/** A value that the cache has left out counts with its real size. A file may hold a value that is not text. */
function sizeOf(value: unknown, measure: (text: string) => number): number {
  const text = String(value);
  return omittedBytes(text) ?? measure(text);
}

/** The edit to drop when the annotations are too large: new edits before existing ones, and large before small. */
export function editToShed(edits: readonly Edit[], standing: readonly Edit[]): Edit | undefined {
  const stands = (edit: Edit): number => Number(standing.some((old) => sameSlot(old, edit) && old.set === edit.set));
  const size = ({ key, set, was = '' }: Edit): number => key.length + set.length + was.length;
  return edits.toSorted((a, b) => stands(a) - stands(b) || size(b) - size(a) || bySlot(a, b))[0];
}

export function shedSkip(edit: Edit): Skip {
  const message = `${describeSlot(edit)} is skipped: with it, the annotations would pass Kubernetes' 256 KiB limit`;
  return { by: edit.by, slot: edit, ...conflict('AnnotationsTooLarge', message) };
}
