/** Another team's mutating webhook. It runs after Chaperone's and always changes the object, so ours runs again. */
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll } from 'vitest';
import { issuePair, LOOPBACK_HOSTS } from '../../src/tls/issue.js';
import { eventually, pod, type Cluster, type Json } from './cluster.js';

/** The webhook is called for the Deployments, StatefulSets and new pods that have this label. */
export const TWICE = { 'example.com/second-webhook': 'enabled' };
export const STAMP = 'example.com/stamp';

/** On a pod: more operations for the webhook's patch, as JSON. */
export const SECOND_PATCH = 'example.com/second-patch';

function patchFor({ kind, metadata }: Json): Json[] {
  const stamp = { op: 'add', path: '/metadata/annotations', value: { ...metadata.annotations, [STAMP]: 'seen' } };
  if (kind === 'Pod') return [stamp, ...JSON.parse(metadata.annotations?.[SECOND_PATCH] ?? '[]')];
  return [
    stamp,
    // A change on every call, which the API server then discards, so that a write can still be a no-op.
    { op: 'add', path: '/status', value: { replicas: 1000 } },
  ];
}

/** Runs it for the enclosing suite. */
export function useSecondWebhook(cluster: Cluster): void {
  const server = createServer(async (request, response) => {
    const { apiVersion, kind, request: review }: Json = await json(request);
    const patch = Buffer.from(JSON.stringify(patchFor(review.object))).toString('base64');
    const verdict = { uid: review.uid, allowed: true, patchType: 'JSONPatch', patch };
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response: verdict }));
  });

  beforeAll(async () => {
    const { ca, cert, key } = await issuePair(LOOPBACK_HOSTS, new Date());
    server.setSecureContext({ cert, key });
    server.keepAliveTimeout = 0;
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const resources = ['deployments', 'statefulsets'];
    await cluster.api.create({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      // Configurations run in the order of their names.
      metadata: { name: 'second' },
      webhooks: [
        {
          name: 'second.example.com',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { url, caBundle: Buffer.from(ca).toString('base64') },
          objectSelector: { matchLabels: TWICE },
          rules: [
            { apiGroups: ['apps'], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources },
            { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] },
          ],
        },
      ],
    });
    await eventually(async () => {
      const probe = await cluster.api.create(pod('default', 'probe', { labels: TWICE }), { dryRun: true });
      return probe.metadata.annotations?.[STAMP] !== undefined;
    });
  });
  afterAll(() => {
    server.close();
    server.closeAllConnections();
  });
}
