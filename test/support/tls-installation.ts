import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { KubeClient } from '../../src/kube/client.js';
import { connect } from '../../src/kube/connection.js';
import { parseCertificates } from '../../src/tls/pem.js';
import { SecretSource, type SecretSourceOptions } from '../../src/tls/secret-source.js';
import type { KeyPair } from '../../src/tls/source.js';
import { eventually, outputOf, type Cluster } from './cluster.js';

export const CONFIGURATION_KINDS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];

export const authoritiesIn = (base64 = '') => parseCertificates(Buffer.from(base64, 'base64').toString()).map(String);

/**
 * What certificates need of an install, in a namespace of its own: narrow rights, and fail-closed webhooks on a
 * server that, like a Service, gives each connection to the next replica.
 */
export async function tlsInstallation(cluster: Cluster) {
  const { api } = cluster;
  const name = await cluster.namespace();
  const namespace = name;
  const user = `system:serviceaccount:${namespace}:default`;
  await grantRights(cluster, name);
  const token = outputOf(await cluster.kubectl(['create', 'token', 'default', '-n', namespace])).trim();
  const client = new KubeClient(await connect({ kubeconfig: await cluster.plane.writeKubeconfig({ token }) }));
  onTestFinished(() => client.close());

  const replicas: KeyPair[][] = [];
  const port = await serveWebhook(() => replicas.flatMap((pairs) => pairs.slice(-1)));
  const options = { client, namespace, name, log: pino({ level: 'silent' }) };
  const secret = { kind: 'Secret', namespace, name: `${name}-tls` };
  const configurations = () => Promise.all(CONFIGURATION_KINDS.map((kind) => api.get({ kind, name })));

  return {
    name,
    options,
    secret,
    configurations,
    applyConfigurations: (timeoutSeconds = 10) =>
      api.apply(CONFIGURATION_KINDS.map((kind) => configuration(kind, name, port, timeoutSeconds))),
    /** The CAs that each of the four webhooks trusts. */
    bundles: async () =>
      (await configurations()).flatMap(({ webhooks }) =>
        webhooks.map((webhook: any) => authoritiesIn(webhook.clientConfig.caBundle)),
      ) as string[][],
    writes: () => cluster.writes({ user }),
    /** A write that passes only if all four webhooks answer. Resolves to how many did. */
    async callWebhooks() {
      const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'probe', namespace } };
      const response = await api.raw.create(object, { dryRun: true });
      if (response.status !== 201) throw new Error(JSON.stringify(response.body));
      return response.warnings.length;
    },
    async startReplica(overrides: Partial<SecretSourceOptions> = {}) {
      const pairs: KeyPair[] = [];
      const source = new SecretSource({ ...options, ...overrides });
      onTestFinished(() => source.stop());
      await source.start((pair) => pairs.push(pair));
      replicas.push(pairs);
      return { pairs, stop: () => source.stop() };
    },
  };
}

async function grantRights({ api, as }: Cluster, name: string): Promise<void> {
  const apiGroup = 'rbac.authorization.k8s.io';
  const read = ['get', 'list', 'watch'];
  const rules = {
    Role: [
      { apiGroups: [''], resources: ['secrets'], verbs: ['create'] },
      { apiGroups: [''], resources: ['secrets'], resourceNames: [`${name}-tls`], verbs: [...read, 'update'] },
    ],
    ClusterRole: CONFIGURATION_KINDS.map((kind) => ({
      apiGroups: ['admissionregistration.k8s.io'],
      resources: [`${kind.toLowerCase()}s`],
      resourceNames: [name],
      verbs: [...read, 'patch'],
    })),
  };
  for (const kind of ['Role', 'ClusterRole'] as const) {
    const common = { apiVersion: `${apiGroup}/v1`, metadata: { name, ...(kind === 'Role' && { namespace: name }) } };
    const subjects = [{ kind: 'ServiceAccount', name: 'default', namespace: name }];
    await api.create({ ...common, kind, rules: rules[kind] });
    await api.create({ ...common, kind: `${kind}Binding`, subjects, roleRef: { apiGroup, kind, name } });
  }
  const account = as(`system:serviceaccount:${name}:default`);
  await eventually(() => account.find({ kind: 'Secret', namespace: name, name: `${name}-tls` }));
  await eventually(() => account.find({ kind: 'MutatingWebhookConfiguration', name }));
}

function configuration(kind: string, name: string, port: number, timeoutSeconds: number) {
  const webhooks = ['one', 'two'].map((webhook) => ({
    name: `${webhook}.example.com`,
    clientConfig: { url: `https://localhost:${port}/${kind}/${webhook}` },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    failurePolicy: 'Fail',
    timeoutSeconds,
  }));
  return { apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name }, webhooks };
}

async function serveWebhook(presented: () => KeyPair[]): Promise<number> {
  let turn = 0;
  const server = createServer({
    SNICallback: (_, use) => use(null, createSecureContext(presented()[turn++ % presented().length])),
  });
  server.on('request', async (request, response) => {
    const review: any = await json(request).catch(() => undefined);
    const verdict = { uid: review?.request.uid, allowed: true, warnings: [request.url] };
    // A connection that is kept alive would hide a certificate that is not trusted.
    response.writeHead(200, { 'content-type': 'application/json', connection: 'close' });
    response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: verdict }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}
