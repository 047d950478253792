/** Text that cannot be parsed. The caller knows which file it came from. The message may quote the text. */
export class ParseFault extends Error {
  override readonly name = 'ParseFault';

  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}
