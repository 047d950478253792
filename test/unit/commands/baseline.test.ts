import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { configMap, deployment, policy } from '../../../dev/control-plane/builders.js';
import { runChaperone, type Json } from '../../../dev/control-plane/index.js';
import { baselineOf, check, readBaseline, writeBaseline, type BaselineEntry } from '../../../src/index.js';

const folder = mkdtempSync(join(tmpdir(), 'chaperone-baseline-'));
afterAll(() => rmSync(folder, { recursive: true }));

const BY = 'ClusterMetadataPolicy/billing';
const HEADER = '{"chaperoneBaseline":1}';
const requiring = (match: Json, require: Json = { labels: [{ key: 'team' }] }) =>
  policy('ClusterMetadataPolicy', 'billing', { match, require });
const billing = requiring({ kinds: ['ConfigMap'] });
const labelled = (object: Json, labels: Json = { team: 'a' }) => ({
  ...object,
  metadata: { ...object.metadata, labels },
});
const [a, b, c] = [configMap('shop', 'a'), configMap('shop', 'b'), configMap('shop', 'c')];
const entry = (name: string): BaselineEntry => ({
  object: `ConfigMap/shop/${name}`,
  by: BY,
  reason: 'MissingRequired',
  key: 'team',
  at: 'label',
});
const fileOf = (...names: string[]) => [HEADER, ...names.map((name) => JSON.stringify(entry(name))), ''].join('\n');

/** Records `before`, and checks `after` against it. */
async function since(before: Json[], after: Json[], complete = false) {
  const { findings, baseline } = await check(after, { baseline: await baselineOf(before), complete });
  return { findings, ...baseline! };
}

describe('a baseline', () => {
  it('sorts findings into new, accepted, fixed and not judged', async () => {
    const result = await since([billing, a, b, c], [configMap('shop', 'd'), labelled(b), a, billing]);
    expect(result).toMatchObject({
      findings: [entry('d')],
      accepted: [entry('a')],
      fixed: [entry('b')],
      notJudged: [entry('c')],
    });
  });

  it('tells a label from an annotation, and a workload from its pods', async () => {
    const both = requiring({ kinds: ['Deployment', 'Pod'] }, { labels: [{ key: 'k' }], annotations: [{ key: 'k' }] });
    const entries = await baselineOf([both, deployment('shop', 'web')]);
    expect(entries.map(({ key, at, on }) => [key, at, on])).toEqual([
      ['k', 'annotation', undefined],
      ['k', 'annotation', 'Pod'],
      ['k', 'label', undefined],
      ['k', 'label', 'Pod'],
    ]);
    const { findings } = await check([both, deployment('shop', 'web')], { baseline: entries.slice(0, 3) });
    expect(findings).toMatchObject([entries[3]]);
  });

  it('holds when the wrong value changes, whatever it says', async () => {
    const strict = requiring({ kinds: ['ConfigMap'] }, { annotations: [{ key: 'k', values: ['right'] }] });
    const odd = { ...a, metadata: { ...a.metadata, annotations: { k: '" on its pods' } } };
    expect(await since([strict, a], [strict, odd])).toMatchObject({ findings: [], fixed: [] });
  });

  it('holds when an object with a generated name moves', async () => {
    const generated = { ...a, metadata: { namespace: 'shop', generateName: 'run-' } };
    const result = await since([billing, generated], [billing, labelled(b), generated]);
    expect(result).toMatchObject({ findings: [], accepted: [entry('run-')] });
  });

  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { billed: 'yes' } } };
  const selecting = requiring({ kinds: ['ConfigMap'], namespaceSelector: { matchLabels: { billed: 'yes' } } });
  const other = policy('ClusterMetadataPolicy', 'other', { match: { kinds: ['Service'] }, labels: { a: 'b' } });
  const budgets = policy('ClusterDisruptionPolicy', 'half', { match: { kinds: ['Deployment'] } });
  const web = deployment('shop', 'web', { replicas: 2 });
  const budget = (minAvailable: number) => ({
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { namespace: 'shop', name: 'web' },
    spec: { minAvailable, selector: { matchLabels: { app: 'web' } } },
  });

  it.each([
    ['object', [billing, a], [billing]],
    ['policy', [billing, a], [other, a]],
    ['PDB', [budgets, web, budget(2)], [budgets, web]],
    ['overlay', [billing, a, labelled(a)], [billing, labelled(a)]],
  ])('calls nothing fixed for want of its %s, unless the input is complete', async (_, before, after) => {
    const [partial, complete] = [await since(before, after), await since(before, after, true)];
    expect([partial.fixed.length, partial.notJudged.length]).toEqual([0, 1]);
    expect([complete.fixed.length, complete.notJudged.length]).toEqual([1, 0]);
  });

  it.each([false, true])('calls nothing fixed for want of its Namespace, with complete: %s', async (complete) => {
    const { fixed, notJudged } = await since([selecting, namespace, a], [selecting, a], complete);
    expect([fixed.length, notJudged.length]).toEqual([0, 1]);
  });

  const differing = labelled(a, { stage: 'prod' });
  it.each([
    ['an equal manifest', a],
    ['another manifest', differing],
  ])("does not let one overlay's debt excuse %s", async (_, broken) => {
    const { findings, accepted } = await since([billing, a, labelled(a)], [billing, a, broken]);
    expect(accepted).toEqual([]);
    expect(findings[0]?.message).toContain('(found 2 times; the baseline accepts 1)');
  });

  it('holds when equal overlays come to differ, and the reverse', async () => {
    expect((await since([billing, a, a], [billing, a, differing])).findings).toEqual([]);
    expect((await since([billing, a, differing], [billing, a, a])).findings).toEqual([]);
  });

  it("does not let one claim template's debt excuse another", async () => {
    const claims = requiring({ kinds: ['PersistentVolumeClaim'] });
    const set = (...names: string[]) => ({
      ...web,
      kind: 'StatefulSet',
      spec: { ...web.spec, volumeClaimTemplates: names.map((name) => ({ metadata: { name } })) },
    });
    const { findings } = await since([claims, set('data')], [claims, set('data', 'logs')]);
    expect(findings.map(({ on }) => on)).toEqual(['PersistentVolumeClaim', 'PersistentVolumeClaim']);
  });

  it.each([
    ['ClusterMetadataPolicy', {}],
    ['MetadataPolicy', { namespace: 'shop' }],
  ])('calls the warning of a mended %s fixed', async (kind, metadata) => {
    const setting = (value: string) => ({
      ...policy(kind, 'p', { match: { kinds: ['ConfigMap'] }, annotations: { k: value } }),
      metadata: { name: 'p', ...metadata },
    });
    const { fixed } = await since([setting('{{x}}'), a], [setting('x'), a]);
    expect(fixed).toMatchObject([{ reason: 'PolicyWarning' }]);
  });

  it('calls a mended PDB fixed', async () => {
    const { fixed } = await since([budgets, web, budget(2)], [budgets, web, budget(1)]);
    expect(fixed).toMatchObject([{ reason: 'BlockingBudget' }]);
  });

  it.each([
    ['InvalidPolicy', [{ ...billing, spec: { ...billing.spec, mode: 'On' } }, a]],
    ['KindNotInstalled', [requiring({ kinds: ['Widget.example.com'] }), a]],
    ['NotJudged', [a]],
  ])('never accepts %s, and then calls nothing fixed', async (reason, objects) => {
    expect(await baselineOf(objects)).toEqual([]);
    const forged = (await check(objects)).findings.map(({ object, by }) => ({ object, by, reason }));
    const { findings, baseline } = await check(objects, { baseline: [...forged, entry('a')], complete: true });
    expect(findings).toMatchObject([{ reason }]);
    expect(baseline).toEqual({ accepted: [], fixed: [], notJudged: [entry('a')] });
  });

  it('refuses a malformed entry in the library', async () => {
    await expect(check([billing], { baseline: [{ object: 'x' } as BaselineEntry] })).rejects.toThrow('baseline.0.by');
  });
});

describe("a baseline's file", () => {
  const file = join(folder, 'saved.jsonl');

  it.each([
    ['a byte-order mark and CRLF', `\ufeff${fileOf('a', 'b').replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\ufeff${fileOf('a', 'b')}`, 'utf16le')],
    ['both sides of a merge', `${fileOf('b')}\n${fileOf('a', 'b')}`],
  ])('is read with %s, and written in one form', async (_, content) => {
    writeFileSync(file, content);
    await writeBaseline(file, await readBaseline(file));
    expect(readFileSync(file, 'utf8')).toBe(fileOf('a', 'b'));
  });

  it.each([
    [`${HEADER}\n<<<<<<< HEAD\n`, ':2: a merge conflict is unresolved'],
    ['{"chaperoneBaseline":2}', ':1: this release reads only version 1'],
    ['', ': not a baseline'],
    [`${HEADER}\n{"object":`, ':2: not an entry'],
    [`${HEADER}\n{"object":"a","reason":"b"}`, ':2: by: '],
  ])('is refused if it holds %j', async (content, message) => {
    writeFileSync(file, content);
    await expect(readBaseline(file)).rejects.toThrow(file + message);
  });
});

describe('check with a baseline', () => {
  const run = (args: string[], ...objects: Json[]) =>
    runChaperone(['check', '-f', '-', ...args], { stdin: objects.map((object) => JSON.stringify(object)).join('\n') });

  it('records, shrinks without adding, and keeps what it did not judge', async () => {
    const file = join(folder, 'life.jsonl');
    expect((await run(['--write-baseline', file], billing, b, a)).code).toBe(0);
    const told = await run(['--baseline', file], billing, labelled(a), b);
    expect([told.code, readFileSync(file, 'utf8')]).toEqual([0, fileOf('a', 'b')]);
    expect(told.stdout).toContain(`removes:\n  ConfigMap/shop/a: MissingRequired: label team (${BY})\n`);

    const shrunk = await run(['--baseline', file, '--shrink-baseline'], billing, labelled(a), c);
    expect([shrunk.code, readFileSync(file, 'utf8')]).toEqual([1, fileOf('b')]);
    const again = await run(['--write-baseline', file], billing, c);
    expect(again.stdout).toContain('keeps 1 entry that this run did not judge');
    expect(readFileSync(file, 'utf8')).toBe(fileOf('b', 'c'));
  });

  it('lowers a count only when it has judged every overlay', async () => {
    const file = join(folder, 'counted.jsonl');
    const shrinking = ['--baseline', file, '--shrink-baseline'];
    await run(['--write-baseline', file], billing, a, a);
    await run(shrinking, billing, a);
    expect(await readBaseline(file)).toEqual([{ ...entry('a'), overlays: 2, count: 2 }]);
    await run(shrinking, billing, a, labelled(a));
    expect(await readBaseline(file)).toEqual([{ ...entry('a'), overlays: 2 }]);
  });

  it('does not write over another kind of file', async () => {
    const file = join(folder, 'app.yaml');
    writeFileSync(file, 'kind: ConfigMap\n');
    const { code } = await run(['--write-baseline', file], billing, a);
    expect([code, readFileSync(file, 'utf8')]).toEqual([2, 'kind: ConfigMap\n']);
  });
});
