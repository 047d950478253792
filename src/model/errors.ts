/** Bad usage or input. The message is complete: it names the file, object or field. Commands exit with 2. */
export class InputError extends Error {
  override readonly name = 'InputError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
