import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import {
  configMap,
  customResourceDefinition,
  deployment,
  describeCluster,
  eventually,
  policy,
  type Json,
} from '../support/cluster.js';
import { exampleIn } from '../support/doc-examples.js';

const LOCAL = 'MetadataPolicy';
const WIDE = 'ClusterMetadataPolicy';
const INHERITANCE = 'ClusterInheritancePolicy';
const POOL = 'NodePoolLabelSet';
const match = { kinds: ['ConfigMap'] };
const labels = { team: 'payments' };
const VALID: Json = {
  [LOCAL]: { match, labels },
  [WIDE]: { match, labels },
  [INHERITANCE]: { match: { kinds: ['Deployment'] }, annotations: [{ key: 'runmode' }] },
  [POOL]: { labels },
};
const matching = (parts: Json) => ({ match: { ...match, ...parts } });
const requiring = (requirement: Json) => matching({ selector: { matchExpressions: [requirement] } });
const template = (kind: string, labelsPath?: string) => ({
  match: { kinds: [kind] },
  target: 'PodTemplate',
  labelsPath,
});

const REFUSED: [kind: string, spec: Json, fault: string][] = [
  [LOCAL, { labels: { 'a b': 'x' } }, 'spec.labels["a b"]: a key must be'],
  [LOCAL, { labels: { a: 'x'.repeat(64) } }, 'spec.labels.a: a label value must be'],
  [LOCAL, { labels: { a: true } }, 'spec.labels.a in body must be of type string'],
  [LOCAL, { labels: { 'chaperone.dev/x': '' } }, 'spec.labels["chaperone.dev/x"]: no policy may'],
  [LOCAL, { annotations: { 'chaperone.dev/owner': '' } }, 'spec.annotations["chaperone.dev/owner"]: no policy may'],
  [LOCAL, { removeAnnotations: ['chaperone.dev/ledger'] }, 'spec.removeAnnotations[0]: no policy may'],
  [LOCAL, { labelsFromNamespace: ['chaperone.dev/pool'] }, 'spec.labelsFromNamespace[0]: no policy may'],
  [LOCAL, { labelsFromNamespace: ['team'] }, 'is also in spec.labels'],
  [LOCAL, { mode: 'DryRun' }, 'spec.mode: Unsupported value'],
  [LOCAL, { lables: labels }, 'spec.lables: unknown field'],
  [LOCAL, matching({ selector: { app: 'web' } }), 'spec.match.selector.app: unknown field'],
  [LOCAL, matching({ namespaces: ['other'] }), 'spec.match.namespaces: unknown field'],
  [LOCAL, matching({ names: [] }), 'spec.match.names: must not be empty'],
  [LOCAL, matching({ kinds: [] }), 'spec.match.kinds: must not be empty'],
  [LOCAL, matching({ kinds: ['Widget'] }), 'a custom kind needs its group'],
  [LOCAL, matching({ kinds: ['Node'] }), 'Node is cluster-scoped'],
  [LOCAL, matching({ kinds: ['Region.example.com'] }), 'Region.example.com is cluster-scoped'],
  [LOCAL, requiring({ key: 'a', operator: 'In' }), 'matchExpressions[0].values: In needs at least one value'],
  [LOCAL, requiring({ key: 'a', operator: 'Exists', value: 'b' }), 'matchExpressions[0].value: unknown field'],
  [LOCAL, template('ConfigMap'), 'ConfigMap has no pod template'],
  [LOCAL, template('Deployment', 'spec.labels'), 'spec.labelsPath: is for custom kinds only'],
  [LOCAL, template('Widget.example.com', 'spec.template'), 'ending in "labels"'],
  [LOCAL, { labelsPath: 'spec.labels' }, 'spec.labelsPath: needs target: PodTemplate'],
  [WIDE, matching({ namespaceSelector: { matchLabel: labels } }), 'namespaceSelector.matchLabel: unknown field'],
  [WIDE, matching({ namespaces: ['Shop'] }), 'spec.match.namespaces[0]: is not a valid namespace name'],
  [WIDE, { match: { kinds: ['Node'] }, labels: { 'kubernetes.io/os': 'x' } }, 'is reserved on nodes'],
  [INHERITANCE, { annotations: [] }, 'spec.annotations: must not be empty'],
  [INHERITANCE, { annotations: [{ key: 'a', alowed: ['x'] }] }, 'spec.annotations[0].alowed: unknown field'],
  [INHERITANCE, { annotations: [{ key: 'a' }, { key: 'a' }] }, 'spec.annotations[1].key: is listed twice'],
  [INHERITANCE, { annotations: [{ key: 'a', default: 'x', allowed: ['y'] }] }, 'default: is not among the allowed'],
  [INHERITANCE, { annotations: [{ key: 'chaperone.dev/owner' }] }, 'spec.annotations[0].key: no policy may'],
  [INHERITANCE, { parentLabel: 'a b' }, 'spec.parentLabel: a key must be'],
  [POOL, { pool: '' }, 'spec.pool: must not be empty'],
  [POOL, { match }, 'spec.match: unknown field'],
  [POOL, { labels: { agentpool: 'x' } }, "decides a node's pool"],
  [POOL, { labels: { 'node-role.kubernetes.io/master': '' } }, 'is reserved on nodes'],
  [POOL, { labels: { 'node-restriction.kubernetes.io/x': '' } }, 'never granted'],
];

const WARNED: [kind: string, spec: Json, warning: string][] = [
  [LOCAL, template('Deployment'), 'restarts the pods'],
  [LOCAL, { labels: {} }, 'asks for no edit'],
  [LOCAL, matching({ selector: { matchLabels: { app: null } } }), 'spec.match.selector: is empty'],
  [WIDE, matching({ namespaceSelector: {} }), 'spec.match.namespaceSelector: is empty'],
  [WIDE, matching({ kinds: ['Region.example.com'] }), "add regions.example.com to the chart's extraResources"],
  [INHERITANCE, matching({ kinds: ['Widget.example.com'] }), 'Widget.example.com is not installed'],
];

const prepare = ({ api }: Json) => api.create(customResourceDefinition('Region', { scope: 'Cluster' }));

describeCluster('validation', { prepare }, (cluster) => {
  function tryOut(kind: string, spec: Json) {
    const object = policy(kind, 'tried', { ...VALID[kind], ...spec }, kind === LOCAL ? 'default' : undefined);
    return cluster.api.raw.create(object, { dryRun: true });
  }

  it.each(Object.keys(VALID))('admits a sound %s in silence', async (kind) => {
    expect(await tryOut(kind, {})).toMatchObject({ status: 201, warnings: [] });
  });

  it.each(REFUSED)('refuses a %s with %j', async (kind, spec, fault) => {
    expect(await tryOut(kind, spec)).toMatchObject({ status: 422, message: expect.stringContaining(fault) });
  });

  it.each(WARNED)('warns of a %s with %j', async (kind, spec, warning) => {
    expect(await tryOut(kind, spec)).toMatchObject({ status: 201, warnings: [expect.stringContaining(warning)] });
  });

  it.each([['create'], ['apply'], ['apply', '--server-side']])(
    'has kubectl %s print what the manual shows',
    async (...verb) => {
      const { spec } = exampleIn('policies.md', LOCAL, 'typos');
      const { code, stderr } = await cluster.kubectl([...verb, '-f', '-'], {
        stdin: JSON.stringify(policy(LOCAL, 'typos', spec, 'default')),
      });
      const page = readFileSync(new URL('../../docs/policies.md', import.meta.url), 'utf8');
      expect(code).toBe(1);
      expect(stderr.replace(/ +$/gm, '')).toBe(/^```text\n(.*?)^```$/ms.exec(page)?.[1]);
    },
  );

  it('leaves Secrets alone by default, and says in status how to opt in', async () => {
    const namespace = await cluster.namespace();
    const { body, warnings } = await cluster.api.raw.create(
      policy(LOCAL, 'secrets', { match: { kinds: ['Secret'] }, labels }, namespace),
    );
    const advice = expect.stringContaining("add secrets to the chart's extraResources");
    expect(warnings).toEqual([advice]);
    await eventually(async () =>
      expect((await cluster.api.get(body)).status.conditions).toMatchObject([
        { status: 'False', reason: 'KindNotGiven', message: advice },
      ]),
    );
    const secret = await cluster.api.create({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'a' } });
    expect(secret.metadata.labels).toBeUndefined();
  });

  it('lets an author reach only the kinds that they may patch', async () => {
    const namespace = await cluster.namespace();
    const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { namespace, name: 'authors' } };
    const rules = [
      { apiGroups: ['chaperone.dev'], resources: ['metadatapolicies'], verbs: ['create', 'patch', 'delete'] },
      { apiGroups: [''], resources: ['configmaps'], verbs: ['patch'] },
      { apiGroups: [''], resources: ['pods'], verbs: ['patch'], resourceNames: ['one'] },
    ];
    await cluster.api.create({ ...rbac, kind: 'Role', rules });
    await cluster.api.create({
      ...rbac,
      kind: 'RoleBinding',
      roleRef: { kind: 'Role', name: 'authors' },
      subjects: [{ kind: 'Group', name: 'authors' }],
    });
    const alice = cluster.as('alice', ['authors']);
    const hers = await eventually(() => alice.create(policy(LOCAL, 'hers', { match, labels }, namespace)));

    const widened = await alice.raw.patch(hers, { spec: matching({ kinds: ['ConfigMap', 'Pod', 'Deployment'] }) });
    expect(widened.status).toBe(403);
    expect(widened.message).toContain(`alice may not patch pods or patch deployments.apps in namespace ${namespace}`);
    for (const kind of ['Secret', 'Widget.example.com']) {
      const early = policy(LOCAL, 'early', { mode: 'Audit', match: { kinds: [kind] }, labels }, namespace);
      expect((await alice.raw.create(early)).message).toContain('alice may not patch');
    }

    const requiring = { match: { kinds: ['Pod'] }, require: { labels: [{ key: 'team' }], action: 'Deny' } };
    expect((await alice.raw.create(policy(LOCAL, 'deny', requiring, namespace))).message).toContain(
      'patch deployments.apps',
    );

    const admins = await cluster.api.create(policy(LOCAL, 'admins', { match: { kinds: ['Pod'] }, labels }, namespace));
    expect((await alice.raw.patch(admins, { spec: { labels: { team: 'hers' } } })).status).toBe(403);
    expect((await alice.raw.patch(admins, { metadata: { labels } })).status).toBe(200);
  });

  it('refuses another object only for a bad value that the request sets', async () => {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    const web = (name: string, annotations: Json) => deployment(namespace, name, { replicas: 0, annotations });
    const old = await api.create(web('old', { runmode: 'odd' }));
    const spec = {
      match: { kinds: ['Deployment'], namespaces: [namespace] },
      annotations: [{ key: 'runmode', allowed: ['debug'] }],
    };
    const rule = await cluster.waitReady(await api.create(policy(INHERITANCE, namespace, spec)));

    expect((await api.raw.create(web('new', { runmode: 'odd' }))).message).toContain('use one of "debug"');
    expect((await api.raw.create(web('new', { 'chaperone.dev/owner': 'web' }))).status).toBe(422);
    expect((await api.raw.patch(old, { metadata: { annotations: { runmode: 'odder' } } })).status).toBe(422);
    expect(await api.raw.patch(old, { metadata: { annotations: { 'chaperone.dev/onwer': 'x' } } })).toMatchObject({
      status: 200,
      warnings: [expect.stringContaining('misspelt')],
    });

    await cluster.waitReady(await api.patch(rule, { spec: { mode: 'Audit' } }));
    expect((await api.raw.create(web('new', { runmode: 'odd' }))).status).toBe(201);
  });

  it('fails closed for a spec, and open for everything else, while Chaperone is down', async () => {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    const rule = await api.create(policy(LOCAL, 'team', { match, labels }, namespace));
    await cluster.chaperone.kill();

    const unreachable = { status: 500, message: expect.stringContaining('policies.validate.chaperone.dev') };
    for (const kind of Object.keys(VALID)) expect(await tryOut(kind, {})).toMatchObject(unreachable);
    expect(await api.raw.patch(rule, { spec: { priority: 1 } })).toMatchObject(unreachable);

    await api.create(configMap(namespace, 'a', { annotations: { note: 'x' } }));
    await api.patch(rule, { status: { matched: 7 } }, { subresource: 'status' });
    await api.patch(rule, { metadata: { finalizers: ['example.com/hold'] } });
    await api.delete(rule);
    await api.patch(rule, { metadata: { finalizers: null } });
    expect(await api.find(rule)).toBeUndefined();
  });
});
