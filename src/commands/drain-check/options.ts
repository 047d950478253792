import type { Command } from 'commander';
import { notEmpty, outputOption, withExamples, withInstallFlags } from '../flags.js';
import type { DrainCheckOptions } from './index.js';

export function addDrainCheck(program: Command): void {
  const command = program
    .command('drain-check')
    .description('tell whether each node would drain, what would hold it up, and how to fix that')
    .argument('[nodes...]', 'the nodes to check (default: all)')
    .option('-l, --selector <selector>', 'check the nodes that match this label selector', notEmpty)
    .addOption(outputOption('text', 'json'));
  withExamples(
    withInstallFlags(command),
    'chaperone drain-check',
    'chaperone drain-check worker-1 worker-2',
    'chaperone drain-check -l karpenter.sh/nodepool=general -o json',
  ).action(async (nodes: string[], options: DrainCheckOptions) => {
    await (await import('./index.js')).drainCheck(nodes, options);
  });
}
