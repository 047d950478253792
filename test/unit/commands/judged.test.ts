/** `check` passes only what it judged. */
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { configMap, deployment, podSpec, policy, statefulSet } from '../../../dev/control-plane/builders.js';
import { runChaperone, type Json } from '../../../dev/control-plane/index.js';
import { coverageOf, skippedFolders } from '../../../src/files/subfolders.js';
import { check, preview, readManifests } from '../../../src/index.js';
import { folderWith } from '../../support/temporary-folder.js';

const summary = async (...args: Parameters<typeof check>) =>
  (await check(...args)).findings.map(({ object, reason }) => `${object} ${reason}`);
const require = { labels: [{ key: 'cost-center' }] };
const billing = (match: Json = {}, spec: Json = {}) =>
  policy('ClusterMetadataPolicy', 'billing', { match: { kinds: ['Pod'], ...match }, require, ...spec });
const billed = deployment('shop', 'web', { replicas: 2, podLabels: { 'cost-center': 'cc-1' } });
const unbilled = deployment('shop', 'web', { replicas: 2 });
const budgets = policy('ClusterDisruptionPolicy', 'half', { match: { kinds: ['Deployment'] } });
const budget = (minAvailable: number) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name: 'web', namespace: 'shop' },
  spec: { minAvailable, selector: { matchLabels: { app: 'web' } } },
});

it("names only the first three of a pod's budgets", async () => {
  const many = [...'abcde'].map((name) => ({ ...budget(1), metadata: { name, namespace: 'shop' } }));
  const { findings } = await check([budgets, billed, ...many]);
  expect(findings).toMatchObject([{ message: expect.stringContaining('a, b, c and 2 more select the same pods') }]);
});

it('does not pass with no policy', async () => {
  expect(await summary([billed])).toEqual(['policies NotJudged']);
});

it.each(['*-preview', '*deployment*', '*-replicaset-*'])(
  'judges pods that exclude.names %s does not name',
  async (name) => {
    const findings = await summary([billing({ exclude: { names: [name] } }), unbilled]);
    expect(findings).toEqual(['Deployment/shop/web MissingRequired']);
  },
);

describe('a Namespace that is not in the files', () => {
  const byName = (name: string) => ({ 'kubernetes.io/metadata.name': name });
  const unlabelled = { matchExpressions: [{ key: 'billed', operator: 'DoesNotExist' }] };

  it.each([
    [{ namespaceSelector: { matchLabels: { billed: 'yes' } } }, ['Namespace/shop NotJudged']],
    [{ namespaceSelector: { matchLabels: { billed: 'yes', ...byName('shop') } } }, ['Namespace/shop NotJudged']],
    [{ exclude: { namespaceSelector: unlabelled } }, ['Namespace/shop NotJudged']],
    [{ namespaceSelector: unlabelled }, ['Deployment/shop/web MissingRequired']],
    [{ namespaceSelector: { matchLabels: { billed: 'yes', ...byName('other') } } }, []],
    [{ namespaceSelector: { matchLabels: { billed: 'yes' } }, namespaces: ['other'] }, []],
    [{ namespaceSelector: { matchLabels: { billed: 'yes' } }, kinds: ['ConfigMap'] }, []],
    [{ exclude: { namespaceSelector: { matchLabels: byName('shop') } } }, []],
  ])('is an error only if its labels could bring its objects under %j', async (match, findings) => {
    expect(await summary([billing(match), unbilled])).toEqual(findings);
  });

  it('decides once it is given', async () => {
    const rule = billing({ namespaceSelector: { matchLabels: { billed: 'yes' } } });
    const shop = (labels: Json) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels } });
    expect(await summary([rule, shop({}), unbilled])).toEqual([]);
    expect(await summary([rule, shop({ billed: 'yes' }), unbilled])).toEqual(['Deployment/shop/web MissingRequired']);
  });
});

describe('a subfolder', () => {
  const files = { 'policy.json': JSON.stringify(billing()), 'apps/shop/web.json': JSON.stringify(unbilled) };

  it('of manifests fails the command until it is read', async () => {
    const folder = folderWith(files);
    const run = async (...args: string[]) => {
      const { code, stdout } = await runChaperone(['check', '-o', 'json', '-f', folder, ...args]);
      return [code, ...JSON.parse(stdout).findings.map(({ object, reason }: Json) => `${object} ${reason}`)];
    };
    expect(await Promise.all([run(), run('-R')])).toEqual([
      [1, `${join(folder, 'apps')} NotJudged`],
      [1, 'Deployment/shop/web MissingRequired'],
    ]);
  });

  it('of manifests is a finding of the library, unless another call has read it', async () => {
    const folder = folderWith(files);
    const [top, below] = await Promise.all([readManifests(folder), readManifests(join(folder, 'apps/shop'))]);
    expect(await summary(top)).toEqual([`${join(folder, 'apps')} NotJudged`]);
    expect(await summary([...top, ...below])).toEqual(['Deployment/shop/web MissingRequired']);
    await expect(readManifests(join(folder, 'apps'))).rejects.toThrow('pass -R to read its subfolders');
  });

  it('counts only if it holds objects, also behind a link, and not if -k may have built it', async () => {
    const object = 'apiVersion: v1\nkind: Pod\n';
    const folder = folderWith({
      'a.yaml': object,
      '.github/ci.yml': 'on: push\n',
      '..2027/a.yaml': object,
      'node_modules/a/a.yaml': object,
      'base/kustomization.yaml': 'resources: [a.yaml]\n',
      'base/a.yaml': object,
    });
    symlinkSync(folderWith({ 'a.yaml': object }), join(folder, 'linked'));
    symlinkSync(folder, join(folder, 'base/loop'));
    const skipped = async (options: Json) =>
      skippedFolders([await coverageOf([folder], options)]).map((path) => path.slice(folder.length + 1));
    expect(await skipped({})).toEqual(['base', 'linked']);
    expect(await skipped({ recursive: true })).toEqual(['linked']);
    expect(await skipped({ kustomize: ['overlay'] })).toEqual(['linked']);
  });
});

describe('an object with no namespace', () => {
  const unplaced = (object: Json) => ({ ...object, metadata: { ...object.metadata, namespace: undefined } });
  const local = policy('MetadataPolicy', 'billing', { match: { kinds: ['Pod'] }, require }, 'shop');
  const selector = { matchLabels: { a: 'b' } };

  it.each([
    billing({ namespaces: ['team-*'] }),
    billing({ namespaceSelector: selector }),
    billing({ exclude: { namespaces: ['default'] } }),
    billing({}, { labelsFromNamespace: ['team'] }),
    local,
  ])('is not judged by $spec until -n places it', async (rule) => {
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'default' } };
    const objects = [rule, namespace, unplaced(billed), unplaced(configMap('shop', 'of-another-kind'))];
    expect(await summary(objects)).toEqual(['Deployment/default/web NotJudged']);
    expect(await summary(objects, { namespace: 'default' })).toEqual([]);
  });

  it.each([billing(), billing({ namespaces: ['*'] }), unplaced(local)])('is judged by $spec', async (rule) => {
    const other = { ...billing({ namespaces: ['shop'], selector }), metadata: { name: 'for-other-labels' } };
    expect(await summary([rule, other, unplaced(unbilled)])).toEqual(['Deployment/default/web MissingRequired']);
  });

  it('is not judged if its claims would be', async () => {
    const rule = billing({ kinds: ['PersistentVolumeClaim'], namespaces: ['team-*'] });
    const db = unplaced(statefulSet('shop', 'db'));
    const withClaims = { ...db, spec: { ...db.spec, volumeClaimTemplates: [{ metadata: { name: 'data' } }] } };
    expect(await summary([rule, withClaims, unplaced(unbilled)])).toEqual(['StatefulSet/default/db NotJudged']);
  });

  it('is not judged if it is a policy or a budget, and the workload has one', async () => {
    expect(await summary([unplaced(local), unbilled])).toEqual(['MetadataPolicy/default/billing NotJudged']);
    expect(await summary([budgets, billed, unplaced(budget(2))])).toEqual([
      'PodDisruptionBudget/default/web NotJudged',
    ]);
    expect(await summary([budgets, unplaced(billed), unplaced(budget(1))])).toEqual([]);
  });
});

describe('manifests of the same name', () => {
  const sources = async (...objects: Json[]) =>
    (await check(objects)).findings.map(({ reason, source }) => `${reason} ${source}`);

  it('are all judged, in any order', async () => {
    expect(await sources(billing(), unbilled, billed)).toEqual(['MissingRequired objects[1]']);
    expect(await sources(billing(), billed, unbilled, billed)).toEqual(['MissingRequired objects[2]']);
    expect(await sources(billing(), deployment('shop', 'web'), unbilled)).toHaveLength(2);
  });

  it('are judged with those of their own overlay', async () => {
    const larger = deployment('shop', 'web', { replicas: 5 });
    expect(await sources(budgets, larger, budget(4), billed, budget(1))).toEqual([]);
    expect(await sources(budgets, billed, budget(2), billed, budget(1))).toEqual(['BlockingBudget objects[3]']);
  });

  const inProd = billing({ namespaceSelector: { matchLabels: { env: 'prod' } } });
  const shop = (env: string) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { env } } });
  const [dev, prod] = [shop('dev'), shop('prod')];

  it.each([
    [[[dev], [prod, unbilled], [dev, billed]], ['Deployment/shop/web MissingRequired']],
    [[[prod], [dev, unbilled], [prod, billed]], []],
    [[[dev], [unbilled], [prod], [billed]], []],
  ])('are judged with the Namespace of their own input (%#)', async (inputs, findings) => {
    const files = inputs.map((items, index) => [`${index}.json`, JSON.stringify({ kind: 'List', items })] as const);
    const folder = folderWith(Object.fromEntries(files));
    expect(await summary([inProd, ...(await readManifests(files.map(([name]) => join(folder, name))))])).toEqual(
      findings,
    );
  });

  it('are not judged where an unclear pairing decides', async () => {
    expect(await sources(inProd, dev, prod, unbilled, dev, billed)).toEqual(['NotJudged objects[3]']);
    expect(await sources(inProd, dev, shop('test'), unbilled, dev, billed)).toEqual([]);
  });

  it('count also if they are policies', async () => {
    const lenient = billing({ namespaces: ['bank'] });
    expect(await sources(billing(), lenient, unbilled)).toEqual(['MissingRequired objects[2]']);
    expect(await sources(billing({}, { mode: 'On' }), lenient, unbilled)).toEqual(['InvalidPolicy objects[0]']);
  });
});

it('takes an exported policy that is past the limits, and no new one', async () => {
  const labels = Object.fromEntries(Array.from({ length: 501 }, (_, index) => [`k${index}`, 'v']));
  const large = policy('ClusterMetadataPolicy', 'large', { match: { kinds: ['ConfigMap'] }, labels });
  const exported = { ...large, metadata: { ...large.metadata, uid: 'stored' } };
  const { objects, findings } = await preview([exported, configMap('shop', 'settings')]);
  expect(objects[0]?.metadata.labels).toEqual(labels);
  expect(findings).toMatchObject([{ severity: 'warning', reason: 'PolicyWarning' }]);
  expect(await summary([large])).toEqual(['ClusterMetadataPolicy/large InvalidPolicy']);
  await expect(preview([large])).rejects.toThrow('at most 500');
});

it("excludes a workload's pods by the workload's name", async () => {
  const cronJob = (name: string) => ({
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: { name, namespace: 'shop' },
    spec: { jobTemplate: { spec: { template: { spec: podSpec() } } } },
  });
  const workloads = [unbilled, deployment('shop', 'web-api'), cronJob('night'), cronJob('day')];
  expect(await summary([billing({ exclude: { names: ['web', 'night'] } }), ...workloads])).toEqual([
    'CronJob/shop/day MissingRequired',
    'Deployment/shop/web-api MissingRequired',
  ]);
});
