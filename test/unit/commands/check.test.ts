import { describe, expect, it } from 'vitest';
import { configMap, customResourceDefinition, deployment, policy } from '../../../dev/control-plane/builders.js';
import { runChaperone, type Json } from '../../../dev/control-plane/index.js';
import { check, preview, readManifests } from '../../../src/index.js';
import { troubled } from '../../support/checking.js';

const run = (args: string[], objects: Json[]) =>
  runChaperone([...args, '-f', '-'], { stdin: objects.map((object) => JSON.stringify(object)).join('\n') });
const summary = async (...args: Parameters<typeof check>) =>
  (await check(...args)).findings.map(({ severity, object, reason }) => `${severity} ${object} ${reason}`);
const labelling = (spec: Json = {}) =>
  policy('ClusterMetadataPolicy', 'team', { match: { kinds: ['ConfigMap'] }, labels: { team: 'a' }, ...spec });
const budgets = policy('ClusterDisruptionPolicy', 'half', { match: { kinds: ['Deployment'] } });

describe('check', () => {
  it('lists each mistake once, and goes on past an invalid policy', async () => {
    expect(await summary([...troubled('shop'), labelling({ mode: 'Enforced' })])).toEqual([
      'error ClusterMetadataPolicy/team InvalidPolicy',
      'error ClusterMetadataPolicy/widgets KindNotInstalled',
      'error ConfigMap/shop/settings MissingRequired',
      'error Deployment/shop/fast NotAllowed',
      'error Deployment/shop/odd InvalidAnnotation',
      'error Deployment/shop/stuck BlockingBudget',
      'error Deployment/shop/unbilled MissingRequired',
      'error Pod/shop/bare MissingRequired',
      'warning ClusterMetadataPolicy/oncall PolicyWarning',
      'warning Deployment/shop/rebel KeptExisting',
    ]);
  });

  it('does not pass a cluster on files that hold only policies', async () => {
    const { code, stderr } = await run(['check', '--cluster', '--kubeconfig', 'absent'], [budgets]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('use --cluster-policies or preview --cluster')]);
  });

  it('has no finding for an edit that a policy will make, or for a kind that --resource names', async () => {
    const template = labelling({ match: { kinds: ['Deployment', 'Widget.example.com'] }, target: 'PodTemplate' });
    expect(await summary([template, deployment('shop', 'web')], { resource: ['widgets.example.com'] })).toEqual([]);
  });

  it.each(['chaperone.io/v1alpha1', 'chapreone.dev/v1alpha1', 'chaperone.dev/v1', 'v1alpha1'])(
    'does not pass a policy in %s',
    async (apiVersion) => {
      const input = [{ ...labelling(), apiVersion }];
      expect(await summary(input)).toEqual(['error ClusterMetadataPolicy/team InvalidPolicy']);
      await expect(preview(input)).rejects.toThrow('apiVersion: must be chaperone.dev/v1alpha1');
    },
  );

  it("leaves another project's kind of the same name alone", async () => {
    const crd = customResourceDefinition('ClusterMetadataPolicy', { group: 'chaperone.io' });
    const theirs = ['example.com/v1', 'chaperone.io/v1'].map((apiVersion) => ({ ...labelling(), apiVersion }));
    expect(await summary([crd, ...theirs, budgets])).toEqual([]);
  });

  it.each([
    { labelsFrom: [{ key: 'owner', namespaceLabel: 'owner' }] },
    { match: { kinds: ['ConfigMap'], exclude: { namespaceSelector: { matchLabels: { a: 'b' } } } } },
  ])('warns of a missing Namespace that %j reads', async (spec) => {
    const { code, stderr } = await run(['check'], [labelling(spec), configMap('shop', 'plain')]);
    expect([code, stderr]).toEqual([0, expect.stringContaining('Namespace/shop is not in the files')]);
  });

  it.each([
    [{ minAvailable: 2 }, true],
    [{ minAvailable: 2, mode: 'Audit' }, true],
    [{ minAvailable: 1 }, false],
    [{ minAvailable: 2, surge: {} }, false],
    [{ minAvailable: 3, surge: {} }, true],
  ])('lists a companion under allowBlocking and %j only if it blocks a drain', async (spec, blocks) => {
    const rule = policy('ClusterDisruptionPolicy', 'pdb', {
      match: { kinds: ['Deployment'] },
      allowBlocking: true,
      ...spec,
    });
    expect(await summary([rule, deployment('shop', 'web', { replicas: 2 })])).toEqual(
      blocks ? ['error Deployment/shop/web BlockingBudget'] : [],
    );
  });

  it('fails when nothing comes down the pipe', async () => {
    const result = await runChaperone(['check', '-f', 'examples', '-f', '-'], { stdin: '' });
    expect(result).toMatchObject({ code: 2, stderr: 'error: standard input holds no objects\n' });
  });

  it('fails for a warning only with --strict', async () => {
    const input = [labelling(), configMap('shop', 'own', { labels: { team: 'b' } })];
    const [lenient, strict] = await Promise.all([run(['check'], input), run(['check', '--strict'], input)]);
    expect([lenient.code, strict.code]).toEqual([0, 1]);
    expect(strict.stdout).toMatch(/^warning +ConfigMap\/shop\/own +KeptExisting +\S+ +<stdin>:2 /m);
  });
});

describe('the library', () => {
  it('gives what the commands give, and leaves its input as it was', async () => {
    const input = troubled('shop');
    const [checked, previewed] = await Promise.all(
      ['check', 'preview'].map((name) => run([name, '-o', 'json'], input)),
    );
    const findings = JSON.parse(
      checked!.stdout.replace(/<stdin>:(\d+)/g, (_, line) => `objects[${line - 1}]`),
    ).findings;
    expect(await check(input)).toStrictEqual({ findings });
    expect(await preview(input)).toStrictEqual({ objects: JSON.parse(previewed!.stdout).items, findings });
    expect(input).toStrictEqual(troubled('shop'));
  });

  it.each<[Json, string]>([
    [{ excludeNamespace: 'shop' }, 'options.excludeNamespace: '],
    [{ namespace: 'A B' }, 'options.namespace: '],
    [{ namespaces: ['shop'] }, '"namespaces"'],
  ])('rejects the options %j', async (options, message) => {
    for (const each of [check, preview]) await expect(each([labelling()], options)).rejects.toThrow(message);
  });

  it('names the file of an object that it read, and the place of a malformed one', async () => {
    const required = labelling({ match: { kinds: ['Deployment'] }, require: { labels: [{ key: 'absent' }] } });
    const { findings } = await check([...(await readManifests('examples/20-deployment.yaml')), required]);
    expect(findings.map(({ source }) => source)).toEqual([expect.stringMatching(/20-deployment\.yaml:\d+$/)]);
    await expect(check([required, { kind: 'Pod' }])).rejects.toThrow('objects[1]: apiVersion');
  });
});
