import { writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { messageOf } from '../src/model/errors.js';
import { outputTo } from '../src/terminal/output.js';
import { throughputChart } from './chart.js';
import type { Figure, Suite } from './suite.js';

const SUITES = [
  'throughput',
  'requirements',
  'latency',
  'backfill',
  'surge',
  'memory',
  'scale',
  'large-objects',
  'floods',
  'refusals',
  'drain-check',
  'upgrade-check',
  'upgrade-shapes',
  'placement',
  'check',
  'selectors',
  'report',
  'commands',
  'startup',
];

function meets({ value, target }: Figure): boolean {
  return target === undefined || ('atLeast' in target ? value >= target.atLeast : value <= target.atMost);
}

function rowOf(figure: Figure): string[] {
  const { label, value, unit, target } = figure;
  const shown = `${value.toLocaleString('en', Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 })} ${unit}`;
  if (target === undefined) return [label, shown, '', ''];
  return [
    label,
    shown,
    'atLeast' in target ? `at least ${target.atLeast}` : `at most ${target.atMost}`,
    meets(figure) ? 'met' : 'MISSED',
  ];
}

async function main(): Promise<void> {
  const options = {
    quick: { type: 'boolean', default: false },
    json: { type: 'string' },
    chart: { type: 'string' },
  } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const stranger = positionals.find((name) => !SUITES.includes(name));
  if (stranger !== undefined) throw new Error(`there is no benchmark ${stranger}; choose from ${SUITES.join(', ')}`);

  const [stdout, stderr] = [outputTo(process.stdout), outputTo(process.stderr)];
  const machine = `${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`;
  stdout.line(machine);
  const figures: Figure[] = [];
  for (const name of positionals.length > 0 ? positionals : SUITES) {
    const { run } = (await import(`./${name}/index.js`)) as { run: Suite };
    const measured = await run({ quick: values.quick, progress: (text) => stderr.line(`${name}: ${text}`, 'dim') });
    figures.push(...measured);
    stdout.line();
    stdout.table([[name, 'value', 'target', ''], ...measured.map(rowOf)]);
    if (values.json !== undefined) writeFileSync(values.json, `${JSON.stringify({ machine, figures }, null, 2)}\n`);
  }
  if (values.chart !== undefined) writeFileSync(values.chart, throughputChart(figures));
  if (!figures.every(meets)) process.exitCode = 1;
}

try {
  await main();
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exitCode = 2;
}
