import type { Command } from 'commander';
import { dnsLabel, outputOption, withExamples, withInstallFlags } from '../flags.js';
import { clusterPoliciesOption, withInputFlags } from '../inputs.js';
import type { ReportFlags } from './flags.js';

export function addReport(program: Command): void {
  const command = withInputFlags(
    program.command('report').description('count the objects that meet each requirement, in the cluster or in files'),
  )
    .option('-n, --namespace <name>', 'the only namespace to report on; also for manifests that name none', dnsLabel)
    .addOption(clusterPoliciesOption())
    .option('--all', 'print every row of the tables, with names in full')
    .addOption(outputOption('text', 'json', 'csv'));
  withExamples(
    withInstallFlags(command),
    'chaperone report',
    'chaperone report -n shop -o json',
    'chaperone report -R -f policies/ -f apps/ -o csv',
  ).action(async (paths: string[], flags: ReportFlags) => {
    await (await import('./index.js')).report({ ...flags, filename: [...flags.filename, ...paths] });
  });
}
