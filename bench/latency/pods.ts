/** The pod that is timed, and the edits that it must come back with. */
import { isDeepStrictEqual } from 'node:util';
import { podSpec, policy, type Api, type Json } from '../../dev/control-plane/index.js';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';

export const EDITS = {
  labels: { team: 'payments', tier: 'gold' },
  annotations: { 'example.com/oncall': 'payments' },
};
const OWN_LABELS = { app: 'web' };

export type Editor = 'nobody' | 'chaperone' | 'bare-webhook' | 'api-server';

export function podPolicy(namespace: string): Json {
  return policy('MetadataPolicy', 'team', { match: { kinds: ['Pod'] }, ...EDITS }, namespace);
}

/** Two containers of 25 variables each, as in a typical application's pod. */
export function typicalPod(namespace: string): Json {
  const env = Array.from({ length: 25 }, (_, i) => ({ name: `VAR_${i}`, value: `value-${i}` }));
  const containers = ['app', 'sidecar'].map((name) => ({ ...podSpec().containers[0], name, env }));
  const metadata = { generateName: 'web-', namespace, labels: OWN_LABELS };
  return { apiVersion: 'v1', kind: 'Pod', metadata, spec: { containers } };
}

/** Creates a ReplicaSet, and returns a typical pod that has it as its controller. */
export async function controlledPod(api: Api, namespace: string): Promise<Json> {
  const pod = typicalPod(namespace);
  const template = { metadata: { labels: OWN_LABELS }, spec: pod.spec };
  const type = { apiVersion: 'apps/v1', kind: 'ReplicaSet' };
  const spec = { replicas: 0, selector: { matchLabels: OWN_LABELS }, template };
  const { name, uid } = (await api.create({ ...type, metadata: { name: 'web', namespace }, spec })).metadata;
  return { ...pod, metadata: { ...pod.metadata, ownerReferences: [{ ...type, name, uid, controller: true }] } };
}

export function assertEditedBy(editor: Editor, { metadata }: Json): void {
  const { [LEDGER_ANNOTATION]: ledger, ...annotations } = metadata.annotations ?? {};
  const edits = editor === 'nobody' ? { labels: {}, annotations: {} } : EDITS;
  const isRight =
    isDeepStrictEqual(metadata.labels, { ...OWN_LABELS, ...edits.labels }) &&
    isDeepStrictEqual(annotations, edits.annotations) &&
    (ledger !== undefined) === (editor === 'chaperone' || editor === 'bare-webhook');
  if (isRight) return;
  throw new Error(`a pod that ${editor} should edit has ${JSON.stringify([metadata.labels, metadata.annotations])}`);
}

/** The milliseconds that one CREATE takes. Its answer is checked off the clock. */
export async function timeCreate(api: Api, pod: Json, editor: Editor, { dryRun = false } = {}): Promise<number> {
  const start = performance.now();
  const created = await api.create(pod, { dryRun });
  const elapsed = performance.now() - start;
  assertEditedBy(editor, created);
  return elapsed;
}
