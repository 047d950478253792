import { createReadStream } from 'node:fs';
import { ParseFault } from './parse-fault.js';
import { parseStream } from './stream.js';
import { readText } from './text.js';

/** The first document of a file that holds credentials, such as a kubeconfig. An error never quotes the text. */
export async function readSecretDocument(path: string): Promise<unknown> {
  const [first] = parseStream(await readText(createReadStream(path)));
  if (first instanceof ParseFault) throw new Error(`invalid YAML at line ${first.line}`);
  return first?.value;
}
