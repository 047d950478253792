import { checkWorld } from '../../analysis/check/check.js';
import type { CheckReport } from '../../analysis/check/finding.js';
import { worldOf } from '../../analysis/simulate/world.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { InputError } from '../../model/errors.js';
import { outputTo, warn } from '../../terminal/output.js';
import { serialize } from '../../terminal/serialize.js';
import { readInputs, skippedInputs } from '../inputs.js';
import { refuseClusterFlags } from '../flags.js';
import { checkWithBaseline } from './baseline.js';
import type { CheckOptions } from './flags.js';
import { fails, type Outcome } from './outcome.js';
import { printFindings } from './text.js';

export async function check(options: CheckOptions): Promise<void> {
  refuseIdleFlags(options);
  const hasBaseline = (options.baseline ?? options.writeBaseline) !== undefined;
  const outcome = await (hasBaseline ? checkWithBaseline(options, () => reportOn(options)) : reportOn(options));
  for (const warning of outcome.warnings) warn(warning);
  await print(outcome, options);
  if (outcome.findings.some((finding) => fails(finding, options.strict))) process.exitCode = 1;
}

/** Refuses a flag that would have no effect, so that the user does not rely on it. */
function refuseIdleFlags(options: CheckOptions): void {
  const { baseline, writeBaseline, cluster } = options;
  if (options.shrinkBaseline && baseline === undefined) throw new InputError('--shrink-baseline needs --baseline FILE');
  if (options.complete && (baseline ?? writeBaseline) === undefined)
    throw new InputError('--complete needs --baseline or --write-baseline');
  if (options.clusterPolicies.length > 0 && !cluster) throw new InputError('--cluster-policies needs --cluster');
  if (!cluster) refuseClusterFlags(options);
}

async function print(outcome: Outcome, { output, strict }: CheckOptions): Promise<void> {
  const out = outputTo(process.stdout);
  const { findings, baseline } = outcome;
  if (output === 'json') out.raw(serialize({ findings, baseline }, 'json'));
  else if (output === 'sarif') out.raw(serialize((await import('./sarif.js')).toSarif(outcome, strict), 'json'));
  else if (output === 'junit') out.raw((await import('./junit.js')).toJunit(outcome, strict));
  else printFindings(outcome, out);
}

async function reportOn(options: CheckOptions): Promise<CheckReport> {
  if (options.filename.length + options.kustomize.length === 0) {
    if (options.cluster) return (await import('./from-cluster.js')).checkCluster(options);
    throw new InputError('give the policies and objects with -f PATH or -k FOLDER, or pass --cluster');
  }
  const manifests = await readInputs(options);
  // A `helm template` that fails prints nothing, and a pipeline without pipefail would then pass.
  if (options.filename.includes('-') && !manifests.some(({ source }) => source.startsWith('<stdin>:')))
    throw new InputError('standard input holds no objects');
  const skipped = await skippedInputs(options);
  if (options.cluster) return (await import('./under-cluster.js')).checkUnderCluster(manifests, skipped, options);
  return checkWorld(worldOf(manifests, BEHAVIOURS, options), skipped);
}
