import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { policy } from '../../../dev/control-plane/index.js';
import { readManifests } from '../../../src/files/manifests.js';
import { check } from '../../../src/index.js';

const WEB = 'apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: 3\n';

it.each([
  ['3', '"3"', '<stdin>:6: spec.replicas: must be a whole number'],
  ['Deployment', 'DEPLOYMENT', '<stdin>:2: kind: "DEPLOYMENT" is not a kind; did you mean Deployment?'],
  ['Deployment', 'Deployment.', '<stdin>:2: kind: "Deployment." is not a kind'],
  ['web', 'Web', '<stdin>:4: metadata.name: must be lower-case'],
  [' apps', '\u00a0apps', 'no-break space'],
  ['apiVersion', '```yaml\napiVersion', 'Markdown fence'],
])('refuses %j written as %j', async (right, wrong, message) => {
  await expect(readManifests(['-'], { stdin: Readable.from([WEB.replace(right, wrong)]) })).rejects.toThrow(message);
});

const read = (text: string) => readManifests(['-'], { stdin: Readable.from([text]) });
const zeros = (count: number) => `[${'0,'.repeat(count - 1)}0]`;
const secretWith = (data: string) => `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"},"data":${data}}\n`;

it.each<[string, () => string]>([
  ['<stdin>: more than 5000000 lines in one file', () => '\r'.repeat(5_000_001)],
  ['<stdin>:1: more than 5000000 values in one JSON file', () => secretWith(zeros(5_000_000))],
  ['<stdin>:1: a map or list has more than 1000000 entries', () => secretWith(zeros(1_000_001))],
  ['<stdin>:1: more than 100000 documents in one file', () => '{}'.repeat(100_001)],
  [
    '<stdin>:7: more than 5000000 escapes in one YAML file; use JSON',
    () => `${WEB}---\na: "${'\\n'.repeat(5_000_001)}"`,
  ],
  [
    '<stdin>:1: data: is too large; one object may have at most 500000 values',
    () => secretWith(`[${zeros(600_000)},${zeros(600_000)}]`),
  ],
  [
    '<stdin>:1: data: is too large; one object may have at most 8 MiB of text',
    () => secretWith(`"${'x'.repeat(8 * 2 ** 20)}"`),
  ],
])('refuses with only %j', async (message, text) => {
  await expect(read(text())).rejects.toMatchObject({ message });
});

it('stops looking for faults at 1,000', async () => {
  const metadata = { name: 'a', finalizers: Array.from({ length: 200_000 }, () => 1) };
  await expect(check([{ apiVersion: 'v1', kind: 'Secret', metadata }])).rejects.toThrow(
    /^objects\[0\]: metadata.finalizers\[0\]: must be a string[^]*\nand at least 800 more$/,
  );
});

it('refuses a new policy that is far past its limits, and reads a stored one', async () => {
  const names = Array.from({ length: 21_000 }, (_, index) => `name-${index}`);
  const large = policy('ClusterMetadataPolicy', 'large', { match: { kinds: ['Pod'], names }, labels: { a: 'b' } });
  await expect(check([large])).rejects.toThrow('objects[0]: spec: has 21000 listed names and values');
  const { findings } = await check([{ ...large, metadata: { ...large.metadata, uid: 'stored' } }]);
  expect(findings.filter(({ reason }) => reason.includes('Policy'))).toMatchObject([{ reason: 'PolicyWarning' }]);
});

it('reads a saved cluster that is larger than one object may be', async () => {
  const objects = [{ text: 'x'.repeat(9 * 2 ** 20) }];
  const saved = { apiVersion: 'chaperone.dev/v1alpha1', kind: 'SavedCluster', metadata: { name: 'cluster' }, objects };
  expect(await read(JSON.stringify(saved))).toHaveLength(1);
});
