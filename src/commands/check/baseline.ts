/** Runs a check with the baseline flags. The file is read first, so that a fault in it is reported at once. */
import { compare, entriesFor, inEntryOrder, shrink } from '../../analysis/check/baseline.js';
import type { CheckReport } from '../../analysis/check/finding.js';
import { sameJson } from '../../model/json.js';
import { readBaseline, readEarlierBaseline, writeBaseline } from './baseline-file.js';
import type { CheckOptions } from './flags.js';
import type { Outcome } from './outcome.js';

export async function checkWithBaseline(options: CheckOptions, run: () => Promise<CheckReport>): Promise<Outcome> {
  const file = options.writeBaseline ?? options.baseline ?? '';
  const isRecording = options.writeBaseline !== undefined;
  const earlier = await (isRecording ? readEarlierBaseline(file) : readBaseline(file));
  const report = await run();
  const entries = isRecording ? inEntryOrder([...earlier, ...entriesFor(report)]) : earlier;
  const compared = compare(report, entries, options.complete);
  const kept = shrink(report, entries, options.complete);
  const isWritten = isRecording || (options.shrinkBaseline === true && !sameJson(kept, inEntryOrder(entries)));
  if (isWritten) await writeBaseline(file, kept);
  return { ...report, ...compared, baselineFile: { path: file, isWritten } };
}
