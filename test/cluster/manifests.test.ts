import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { CHART_DIR, MANIFESTS_DIR } from '../../dev/generate/render-chart.js';
import { LEDGER_ANNOTATION as LEDGER, OWNER_ANNOTATION as OWNER } from '../../src/model/names.js';
import {
  configMap,
  deployment,
  describeCluster,
  eventually,
  node,
  outputOf,
  pod,
  policy,
  statefulSet,
  type Json,
  type RunResult,
} from '../support/cluster.js';

const SYSTEM = 'chaperone-system';
const INSTALL = join(MANIFESTS_DIR, 'install.yaml');
const SPEC = { match: { kinds: ['ConfigMap'] }, labels: { team: 'a' } };
const STATUS = { subresource: 'status' };

const annotate = (annotations: Record<string, string | null>) => ({ metadata: { annotations } });
const ledger = (...entries: object[]) => JSON.stringify({ entries });
const ownerEntry = (uid: string) => ({ at: 'owner', uid });

// No server runs here: these tests are about what the API server does with the manifests alone.
// Each controller gets its own ServiceAccount, as in a real cluster, so that the admission policy can refuse it.
const options = { chaperone: false, controllerManagerFlags: ['--use-service-account-credentials'] };

describeCluster('the manifests', options, (cluster) => {
  const { kubectl, helm } = cluster;
  let applied: RunResult;
  let difference: RunResult;

  /** Without the Service, each webhook call fails at once and goes nowhere. */
  const disconnect = () => cluster.api.delete({ kind: 'Service', name: 'chaperone', namespace: SYSTEM });

  async function can(user: string, verb: string, resource: string, attributes: object = {}): Promise<boolean> {
    const spec = { user, resourceAttributes: { verb, resource, ...attributes } };
    const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', spec };
    return (await cluster.api.create(review)).status.allowed;
  }

  async function bind(namespace: string, user: string, role: string): Promise<void> {
    outputOf(await kubectl(['create', 'rolebinding', user, '-n', namespace, `--user=${user}`, role]));
  }

  async function webhookCalls(): Promise<Map<string, number>> {
    const metrics: string = (await cluster.api.raw.send('GET', '/metrics')).body;
    // A condition that cannot be evaluated would look like one that is false.
    expect(metrics.match(/^apiserver_admission_match_condition_evaluation_errors_total.*/gm)).toBeNull();
    const calls = new Map<string, number>();
    const sample = /^apiserver_admission_webhook_request_total\{.*name="(.+?)\.chaperone\.dev".* (\d+)$/gm;
    for (const [, name = '', count] of metrics.matchAll(sample))
      calls.set(name, (calls.get(name) ?? 0) + Number(count));
    return calls;
  }

  /** The webhooks that the API server tries to call during `request`. */
  async function calledBy(request: () => Promise<unknown>): Promise<string[]> {
    const before = await webhookCalls();
    await request();
    return [...(await webhookCalls())].flatMap(([name, count]) => (count === before.get(name) ? [] : name)).sort();
  }

  const policiesRefused = (namespace = 'default') =>
    eventually(async () => {
      const { message } = await cluster.api.raw.create(policy('MetadataPolicy', 'new', SPEC, namespace), {
        dryRun: true,
      });
      expect(message).toContain('failed calling webhook "policies.validate.chaperone.dev"');
    });

  beforeAll(async () => {
    applied = await kubectl(['apply', '-f', INSTALL]);
    outputOf(applied);
    difference = await kubectl(['diff', '-k', MANIFESTS_DIR]);
    await disconnect();
    await policiesRefused();
  });

  describe('install.yaml', () => {
    it('applies in one go with no warning, and the kustomization then changes nothing', () => {
      expect(applied.stderr).toBe('');
      expect(difference).toMatchObject({ code: 0, stdout: '' });
    });

    it('starts two pods under the restricted Pod Security profile', async () => {
      expect(await cluster.podsOf({ kind: 'Deployment', name: 'chaperone', namespace: SYSTEM })).toHaveLength(2);
      expect((await cluster.api.raw.create(pod(SYSTEM, 'lax'))).message).toContain('PodSecurity "restricted');
    });

    it('gives the server its own Secret and webhook configurations, and no others', async () => {
      const server = `system:serviceaccount:${SYSTEM}:chaperone`;
      const webhooks = (name: string) => ({ group: 'admissionregistration.k8s.io', name });
      expect(await can(server, 'watch', 'secrets', { namespace: SYSTEM, name: 'chaperone-tls' })).toBe(true);
      expect(await can(server, 'get', 'secrets', { namespace: SYSTEM, name: 'other' })).toBe(false);
      expect(await can(server, 'get', 'secrets', { namespace: 'default', name: 'chaperone-tls' })).toBe(false);
      expect(await can(server, 'patch', 'mutatingwebhookconfigurations', webhooks('chaperone'))).toBe(true);
      expect(await can(server, 'patch', 'mutatingwebhookconfigurations', webhooks('other'))).toBe(false);
      expect(await can(server, 'delete', 'configmaps')).toBe(true);
      for (const resource of ['nodes', 'namespaces']) expect(await can(server, 'delete', resource)).toBe(false);
    });

    it('adds the namespaced policy kinds to view, edit and admin', async () => {
      const namespace = await cluster.namespace();
      const where = { namespace, group: 'chaperone.dev' };
      for (const role of ['view', 'edit', 'admin']) {
        await bind(namespace, role, `--clusterrole=${role}`);
        await eventually(() => can(role, role === 'view' ? 'list' : 'create', 'ownershipclaims', where));
        expect(await can(role, 'create', 'metadatapolicies', where)).toBe(role !== 'view');
        expect(await can(role, 'patch', 'metadatapolicies', { ...where, subresource: 'status' })).toBe(false);
      }
    });
  });

  describe('the webhooks', () => {
    const MUTATE = ['objects.mutate'];
    const BOTH = ['objects.mutate', 'objects.validate'];
    const create = (object: Json) => calledBy(() => cluster.api.create(object));
    const patch = (object: Json, body: object, how?: object) => calledBy(() => cluster.api.patch(object, body, how));

    it("validate a controller's pod only when one of our annotations is set or changed", async () => {
      const namespace = await cluster.namespace();
      const { metadata } = await cluster.api.create(configMap(namespace, 'controller'));
      const ownerReferences = [
        { apiVersion: 'v1', kind: 'ConfigMap', name: metadata.name, uid: metadata.uid, controller: true },
      ];
      const plain = pod(namespace, 'plain', { ownerReferences });
      const annotations = { runmode: 'debug', [LEDGER]: '{}', 'chaperone.dev/disruption-policy': 'a' };
      expect(await create(plain)).toEqual(MUTATE);
      expect(await create(pod(namespace, 'annotated', { annotations, ownerReferences }))).toEqual(MUTATE);
      expect(await create(pod(namespace, 'owned', { annotations: { [OWNER]: '' }, ownerReferences }))).toEqual(BOTH);
      expect(await patch(plain, annotate({ [OWNER]: 'Deployment/a' }))).toEqual(BOTH);
      expect(await patch(plain, annotate({ [OWNER]: 'Deployment/b' }))).toEqual(BOTH);
      expect(await patch(plain, annotate(annotations))).toEqual(MUTATE);
      expect(await patch(plain, annotate({ [OWNER]: null }))).toEqual(MUTATE);
    });

    it('validate any other object when it is new or its metadata changes, since a policy may require keys', async () => {
      const namespace = await cluster.namespace();
      const plain = configMap(namespace, 'plain');
      expect(await create(plain)).toEqual(BOTH);
      expect(await create(pod(namespace, 'bare'))).toEqual(BOTH);
      expect(await patch(plain, annotate({ runmode: 'none' }))).toEqual(BOTH);
      expect(await patch(plain, annotate({ runmode: 'debug' }))).toEqual(BOTH);
      expect(await patch(plain, { metadata: { labels: { team: 'a' } } })).toEqual(BOTH);
      expect(await patch(plain, { data: { key: 'other' } })).toEqual(MUTATE);
    });

    it('see a status update only when it changes the ledger', async () => {
      const object = await cluster.api.create(pod(await cluster.namespace(), 'web'));
      expect(await patch(object, { status: { phase: 'Running' } }, STATUS)).toEqual([]);
      expect(await patch(object, annotate({ [LEDGER]: '' }), STATUS)).toEqual(['objects-status.mutate']);
      expect(await patch(object, annotate({ other: 'a' }), STATUS)).toEqual([]);
      expect(await patch(object, annotate({ [LEDGER]: null }), STATUS)).toEqual(['objects-status.mutate']);
    });

    it('have entries of their own for nodes', async () => {
      const object = node('worker', { annotations: { a: 'b' } });
      expect(await create(object)).toEqual(['nodes.mutate', 'nodes.validate']);
      expect(await patch(object, { status: { phase: 'Running' } }, STATUS)).toEqual([]);
      expect(await patch(object, annotate({ [LEDGER]: '{}' }), STATUS)).toEqual(['nodes-status.mutate']);
    });

    it.each(['kube-system', 'kube-node-lease', SYSTEM])('skip objects in %s, but not policies', async (namespace) => {
      expect(await create(configMap(namespace, 'skipped', { annotations: { [OWNER]: 'x' } }))).toEqual([]);
      await policiesRefused(namespace);
    });

    it('are needed to change the spec of a policy, and for nothing else on it', async () => {
      const { api } = cluster;
      const configuration = await api.get({ kind: 'ValidatingWebhookConfiguration', name: 'chaperone' });
      await api.delete(configuration);
      const stored = await eventually(() => api.create(policy('MetadataPolicy', 'stored', SPEC, 'default')));
      await api.create({ ...configuration, metadata: { name: 'chaperone' } });
      await policiesRefused();

      for (const spec of [{ labels: { team: 'b' } }, { misspelt: true }]) {
        expect((await api.raw.patch(stored, { spec })).message).toContain('failed calling webhook');
      }
      expect(await patch(stored, { metadata: { finalizers: ['example.com/hold'] } })).toEqual([]);
      expect(await patch(stored, { status: { matched: 1 } }, STATUS)).toEqual([]);
      await api.delete(stored);
      expect(await patch(stored, { metadata: { finalizers: null } })).toEqual([]);
      expect(await api.find(stored)).toBeUndefined();
    });
  });

  describe('the admission policy on owners', () => {
    const NEEDS_DELETE = 'needs permission to delete this object';
    let namespace: string;

    /** The refusal, or '' if a user who may delete only what is called "deletable" can make the change. */
    async function tryAs(object: Json, annotations: Record<string, string | null>, how: object = {}): Promise<string> {
      return (await cluster.as('editor').raw.patch(object, annotate(annotations), { dryRun: true, ...how })).message;
    }

    beforeAll(async () => {
      const { api } = cluster;
      namespace = await cluster.namespace();
      const resources = ['pods', 'configmaps', 'deployments', 'namespaces'];
      const apiGroups = ['', 'apps'];
      const rules = [
        { apiGroups, resources: [...resources, 'pods/status', 'nodes'], verbs: ['patch'] },
        { apiGroups, resources: ['pods/status'], verbs: ['delete'] },
        { apiGroups, resources: [...resources, 'nodes'], resourceNames: ['deletable'], verbs: ['delete'] },
      ];
      await api.create({
        apiVersion: 'rbac.authorization.k8s.io/v1',
        kind: 'ClusterRole',
        metadata: { name: 'editor' },
        rules,
      });
      outputOf(await kubectl(['create', 'clusterrolebinding', 'editor', '--clusterrole=editor', '--user=editor']));
      const probe = await api.create(configMap(namespace, 'probe'));
      await eventually(async () => expect(await tryAs(probe, { [OWNER]: 'Pod/a' })).toContain(NEEDS_DELETE));
    });

    it.each([{}, STATUS])('guards the annotation, with %j', async (how) => {
      const here = await cluster.namespace();
      const plain = await cluster.api.create(pod(here, 'plain'));
      const owned = await cluster.api.create(pod(here, 'owned', { annotations: { [OWNER]: 'Pod/a' } }));
      const deletable = await cluster.api.create(pod(here, 'deletable'));
      expect(await tryAs(plain, { [OWNER]: 'Pod/a' }, how)).toContain(`${OWNER} ${NEEDS_DELETE}`);
      expect(await tryAs(owned, { [OWNER]: 'Pod/b' }, how)).toContain(NEEDS_DELETE);
      expect(await tryAs(owned, { [OWNER]: null }, how)).toContain(NEEDS_DELETE);
      expect(await tryAs(owned, { other: 'a', [LEDGER]: ledger() }, how)).toBe('');
      expect(await tryAs(deletable, { [OWNER]: 'Pod/a' }, how)).toBe('');
    });

    it.each([{}, STATUS])('guards new owner entries in the ledger, with %j', async (how) => {
      const here = await cluster.namespace();
      const [a, b, c] = ['a', 'b', 'c'].map(ownerEntry) as [object, object, object];
      const plain = await cluster.api.create(pod(here, 'plain'));
      const owned = await cluster.api.create(pod(here, 'owned', { annotations: { [LEDGER]: ledger(a, b) } }));
      const deletable = await cluster.api.create(pod(here, 'deletable'));
      expect(await tryAs(plain, { [LEDGER]: ledger(a) }, how)).toContain(`${LEDGER} ${NEEDS_DELETE}`);
      expect(await tryAs(owned, { [LEDGER]: ledger(a, c) }, how)).toContain(NEEDS_DELETE);
      for (const harmless of [ledger({ at: 'label' }, a, b), ledger(b, a), ledger(b), 'unreadable', null]) {
        expect(await tryAs(owned, { [LEDGER]: harmless }, how)).toBe('');
      }
      expect(await tryAs(deletable, { [LEDGER]: ledger(a) }, how)).toBe('');
    });

    it('asks about the right group and scope', async () => {
      for (const build of [(name: string) => deployment(namespace, name, { replicas: 0 }), node]) {
        const [kept, deletable] = await cluster.api.apply([build('kept'), build('deletable')]);
        expect(await tryAs(kept, { [OWNER]: 'Pod/a' })).toContain(NEEDS_DELETE);
        expect(await tryAs(deletable, { [OWNER]: 'Pod/a' })).toBe('');
      }
    });

    it('copes with a ledger near the size limit of annotations', async () => {
      const entries = Array.from({ length: 8000 }, (_, index) => ownerEntry(String(index)));
      const object = configMap(namespace, 'deletable', { annotations: { [LEDGER]: ledger(...entries) } });
      await cluster.api.create(object);
      expect(await tryAs(object, { [LEDGER]: ledger(...entries.reverse()) })).toBe('');
    });

    it('skips excluded namespaces and objects that are being deleted', async () => {
      const excluded = await cluster.api.create(configMap('kube-system', 'excluded'));
      const going = await cluster.api.create(configMap(namespace, 'going', { finalizers: ['example.com/hold'] }));
      await cluster.api.delete(going);
      for (const object of [excluded, going]) expect(await tryAs(object, { [OWNER]: 'Pod/a' })).toBe('');
    });

    it('lets the built-in controllers copy annotations and roll out', async () => {
      const { api } = cluster;
      const workloads = await api.apply([deployment(namespace, 'web'), statefulSet(namespace, 'db')]);
      const annotations = { [OWNER]: 'ConfigMap/probe', [LEDGER]: ledger(ownerEntry('a')) };
      const replicaSets = () => api.list('ReplicaSet', { namespace, labelSelector: 'app=web' });
      for (const workload of workloads) {
        await cluster.markPodsReady(workload);
        await api.patch(workload, annotate(annotations));
      }
      await eventually(async () => expect(await replicaSets()).toMatchObject([annotate(annotations)]));

      for (const workload of workloads) {
        await api.patch(workload, { spec: { template: { metadata: { labels: { version: '2' } } } } });
      }
      await eventually(async () => {
        expect(await api.list('Pod', { namespace, labelSelector: 'version=2' })).toHaveLength(2);
      });
      const refused = await cluster.writes({ namespace, status: 403 });
      expect(refused.filter(({ user }) => user !== 'editor')).toEqual([]);
    });
  });

  describe('Helm', () => {
    const release = ['chaperone', '--namespace=ops'];
    const crd = { kind: 'CustomResourceDefinition', name: 'metadatapolicies.chaperone.dev' };
    const remaining = (kind: string) => cluster.api.list(kind, { labelSelector: 'app.kubernetes.io/name=chaperone' });

    it('installs, upgrades the CRDs but not caBundle, and uninstalls all but the CRDs', async () => {
      const { api } = cluster;
      outputOf(await kubectl(['delete', '-k', MANIFESTS_DIR, '--ignore-not-found', '--wait=false']));
      await eventually(async () => (await remaining(crd.kind)).length === 0);
      outputOf(await helm(['install', ...release, CHART_DIR, '--create-namespace', '--set=crds.keep=false']));

      const webhooks = { kind: 'MutatingWebhookConfiguration', name: 'chaperone' };
      const caBundle = btoa('bundle');
      const inject = [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: caBundle }];
      await api.patch(webhooks, inject, { type: 'json', fieldManager: 'chaperone' });
      const values = {
        crds: { keep: true },
        extraResources: ['secrets', 'widgets.example.com'],
        image: { digest: `sha256:${'0'.repeat(64)}` },
        networkPolicy: { enabled: true, metricsFrom: [{ namespaceSelector: {} }] },
        podAnnotations: { 'example.com/a': 'b' },
        tolerations: [{ operator: 'Exists' }],
      };
      outputOf(await helm(['upgrade', ...release, CHART_DIR, '--values=-'], { stdin: JSON.stringify(values) }));
      expect((await api.get(crd)).metadata.annotations).toMatchObject({ 'helm.sh/resource-policy': 'keep' });
      expect((await api.get(webhooks)).webhooks[0].clientConfig.caBundle).toBe(caBundle);

      outputOf(await helm(['uninstall', ...release]));
      for (const kind of [webhooks.kind, 'ValidatingWebhookConfiguration', 'ClusterRole', 'ClusterRoleBinding']) {
        expect(await remaining(kind)).toEqual([]);
      }
      for (const kind of ['ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding']) {
        expect(await api.find({ kind, name: 'chaperone-owner' })).toBeUndefined();
      }
      expect((await api.get(crd)).metadata.deletionTimestamp).toBeUndefined();
      outputOf(await helm(['install', ...release, CHART_DIR]));
    });
  });
});
