/**
 * A baseline's file is JSON Lines: the version, then one entry a line. No line depends on its neighbours, so people
 * can delete lines, and Git can merge them.
 */
import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { ENTRY, inEntryOrder, type BaselineEntry } from '../../analysis/check/baseline.js';
import { InputError } from '../../model/errors.js';
import { MAX_FAULTS } from '../../model/faults.js';
import { isMap } from '../../model/json.js';
import { validated } from '../../model/validation.js';
import { FileBudget } from '../../parsing/budget.js';
import { parseJsonLine } from '../../parsing/stream.js';
import { readText } from '../../parsing/text.js';
import { fileErrorReason, refuseFaults } from '../../files/faults.js';

const VERSION = 1;
const HEADER = JSON.stringify({ chaperoneBaseline: VERSION });
const MERGE_MARKER = /^(?:<{7}|={7}|>{7}|\|{7})/;

/** It rejects with every fault, each by file and line. */
export async function readBaseline(file: string): Promise<BaselineEntry[]> {
  return parseBaseline(await readText(createReadStream(file)).catch(failure(file)), file);
}

/** Like `readBaseline`, for a file that is about to be written, and may be absent or empty. */
export async function readEarlierBaseline(file: string): Promise<BaselineEntry[]> {
  const text = await readText(createReadStream(file)).catch((error: NodeJS.ErrnoException) =>
    error.code === 'ENOENT' ? '' : failure(file)(error),
  );
  return text.trim() === '' ? [] : parseBaseline(text, file);
}

export async function writeBaseline(file: string, entries: readonly BaselineEntry[]): Promise<void> {
  const lines = [HEADER, ...inEntryOrder(entries).map((entry) => JSON.stringify(entry))];
  await writeFile(file, `${lines.join('\n')}\n`).catch(failure(file));
}

function failure(file: string): (error: unknown) => never {
  return (error) => {
    throw new InputError(`${file}: ${fileErrorReason(error)}`);
  };
}

function parseBaseline(text: string, file: string): BaselineEntry[] {
  const entries: BaselineEntry[] = [];
  const faults: string[] = [];
  const budget = new FileBudget();
  let hasVersion = false;
  for (const [index, line] of text.split('\n').entries()) {
    if (faults.length >= MAX_FAULTS) break;
    if (line.trim() === '') continue;
    const place = `${file}:${index + 1}`;
    if (MERGE_MARKER.test(line))
      refuseFaults([`${place}: a merge conflict is unresolved; keep both sides, then run with --shrink-baseline`]);
    const value = parseJsonLine(line, place, budget);
    if (!isMap(value)) {
      faults.push(`${place}: not an entry: expected one JSON object on each line`);
    } else if ('chaperoneBaseline' in value) {
      if (value.chaperoneBaseline !== VERSION)
        refuseFaults([`${place}: this release reads only version ${VERSION} of a baseline`]);
      hasVersion = true;
    } else {
      const { data, issues } = validated(ENTRY, value);
      if (data) entries.push(data);
      for (const { path, message } of issues) faults.push([place, ...path, message].join(': '));
    }
  }
  if (!hasVersion) refuseFaults([`${file}: not a baseline, since it lacks the line ${HEADER}`]);
  refuseFaults(faults);
  return entries;
}
