/** The library: the commands that judge, for programs, on the same code. */
import { compare, entriesFor, type BaselineEntry, type BaselineResult } from './analysis/check/baseline.js';
import { checkWorld } from './analysis/check/check.js';
import type { CheckReport, Finding } from './analysis/check/finding.js';
import { worldOf } from './analysis/simulate/world.js';
import { BEHAVIOURS } from './behaviours/index.js';
import { previewFiles } from './commands/preview/from-files.js';
import { skippedBeside, wholeManifestsOf } from './library/manifests.js';
import { CHECK_OPTIONS, checkOptions } from './library/options.js';
import { withMetadata, type KubeObject } from './model/objects.js';

export type {
  DrainFinding,
  DrainVerdict,
  NodeReport,
  PoolReport,
  UpgradeFinding,
} from './analysis/drain-check/report.js';
export { readBaseline, writeBaseline } from './commands/check/baseline-file.js';
export { readCluster } from './library/cluster.js';
export * from './library/drains.js';
export { readManifests, type ReadOptions } from './library/manifests.js';
export type * from './library/policies.js';
export * from './library/report.js';
export type { BaselineEntry, BaselineResult, Finding, KubeObject };

/** The commands' flags of the same names. */
export interface Options {
  /** For objects that name none. The default is `default`. */
  readonly namespace?: string;
  readonly chaperoneNamespace?: string;
  readonly excludeNamespace?: readonly string[];
  readonly poolLabel?: readonly string[];
  readonly allowNodeLabel?: readonly string[];
  readonly resource?: readonly string[];
}

export interface CheckOptions extends Options {
  /** The findings to accept, from `readBaseline` or `baselineOf`. */
  readonly baseline?: readonly BaselineEntry[];
  readonly complete?: boolean;
}

export interface CheckResult {
  /** With a baseline, only those that it does not list. */
  readonly findings: Finding[];
  readonly baseline?: BaselineResult;
}

export interface PreviewResult {
  readonly findings: Finding[];
  /** The objects after Chaperone's edits, then the companions. Policies and refused objects are left out. */
  readonly objects: KubeObject[];
}

/** Lists what is wrong under the policies among `objects`. An invalid policy is a finding. */
export async function check(objects: readonly object[], options: CheckOptions = {}): Promise<CheckResult> {
  checkOptions(options, CHECK_OPTIONS);
  const report = await checkObjects(objects, options);
  return options.baseline ? compare(report, options.baseline, options.complete) : { findings: report.findings };
}

/** The entries that accept today's findings, except those that no baseline can accept. */
export async function baselineOf(objects: readonly object[], options: Options = {}): Promise<BaselineEntry[]> {
  checkOptions(options);
  return entriesFor(await checkObjects(objects, options));
}

function checkObjects(objects: readonly object[], options: Options): Promise<CheckReport> {
  return checkWorld(worldOf(wholeManifestsOf(objects), BEHAVIOURS, options), skippedBeside(objects));
}

/** Shows what the policies among `objects` would make of the others. It rejects if a policy is invalid. */
export async function preview(objects: readonly object[], options: Options = {}): Promise<PreviewResult> {
  checkOptions(options);
  const manifests = wholeManifestsOf(objects);
  const { effects } = await previewFiles(manifests, options);
  const { findings } = await checkWorld(worldOf(manifests, BEHAVIOURS, options), skippedBeside(objects));
  const results = effects.flatMap(({ after }) => (after ? withMetadata(after, 'managedFields', undefined) : []));
  // A plan leaves fields that are undefined, which a deep comparison would tell from absent ones.
  return { objects: JSON.parse(JSON.stringify(results)) as KubeObject[], findings };
}
