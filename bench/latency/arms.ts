/** Putting one kind of admission in force on a running API server, and proving that no other is. */
import { eventually, type Api, type Json, type Replica } from '../../dev/control-plane/index.js';
import { assertEditedBy, type Editor } from './pods.js';

export interface Arm {
  readonly editor: Editor;
  readonly pod: Json;
  /** The objects that put it in force. */
  readonly registration: readonly Json[];
}

export interface Stage {
  readonly api: Api;
  readonly replica: Replica;
  /** A pod with no controller, so that it is validated. Every arm would edit it, so one that lingers shows. */
  readonly probe: Json;
}

/** Removes both webhook configurations, and gives them ready to be created again. */
export async function takeWebhooks(stage: Stage): Promise<Record<'mutating' | 'validating', Json>> {
  const taken = [];
  for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
    const { apiVersion, metadata, webhooks } = await stage.api.get({ kind, name: 'chaperone' });
    taken.push({ apiVersion, kind, metadata: { name: metadata.name }, webhooks });
  }
  await unregister(stage, taken);
  return { mutating: taken[0], validating: taken[1] };
}

/** Starts and ends with no admission in force. */
export async function withArm<T>(stage: Stage, { editor, registration }: Arm, work: () => Promise<T>): Promise<T> {
  for (const object of registration) await stage.api.create(object);
  await waitUntilInForce(
    stage,
    editor,
    registration.some(({ kind }) => kind === 'ValidatingWebhookConfiguration'),
  );
  const result = await work();
  await unregister(stage, registration);
  return result;
}

export function webhookCalls(replica: Replica, labels: { webhook?: string } = {}): Promise<number> {
  return replica.metric('chaperone_admission_requests_total', labels);
}

async function unregister(stage: Stage, registration: readonly Json[]): Promise<void> {
  for (const object of registration) await stage.api.delete(object);
  await waitUntilInForce(stage, 'nobody', false);
}

async function waitUntilInForce(
  { api, replica, probe: pod }: Stage,
  editor: Editor,
  validates: boolean,
): Promise<void> {
  await eventually(
    async () => {
      assertEditedBy(editor, await api.create(pod, { dryRun: true }));
      for (const [webhook, isExpected] of Object.entries({ mutate: editor === 'chaperone', validate: validates })) {
        const before = await webhookCalls(replica, { webhook });
        await api.raw.create(pod, { dryRun: true });
        const isCalled = (await webhookCalls(replica, { webhook })) > before;
        if (isCalled !== isExpected) throw new Error(`/${webhook} is ${isCalled ? 'still' : 'not'} called`);
      }
    },
    { what: `pods to be edited by ${editor}` },
  );
}
