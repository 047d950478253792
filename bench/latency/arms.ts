/** Putting one kind of admission in force on a running API server, and proving that no other is. */
import { eventually, type Api, type Json, type Replica } from '../../dev/control-plane/index.js';
import { KEY_PREFIX } from '../../src/model/names.js';
import { assertEditedBy, typicalPod, type Editor } from './pods.js';

export interface Arm {
  readonly editor: Editor;
  /** The objects that put it in force. */
  readonly registration: readonly Json[];
}

export interface Stage {
  readonly api: Api;
  readonly replica: Replica;
  /** Where Chaperone's policy is. Every arm would edit a pod here, so one that lingers shows. */
  readonly namespace: string;
}

/** Removes both webhook configurations, and gives them ready to be created again. */
export async function takeWebhooks(stage: Stage): Promise<Json[]> {
  const taken = [];
  for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
    const { apiVersion, metadata, webhooks } = await stage.api.get({ kind, name: 'chaperone' });
    taken.push({ apiVersion, kind, metadata: { name: metadata.name }, webhooks });
  }
  await unregister(stage, taken);
  return taken;
}

/** Starts and ends with no admission in force. */
export async function withArm<T>(stage: Stage, { editor, registration }: Arm, work: () => Promise<T>): Promise<T> {
  for (const object of registration) await stage.api.create(object);
  await waitUntilInForce(stage, editor);
  const result = await work();
  await unregister(stage, registration);
  return result;
}

export function webhookCalls(replica: Replica, labels: { webhook?: string } = {}): Promise<number> {
  return replica.metric('chaperone_admission_requests_total', labels);
}

async function unregister(stage: Stage, registration: readonly Json[]): Promise<void> {
  for (const object of registration) await stage.api.delete(object);
  await waitUntilInForce(stage, 'nobody');
}

async function waitUntilInForce({ api, replica, namespace }: Stage, editor: Editor): Promise<void> {
  const pod = typicalPod(namespace);
  // Only a pod with an annotation of ours reaches the validating webhook.
  const annotated = { ...pod, metadata: { ...pod.metadata, annotations: { [`${KEY_PREFIX}probe`]: 'probe' } } };
  await eventually(
    async () => {
      assertEditedBy(editor, await api.create(pod, { dryRun: true }));
      for (const webhook of ['mutate', 'validate']) {
        const before = await webhookCalls(replica, { webhook });
        await api.raw.create(annotated, { dryRun: true });
        const isCalled = (await webhookCalls(replica, { webhook })) > before;
        if (isCalled !== (editor === 'chaperone'))
          throw new Error(`/${webhook} is ${isCalled ? 'still' : 'not'} called`);
      }
    },
    { what: `pods to be edited by ${editor}` },
  );
}
