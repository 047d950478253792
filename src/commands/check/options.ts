import { Option, type Command } from 'commander';
import { dnsLabel, notEmpty, outputOption, withExamples, withInstallFlags } from '../flags.js';
import { clusterPoliciesOption, withInputFlags } from '../inputs.js';
import type { CheckOptions } from './flags.js';

export function addCheck(program: Command): void {
  const command = withInputFlags(
    program.command('check').description('list what is wrong under the policies, in files or in the cluster'),
  )
    .option('--cluster', "use the cluster's policies and Namespaces; with no files, check its objects")
    .addOption(clusterPoliciesOption())
    .option(
      '-n, --namespace <name>',
      'for objects that name none (default: default); with --cluster and no files, the only namespace to check',
      dnsLabel,
    )
    .option('--strict', 'exit with 1 for a warning too')
    .option('--baseline <file>', 'accept the findings that this file lists', notEmpty)
    .addOption(
      new Option('--write-baseline <file>', "record today's findings in this file")
        .argParser(notEmpty)
        .conflicts('baseline'),
    )
    .option('--shrink-baseline', 'remove the fixed entries from the file of --baseline')
    .option('--complete', 'confirm that the input is everything, so that entries for what it lacks count as fixed')
    .addOption(outputOption('text', 'json', 'sarif', 'junit'));
  withExamples(
    withInstallFlags(command),
    'chaperone check -f policies/ -f app.yaml',
    'chaperone check -f policies/ -k overlays/prod --strict',
    'chaperone check -k overlays/prod --cluster --baseline baseline.jsonl -o sarif',
    'chaperone check --cluster -n shop -o json',
  ).action(async (paths: string[], options: CheckOptions) => {
    await (await import('./index.js')).check({ ...options, filename: [...options.filename, ...paths] });
  });
}
