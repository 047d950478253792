import { expect, it, onTestFinished } from 'vitest';
import { LEDGER_ANNOTATION, OWNER_ANNOTATION } from '../../src/model/names.js';
import {
  configMap,
  Connection,
  deployment,
  describeCluster,
  eventually,
  pod,
  policy,
  type Json,
} from '../support/cluster.js';
import { reviewOf } from '../support/serving.js';

function policiesFor(namespace: string): Json[] {
  const match = { kinds: ['Deployment'], namespaces: [namespace] };
  const team = { match: { kinds: ['Pod', 'ConfigMap'] }, labels: { team: 'payments' }, onConflict: 'Overwrite' };
  return [
    policy('MetadataPolicy', 'team', team, namespace),
    policy('ClusterInheritancePolicy', namespace, { match, annotations: [{ key: 'runmode' }] }),
    policy('ClusterDisruptionPolicy', namespace, { match }),
  ];
}

const webIn = (namespace: string) => deployment(namespace, 'web', { replicas: 3, annotations: { runmode: 'debug' } });
const budgetIn = (namespace: string) => ({ kind: 'PodDisruptionBudget', namespace, name: 'web-deployment-chaperone' });
const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }: Json) => ({ apiVersion, kind, name, uid });

/** Everything but what the API server and its controllers change on their own. */
function contentOf(object: Json): Json {
  return {
    ...object,
    status: null,
    metadata: { ...object.metadata, resourceVersion: 0, generation: 0, managedFields: 0 },
  };
}

describeCluster('the shipped install', {}, (cluster) => {
  async function enforce(policies: Json[]): Promise<void> {
    for (const each of policies) await cluster.api.create(each);
    for (const each of policies) await cluster.waitReady(each);
  }

  it('gives a new pod its label and run mode in the CREATE response', async () => {
    const namespace = await cluster.namespace();
    await enforce(policiesFor(namespace));
    const [sibling] = await cluster.podsOf(await cluster.api.create(webIn(namespace)));

    const { ownerReferences } = sibling.metadata;
    const { metadata } = await cluster.api.create(pod(namespace, 'extra', { ownerReferences }));

    expect(metadata.labels).toEqual({ team: 'payments' });
    expect(metadata.annotations.runmode).toBe('debug');
    expect(sibling.metadata).toMatchObject({ labels: { team: 'payments' }, annotations: { runmode: 'debug' } });
  });

  it('gives a new ConfigMap its owner in the CREATE response, and it goes with that owner', async () => {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    const web = await api.create(deployment(namespace, 'web', { replicas: 0 }));

    const annotations = { [OWNER_ANNOTATION]: 'Deployment/web' };
    const settings = await api.create(configMap(namespace, 'settings', { annotations }));
    expect(settings.metadata.ownerReferences).toEqual([referenceTo(web)]);

    await api.delete(web);
    await eventually(async () => expect(await api.find(settings)).toBeUndefined());
  });

  it('gives a three-replica Deployment a budget that allows one eviction', async () => {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    await enforce(policiesFor(namespace));

    const web = await api.create(webIn(namespace));
    expect(web.metadata.annotations['chaperone.dev/disruption-policy']).toBe(namespace);
    expect(await eventually(() => api.get(budgetIn(namespace)))).toMatchObject({
      metadata: { labels: { 'app.kubernetes.io/managed-by': 'chaperone' }, ownerReferences: [referenceTo(web)] },
      spec: { minAvailable: '50%', selector: web.spec.selector, unhealthyPodEvictionPolicy: 'AlwaysAllow' },
    });

    await cluster.markPodsReady(web);
    await eventually(async () => expect((await api.get(budgetIn(namespace))).status.disruptionsAllowed).toBe(1));
  });

  it('brings older objects up to date, and leaves them as they were when the policies go', async () => {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    const web = await api.create(webIn(namespace));
    const pods = await cluster.podsOf(web);
    const bare = await api.create(configMap(namespace, 'bare'));
    const taken = await api.create(configMap(namespace, 'taken', { labels: { team: 'search' } }));
    await eventually(async () => expect((await api.get(web)).status.replicas).toBe(3));
    const read = () => Promise.all([web, bare, taken, ...pods].map(async (each) => contentOf(await api.get(each))));
    const before = await read();

    const policies = policiesFor(namespace);
    await enforce(policies);
    for (const each of [bare, taken, ...pods]) expect((await api.get(each)).metadata.labels.team).toBe('payments');
    for (const each of pods) expect((await api.get(each)).metadata.annotations.runmode).toBe('debug');
    expect((await api.get(web)).metadata.annotations[LEDGER_ANNOTATION]).toBeDefined();
    expect(await api.find(budgetIn(namespace))).toBeDefined();

    for (const each of policies) await api.delete(each);
    await eventually(async () => expect(await read()).toEqual(before));
    await eventually(async () => expect(await api.list('PodDisruptionBudget', { namespace })).toEqual([]));
    expect(await api.list('ReplicaSet', { namespace })).toHaveLength(1);
  });

  it('goes unready on SIGTERM, and keeps answering during the shutdown delay', async () => {
    const replica = await cluster.chaperone.start({ args: ['--shutdown-delay', '600'] });
    const { webhooks } = await cluster.api.get({ kind: 'MutatingWebhookConfiguration', name: 'chaperone' });
    const webhook = new Connection(`https://localhost:${replica.port}`, atob(webhooks[0].clientConfig.caBundle));
    onTestFinished(() => replica.kill().then(() => webhook.close()));

    process.kill(replica.process.pid!, 'SIGTERM');
    await eventually(async () => (await fetch(`http://127.0.0.1:${replica.opsPort}/readyz`)).status === 503);

    const { body } = await webhook.send(
      'POST',
      webhooks[0].clientConfig.service.path,
      {},
      reviewOf(configMap('default', 'late')),
    );
    expect(body.response.allowed).toBe(true);
  });

  it('becomes ready, and applies the other policies, when it may not read one policy kind', async () => {
    const { api, chaperone } = cluster;
    const namespace = await cluster.namespace();
    await enforce(policiesFor(namespace));
    await chaperone.stop();
    const role = await api.get({ kind: 'ClusterRole', name: 'chaperone' });
    const rules = role.rules
      .map((rule: Json) => ({
        ...rule,
        resources: rule.resources.filter((name: string) => name !== 'nodepoollabelsets'),
      }))
      .filter((rule: Json) => rule.resources.length > 0);
    await api.patch(role, { rules });
    await eventually(async () => expect((await api.as(chaperone.user).raw.list('NodePoolLabelSet')).status).toBe(403));

    const replica = await chaperone.start();

    expect((await fetch(`http://127.0.0.1:${replica.opsPort}/readyz`)).status).toBe(200);
    expect((await api.create(configMap(namespace, 'settings'))).metadata.labels).toEqual({ team: 'payments' });
    expect(JSON.stringify(replica.logs().filter(({ level }) => level !== 'info'))).toContain('nodepoollabelsets');
    await api.patch(role, { rules: role.rules });
  });
});
