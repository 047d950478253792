import { isDeepStrictEqual } from 'node:util';
import type { Api, Json } from '../control-plane/index.js';
import { replicaSetOf, type Copier } from './copier.js';
import * as expected from './expected.js';
import * as paused from './paused.js';
import {
  idOf,
  kindOf,
  NAMESPACES,
  OWNER_ANNOTATION,
  ROLLOUT,
  WORKLOAD_KINDS,
  type UserRecord,
  type Written,
} from './record.js';

const LEDGER = 'chaperone.dev/ledger';
const SYNC_FAILED = 'chaperone.dev/sync-failed';
const KINDS = [
  'ConfigMap',
  'Node',
  'PodDisruptionBudget',
  'Pod',
  'ReplicaSet',
  'ControllerRevision',
  ...WORKLOAD_KINDS,
];

/** One comparison of the cluster with the record. */
export class Inspection {
  readonly violations: string[] = [];
  private readonly live = new Map<string, Json>();
  private readonly companions = new Set<string>();

  constructor(
    private readonly api: Api,
    private readonly record: UserRecord,
    private readonly copier: Copier,
  ) {}

  get uids(): Set<string> {
    return new Set([...this.live.values()].map(({ metadata }) => metadata.uid));
  }

  async run(): Promise<this> {
    for (const kind of KINDS) {
      for (const object of await this.api.list(kind)) {
        const ours = kind === 'Node' || NAMESPACES.includes(object.metadata.namespace);
        if (ours) this.live.set(idOf(object), object);
      }
    }
    for (const written of this.record.objects.values()) this.checkObject(written);
    for (const rollout of this.all(ROLLOUT)) await this.checkCopies(rollout);
    for (const budget of this.all('PodDisruptionBudget')) {
      const id = idOf(budget);
      if (!this.record.objects.has(id) && !this.companions.has(id)) this.violations.push(`${id}: nobody wants it`);
    }
    for (const pod of this.all('Pod')) this.checkCover(pod);
    for (const policy of this.record.policies.values()) await this.checkStatus(policy);
    return this;
  }

  /** After a clean inspection, no reference to a former owner is left to excuse a loss. */
  settleRecord(): void {
    for (const [id, written] of this.record.objects) {
      if (!this.live.has(id)) this.record.objects.delete(id);
      const { namespace, annotations } = written.manifest.metadata;
      const owner = annotations?.[OWNER_ANNOTATION]?.replace('/', `/${namespace}/`);
      written.collectable = false;
      written.namedOwners.clear();
      if (owner) written.namedOwners.add(owner);
    }
  }

  private all(kind: string): Json[] {
    return [...this.live.values()].filter((object) => kindOf(object) === kind);
  }

  private revisionsOf(workload: Json): Json[] {
    return [...this.all('ReplicaSet'), ...this.all('ControllerRevision')].filter(({ metadata }) =>
      metadata.ownerReferences?.some(({ uid }: Json) => uid === workload.metadata.uid),
    );
  }

  private compare(object: Json, what: string, found: unknown, ...allowed: unknown[]): void {
    if (allowed.some((wanted) => isDeepStrictEqual(found, wanted))) return;
    const ledger = object.metadata.annotations?.[LEDGER] ?? 'none';
    const wanted = allowed.map((each) => JSON.stringify(each) ?? 'none').join(' or ');
    const difference = `found ${JSON.stringify(found)}, wanted ${wanted}`;
    this.violations.push(`${idOf(object)}: ${what}: ${difference} (ledger: ${ledger})`);
  }

  private checkObject({ manifest, uid, collectable }: Written): void {
    const live = this.live.get(idOf(manifest));
    if (live?.metadata.uid !== uid) {
      if (!collectable) this.violations.push(`${idOf(manifest)}: deleted, though no user deleted it or its owner`);
      return;
    }
    const { record } = this;
    const annotations = { ...live.metadata.annotations };
    delete annotations['deployment.kubernetes.io/revision'];
    if (record.policies.size > 0 || manifest.metadata.annotations?.[OWNER_ANNOTATION]) delete annotations[LEDGER];
    this.compare(live, 'annotations', annotations, paused.annotations(record, manifest, uid));
    this.compare(live, 'labels', live.metadata.labels ?? {}, ...paused.allowedLabels(record, manifest, uid));
    const owners = paused.owners(record, manifest, uid);
    this.compare(live, 'owners', describeOwners(live.metadata.ownerReferences), describeOwners(owners));
    this.compare(live, 'data', live.data, manifest.data);
    if (manifest.kind === 'PodDisruptionBudget') this.compare(live, 'spec', live.spec, manifest.spec);
    if (!WORKLOAD_KINDS.includes(kindOf(manifest))) return;
    this.checkPods(manifest, live);
    this.checkRollouts(manifest, live);
    this.checkCompanion(manifest, uid);
  }

  private checkPods(manifest: Json, live: Json): void {
    const { record } = this;
    const pods = this.all('Pod').filter((pod) => expected.selects(manifest.spec.selector, pod.metadata.labels));
    this.compare(live, 'pods', pods.length, manifest.spec.replicas);
    for (const pod of pods) {
      const { labels, annotations, uid } = pod.metadata;
      const allowed = paused.allowedLabels(record, { kind: 'Pod', metadata: {} }, uid);
      this.compare(pod, 'tier', labels.tier, ...allowed.map(({ tier }) => tier));
      this.compare(pod, 'runmode', annotations?.runmode, paused.runMode(record, manifest, uid));
      if (record.policies.size === 0) this.compare(pod, 'annotations', annotations, undefined);
    }
  }

  private checkRollouts(manifest: Json, live: Json): void {
    const labels = paused.templateLabels(this.record, manifest, live.metadata.uid);
    this.compare(live, 'template labels', live.spec.template.metadata.labels, labels);
    if (expected.mayRollOut(manifest)) return;
    this.compare(live, 'revisions', this.revisionsOf(live).length, 1);
  }

  /** Copies must stick, and have no effect. A child has edits of its own unless it holds the Rollout's ledger. */
  private async checkCopies(rollout: Json): Promise<void> {
    const { annotations: originals, uid } = rollout.metadata;
    const copies = this.live.get(idOf(replicaSetOf(rollout)))?.metadata.annotations;
    this.compare(rollout, 'annotations of its ReplicaSet', copies, { ...copies, ...originals });
    for (const child of this.revisionsOf(rollout)) {
      const { labels, annotations, ownerReferences } = child.metadata;
      this.compare(child, 'owners', describeOwners(ownerReferences), describeOwners([{ uid, controller: true }]));
      const ledger = annotations?.[LEDGER];
      const own = child.spec.template.metadata.labels;
      const holdsCopy = ledger !== undefined && ledger === originals[LEDGER];
      const manifest = { kind: 'ReplicaSet', metadata: { labels: own } };
      const wanted = holdsCopy ? own : expected.expectedLabels(this.record, manifest);
      const hasOwnLedger = ledger !== undefined && JSON.parse(ledger).kind === 'ReplicaSet';
      const isRight = isDeepStrictEqual(labels, wanted) && hasOwnLedger !== isDeepStrictEqual(wanted, own);
      // A copy that replaces the child's ledger while the webhook is down leaves the child's label with no record.
      if (isRight || (!hasOwnLedger && labels.child && (await this.copier.missedWebhook(child)))) continue;
      this.compare(child, 'labels', labels, wanted);
      this.compare(child, 'has a ledger of its own', hasOwnLedger, !isDeepStrictEqual(wanted, own));
    }
  }

  private checkCompanion(workload: Json, uid: string): void {
    const allowed = paused.allowedBudgets(this.record, workload, uid);
    const budgets = allowed.filter(Boolean);
    if (budgets.length === 0) return;
    const { namespace, name } = workload.metadata;
    const id = `PodDisruptionBudget/${namespace}/${name}-${workload.kind.toLowerCase()}-chaperone`;
    this.companions.add(id);
    const live = this.live.get(id);
    if (!live && !allowed.includes(undefined)) this.violations.push(`${id}: missing`);
    if (!live) return;
    // An API server restart can keep Kubernetes from computing a budget, and its repair stands for five minutes.
    const { minAvailable } = live.spec;
    if (live.metadata.annotations[SYNC_FAILED] && minAvailable < workload.spec.replicas) budgets.push({ minAvailable });
    const rest = { selector: workload.spec.selector, unhealthyPodEvictionPolicy: 'AlwaysAllow' };
    this.compare(live, 'spec', live.spec, ...budgets.map((budget) => ({ ...budget, ...rest })));
    const owners = live.metadata.ownerReferences?.map((owner: Json) => owner.uid);
    this.compare(live, 'owners', owners, [uid]);
  }

  private checkCover(pod: Json): void {
    const { namespace, labels } = pod.metadata;
    const budgets = this.all('PodDisruptionBudget').filter(
      ({ metadata, spec }) => metadata.namespace === namespace && expected.selects(spec.selector, labels),
    );
    if (budgets.length > 1) this.violations.push(`${idOf(pod)}: under ${budgets.map(idOf).join(' and ')}`);
  }

  private async checkStatus(policy: Json): Promise<void> {
    const { metadata, status } = await this.api.get(policy);
    const ready = status?.conditions?.some(({ type, status }: Json) => type === 'Ready' && status === 'True');
    // Nothing here fights Chaperone, so a contest is a loop of its own, whose pauses would pass for quiet.
    const contested = status?.problems?.some(({ reason }: Json) => reason === 'Contested');
    if (ready && !contested && status.observedGeneration === metadata.generation) return;
    this.violations.push(`${idOf(policy)}: generation ${metadata.generation} has the status ${JSON.stringify(status)}`);
  }
}

function describeOwners(references: Json[] = []): string[] {
  return references.map(({ uid, controller }) => (controller ? `${uid} (controller)` : uid)).sort();
}
