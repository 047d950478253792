/** `drain-check` and `upgrade-check` for programs, on the same code as the commands. */
import { checkDrains } from '../analysis/drain-check/check.js';
import { Gate, type Gated } from '../analysis/drain-check/gate.js';
import type { DrainFinding, DrainReport, UpgradeReport } from '../analysis/drain-check/report.js';
import { checkUpgrade } from '../analysis/drain-check/upgrade.js';
import { SnapshotBuilder } from '../commands/drain-check/from-objects.js';
import { inputsOf, nodeChoice, type Inputs } from '../commands/drain-check/inputs.js';
import { isRecord } from '../commands/drain-check/saved.js';
import { refuseStandstill } from '../commands/upgrade-check/index.js';
import type { Platform } from '../drain/platforms.js';
import { kindOf } from '../model/kinds.js';
import { eachManifestOf } from './manifests.js';
import { checkOptions, DRAIN_OPTIONS, UPGRADE_OPTIONS } from './options.js';

/** The commands' flags of the same names. */
interface RehearsalOptions {
  readonly selector?: string;
  readonly platform?: Platform;
  readonly failOn?: readonly DrainFinding['reason'][];
  /** Each as `REASON:NAMESPACE/NAME`. */
  readonly ignore?: readonly string[];
  readonly complete?: boolean;
  readonly chaperoneNamespace?: string;
  readonly excludeNamespace?: readonly string[];
  readonly poolLabel?: readonly string[];
}

export interface DrainCheckOptions extends RehearsalOptions {
  /** By name. The default is every node. */
  readonly nodes?: readonly string[];
  readonly together?: boolean;
}

export interface UpgradeCheckOptions extends RehearsalOptions {
  /** A number of nodes, or a percentage such as `25%`. */
  readonly maxSurge?: number | string;
  readonly maxUnavailable?: number | string;
}

export type DrainCheckResult = Gated<DrainReport>;
export type UpgradeCheckResult = Gated<UpgradeReport>;

/** Tells whether each node among `objects` would drain. */
export async function drainCheck(
  objects: readonly object[],
  options: DrainCheckOptions = {},
): Promise<DrainCheckResult> {
  checkOptions(options, DRAIN_OPTIONS);
  const { facts, nodes, installation } = await inputsAmong(objects, options);
  return new Gate(options).drains(checkDrains(facts, nodes, installation, options));
}

/** Rehearses the upgrade of the cluster that `objects` describe. */
export async function upgradeCheck(
  objects: readonly object[],
  options: UpgradeCheckOptions = {},
): Promise<UpgradeCheckResult> {
  checkOptions(options, UPGRADE_OPTIONS);
  refuseStandstill(options);
  const { facts, nodes, installation } = await inputsAmong(objects, options);
  return new Gate(options).upgrade(checkUpgrade(facts, nodes, installation, options));
}

async function inputsAmong(objects: readonly object[], options: DrainCheckOptions): Promise<Inputs> {
  const choice = nodeChoice(options.nodes ?? [], options.selector);
  const builder = new SnapshotBuilder(options);
  // A drain would take a custom workload that `readCluster` read for a report to have a scale, which it may not have.
  let skipped: unknown[] = [];
  for await (const manifest of eachManifestOf(objects)) {
    const { object } = manifest;
    if (isRecord(object) && Array.isArray(object.notForDrains)) skipped = object.notForDrains;
    if (object.metadata.uid === undefined || !skipped.includes(kindOf(object))) builder.add(manifest);
  }
  return inputsOf(builder.finish(Date.now()), choice, options);
}
