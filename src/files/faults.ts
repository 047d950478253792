import { InputError } from '../model/errors.js';
import { firstLines } from '../model/faults.js';
import { printable } from '../terminal/output.js';

const MAX_LISTED_FAULTS = 200;

/** Throws one InputError with a line for each fault, if there is any. */
export function refuseFaults(faults: readonly string[]): void {
  if (faults.length > 0) throw errorListing(faults);
}

export function errorListing(faults: readonly string[]): InputError {
  return new InputError(firstLines(faults, MAX_LISTED_FAULTS).map(printable).join('\n'));
}

const FILE_ERRORS = new Map([
  ['ENOENT', 'no such file or folder'],
  ['EACCES', 'permission denied'],
  ['EISDIR', 'is a folder, not a file'],
  ['ENOTDIR', 'a part of the path is not a folder'],
  ['ELOOP', 'too many symbolic links'],
]);

/** Why a file could not be read or written, without the system call and path of Node's own message. */
export function fileErrorReason(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return FILE_ERRORS.get((error as NodeJS.ErrnoException).code ?? '') ?? error.message;
}
