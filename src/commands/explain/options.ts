import type { Command } from 'commander';
import { dnsLabel, outputOption, withExamples, withInstallFlags } from '../flags.js';
import type { ExplainOptions } from './index.js';

export function addExplain(program: Command): void {
  const command = program
    .command('explain')
    .description("show an object's edits, their policies and earlier values, and why anything was skipped")
    .argument('<kind>', 'KIND/NAME, or a kind, in any spelling that kubectl takes')
    .argument('[name]', "the object's name, if the first argument has none")
    .option('-n, --namespace <name>', "the object's namespace (default: the context's)", dnsLabel)
    .addOption(outputOption('text', 'json'));
  withExamples(
    withInstallFlags(command),
    'chaperone explain deploy/web -n shop',
    'chaperone explain node worker-1',
    'chaperone explain widgets.example.com/blue -o json',
  ).action(async (kind: string, name: string | undefined, options: ExplainOptions) => {
    await (await import('./index.js')).explain(kind, name, options);
  });
}
