/** What `report` counts, when it is complete, and how it prints users' text. */
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { configMap, deployment, pod, policy } from '../../../dev/control-plane/builders.js';
import { runChaperone, type Json } from '../../../dev/control-plane/index.js';
import { reportOn } from '../../../src/analysis/report/coverage.js';
import { StoredView } from '../../../src/analysis/report/stored-view.js';
import { MAX_VALUE_LENGTH, MAX_VALUES } from '../../../src/analysis/report/tally.js';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import { csvOf } from '../../../src/commands/report/csv.js';
import { printReport } from '../../../src/commands/report/text.js';
import { check, readCluster, readManifests, report, type CoverageReport } from '../../../src/index.js';
import { pluralOf, resourceOf } from '../../../src/model/kinds.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { outputTo } from '../../../src/terminal/output.js';
import { troubled } from '../../support/checking.js';
import { scriptedServer } from '../../support/scripted-server.js';
import { folderWith } from '../../support/temporary-folder.js';

const COST = { key: 'cost-center', pattern: '^cc-[0-9]+$' };
const requiring = (kinds: string[], require: Json, spec: Json = {}, name = 'billing') =>
  policy('ClusterMetadataPolicy', name, { match: { kinds }, require, ...spec });
const billing = (more: Json = {}, spec: Json = {}) => requiring(['Pod'], { labels: [COST], ...more }, spec);
const cost = (value: string) => ({ 'cost-center': value });
const billed = (name: string, value: string, namespace = 'shop') =>
  deployment(namespace, name, { podLabels: cost(value) });
const stored = (object: Json) => ({ ...object, metadata: { ...object.metadata, uid: `uid-${object.metadata.name}` } });
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: Json) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
});
const running = (name: string, metadata: Json, phase = 'Running') => ({
  ...stored(pod('shop', name, metadata)),
  status: { phase },
});

/** A stored Deployment, its ReplicaSet, and a running pod for each of `podLabels`. */
function family(manifest: Json, podLabels: Json[]): Json[] {
  const workload = stored(manifest);
  const { name } = workload.metadata;
  const set = stored({
    ...manifest,
    kind: 'ReplicaSet',
    metadata: { namespace: 'shop', name: `${name}-1`, ...ownedBy(workload) },
  });
  return [
    workload,
    set,
    ...podLabels.map((labels, index) => running(`${name}-1-${index}`, { labels, ...ownedBy(set) })),
  ];
}

const template = { spec: { containers: [{ name: 'app', image: 'app' }] } };
const nightly = (name: string, labels: Json = {}) => ({
  ...{ apiVersion: 'batch/v1', kind: 'CronJob', metadata: { namespace: 'shop', name } },
  spec: { schedule: '@daily', jobTemplate: { metadata: { labels }, spec: { template } } },
});
const jobOf = (cronJob: Json) =>
  stored({
    ...{ apiVersion: 'batch/v1', kind: 'Job', spec: { template } },
    metadata: { namespace: 'shop', name: `${cronJob.metadata.name}-1`, ...ownedBy(cronJob) },
  });

function textOf(result: CoverageReport, all = false): string {
  let text = '';
  printReport(result, outputTo({ write: (more: string) => (text += more) } as Json, {}), all);
  return text;
}

describe('what is counted', () => {
  it('gives each key and namespace its counts, values and exemptions', async () => {
    const exempt = [
      { namespace: 'shop', name: 'legacy', reason: 'moves in March', until: '2999-04-01T00:00:00Z' },
      { namespace: 'shop', name: 'late', reason: 'moved', until: '2001-01-01T00:00:00Z' },
    ];
    const rule = billing({ exempt });
    rule.metadata.generation = 3;
    const workloads = [billed('a', 'cc-1'), billed('b', 'cc-1'), billed('late', 'none'), deployment('shop', 'legacy')];
    const name = 'ClusterMetadataPolicy/billing';
    expect(await report([rule, ...workloads, billed('dns', 'none', 'kube-system')])).toEqual({
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      cluster: 'files',
      complete: true,
      gaps: [],
      policies: [{ name, generation: 3 }],
      excludedNamespaces: ['chaperone-system', 'kube-node-lease', 'kube-system'],
      coverage: [
        {
          ...{ namespace: 'shop', key: 'cost-center', type: 'label', judged: 4, compliant: 2, failing: 1, exempt: 1 },
          ...{ pods: { running: 0, compliant: 0 }, values: { 'cc-1': 2, none: 1 }, unlistedValues: 0 },
          ...{ policies: [name], exemptions: [0] },
        },
      ],
      forbidden: [],
      exemptions: [
        { policy: name, ...exempt[0], ended: false },
        { policy: name, ...exempt[1], ended: true },
      ],
    });
  });

  it('fails the objects that check names', async () => {
    const objects = troubled('shop');
    const named = (await check(objects)).findings.filter(({ reason }) => reason === 'MissingRequired');
    const { coverage } = await report(objects);
    expect(coverage.map(({ key, failing }) => `${key} ${failing}`)).toEqual(['cost-center 2', 'oncall 1', 'team 0']);
    expect(named).toHaveLength(3);
  });

  it("counts a workload once, and its pod only for a fault of the pod's own", async () => {
    const objects = [
      ...family(billed('good', 'cc-1'), [cost('cc-1'), cost('cc-1'), cost('tampered')]),
      ...family(deployment('shop', 'bad'), [{}, {}]),
      running('bare', { labels: cost('cc-2') }),
      running('done', { labels: cost('cc-2') }, 'Succeeded'),
    ];
    expect((await report([billing(), ...objects])).coverage).toMatchObject([
      { judged: 5, compliant: 3, failing: 2, pods: { running: 6, compliant: 3 } },
    ]);
  });

  it('counts the compliant pods of a Rollout that Chaperone is not given, as it does the failing ones', async () => {
    const rollout = { ...deployment('shop', 'web'), apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout' };
    const objects = family(rollout, [{}, cost('cc-1'), cost('cc-1')]).slice(1);
    const managed = ['Pod', 'ReplicaSet'].map((kind) => ({ ...resourceOf(kind), managed: true }));
    const extent = { managed, listed: ['Pod', 'ReplicaSet'], unread: [] };
    const view = new StoredView([billing(), ...objects], BEHAVIOURS, settingsFrom(), extent);
    const survey = { view, cluster: '', namespace: undefined, stored: objects, unstored: [], gaps: [] };
    expect((await reportOn(survey)).coverage).toMatchObject([{ judged: 3, compliant: 2, failing: 1 }]);
  });

  it('counts the pods of a controller that Chaperone is not given, since nothing else answers for them', async () => {
    const controller = stored({ ...deployment('shop', 'old'), apiVersion: 'v1', kind: 'ReplicationController' });
    const objects = [
      controller,
      ...[{}, cost('cc-1')].map((labels, index) => running(`old-${index}`, { labels, ...ownedBy(controller) })),
    ];
    const extent = { managed: [{ ...resourceOf('Pod'), managed: true }], listed: ['Pod', controller.kind], unread: [] };
    const view = new StoredView([billing(), ...objects], BEHAVIOURS, settingsFrom(), extent);
    const { coverage } = await reportOn({
      view,
      cluster: '',
      namespace: undefined,
      stored: objects,
      unstored: [],
      gaps: [],
    });
    expect(coverage).toMatchObject([{ judged: 2, failing: 1 }]);
  });

  it("counts a CronJob's manifest under a requirement on Jobs, and else the stored Jobs", async () => {
    const rule = requiring(['Job'], { labels: [COST] });
    const manifests = [rule, nightly('bad'), nightly('good', cost('cc-1'))];
    expect((await check(manifests)).findings).toMatchObject([{ object: 'CronJob/shop/bad' }]);
    expect((await report(manifests)).coverage).toMatchObject([{ judged: 2, failing: 1, values: { 'cc-1': 1 } }]);
    const cronJob = stored(nightly('bad'));
    expect((await report([rule, cronJob, jobOf(cronJob)])).coverage).toMatchObject([{ judged: 1, failing: 1 }]);
  });

  it('counts an object once that two dumps hold', async () => {
    const objects = ['Pending', 'Running'].map((phase) => running('bare', { labels: cost('cc-1') }, phase));
    expect(await report([billing(), ...objects])).toMatchObject({ complete: true, coverage: [{ judged: 1 }] });
  });

  it.each(['a dump', 'a cluster'])(
    'still counts the pods in %s when a manifest replaces their workload',
    async (from) => {
      const objects = [stored(billing()), ...family(billed('web', 'cc-1'), [cost('tampered')])];
      const { url } = await scriptedServer(({ path }, response) => {
        if (path.includes('/configmaps/')) return void response.writeHead(404).end('{}');
        if (path.endsWith('/chaperone')) return { metadata: { name: 'chaperone' } };
        return { items: objects.filter(({ kind }) => path.endsWith(`/${pluralOf(kind)}`)) };
      });
      const kubeConfig = { getCurrentCluster: () => ({ server: url }), applyToHTTPSOptions: async () => {} };
      const read = from === 'a dump' ? objects : await readCluster(kubeConfig);
      expect(await report([...read, billed('web', 'cc-2')])).toMatchObject({
        complete: true,
        coverage: [{ judged: 2, failing: 1, values: { 'cc-2': 1, tampered: 1 } }],
      });
    },
  );

  it('counts an object once for a key, by its worst verdict', async () => {
    const exempt = (name: string) => [{ namespace: 'shop', name, reason: 'old' }];
    const objects = [
      requiring(['Pod', 'Deployment'], { labels: [{ key: 'cost-center' }], exempt: exempt('*') }, {}, 'any'),
      requiring(['Pod'], { labels: [COST], exempt: exempt('excused') }),
      ...[billed('excused', 'none'), billed('wrong', 'none')],
      deployment('shop', 'fine', { labels: cost('cc-1'), podLabels: cost('cc-1') }),
    ];
    expect((await report(objects)).coverage).toMatchObject([{ judged: 3, compliant: 1, failing: 1, exempt: 1 }]);
  });

  it.each(['Audit', 'Enforce'])(
    "gives a manifest, and no stored object, credit for a policy's edits under %s",
    async (mode) => {
      const rule = requiring(['ConfigMap'], { labels: [COST] }, { mode, labels: cost('cc-1') });
      const { coverage } = await report([rule, configMap('new', 'settings'), stored(configMap('old', 'settings'))]);
      expect(coverage.map(({ namespace, failing }) => `${namespace} ${failing}`)).toEqual(['new 0', 'old 1']);
    },
  );

  it('has one row for a forbidden wildcard, and names the keys that were found', async () => {
    const rule = requiring(['ConfigMap'], { forbid: { annotations: [{ key: 'example.com/*-snippet' }] } });
    const annotations = { 'example.com/a-snippet': 'x', 'example.com/b-snippet': 'y' };
    const { coverage, forbidden } = await report([
      rule,
      configMap('shop', 'a', { annotations }),
      configMap('shop', 'b'),
    ]);
    expect([coverage, forbidden]).toMatchObject([
      [],
      [{ key: 'example.com/*-snippet', judged: 2, failing: 1, values: { 'example.com/a-snippet': 1 } }],
    ]);
  });

  it('narrows to a namespace, where it also puts the manifests that name none', async () => {
    const exempt = ['shop', 'other'].map((namespace) => ({ namespace, name: 'x', reason: 'old' }));
    const unplaced = billed('b', 'cc-1');
    delete unplaced.metadata.namespace;
    expect(
      await report([billing({ exempt }), billed('a', 'cc-1', 'other'), unplaced], { namespace: 'shop' }),
    ).toMatchObject({
      namespace: 'shop',
      coverage: [{ namespace: 'shop', judged: 1 }],
      exemptions: [{ namespace: 'shop' }],
    });
  });
});

describe('a report is incomplete', () => {
  const web = billed('web', 'cc-1');
  const selecting = { match: { kinds: ['Pod'], namespaceSelector: { matchLabels: { billed: 'yes' } } } };
  const teams = { match: { kinds: ['Pod'], namespaces: ['team-*'] } };

  it.each<[string, Json[]]>([
    ['no requirement was found', [web]],
    ['no objects besides policies', [billing()]],
    [
      'ClusterMetadataPolicy/typo is invalid',
      [billing(), web, policy('ClusterMetadataPolicy', 'typo', { requires: {} })],
    ],
    ['apiVersion: must be', [billing(), web, { ...requiring(['Pod'], {}, {}, 'b'), apiVersion: 'chaperone.io/v1' }]],
    ['cannot judge all that it names', [requiring(['Widgte.example.com'], { labels: [COST] }), web]],
    ['lacks that of shop', [billing({}, selecting), web]],
    ['pass -n', [billing({}, teams), { ...web, metadata: { name: 'web' } }]],
    ['only the last of several manifests', [billing(), billed('web', 'none'), web]],
    ['one overlay or cluster at a time', [billing(), stored(billed('web', 'none')), stored(web)]],
    ['one overlay or cluster at a time', [billing(), stored(web), { ...web, metadata: { ...web.metadata, uid: 'b' } }]],
    ['of ReplicaSet/web-1, but not', [billing(), ...family(web, [{}]).slice(2)]],
    ['of Deployment/web, but not', [billing(), ...family(web, []).slice(1)]],
    ['of CronJob/nightly, but not', [billing(), jobOf(stored(nightly('nightly')))]],
  ])('and says: %s', async (words, objects) => {
    expect(await report(objects)).toMatchObject({ complete: false, gaps: [expect.stringContaining(words)] });
  });

  it('for a namespace of which the input holds nothing', async () => {
    expect((await report([billing(), web], { namespace: 'shpo' })).gaps).toEqual([
      'the input holds no objects in the namespace shpo',
    ]);
  });

  it('for an excluded namespace, and not for an invalid policy of a kind that requires nothing', async () => {
    const objects = [billing(), web, policy('ClusterDisruptionPolicy', 'typo', { oops: 1 })];
    expect((await report(objects)).gaps).toEqual([]);
    expect((await report(objects, { namespace: 'kube-system' })).gaps).toEqual([
      expect.stringContaining('is excluded'),
    ]);
  });

  it('where a kind was refused, and then fails no object on its account', async () => {
    const rule = stored(
      requiring(['ConfigMap'], { labels: [COST] }, { match: { ...selecting.match, kinds: ['ConfigMap'] } }),
    );
    const { url } = await scriptedServer(({ path }, response) => {
      if (path.endsWith('/namespaces')) return void response.writeHead(403).end('{}');
      if (path.includes('/configmaps/')) return void response.writeHead(404).end('{}');
      if (path.endsWith('/chaperone')) return { metadata: { name: 'chaperone' } };
      if (path.endsWith('/clustermetadatapolicies')) return { items: [rule] };
      return { items: path.endsWith('/configmaps') ? [stored(configMap('shop', 'settings'))] : [] };
    });
    const objects = await readCluster({
      getCurrentCluster: () => ({ server: url }),
      applyToHTTPSOptions: async () => {},
    });
    expect(await report(JSON.parse(JSON.stringify(objects)))).toMatchObject({
      cluster: url,
      complete: false,
      gaps: [
        expect.stringContaining('you may not read namespaces'),
        expect.stringContaining('ConfigMap/shop/settings'),
      ],
      coverage: [],
    });
    await expect(report([{ ...objects[0], report: undefined }])).rejects.toThrow('only what a drain needs');
  });

  it('until a subfolder is read; then it exits with 0, although an object fails', async () => {
    const files = { 'a.json': [billing(), web], 'apps/b.json': [billed('bad', 'none')] };
    const folder = folderWith(
      Object.fromEntries(Object.entries(files).map(([name, items]) => [name, JSON.stringify({ kind: 'List', items })])),
    );
    const [partial, whole] = await Promise.all([
      runChaperone(['report', '-o', 'csv', '-f', folder]),
      runChaperone(['report', '-o', 'json', '-R', '-f', folder]),
    ]);
    expect(partial).toMatchObject({ code: 1, stderr: expect.stringContaining(`incomplete: ${join(folder, 'apps')}`) });
    expect(partial.stdout).toContain(',files,false,shop,required,label,cost-center,1,1,0,0,100,');
    expect((await report(await readManifests(folder))).complete).toBe(false);
    const same = await report(await readManifests(folder, { recursive: true }));
    expect([whole.code, JSON.parse(whole.stdout)]).toEqual([0, { ...same, time: expect.any(String) }]);
    expect(same.coverage[0]!.failing).toBe(1);
  });

  it('and the library refuses a mistyped option', async () => {
    await expect(report([], { namespaces: ['shop'] } as Json)).rejects.toThrow('namespaces');
  });
});

describe("users' text", () => {
  const noting = (values: string[], kind = 'ConfigMap') =>
    report([
      requiring([kind], { annotations: [{ key: 'note' }] }),
      ...values.map((note, index) => ({ ...configMap('shop', `c${index}`, { annotations: { note } }), kind })),
    ]);

  it('stays text, whatever it spells', async () => {
    const result = await noting(['__proto__', 'constructor', 'a\x1b[2J\nb']);
    expect(JSON.stringify(result.coverage[0]!.values)).toBe('{"__proto__":1,"a\\u001b[2J\\nb":1,"constructor":1}');
    for (const text of [textOf(result, true), csvOf(result)]) expect(text).not.toContain('\x1b');
    expect(csvOf(result).trimEnd().split('\n')).toHaveLength(2);
  });

  it('is bounded in length and in number, and every object is still counted', async () => {
    const long = ['a', 'b'].map((end) => '!'.repeat(200_000) + end);
    const result = await noting([
      ...long,
      ...Array.from({ length: MAX_VALUES + 5 }, (_, index) => `v${index}`.padEnd(60, 'x')),
    ]);
    const { values, unlistedValues, judged } = result.coverage[0]!;
    expect([Object.keys(values).length, unlistedValues, judged]).toEqual([MAX_VALUES, 7, MAX_VALUES + 7]);
    expect(Object.keys(values).filter((value) => value.length === MAX_VALUE_LENGTH)).toHaveLength(2);
    expect(csvOf(result).length).toBeLessThan(32_767);
  });

  it("is never shown from a Secret's annotation", async () => {
    const result = await noting(['hunter2'], 'Secret');
    expect(result.coverage).toMatchObject([{ compliant: 1, unlistedValues: 1 }]);
    expect(JSON.stringify(result)).not.toContain('hunter2');
  });

  it('never becomes a formula', async () => {
    const result = await noting(['=1+1', 'a;=1+1', '@x', '-1']);
    const csv = csvOf({ ...result, cluster: '=cmd' });
    expect(csv).toContain(",'=cmd,");
    expect(csv).toContain('"""-1"" (1), ""=1+1"" (1), ""@x"" (1), ""a\\x3b=1+1"" (1)"');
  });
});

describe('the table', () => {
  it('has the totals, then the worst namespace first', async () => {
    const exempt = [{ namespace: 'a', name: 'legacy', reason: 'moves in March', until: '2999-04-01T00:00:00Z' }];
    const result = await report([
      billing({ exempt, forbid: { labels: [{ key: 'debug' }] } }),
      ...[billed('web', 'cc-2', 'a'), deployment('a', 'legacy'), billed('api', 'cc-1')],
      ...family(billed('web', 'none'), [cost('none')]),
    ]);
    expect(textOf({ ...result, time: '2027-01-02T03:04:05.000Z' })).toMatchInlineSnapshot(`
      "files, at 2027-01-02T03:04:05.000Z

      KEY           JUDGED   FAILING   EXEMPT   COMPLY   RUNNING PODS THAT COMPLY
      cost-center   4        1         1        50%      0 of 1 (0%)
      no debug      4        0         0        100%     1 of 1 (100%)

      NAMESPACE   KEY           JUDGED   FAILING   EXEMPT   COMPLY   VALUES
      shop        cost-center   2        1         0        50%      cc-1 (1), none (1)
      a           cost-center   2        0         1        50%      cc-2 (1)
      a           no debug      2        0         0        100%
      shop        no debug      2        0         0        100%

      EXEMPTION   END                         REASON
      a/legacy    ends 2999-04-01T00:00:00Z   moves in March

      POLICY
      ClusterMetadataPolicy/billing

      The report is complete. \`chaperone check\` names the objects that fail.
      "
    `);
  });

  it('never rounds up to 100%, and is bounded until --all', async () => {
    const base = await report([billing(), billed('web', 'cc-1')]);
    const coverage = Array.from({ length: 200 }, (_, index) => ({
      ...base.coverage[0]!,
      ...{ namespace: `${index}`.padStart(63, 'n'), key: 'k'.repeat(300), values: { ['v'.repeat(256)]: 1 } },
      ...{ judged: 100_000, compliant: 99_999, failing: 1 },
    }));
    const text = textOf({ ...base, coverage });
    expect([text.includes('99.9%'), text.includes('100%')]).toEqual([true, false]);
    expect(text).toContain('185 more; --all shows them');
    expect(text.split('\n').filter((line) => line.length > 120)).toEqual([]);
    expect(textOf({ ...base, coverage }, true)).toContain(coverage[199]!.namespace);
  });
});
