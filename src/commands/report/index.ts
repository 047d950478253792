import type { CoverageReport } from '../../analysis/report/report.js';
import { InputError } from '../../model/errors.js';
import { outputTo, warn } from '../../terminal/output.js';
import { serialize } from '../../terminal/serialize.js';
import { readInputs, skippedInputs } from '../inputs.js';
import { tuneGarbageCollector } from '../serve/heap.js';
import { csvOf } from './csv.js';
import type { ReportFlags } from './flags.js';
import { reportOnManifests } from './from-objects.js';
import { printReport } from './text.js';

/** A report holds less than the server does, so it can spend some memory on fewer collections. */
const HEAP_GROWTH_PERCENT = 60;

export async function report(flags: ReportFlags): Promise<void> {
  tuneGarbageCollector(HEAP_GROWTH_PERCENT);
  const result = await reportFor(flags);
  const out = outputTo(process.stdout);
  if (flags.output === 'text') printReport(result, out, flags.all);
  else {
    out.raw(flags.output === 'json' ? serialize(result, 'json') : csvOf(result));
    for (const gap of result.gaps) warn(`the report is incomplete: ${gap}`);
  }
  if (!result.complete) process.exitCode = 1;
}

async function reportFor(flags: ReportFlags): Promise<CoverageReport> {
  if (flags.filename.length + flags.kustomize.length === 0)
    return (await import('./from-cluster.js')).reportOnCluster(flags);
  if ((flags.kubeconfig ?? flags.context ?? flags.as ?? flags.asGroup?.[0] ?? flags.clusterPolicies?.[0]) !== undefined)
    throw new InputError(
      'a report on files reads no cluster, so it takes no --kubeconfig, --context, --as or --cluster-policies',
    );
  const manifests = await readInputs(flags);
  // A `helm template` that fails prints nothing, and a pipeline without pipefail would then pass.
  if (flags.filename.includes('-') && !manifests.some(({ source }) => source.startsWith('<stdin>:')))
    throw new InputError('standard input holds no objects');
  return reportOnManifests(manifests, flags, await skippedInputs(flags));
}
