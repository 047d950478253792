/** What it costs to refuse input that is too large: in each command, in the library and at the webhook. */
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { bodyOf, PROJECT_ROOT, run as runProcess, type Json } from '../../dev/control-plane/index.js';
import { temporaryFolder } from '../../dev/control-plane/process.js';
import { environmentOf } from '../../dev/control-plane/replica.js';
import { startFileServer } from '../../dev/fixtures/file-server.js';
import { PRINT_USAGE } from '../drain-check/measure.js';
import { residentMib } from '../memory/measure.js';
import type { Figure, Suite } from '../suite.js';
import { BAD_LABELS, badLabels, honestList, INPUTS, JSON_VALUES, policyWith, type Input } from './inputs.js';

const CLI = join(PROJECT_ROOT, 'dist/cli.js');
const LIBRARY = pathToFileURL(join(PROJECT_ROOT, 'dist/index.js')).href;
const CAPTURE = join(PROJECT_ROOT, 'test/fixtures/reviews/mutate-generate-name.request.json');
const MAX_MESSAGE_BYTES = 64 * 1024;
/** A refusal may take as much memory as reading an honest file of the largest size. */
const TARGETS = { seconds: 4, mib: 640 };
/** The YAML parser has to read 7 million values before it knows that there are more. */
const SLOWER: Record<string, number> = { 'yaml-documents': 8 };

/** Each takes the file as its last argument. */
const OTHER_READERS: Record<string, readonly string[]> = {
  preview: [CLI, 'preview', '-f'],
  report: [CLI, 'report', '-f'],
  'drain-check': [CLI, 'drain-check', '-f'],
  'upgrade-check': [CLI, 'upgrade-check', '-f'],
  serve: [CLI, 'serve', '--from'],
  library: [
    '--input-type=module',
    '--eval',
    `const { readManifests } = await import('${LIBRARY}');
    await readManifests(process.argv[1]).catch(({ message }) => (console.error(message), process.exit(2)));`,
  ],
};

interface Cost {
  readonly seconds: number;
  readonly mib: number;
}

function figuresOf(id: string, label: string, cost: Cost, targets = TARGETS): Figure[] {
  return [
    { id: `refusals.${id}.time`, label, value: cost.seconds, unit: 's', target: { atMost: targets.seconds } },
    {
      id: `refusals.${id}.peak`,
      label: '  peak memory',
      value: cost.mib,
      unit: 'MiB',
      target: { atMost: targets.mib },
    },
  ];
}

/** The time is the processor's, in all threads. */
async function runNode(args: readonly string[]): Promise<Cost & { code: number | null; output: string }> {
  const flags = ['--max-old-space-size=1024', '--import', PRINT_USAGE];
  const { code, stdout, stderr } = await runProcess(process.execPath, [...flags, ...args], { env: environmentOf() });
  const [, peakKib, microseconds] = /(\d+) (\d+)\n$/.exec(stderr) ?? [];
  return { code, output: stdout + stderr, seconds: Number(microseconds) / 1e6, mib: Number(peakKib) / 1024 };
}

async function refusalBy(reader: readonly string[], file: string, { label, refusal }: Input): Promise<Cost> {
  const { code, output, ...cost } = await runNode([...reader, file]);
  if (code !== 2 || !output.includes(file) || !refusal.test(output) || output.length > MAX_MESSAGE_BYTES)
    throw new Error(`${label}: exit ${code}, with ${output.length} bytes: ${output.slice(0, 500)}`);
  return cost;
}

async function honestRead(file: string, mebibytes: number): Promise<Figure[]> {
  const { text, count } = honestList(JSON.parse(await readFile(CAPTURE, 'utf8')).request.object, mebibytes * 2 ** 20);
  await writeFile(file, text);
  const script = `console.log((await (await import('${LIBRARY}')).readManifests(process.argv[1])).length)`;
  const { output, ...cost } = await runNode(['--input-type=module', '--eval', script, file]);
  if (!output.startsWith(`${count}\n`)) throw new Error(`an honest list was not read: ${output.slice(0, 500)}`);
  return figuresOf('honest', `${mebibytes} MiB of pods, which are read`, cost);
}

/** An update that does not add to a stored policy is not refused for its size, so the policy is compiled. */
async function atTheWebhook(file: string): Promise<Figure[]> {
  await writeFile(file, JSON.stringify(policyWith({ labels: { team: 'payments' } })));
  const server = await startFileServer(file);
  try {
    let seconds = 0;
    const writes: Json[] = [{ operation: 'CREATE' }, { operation: 'UPDATE', oldObject: badLabels(70_001) }];
    for (const write of writes) {
      const request = { uid: 'large', userInfo: { username: 'alice' }, object: badLabels(), ...write };
      const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
      const sentAt = performance.now();
      const { response } = bodyOf(await server.connection.send('POST', '/validate', {}, review));
      seconds = Math.max(seconds, (performance.now() - sentAt) / 1000);
      const answer = JSON.stringify(response);
      if (!answer.includes('has 70000 label and annotation keys') || answer.length > MAX_MESSAGE_BYTES)
        throw new Error(`the webhook answered with ${answer.length} bytes: ${answer.slice(0, 500)}`);
    }
    const [, mib] = await residentMib(server.replica);
    return figuresOf('webhook', `${BAD_LABELS.label}, at the webhook`, { seconds, mib }, { seconds: 1, mib: 256 });
  } finally {
    await server.close();
  }
}

export const run: Suite = async ({ quick, progress }) => {
  const folder = await temporaryFolder();
  const file = join(folder.path, 'input.yaml');
  const figures: Figure[] = [];
  try {
    for (const input of quick ? INPUTS.slice(0, 3) : INPUTS) {
      progress(input.label);
      await writeFile(file, input.text());
      // All of them read files through the same code, so two inputs are enough to show that each reaches it.
      const others = !quick && [JSON_VALUES, BAD_LABELS].includes(input) ? Object.values(OTHER_READERS) : [];
      const costs: Cost[] = [];
      for (const reader of [[CLI, 'check', '-f'], ...others]) costs.push(await refusalBy(reader, file, input));
      const worst = (measure: keyof Cost): number => Math.max(...costs.map((cost) => cost[measure]));
      const label = others.length > 0 ? `${input.label}, worst of ${costs.length} readers` : input.label;
      const targets = { ...TARGETS, seconds: SLOWER[input.id] ?? TARGETS.seconds };
      figures.push(...figuresOf(input.id, label, { seconds: worst('seconds'), mib: worst('mib') }, targets));
    }
    progress('the webhook, and an honest list');
    figures.push(...(await atTheWebhook(file)), ...(await honestRead(file, quick ? 8 : 63)));
  } finally {
    await folder.remove();
  }
  return figures;
};
