import type { Command } from 'commander';
import { dnsLabel, outputOption, withExamples, withInstallFlags } from '../flags.js';
import { withInputFlags } from '../inputs.js';
import type { CheckOptions } from './flags.js';

export function addCheck(program: Command): void {
  const command = withInputFlags(
    program.command('check').description('list what is wrong under the policies, in files or in the cluster'),
  )
    .option('--cluster', "check the cluster's objects under its stored policies, in place of files")
    .option(
      '-n, --namespace <name>',
      'for objects that name none (default: default); with --cluster, the only namespace to check',
      dnsLabel,
    )
    .option('--strict', 'exit with 1 for a warning too')
    .addOption(outputOption('text', 'json'));
  withExamples(
    withInstallFlags(command),
    'chaperone check -f policies/ -f app.yaml',
    'chaperone check -f policies/ -k overlays/prod --strict',
    'chaperone check --cluster -n shop -o json',
  ).action(async (paths: string[], options: CheckOptions) => {
    await (await import('./index.js')).check({ ...options, filename: [...options.filename, ...paths] });
  });
}
