/** Requests that would succeed without Chaperone succeed with it, and edits never turn into the user's. */
import { expect, it } from 'vitest';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import {
  configMap,
  customResourceDefinition,
  deployment,
  describeCluster,
  eventually,
  pod,
  policy,
} from '../support/cluster.js';

const frozen = customResourceDefinition('Frozen');

/** A rule that Chaperone cannot foresee from the CRD. */
const IMMUTABLE_SPEC = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: frozen }
spec:
  matchConstraints:
    resourceRules: [{ apiGroups: [example.com], apiVersions: [v1], operations: [UPDATE], resources: [frozens] }]
  validations: [{ expression: object.spec == oldObject.spec, message: spec is immutable }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: frozen }
spec: { policyName: frozen, validationActions: [Deny] }
`;

describeCluster(
  'no harm',
  { extraResources: ['frozens.example.com'], prepare: ({ api }) => api.create(frozen) },
  (cluster) => {
    async function enforce(namespace: string, name: string, kinds: string[], spec: object) {
      const created = await cluster.api.create(
        policy('MetadataPolicy', name, { match: { kinds }, ...spec }, namespace),
      );
      return cluster.waitReady(created);
    }
    const templateLabels = (object: any) => object.spec.template.metadata.labels;

    it('does not let a rollback turn an old edit into the user’s', async () => {
      const { api } = cluster;
      const namespace = await cluster.namespace();
      const edits = (team: string) => ({ labels: { team }, annotations: { oncall: team } });
      const team = await enforce(namespace, 'team', ['Deployment'], { target: 'PodTemplate', ...edits('a') });
      const web = await api.create(deployment(namespace, 'web'));
      const revisions = (count: number) =>
        eventually(async () => expect(await api.list('ReplicaSet', { namespace })).toHaveLength(count));
      await revisions(1);
      await api.patch(web, { spec: { template: { metadata: { annotations: { release: '2' } } } } });
      await revisions(2);
      await cluster.waitReady(await api.patch(team, { spec: edits('b') }));
      await revisions(3);

      expect(
        await cluster.kubectl(['-n', namespace, 'rollout', 'undo', 'deploy/web', '--to-revision=1']),
      ).toMatchObject({ code: 0 });
      const rolledBack = await api.get(web);
      expect(templateLabels(rolledBack)).toEqual({ app: 'web', team: 'b' });
      expect(rolledBack.metadata.annotations.oncall).toBe('b');

      await api.delete(team);
      await eventually(async () => {
        const stored = await api.get(web);
        expect(templateLabels(stored)).toEqual({ app: 'web' });
        expect(Object.keys(stored.metadata.annotations)).toEqual(['deployment.kubernetes.io/revision']);
      });
    });

    it('lets an immutable custom resource be updated, and still makes the edits that it can take', async () => {
      const { api } = cluster;
      const namespace = await cluster.namespace();
      const template = { target: 'PodTemplate', labelsPath: 'spec.labels', labels: { team: 'a' } };
      const object = (name: string) => ({
        apiVersion: 'example.com/v1',
        kind: 'Frozen',
        metadata: { name, namespace },
        spec: {},
      });
      const before = await api.create(object('before'));
      await api.apply(IMMUTABLE_SPEC);
      await eventually(async () =>
        expect((await api.raw.patch(before, { spec: { size: 1 } }, { dryRun: true })).status).toBe(422),
      );
      const pods = await enforce(namespace, 'pods', ['Frozen.example.com'], template);
      expect(pods.status.problems).toMatchObject([{ reason: 'WriteRefused' }]);
      expect((await api.raw.patch(before, { metadata: { labels: { mine: 'x' } } })).status).toBe(200);

      await enforce(namespace, 'plain', ['Frozen.example.com'], { labels: { tier: 'gold' } });
      expect((await api.get(before)).metadata.labels).toEqual({ mine: 'x', tier: 'gold' });
    });

    it('admits objects that a validated annotation does not fit', async () => {
      const { api } = cluster;
      const namespace = await cluster.namespace();
      const annotations = {
        'container.apparmor.security.beta.kubernetes.io/nginx': 'runtime/default',
        'controller.kubernetes.io/pod-deletion-cost': 'high',
        'service.beta.kubernetes.io/load-balancer-source-ranges': '10.0.0.0/8',
      };
      await enforce(namespace, 'risky', ['Pod', 'Service'], { annotations, labels: { team: 'a' } });
      const created = await api.raw.create(pod(namespace, 'web'));
      expect(created.body.metadata.labels).toEqual({ team: 'a' });
      expect(created.warnings.join()).toContain('pod-deletion-cost');
      const service = {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name: 'web', namespace },
        spec: { ports: [{ port: 80 }] },
      };
      expect((await api.create(service)).metadata.labels).toEqual({ team: 'a' });
    });

    it('admits a namespace whose policy gives a bad Pod Security level', async () => {
      const spec = {
        match: { kinds: ['Namespace'], names: ['levelled'] },
        labels: { 'pod-security.kubernetes.io/enforce': 'Restricted' },
      };
      await cluster.waitReady(await cluster.api.create(policy('ClusterMetadataPolicy', 'level', spec)));
      const created = await cluster.api.raw.create({
        apiVersion: 'v1',
        kind: 'Namespace',
        metadata: { name: 'levelled' },
      });
      expect(created.status).toBe(201);
      expect(created.warnings.join()).toContain('refuses "Restricted"');
    });

    it('gives back an old value that would not be allowed today', async () => {
      const { api } = cluster;
      const namespace = await cluster.namespace();
      const web = await api.create(deployment(namespace, 'web', { annotations: { runmode: 'legacy' } }));
      const modern = await enforce(namespace, 'modern', ['Deployment'], {
        annotations: { runmode: 'none' },
        onConflict: 'Overwrite',
      });
      const allowed = {
        match: { kinds: ['Deployment'], namespaces: [namespace] },
        annotations: [{ key: 'runmode', allowed: ['none'] }],
      };
      await cluster.waitReady(await api.create(policy('ClusterInheritancePolicy', namespace, allowed)));
      await api.delete(modern);
      await eventually(async () => expect((await api.get(web)).metadata.annotations.runmode).toBe('legacy'));
    });

    it('makes the creator of an object write the values that its ledger would restore', async () => {
      const namespace = await cluster.namespace();
      const edit = { at: 'label', key: 'level', set: 'low', was: 'high', by: 'ClusterMetadataPolicy/none' };
      const annotations = { [LEDGER_ANNOTATION]: JSON.stringify({ v: 1, kind: 'ConfigMap', edits: [edit] }) };
      const { metadata } = await cluster.api.create(
        configMap(namespace, 'forged', { labels: { level: 'low' }, annotations }),
      );
      expect(metadata.labels).toEqual({ level: 'high' });
      expect(metadata.annotations).toBeUndefined();
    });

    it('refuses a Binding that would give its pod an owner, and no other', async () => {
      const target = await cluster.api.create(pod(await cluster.namespace(), 'web'));
      const bind = (annotations: object) =>
        cluster.api.raw.post(target, 'binding', { metadata: { name: 'web', annotations }, target: { name: 'node' } });
      expect((await bind({ 'chaperone.dev/owner': 'ConfigMap/mine' })).body.message).toContain(
        'a Binding may not carry',
      );
      expect((await bind({ other: 'x' })).status).toBe(201);
    });

    it('starts no rollout when a manifest is applied again under a paused policy', async () => {
      const { api } = cluster;
      const namespace = await cluster.namespace();
      const team = await enforce(namespace, 'team', ['Deployment'], {
        target: 'PodTemplate',
        onConflict: 'Overwrite',
        labels: { team: 'ours' },
      });
      const manifest = deployment(namespace, 'web', { podLabels: { team: 'mine' } });
      const apply = () => cluster.kubectl(['apply', '-f', '-'], { stdin: JSON.stringify(manifest) });
      await apply();
      await cluster.waitReady(await api.patch(team, { spec: { mode: 'Paused' } }));
      expect(await apply()).toMatchObject({ code: 0 });
      expect(templateLabels(await api.get(manifest))).toEqual({ app: 'web', team: 'ours' });
    });
  },
);
