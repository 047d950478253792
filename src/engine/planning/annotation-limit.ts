/** The API server refuses an object with more than 256 KiB of annotations, and the ledger counts towards that. */
import { omittedBytes } from '../../model/omitted.js';
import { MAX_ANNOTATION_BYTES } from '../../model/syntax.js';
import { conflict, type Skip } from '../contract/findings.js';
import { DIGEST, type DigestedObject } from '../ledger/declared.js';
import type { Edit } from '../ledger/slot-kind.js';
import { bySlot, describeSlot, slotFinder } from '../ledger/slot.js';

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

/**
 * Drops the fewest edits, in their order, that let the annotations fit. `without` settles the whole object again, so
 * it is tried with twice as many edits each time, and with half as many once that was more than enough.
 */
export function shedUntilItFits<Settled extends { readonly object: DigestedObject; readonly edits: readonly Edit[] }>(
  without: (shed: readonly Edit[]) => Settled,
  standing: readonly Edit[],
): Settled {
  let shed: readonly Edit[] = [];
  let settled = without(shed);
  for (let step = 1; exceedsAnnotationLimit(settled.object);) {
    const isShed = slotFinder(shed);
    const left = settled.edits.filter((edit) => !isShed(edit));
    const next = inOrderOfShedding(left, standing).slice(0, step);
    if (next.length === 0) break;
    const more = [...shed, ...next];
    const trial = without(more);
    if (next.length > 1 && !exceedsAnnotationLimit(trial.object)) step = Math.floor(next.length / 2);
    else [shed, settled, step] = [more, trial, step * 2];
  }
  return settled;
}

/** New edits go before existing ones, and large before small. */
function inOrderOfShedding(edits: readonly Edit[], standing: readonly Edit[]): Edit[] {
  const standingIn = slotFinder(standing);
  const stands = (edit: Edit): number => Number(standingIn(edit)?.set === edit.set);
  const size = ({ key, set, was = '' }: Edit): number => key.length + set.length + was.length;
  return edits.toSorted((a, b) => stands(a) - stands(b) || size(b) - size(a) || bySlot(a, b));
}

export function shedSkip(edit: Edit): Skip {
  const message = `${describeSlot(edit)} is skipped: with it, the annotations would pass Kubernetes' 256 KiB limit`;
  return { by: edit.by, slot: edit, ...conflict('AnnotationsTooLarge', message) };
}
