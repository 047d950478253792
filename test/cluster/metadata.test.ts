import { expect, it } from 'vitest';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import {
  configMap,
  customResourceDefinition,
  deployment,
  describeCluster,
  eventually,
  pod,
  podSpec,
  policy,
  statefulSet,
  type Json,
} from '../support/cluster.js';
import { exampleIn } from '../support/doc-examples.js';

const map = (properties: Json, rest: Json = {}) => ({ type: 'object', properties, ...rest });
const strings = { type: 'object', additionalProperties: { type: 'string' } };
const widgetSpec = map({
  deployment: map({ spec: map({ template: map({ metadata: map({ labels: strings }) }) }) }),
  free: { 'x-kubernetes-preserve-unknown-fields': true },
  closed: map({ labels: { type: 'object' } }),
  strict: map({ labels: strings, image: { type: 'string' } }, { required: ['image'] }),
  embedded: map({ metadata: { type: 'object' } }, { 'x-kubernetes-embedded-resource': true }),
  frozen: map({ labels: strings }, { 'x-kubernetes-validations': [{ rule: 'self == oldSelf' }] }),
  few: map({ labels: { ...strings, maxProperties: 1 } }),
  short: map({ labels: { type: 'object', additionalProperties: { type: 'string', maxLength: 3 } } }),
  numbers: map({ labels: { type: 'object', additionalProperties: { type: 'integer' } } }),
});
const widgets = customResourceDefinition('Widget');
widgets.spec.versions[0].schema.openAPIV3Schema = map({ spec: widgetSpec });

const custom = (kind: string, namespace: string, name: string, spec: Json = {}) => ({
  apiVersion: 'example.com/v1',
  kind,
  metadata: { namespace, name },
  spec,
});
const jobSpec = () => ({ template: { spec: { ...podSpec(), restartPolicy: 'Never' } } });
const job = (namespace: string, name: string) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { namespace, name },
  spec: jobSpec(),
});
const team = { team: 'payments' };
const configMaps = { kinds: ['ConfigMap'], names: ['a', 'b', 'c', 'd'] };
const reasonsOf = ({ status }: Json) => status.problems.map(({ reason }: Json) => reason);

function example(page: string, name: string, namespace: string): Json {
  return policy('MetadataPolicy', name, exampleIn(page, 'MetadataPolicy', name).spec, namespace);
}

const options = {
  extraResources: ['secrets', 'widgets.example.com', 'gadgets.example.com'],
  prepare: ({ api }: Json) => api.create(widgets),
};

describeCluster('metadata policies', options, (cluster) => {
  const create = (object: Json) => cluster.api.create(object);
  const enforce = async (each: Json) => cluster.waitReady(await create(each));
  const change = async (each: Json, spec: Json) => cluster.waitReady(await cluster.api.patch(each, { spec }));
  const local = (namespace: string, spec: Json, name = 'local') =>
    enforce(policy('MetadataPolicy', name, { match: configMaps, ...spec }, namespace));
  const labelsOf = async (object: Json) => (await cluster.api.get(object)).metadata.labels;
  const labelsBecome = (object: Json, labels: Json) =>
    eventually(async () => expect(await labelsOf(object)).toEqual(labels));
  const specBecomes = (object: Json, spec: Json) =>
    eventually(async () => expect((await cluster.api.get(object)).spec).toEqual(spec));
  const reports = (each: Json, reason: string) =>
    eventually(async () => expect(reasonsOf(await cluster.api.get(each))).toContain(reason));
  const onPath = (namespace: string, labelsPath: string) =>
    local(namespace, { match: { kinds: ['Widget.example.com'] }, target: 'PodTemplate', labelsPath, labels: team });

  it.concurrent('edits old and new objects of its own namespace only, and takes the edits back', async () => {
    const [namespace, other] = [await cluster.namespace(), await cluster.namespace()];
    const old = await create(configMap(namespace, 'a'));
    const rule = await enforce(example('labels.md', 'team', namespace));
    const born = await create(pod(namespace, 'b'));
    for (const { metadata } of [born, await cluster.api.get(old)]) {
      expect(metadata).toMatchObject({ labels: team, annotations: { 'example.com/oncall': 'payments' } });
    }
    expect((await create(configMap(other, 'a'))).metadata.labels).toBeUndefined();

    await cluster.api.delete(rule);
    for (const object of [old, born]) {
      await labelsBecome(object, undefined);
      expect((await cluster.api.get(object)).metadata.annotations).toBeUndefined();
    }
  });

  it.concurrent('leaves users their keys under KeepExisting, and restores one that they delete', async () => {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    const had = await create(configMap(namespace, 'a', { labels: team }));
    const rule = await local(namespace, { labels: team });
    const [changed, applied, deleted] = await Promise.all(
      ['b', 'c', 'd'].map((name) => create(configMap(namespace, name))),
    );

    const taken = await api.raw.patch(changed, { metadata: { labels: { team: 'mine' } } });
    expect(taken.warnings.join()).toContain('keeps its own value "mine"');
    await api.apply(configMap(namespace, 'c', { labels: team }));
    expect((await api.patch(deleted, { metadata: { labels: null } })).metadata.labels).toEqual(team);
    await reports(rule, 'KeptExisting');

    await api.delete(rule);
    await labelsBecome(deleted, undefined);
    await local(namespace, { annotations: { passed: 'yes' } }, 'sentinel');
    expect(await Promise.all([had, changed, applied].map(labelsOf))).toEqual([team, { team: 'mine' }, team]);
  });

  it.concurrent("gives back the user's latest value after Overwrite", async () => {
    const namespace = await cluster.namespace();
    const old = await create(configMap(namespace, 'a', { labels: { team: 'first' }, annotations: { note: 'theirs' } }));
    const rule = await local(namespace, { labels: team, annotations: { note: 'ours' }, onConflict: 'Overwrite' });
    expect((await cluster.api.get(old)).metadata).toMatchObject({ labels: team, annotations: { note: 'ours' } });
    expect((await cluster.api.patch(old, { metadata: { labels: { team: 'second' } } })).metadata.labels).toEqual(team);

    await cluster.api.delete(rule);
    await labelsBecome(old, { team: 'second' });
    expect((await cluster.api.get(old)).metadata.annotations).toEqual({ note: 'theirs' });
  });

  it.concurrent("follows a namespace's labels, Chaperone's included, and removes annotations for good", async () => {
    const namespace = await cluster.namespace({ labels: { 'cost-center': 'one' } });
    const annotations = { 'example.com/legacy': 'x' };
    const old = await create(pod(namespace, 'a', { annotations }));
    await enforce(exampleIn('labels.md', 'ClusterMetadataPolicy', 'billing'));
    expect(await labelsOf(old)).toBeUndefined();

    const match = { kinds: ['Namespace'], names: [namespace] };
    const billed = await enforce(
      policy('ClusterMetadataPolicy', namespace, { match, labels: { 'example.com/billed': 'true' } }),
    );
    await labelsBecome(old, { 'cost-center': 'one' });
    const { metadata } = await create(pod(namespace, 'b', { annotations }));
    expect(metadata.labels).toEqual({ 'cost-center': 'one' });
    expect(Object.keys(metadata.annotations)).toEqual([LEDGER_ANNOTATION]);

    for (const value of [null, 'two']) {
      await cluster.api.patch(
        { kind: 'Namespace', name: namespace },
        { metadata: { labels: { 'cost-center': value } } },
      );
      await labelsBecome(old, value === null ? undefined : { 'cost-center': value });
    }
    await cluster.api.delete(billed);
    await labelsBecome(old, undefined);
    expect((await cluster.api.get(old)).metadata.annotations).toBeUndefined();
  });

  it.concurrent('needs every part of match to hold', async () => {
    const [prod, front] = [{ env: 'prod' }, { tier: 'front' }];
    await cluster.namespace({ name: 'shop', labels: prod });
    const other = await cluster.namespace({ labels: prod });
    await enforce(exampleIn('policies.md', 'ClusterMetadataPolicy', 'front-end'));
    const misses = [
      pod('shop', 'web', { labels: front }),
      configMap('shop', 'db', { labels: front }),
      configMap('shop', 'cart'),
      configMap('shop', 'cart', { labels: { ...front, canary: '' } }),
      configMap(other, 'web', { labels: front }),
    ];
    for (const miss of misses)
      expect((await cluster.api.create(miss, { dryRun: true })).metadata.labels).toEqual(miss.metadata.labels);
    const hit = await create(configMap('shop', 'web', { labels: front }));
    expect(hit.metadata.labels).toEqual({ ...front, exposure: 'public' });

    await cluster.api.patch({ kind: 'Namespace', name: 'shop' }, { metadata: { labels: { env: 'test' } } });
    await labelsBecome(hit, front);
  });

  it.concurrent('lets no policy feed or cancel another', async () => {
    const namespace = await cluster.namespace();
    const selecting = (tier: string) => ({ ...configMaps, selector: { matchLabels: { tier } } });
    const old = await create(configMap(namespace, 'a', { labels: { tier: 'old' } }));
    await local(namespace, { match: selecting('old'), labels: { tier: 'new' }, onConflict: 'Overwrite' });
    await local(namespace, { match: selecting('new'), labels: { fed: 'yes' } }, 'fed');
    await local(namespace, { match: selecting('old'), labels: { kept: 'yes' } }, 'kept');
    const born = await create(configMap(namespace, 'b', { labels: { tier: 'old' } }));
    for (const labels of [await labelsOf(old), born.metadata.labels])
      expect(labels).toEqual({ tier: 'new', kept: 'yes' });
  });

  it.concurrent('hands a key down the order of precedence, in one write each time', async () => {
    const namespace = await cluster.namespace();
    const match = { ...configMaps, namespaces: [namespace] };
    const wide = (name: string, spec: Json) =>
      enforce(policy('ClusterMetadataPolicy', name, { match, labels: { by: name }, ...spec }));
    const ranked = await Promise.all([
      wide('mandate', { onConflict: 'Overwrite', priority: -9 }),
      local(namespace, { labels: { by: 'urgent' }, priority: 1 }, 'urgent'),
      local(namespace, { labels: { by: 'alpha' } }, 'alpha'),
      local(namespace, { labels: { by: 'beta' }, onConflict: 'Overwrite' }, 'beta'),
      wide('fallback', { priority: 9 }),
    ]);
    const object = await create(configMap(namespace, 'a'));
    expect(object.metadata.labels).toEqual({ by: 'mandate' });
    await reports(ranked[1], 'Outranked');
    for (const [index, winner] of ranked.entries()) {
      await cluster.api.delete(winner);
      const next = ranked[index + 1];
      await labelsBecome(object, next && { by: next.metadata.name });
    }
    const writes = () => cluster.writes({ user: cluster.chaperone.user, namespace, resource: 'configmaps' });
    await eventually(async () =>
      expect((await writes()).filter(({ status }) => status === 200)).toHaveLength(ranked.length),
    );
  });

  it.concurrent('reports under Audit, holds still under Paused, and lets go on a return to Audit', async () => {
    const namespace = await cluster.namespace();
    const old = await create(configMap(namespace, 'a'));
    const rule = await enforce(example('policies.md', 'trial', namespace));
    expect(rule.status).toMatchObject({ matched: 1, pending: 1, problems: [{ reason: 'WouldChange' }] });
    expect((await cluster.api.get(old)).metadata.resourceVersion).toBe(old.metadata.resourceVersion);
    expect((await create(configMap(namespace, 'b'))).metadata.labels).toBeUndefined();

    await change(rule, { mode: 'Enforce' });
    await change(rule, { mode: 'Paused', labels: { backup: 'weekly' } });
    expect((await cluster.api.patch(old, { data: { key: 'new' } })).metadata.labels).toEqual({ backup: 'daily' });
    expect((await create(configMap(namespace, 'c'))).metadata.labels).toBeUndefined();

    await change(rule, { mode: 'Audit' });
    expect(await labelsOf(old)).toBeUndefined();
  });

  it.concurrent('rolls a Deployment out once for PodTemplate, and back', async () => {
    const namespace = await cluster.namespace();
    const web = await create(deployment(namespace, 'web'));
    await cluster.podsOf(web);
    const rule = await enforce(example('labels.md', 'mesh', namespace));
    const { metadata, spec } = await cluster.api.get(web);
    expect(spec.template.metadata.labels).toEqual({ app: 'web', 'example.com/mesh': 'enabled' });
    expect(metadata.labels).toBeUndefined();
    await eventually(async () => expect(await cluster.api.list('ReplicaSet', { namespace })).toHaveLength(2));
    await cluster.api.delete(rule);
    await specBecomes(web, web.spec);
  });

  it.concurrent("labels the templates of CronJobs and new Jobs, and skips an existing Job's", async () => {
    const namespace = await cluster.namespace();
    const old = await create(job(namespace, 'old'));
    const nightly = await create({
      ...job(namespace, 'nightly'),
      kind: 'CronJob',
      spec: { schedule: '@daily', suspend: true, jobTemplate: { spec: jobSpec() } },
    });
    const rule = await enforce(example('labels.md', 'mesh', namespace));
    const mesh = { 'example.com/mesh': 'enabled' };
    expect(reasonsOf(rule)).toEqual(['ImmutableTemplate']);
    expect((await cluster.api.get(nightly)).spec.jobTemplate.spec.template.metadata.labels).toEqual(mesh);
    expect((await cluster.api.patch(old, { metadata: { labels: team } })).spec).toEqual(old.spec);
    const [born] = await cluster.api.apply(job(namespace, 'new'));
    expect(born.spec.template.metadata.labels).toMatchObject(mesh);

    await cluster.api.delete(rule);
    await specBecomes(nightly, nightly.spec);
    expect((await cluster.api.apply(job(namespace, 'new')))[0].spec).toEqual(born.spec);
  });

  it.concurrent('creates the maps on labelsPath, and removes them again', async () => {
    const namespace = await cluster.namespace();
    const old = await create(custom('Widget', namespace, 'old'));
    const rule = await enforce(example('labels.md', 'widget-pods', namespace));
    const born = await create(custom('Widget', namespace, 'new'));
    for (const { spec } of [born, await cluster.api.get(old)])
      expect(spec.deployment.spec.template.metadata.labels).toEqual(team);
    await cluster.api.delete(rule);
    for (const object of [old, born]) await specBecomes(object, {});
  });

  it.concurrent.each([
    ['NotAMap', 'spec.free.labels', { free: 'text' }],
    ['NotAMap', 'spec.free.labels', { free: { labels: ['a'] } }],
    ['PathDropped', 'spec.absent.labels', {}],
    ['PathDropped', 'spec.closed.labels', {}],
    ['PathIncomplete', 'spec.strict.labels', {}],
    ['SchemaLimit', 'spec.few.labels', { few: { labels: { app: 'web' } } }],
    ['SchemaLimit', 'spec.short.labels', {}],
    ['SchemaLimit', 'spec.numbers.labels', {}],
  ])('reports %s for %s in %j, and admits the object as it is', async (reason, path, spec) => {
    const namespace = await cluster.namespace();
    const rule = await onPath(namespace, path);
    const { message, body, warnings } = await cluster.api.raw.create(custom('Widget', namespace, 'a', spec));
    expect(message).toBe('');
    expect(body.spec).toEqual(spec);
    expect(body.metadata.annotations).toBeUndefined();
    expect(warnings).toHaveLength(1);
    await reports(rule, reason);
  });

  it.concurrent('labels an embedded resource whose schema lists no labels', async () => {
    const namespace = await cluster.namespace();
    await onPath(namespace, 'spec.embedded.metadata.labels');
    const { spec } = await create(custom('Widget', namespace, 'a', { embedded: { apiVersion: 'v1', kind: 'Pod' } }));
    expect(spec.embedded.metadata.labels).toEqual(team);
  });

  it.concurrent('fails no update of a custom kind whose template is immutable', async () => {
    const namespace = await cluster.namespace();
    const widget = (name: string) => custom('Widget', namespace, name, { frozen: { labels: { app: 'web' } } });
    const old = await create(widget('old'));
    expect(reasonsOf(await onPath(namespace, 'spec.frozen.labels'))).toEqual(['ImmutableTemplate']);
    expect((await cluster.api.patch(old, { metadata: { labels: team } })).spec).toEqual(old.spec);
    const born = await create(widget('new'));
    expect(born.spec.frozen.labels).toEqual({ app: 'web', ...team });
    const { metadata } = widget('new');
    const replaced = await cluster.api.replace({
      ...widget('new'),
      metadata: { ...metadata, resourceVersion: born.metadata.resourceVersion },
    });
    expect(replaced.spec).toEqual(born.spec);
  });

  it.concurrent('takes up a kind whose CRD is installed later', async () => {
    const namespace = await cluster.namespace();
    const { body: rule, warnings } = await cluster.api.raw.create(
      policy('MetadataPolicy', 'late', { match: { kinds: ['Gadget.example.com'] }, labels: team }, namespace),
    );
    expect(warnings.join()).toContain('Gadget.example.com is not installed');
    await reports(rule, 'KindNotInstalled');
    await create(customResourceDefinition('Gadget'));
    const first = await create(custom('Gadget', namespace, 'first'));
    await cluster.waitReady(rule);
    await labelsBecome(first, team);
    expect((await create(custom('Gadget', namespace, 'second'))).metadata.labels).toEqual(team);
    await cluster.api.delete(rule);
    await labelsBecome(first, undefined);
  });

  it.concurrent('labels Secrets once it is given them, and leaves their data', async () => {
    const namespace = await cluster.namespace();
    const secret = (name: string) => ({
      ...configMap(namespace, name),
      kind: 'Secret',
      immutable: true,
      data: { key: 'eA==' },
    });
    const old = await create(secret('old'));
    await local(namespace, { match: { kinds: ['Secret'] }, labels: team });
    for (const object of [await cluster.api.get(old), await create(secret('new'))]) {
      expect(object).toMatchObject({ metadata: { labels: team }, data: old.data });
    }
  });

  it.concurrent('changes no label that a controller selects on, in a pod or a template', async () => {
    const namespace = await cluster.namespace();
    const web = await create(deployment(namespace, 'web'));
    const [first] = await cluster.podsOf(web);
    const overwrite = { labels: { app: 'other' }, onConflict: 'Overwrite' };
    const rules = await Promise.all([
      local(namespace, { ...overwrite, match: { kinds: ['Pod'] } }, 'pods'),
      local(namespace, { ...overwrite, match: { kinds: ['Deployment'] }, target: 'PodTemplate' }, 'templates'),
    ]);
    for (const rule of rules) await reports(rule, 'SelectedLabel');
    await cluster.api.patch(web, { spec: { replicas: 2 } });
    expect((await cluster.podsOf(web)).map(({ metadata }) => metadata.uid)).toContain(first.metadata.uid);
    expect(await cluster.api.list('Pod', { namespace })).toHaveLength(2);
  });

  it.concurrent('gives an orphan no label that would get it adopted', async () => {
    const namespace = await cluster.namespace();
    await cluster.podsOf(await create(deployment(namespace, 'web')));
    const lone = await create(pod(namespace, 'lone'));
    await cluster.podsOf(await create(statefulSet(namespace, 'db')));
    const rule = await local(namespace, { match: { kinds: ['Pod'], names: ['lone'] }, labels: { app: 'db' } });
    expect(reasonsOf(rule)).toEqual(['SelectedLabel']);
    expect(await labelsOf(lone)).toBeUndefined();
  });

  it.concurrent("edits a bare ReplicaSet, but no built-in controller's revision", async () => {
    const namespace = await cluster.namespace();
    const revisions = { match: { kinds: ['ReplicaSet', 'ControllerRevision'] }, labels: team };
    await local(namespace, revisions);
    await local(namespace, { match: { kinds: ['ReplicaSet'] }, labels: team, target: 'PodTemplate' }, 'templates');
    for (const workload of [deployment(namespace, 'web'), statefulSet(namespace, 'db')])
      await cluster.podsOf(await create(workload));
    await local(namespace, revisions, 'sentinel');
    for (const kind of revisions.match.kinds) {
      const found = await cluster.api.list(kind, { namespace });
      expect(found).toHaveLength(1);
      expect(JSON.stringify(found)).not.toContain('payments');
    }
    const bare = await create({ ...deployment(namespace, 'bare', { replicas: 0 }), kind: 'ReplicaSet' });
    expect(bare).toMatchObject({ metadata: { labels: team }, spec: { template: { metadata: { labels: team } } } });
  });

  it.concurrent('edits no excluded namespace, mirror pod or object being deleted', async () => {
    const namespace = await cluster.namespace();
    const excluded = ['kube-system', 'kube-node-lease', cluster.chaperone.namespace];
    const mirror = pod(namespace, 'exempt', { annotations: { 'kubernetes.io/config.mirror': 'x' } });
    const objects = [
      ...excluded.map((each) => configMap(each, 'exempt')),
      { ...mirror, spec: { ...mirror.spec, nodeName: 'node' } },
      configMap(namespace, 'exempt', { finalizers: ['example.com/hold'] }),
    ];
    for (const object of objects) await create(object);
    await cluster.api.delete(objects.at(-1));
    const control = await create(configMap('default', 'exempt'));
    await enforce(
      policy('ClusterMetadataPolicy', 'exempt', {
        match: { kinds: ['Pod', 'ConfigMap'], names: ['exempt'] },
        labels: team,
      }),
    );
    expect(await labelsOf(control)).toEqual(team);
    for (const object of objects) {
      const { metadata } = await cluster.api.patch(object, {
        metadata: { annotations: { 'chaperone.dev/pdb': 'malformed' } },
      });
      expect(metadata.labels).toBeUndefined();
    }
  });
});
