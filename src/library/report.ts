/** `report` for programs, on the same code as the command. */
import type { CoverageReport } from '../analysis/report/report.js';
import { reportOnManifests } from '../commands/report/from-objects.js';
import { eachManifestOf, refuseOtherThanArray, skippedBeside } from './manifests.js';
import { checkOptions } from './options.js';

export type { Counts, CoverageReport, CoverageRow, ReportedExemption } from '../analysis/report/report.js';

/** The command's flags of the same names. */
export interface ReportOptions {
  /** The only namespace to report on. Manifests that name none are put in it. */
  readonly namespace?: string;
  readonly chaperoneNamespace?: string;
  readonly excludeNamespace?: readonly string[];
  readonly poolLabel?: readonly string[];
  readonly allowNodeLabel?: readonly string[];
  readonly resource?: readonly string[];
}

/** Counts the objects that meet each requirement of the policies among `objects`. */
export async function report(objects: readonly object[], options: ReportOptions = {}): Promise<CoverageReport> {
  checkOptions(options);
  refuseOtherThanArray(objects);
  return reportOnManifests(eachManifestOf(objects), options, skippedBeside(objects));
}
