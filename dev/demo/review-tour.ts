import { randomUUID } from 'node:crypto';
import jsonPatch from 'fast-json-patch';
import { DISRUPTION_POLICY_ANNOTATION } from '../../src/behaviours/disruption/policy.js';
import { OWNER_ANNOTATION } from '../../src/model/names.js';
import { groupOf } from '../../src/model/objects.js';
import { bodyOf, node, type Connection, type Json } from '../control-plane/index.js';
import { ownersOf, podOf, POOL_LABELS, readExamples, NAMESPACE, referenceTo } from './examples.js';
import { heading, say, show } from './narrator.js';

export interface Stored {
  readonly web: Json;
  readonly replicaSet: Json;
}

/** What a cluster would add to the examples: a UID for the Deployment, which references need, and its ReplicaSet. */
export async function storedObjects(): Promise<Stored> {
  const web = await example('Deployment', 'web');
  web.metadata.uid = randomUUID();
  const metadata = { name: 'web-1', namespace: NAMESPACE, uid: randomUUID(), ownerReferences: [referenceTo(web)] };
  return { web, replicaSet: { ...web, kind: 'ReplicaSet', metadata } };
}

async function example(kind: string, name: string): Promise<Json> {
  return (await readExamples()).find((object) => object.kind === kind && object.metadata.name === name);
}

/** Plays the API server's part: sends AdmissionReviews to the webhook, and applies the patches that come back. */
export async function tourReviews(webhook: Connection, stored: Stored): Promise<void> {
  heading('CREATE Deployment web');
  const web = await admit(webhook, await example('Deployment', 'web'));
  show('label team', web.metadata.labels?.team, 'payments');
  show('label cost-center, from the namespace', web.metadata.labels?.['cost-center'], 'retail');
  show(DISRUPTION_POLICY_ANNOTATION, web.metadata.annotations[DISRUPTION_POLICY_ANNOTATION], 'half-available');
  say('The PodDisruptionBudget itself is written by the reconciler, which needs a cluster.');

  heading('CREATE ConfigMap web-settings, which names its owner');
  const settings = await admit(webhook, await example('ConfigMap', 'web-settings'));
  show('owners', ownersOf(settings), ['Deployment/web']);

  heading('CREATE a pod of web');
  const pod = await admit(webhook, podOf(stored.replicaSet));
  show('label team', pod.metadata.labels.team, 'payments');
  show('runmode', pod.metadata.annotations?.runmode, 'debug');

  heading('CREATE a node of the pool example-gpu');
  const registered = await admit(webhook, node('gpu-1', { labels: POOL_LABELS }));
  show('label team', registered.metadata.labels.team, 'ml');

  heading('UPDATE ConfigMap web-settings without its owner annotation: the reference is taken back');
  const edited = structuredClone(settings);
  delete edited.metadata.annotations[OWNER_ANNOTATION];
  show('owners', ownersOf(await admit(webhook, edited, settings)), []);
}

async function admit(webhook: Connection, object: Json, oldObject?: Json): Promise<Json> {
  const version = { group: groupOf(object.apiVersion), version: 'v1' };
  const request = {
    uid: randomUUID(),
    kind: { ...version, kind: object.kind },
    resource: { ...version, resource: `${object.kind.toLowerCase()}s` },
    name: object.metadata.name,
    namespace: object.metadata.namespace,
    operation: oldObject ? 'UPDATE' : 'CREATE',
    userInfo: { username: 'admin', groups: ['system:masters'] },
    object,
    oldObject,
  };
  const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
  const { response } = bodyOf(await webhook.send('POST', '/mutate', {}, review));
  if (!response.allowed) throw new Error(`The webhook refused the ${object.kind}: ${response.status?.message}`);
  for (const warning of response.warnings ?? []) say(`Warning: ${warning}`);

  const patch: jsonPatch.Operation[] = response.patch
    ? JSON.parse(Buffer.from(response.patch, 'base64').toString())
    : [];
  for (const { op, path } of patch) say(`patch: ${op} ${path}`);
  return jsonPatch.applyPatch(structuredClone(object), patch, true).newDocument;
}
