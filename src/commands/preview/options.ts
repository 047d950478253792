import type { Command } from 'commander';
import { dnsLabel, notEmpty, outputOption, repeatable, withExamples, withInstallFlags } from '../flags.js';
import type { PreviewOptions } from './flags.js';

export function addPreview(program: Command): void {
  const command = program
    .command('preview')
    .description('show what policies would do, and write nothing')
    .argument('[path...]', 'more paths after -f, as a shell pattern gives them')
    .addOption(repeatable('-f, --filename <path>', 'a file, a folder, or - for standard input', notEmpty))
    .option('-R, --recursive', 'also read the folders inside a folder')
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
    'chaperone preview -f policies/ --cluster --check',
  ).action(async (paths: string[], options: PreviewOptions) => {
    await (await import('./index.js')).preview({ ...options, filename: [...options.filename, ...paths] });
  });
}
