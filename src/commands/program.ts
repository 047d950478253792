/** Declares the commands and their options. Each command is loaded only when it runs, to keep startup quick. */
import { Command } from 'commander';
import { printable } from '../terminal/output.js';
import { addCerts } from './certs/options.js';
import { addCheck } from './check/options.js';
import { addDrainCheck } from './drain-check/options.js';
import { addExplain } from './explain/options.js';
import { withExamples } from './flags.js';
import { addPools } from './pools/options.js';
import { addPreview } from './preview/options.js';
import { addReport } from './report/options.js';
import { addRunmode } from './runmode/options.js';
import { addServe } from './serve/options.js';
import { addUndo } from './undo/options.js';
import { addUpgradeCheck } from './upgrade-check/options.js';

export function createProgram(version: string): Command {
  const program = new Command('chaperone')
    .description(
      'Keeps labels, owner references, run mode and PodDisruptionBudgets right, and can take every edit back.',
    )
    .version(version)
    // Commander's errors repeat what was typed, which may hold control characters.
    .configureOutput({ outputError: (text, write) => write(text.split('\n').map(printable).join('\n')) })
    .exitOverride();
  addServe(program);
  addPreview(program);
  addCheck(program);
  addReport(program);
  addUndo(program);
  addExplain(program);
  addRunmode(program);
  addUpgradeCheck(program);
  addDrainCheck(program);
  addPools(program);
  addCerts(program);
  return withExamples(
    program,
    'chaperone preview -f policies/ -f app.yaml',
    'chaperone check --cluster',
    'chaperone report -o csv',
    'chaperone explain deploy/web -n shop',
    'chaperone upgrade-check',
    'chaperone pools set gpu team=ml',
    'chaperone undo',
  );
}
