/**
 * A controller for Rollouts that acts as Argo Rollouts does. It keeps a ReplicaSet for each pod template, copies the
 * Rollout's annotations onto the current one whenever they differ, and never removes any.
 */
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api, ApiResponse, ControlPlane, Json } from '../control-plane/index.js';
import { idOf, ROLLOUT } from './record.js';

const USER = 'rollouts-controller';
const HASH_LABEL = 'rollouts-pod-template-hash';
const SYNC_PAUSE_MS = 250;
const REFUSALS = [400, 403, 422];

export class Copier {
  /** Every write that it has tried. One that stores nothing counts too, since a loop may consist of those. */
  readonly writes: string[] = [];
  private readonly api: Api;
  private refusal: string | undefined;
  private stopped = false;
  private running: Promise<void> | undefined;

  constructor(private readonly plane: ControlPlane) {
    this.api = plane.api.as(USER, ['system:masters']);
  }

  start(): void {
    this.running = this.run();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.running;
  }

  assertNotRefused(): void {
    if (this.refusal !== undefined) throw new Error(this.refusal);
  }

  /** Whether the API server let an update of this ReplicaSet through because the mutating webhook did not answer. */
  async missedWebhook({ metadata }: Json): Promise<boolean> {
    const lines = (await readFile(join(this.plane.dir, 'audit.log'), 'utf8')).split('\n');
    const marks = ['failed-open.mutation.webhook', '"verb":"update"', `"${USER}"`, `"name":"${metadata.name}"`];
    return lines.some((line) => marks.every((mark) => line.includes(mark)));
  }

  private async run(): Promise<void> {
    while (!this.stopped) {
      // The API server may be down, and the next pass starts afresh.
      await this.syncAll().catch(() => {});
      await sleep(SYNC_PAUSE_MS);
    }
  }

  private async syncAll(): Promise<void> {
    const replicaSets = await this.api.list('ReplicaSet', { labelSelector: HASH_LABEL });
    for (const rollout of await this.api.list(ROLLOUT)) {
      const children = replicaSets.filter(({ metadata }) => metadata.ownerReferences[0].uid === rollout.metadata.uid);
      await this.sync(rollout, children);
    }
  }

  private async sync(rollout: Json, children: Json[]): Promise<void> {
    const { raw } = this.api;
    const wanted = replicaSetOf(rollout);
    if (!children.some((child) => idOf(child) === idOf(wanted))) await this.write(wanted, () => raw.create(wanted));
    for (const child of children) {
      const isCurrent = idOf(child) === idOf(wanted);
      const replicas = isCurrent ? rollout.spec.replicas : 0;
      const copies = isCurrent ? rollout.metadata.annotations : {};
      const differs = Object.entries(copies).some(([key, value]) => child.metadata.annotations?.[key] !== value);
      if (!differs && child.spec.replicas === replicas) continue;
      child.metadata.annotations = { ...child.metadata.annotations, ...copies };
      child.spec.replicas = replicas;
      await this.write(child, () => raw.replace(child, { fieldManager: USER }));
    }
    const { replicas, selector } = rollout.spec;
    if (rollout.status?.replicas === replicas) return;
    const status = { replicas, selector: `app=${selector.matchLabels.app}` };
    await this.write(rollout, () => raw.patch(rollout, { status }, { subresource: 'status', fieldManager: USER }));
  }

  private async write(object: Json, request: () => Promise<ApiResponse>): Promise<void> {
    this.writes.push(idOf(object));
    const { status, message } = await request();
    if (!REFUSALS.includes(status)) return;
    this.refusal ??= `The copying controller's write to ${idOf(object)} was refused with ${status}: ${message}`;
  }
}

/** The ReplicaSet for the Rollout's present template. */
export function replicaSetOf({ apiVersion, kind, metadata, spec }: Json): Json {
  const { name, namespace, uid, annotations } = metadata;
  const hash = createHash('sha256').update(JSON.stringify(spec.template)).digest('hex').slice(0, 10);
  const labels = { ...spec.template.metadata.labels, [HASH_LABEL]: hash };
  const ownerReferences = [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
  return {
    apiVersion: 'apps/v1',
    kind: 'ReplicaSet',
    metadata: { name: `${name}-${hash}`, namespace, labels, annotations, ownerReferences },
    spec: {
      replicas: spec.replicas,
      selector: { matchLabels: { ...spec.selector.matchLabels, [HASH_LABEL]: hash } },
      template: { ...spec.template, metadata: { labels } },
    },
  };
}
