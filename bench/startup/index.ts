/** Wall time of the commands that need no cluster, from spawn to exit, Node's own start included. */

import {
  environmentOf,
  outputOf,
  run as runCommand,
  runChaperone,
  type RunResult,
} from '../../dev/control-plane/index.js';
import { interleaved, median, type Suite } from '../suite.js';

const LIMIT_MS = 400;

const COMMANDS = [
  { id: 'version', args: ['--version'], prints: /^\d+\.\d+\.\d+/ },
  { id: 'help', args: ['--help'], prints: /^Usage: chaperone /m },
  { id: 'preview', args: ['preview', '-f', 'examples/'], prints: /^\+.*team.*payments/m },
  { id: 'certs-help', args: ['certs', '--help'], prints: /^Usage: chaperone certs/m },
];

async function millisecondsOf(label: string, start: () => Promise<RunResult>, prints: RegExp): Promise<number> {
  const began = performance.now();
  const result = await start();
  const elapsed = performance.now() - began;
  if (!prints.test(outputOf(result))) throw new Error(`${label} did not print ${prints}:\n${result.stdout}`);
  return elapsed;
}

export const run: Suite = async ({ quick }) => {
  const subjects = [
    {
      id: 'node',
      label: 'Node alone',
      prints: /^1/,
      start: () => runCommand(process.execPath, ['--print', '1'], { env: environmentOf() }),
    },
    ...COMMANDS.map(({ id, args, prints }) => ({
      id,
      label: `chaperone ${args.join(' ')}`,
      prints,
      start: () => runChaperone(args, { built: true }),
      target: { atMost: LIMIT_MS },
    })),
  ];
  const contenders = Object.fromEntries(
    subjects.map(({ id, label, start, prints }) => [id, () => millisecondsOf(label, start, prints)]),
  );
  // A round that is not counted brings the files into the page cache.
  await interleaved(1, contenders);
  const samples = await interleaved(quick ? 1 : 11, contenders);
  return subjects.map((subject) => ({
    id: `startup.${subject.id}`,
    label: subject.label,
    value: median(samples[subject.id] ?? []),
    unit: 'ms',
    ...('target' in subject && { target: subject.target }),
  }));
};
