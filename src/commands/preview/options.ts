import type { Command } from 'commander';
import { dnsLabel, outputOption, withExamples, withInstallFlags } from '../flags.js';
import { withInputFlags } from '../inputs.js';
import type { PreviewOptions } from './flags.js';

export function addPreview(program: Command): void {
  const command = withInputFlags(program.command('preview'))
    .description('show what policies would do, and write nothing')
    .option(
      '-n, --namespace <name>',
      "for objects that name none (default: default, or with --cluster the context's)",
      dnsLabel,
    )
    .addOption(outputOption('diff', 'yaml', 'json'))
    .option('--check', 'exit with 1 if anything would change')
    .option('--cluster', "show the effect on the cluster's objects, in place of those in the files");
  withExamples(
    withInstallFlags(command),
    'chaperone preview -f policies/ -f deployment.yaml',
    'helm template shop ./chart | chaperone preview -f - -f policies/ -n shop',
    'chaperone preview -f policies/ -k overlays/production',
    'chaperone preview -f policies/ --cluster --check',
  ).action(async (paths: string[], options: PreviewOptions) => {
    await (await import('./index.js')).preview({ ...options, filename: [...options.filename, ...paths] });
  });
}
