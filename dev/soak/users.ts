import { eventually, waitReady, type Api, type ApiResponse, type Json } from '../control-plane/index.js';
import { idOf, type UserRecord, type Written } from './record.js';

const RETRY = { timeoutMs: 240_000, intervalMs: 500 };
/** What an API server says while it starts. */
const UNAVAILABLE = [429, 503, 504];
/** Admission never takes this manager for an operator that fights it. */
const APPLIER = 'kubectl';

/** Makes users' writes and keeps the record of them. A refusal throws. */
export class Users {
  readonly record: UserRecord = { objects: new Map(), policies: new Map() };
  writes = 0;
  applies = 0;
  pauses = 0;
  /** No fault is under way, so every write passes the webhook. */
  calm = false;
  private readonly unsentPolicies = new Map<string, Json>();

  constructor(private readonly api: Api) {}

  async create(manifest: Json, applied = false): Promise<void> {
    const response = applied
      ? await this.apply(manifest)
      : await this.send(`create ${idOf(manifest)}`, () => this.api.raw.create(manifest), { onRetry: 409 });
    const { uid } = (response.ok ? response.body : await eventually(() => this.api.get(manifest), RETRY)).metadata;
    this.record.objects.set(idOf(manifest), { manifest, uid, applied, namedOwners: new Set(), collectable: false });
    this.touch(manifest, 'existence');
  }

  /** An apply or a merge patch, since a replace drops the ledger while the webhook is down. Null removes the key. */
  async set(written: Written, map: 'labels' | 'annotations', key: string, value: string | null): Promise<void> {
    const { manifest } = written;
    // An apply removes only what its manager holds, and a write that missed the webhook can leave a key with none.
    const applies = written.applied && (value !== null || this.calm);
    if (applies && value === null) await this.apply(manifest, written);
    if (value === null) delete manifest.metadata[map][key];
    else manifest.metadata[map][key] = value;
    this.touch(manifest, key);
    if (applies) return void (await this.apply(manifest, written));
    const request = (): Promise<ApiResponse> => this.api.raw.patch(manifest, { metadata: { [map]: { [key]: value } } });
    await this.send(`patch ${idOf(manifest)}`, request, { always: written.collectable ? 404 : undefined });
  }

  async scale(written: Written, replicas: number, subresource?: 'scale'): Promise<void> {
    const { manifest } = written;
    manifest.spec.replicas = replicas;
    this.touch(manifest, 'replicas');
    if (written.applied) return void (await this.apply(manifest, written));
    const patch = { spec: { replicas } };
    await this.send(`scale ${idOf(manifest)}`, () => this.api.raw.patch(manifest, patch, { subresource }));
  }

  async delete({ manifest, collectable }: Written): Promise<void> {
    const excused = { onRetry: 404, always: collectable ? 404 : undefined };
    await this.send(`delete ${idOf(manifest)}`, () => this.api.raw.delete(manifest), excused);
    this.record.objects.delete(idOf(manifest));
    for (const child of this.record.objects.values()) {
      const hasLiveOwner = child.manifest.metadata.ownerReferences !== undefined;
      if (child.namedOwners.has(idOf(manifest)) && !hasLiveOwner) child.collectable = true;
    }
  }

  /** Policies fail closed, so a fault may refuse this. `flushPolicies` then insists. */
  async setPolicy(policy: Json, present: boolean): Promise<void> {
    if (present) this.record.policies.set(idOf(policy), policy);
    else this.record.policies.delete(idOf(policy));
    this.record.pause?.rewritten.add(idOf(policy));
    this.unsentPolicies.set(idOf(policy), policy);
    await this.sendPolicy(policy).catch(() => {});
  }

  /** The cluster must agree with the record, and hold exactly the objects with these UIDs. */
  async pause(policies: readonly Json[], uids: ReadonlySet<string>): Promise<void> {
    const before = structuredClone(this.record);
    for (const policy of policies) await this.setPolicy(policy, true);
    await this.flushPolicies();
    for (const policy of policies) await waitReady(this.api, policy, RETRY);
    this.record.pause = { before, uids, rewritten: new Set(), touched: new Set() };
    this.pauses += policies.length;
  }

  async resume(): Promise<void> {
    this.record.pause = undefined;
    for (const policy of this.record.policies.values()) {
      if (policy.spec.mode !== 'Paused') continue;
      await this.setPolicy({ ...policy, spec: { ...policy.spec, mode: 'Enforce' } }, true);
    }
  }

  async flushPolicies(): Promise<void> {
    for (const [id, policy] of this.unsentPolicies) {
      await eventually(() => this.sendPolicy(policy), { ...RETRY, what: `${id} to be accepted` });
    }
  }

  private touch(manifest: Json, part: string): void {
    this.record.pause?.touched.add(`${idOf(manifest)} ${part}`);
  }

  /** It forces only during faults, when a write of Chaperone's may have missed the webhook and kept its field manager. */
  private apply(manifest: Json, existing?: Written): Promise<ApiResponse> {
    // With no webhook, the manifest's values replace those that a paused policy overwrote them with.
    if (!this.calm) for (const key of Object.keys(manifest.metadata.labels)) this.touch(manifest, key);
    // The UID keeps it from creating an object again that has been collected.
    const body = { ...manifest, metadata: { ...manifest.metadata, uid: existing?.uid } };
    const options = { type: 'apply', fieldManager: APPLIER, force: !this.calm } as const;
    this.applies++;
    const request = (): Promise<ApiResponse> => this.api.raw.patch(manifest, body, options);
    return this.send(`apply ${idOf(manifest)}`, request, { always: existing?.collectable ? 409 : undefined });
  }

  private async sendPolicy(policy: Json): Promise<void> {
    const live = await this.api.find(policy);
    if (!this.record.policies.has(idOf(policy))) {
      if (live) await this.api.delete(policy);
    } else if (live) await this.api.patch(policy, [{ op: 'add', path: '/spec', value: policy.spec }], { type: 'json' });
    else await this.api.create(policy);
    this.writes++;
    this.unsentPolicies.delete(idOf(policy));
  }

  /** A write that was cut off may have been stored. Each is safe to repeat, so it is repeated until the answer is clear. */
  private async send(
    what: string,
    request: () => Promise<ApiResponse>,
    excused: { readonly onRetry?: number; readonly always?: number } = {},
  ): Promise<ApiResponse> {
    let tries = 0;
    const attempt = async (): Promise<ApiResponse> => {
      tries++;
      const answer = await request();
      if (UNAVAILABLE.includes(answer.status) && !answer.message.includes('webhook')) throw new Error(answer.message);
      return answer;
    };
    const response = await eventually(attempt, { ...RETRY, what });
    this.writes++;
    const { ok, status, message } = response;
    if (ok || status === excused.always || (tries > 1 && status === excused.onRetry)) return response;
    throw new Error(`A user's request to ${what} was refused with ${status}: ${message}`);
  }
}
