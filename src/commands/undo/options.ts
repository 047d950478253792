import type { Command } from 'commander';
import { notEmpty, withExamples, withInstallFlags } from '../flags.js';
import type { UndoOptions } from './index.js';

export function addUndo(program: Command): void {
  const command = program
    .command('undo')
    .description('before an uninstall: save and delete every policy, then take back every edit and companion')
    .option('--backup <file>', 'where to save the policies; never overwritten', notEmpty, 'chaperone-policies.yaml')
    .option('--dry-run', 'show the plan with every edit, and change nothing')
    .option('-y, --yes', 'go ahead without asking');
  withExamples(
    withInstallFlags(command),
    'chaperone undo --dry-run',
    'chaperone undo',
    'chaperone undo --yes --context staging --backup staging-policies.yaml',
  ).action(async (options: UndoOptions) => {
    await (await import('./index.js')).undo(options);
  });
}
