/**
 * Makes one cluster of the objects in files, or from a program: a saved cluster or kubectl's output, and changes to it.
 */
import { resourceNamesOf } from '../../analysis/drain-check/report.js';
import { asCreated } from '../../analysis/simulate/placeholders.js';
import { CLUSTER_DISRUPTION_POLICY } from '../../behaviours/disruption/policy.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { PDB_KIND } from '../../drain/budget.js';
import { trimForDrain } from '../../drain/facts.js';
import { BUILT_IN_WORKLOADS } from '../../drain/workload.js';
import { isPolicy } from '../../engine/contract/policy.js';
import { planObject } from '../../engine/planning/plan.js';
import { policiesAmong } from '../../engine/policies/api-version.js';
import { refuseFaults } from '../../files/faults.js';
import type { Manifest } from '../../files/manifests.js';
import { checkPolicies } from '../../files/world.js';
import { Interner } from '../../kube/interner.js';
import { InputError } from '../../model/errors.js';
import { MAX_FAULTS } from '../../model/faults.js';
import { valueAt } from '../../model/json.js';
import { keyOfObject, type ObjectKey } from '../../model/keys.js';
import { kindId, kindOf, type KindId } from '../../model/kinds.js';
import { append } from '../../model/lists.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { kindsAmong, placed, StaticView } from '../../views/static-view.js';
import type { InstallFlags } from '../session.js';
import { describeDown, evictionWebhookAmong, namespaceWhereDown } from './eviction-webhook.js';
import { installationOf, isSurgePolicy } from './inputs.js';
import { PodNeeds } from './needs.js';
import { sharingParts, uninstalled } from './read.js';
import { platformResourcesFor, PLATFORM_RESOURCES } from './read-platform.js';
import { isRecord, objectsIn, readingIn, type Reading, type Snapshot } from './saved.js';
import { shapeFaults, withoutNulls } from './shapes.js';

export interface ObjectOptions extends Partial<InstallFlags> {
  readonly complete?: boolean | undefined;
}

const POLICY_KIND = kindId(CLUSTER_DISRUPTION_POLICY.group, CLUSTER_DISRUPTION_POLICY.kind);
/** These kinds seldom stop a drain, so an input without them gets a warning, and can still pass. */
const UNUSUAL_KINDS: readonly KindId[] = [
  'ResourceQuota',
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io',
];
const LISTED_CONTROLLERS: readonly KindId[] = ['ReplicaSet', 'DaemonSet', ...BUILT_IN_WORKLOADS];

export class SnapshotBuilder {
  readonly warnings: string[] = [];
  private readonly objects = new Map<ObjectKey, KubeObject>();
  private readonly faults: string[] = [];
  private readonly interner = new Interner();
  private readonly kinds = new Map([
    ...kindsAmong([], BEHAVIOURS),
    ...PLATFORM_RESOURCES.map(
      (resource) => [kindId(resource.group, resource.kind), { ...resource, managed: true }] as const,
    ),
  ]);
  /**
   * The kinds that came from a cluster. A new manifest does not count, since it does not show that its kind was listed.
   */
  private readonly listedKinds = new Set<KindId>();
  /** The policies that the input adds or changes, as opposed to those that the cluster stores. */
  private readonly triedPolicies: Manifest[] = [];
  private reading: Reading | undefined;
  private isChanged = false;

  constructor(private readonly options: ObjectOptions) {}

  add(manifest: Manifest): void {
    if (isRecord(manifest.object)) {
      if (this.reading) throw new InputError(`${manifest.source}: this is a second saved cluster; give only one`);
      this.reading = readingIn(manifest);
      for (const inner of objectsIn(manifest)) this.add(inner);
      return;
    }
    if (!this.kinds.has(kindOf(manifest.object)))
      for (const [kind, info] of kindsAmong([manifest.object], BEHAVIOURS)) this.kinds.set(kind, info);
    const object = placed(withoutNulls(manifest.object), this.kinds, 'default');
    const faults = shapeFaults(object, manifest);
    append(this.faults, faults);
    if (this.faults.length >= MAX_FAULTS) refuseFaults(this.faults);
    if (faults.length > 0) return;

    if (object.metadata.uid !== undefined) this.listedKinds.add(kindOf(object));
    const key = keyOfObject(object);
    const earlier = this.objects.get(key);
    if (earlier !== undefined || object.metadata.uid === undefined) this.noteChange(manifest, key, earlier);
    if (isPolicy(object) && kindOf(object) !== POLICY_KIND) return;
    const stored = asStored(object, earlier, this.objects.size);
    this.objects.set(keyOfObject(stored), sharingParts(trimForDrain(stored), this.interner));
  }

  /** `now` is the time of objects that come with no saved cluster. */
  finish(now: number): Snapshot {
    refuseFaults(this.faults);
    const all = [...this.objects.values()];
    if (!all.some(({ kind }) => kind === 'Node'))
      throw new InputError(
        "the input has no node; give a saved cluster or kubectl's output first, and then any changes",
      );
    const found = this.reading ?? this.readingOf(all, now);
    const isTried = this.triedPolicies.some(({ object }) => kindOf(object) === POLICY_KIND);
    const reading = isTried ? this.withChaperoneRunning(found) : found;
    const installed = found.chaperone.installed || !this.reading || this.triedPolicies.length > 0;
    const hasPolicy = this.triedPolicies.length > 0 || all.some((object) => kindOf(object) === POLICY_KIND);
    if (installed && hasPolicy && this.isChanged) this.reconcile(all, reading);
    return { reading, objects: [...this.objects.values()] };
  }

  /** For objects that come with no saved cluster, such as kubectl's output. */
  private readingOf(objects: readonly KubeObject[], now: number): Reading {
    const unread = this.missingKinds(objects);
    const chaperone = {
      ...uninstalled(this.options),
      installed: evictionWebhookAmong(objects) !== undefined,
      downIn: namespaceWhereDown(objects, unread),
    };
    return { time: new Date(now).toISOString(), unread, chaperone };
  }

  /** Whoever tries a policy asks what a working Chaperone would do with it. */
  private withChaperoneRunning(reading: Reading): Reading {
    const { downIn, ...chaperone } = reading.chaperone;
    if (downIn !== undefined)
      this.warnings.push(`${describeDown(downIn)}, but is taken to be running, since a policy is being tried`);
    return { ...reading, chaperone: { ...chaperone, installed: true } };
  }

  private noteChange(manifest: Manifest, key: ObjectKey, earlier: KubeObject | undefined): void {
    const { object } = manifest;
    this.isChanged = true;
    if (policiesAmong([manifest], BEHAVIOURS).length > 0) this.triedPolicies.push(manifest);
    const kind = kindOf(object);
    if (BUILT_IN_WORKLOADS.includes(kind) && object.metadata.uid === undefined) {
      const what = earlier
        ? 'keeps the pods that it has, whatever its template says'
        : 'has no pods yet, so none is judged';
      this.warnings.push(`${key} ${what}`);
    }
    if (kind === PDB_KIND && object.metadata.namespace === undefined)
      this.warnings.push(`${manifest.source}: ${key} names no namespace, so it is put in default`);
  }

  /**
   * kubectl's output does not say which kinds were asked for. A kind counts as unread if the objects refer to it but
   * the input has none, as when pods use claims and there is no PersistentVolumeClaim.
   */
  private missingKinds(objects: readonly KubeObject[]): KindId[] {
    const needs = new PodNeeds();
    const needed = new Set<KindId>(['Pod']);
    for (const object of objects) {
      if (object.kind === 'Pod') needs.add(object);
      const controller = ['Pod', 'ReplicaSet'].includes(object.kind) ? controllerOf(object) : undefined;
      if (controller && LISTED_CONTROLLERS.includes(kindOf(controller))) needed.add(kindOf(controller));
      if (object.kind === 'PersistentVolumeClaim' && valueAt(object, ['spec', 'volumeName']))
        needed.add('PersistentVolume');
    }
    if (needs.hasClaims) needed.add('PersistentVolumeClaim');
    if (needs.selectsNamespaces || objects.some(readsNamespaces)) needed.add('Namespace');
    for (const { group, kind } of platformResourcesFor(objects, needs)) needed.add(kindId(group, kind));
    // If no pod has a UID, a program made the objects up, and every kind among them counts as complete.
    const present = this.listedKinds.has('Pod') ? this.listedKinds : new Set(objects.map(kindOf));
    // No object refers to a budget or a quota, so only the user can confirm that there is none. Quotas are asked for
    // only if a policy has surge, since a full quota stops any surge.
    const unreferenced = objects.some(isSurgePolicy) ? [PDB_KIND, 'ResourceQuota'] : [PDB_KIND];
    const doubted = this.options.complete ? [] : unreferenced.filter((kind) => !present.has(kind));
    if (doubted.length > 0) this.warnings.push(`if the cluster has no ${doubted.join(' or ')}, pass --complete`);
    const assumed = UNUSUAL_KINDS.filter((kind) => !present.has(kind) && !doubted.includes(kind));
    if (assumed.length > 0 && !this.options.complete)
      this.warnings.push(`the input has no ${resourceNamesOf(assumed).join(' or ')}, so none are taken to exist`);
    return [...[...needed].filter((kind) => !present.has(kind)), ...doubted];
  }

  /** Makes, changes and removes companion budgets, as the server would under the policies. */
  private reconcile(objects: readonly KubeObject[], reading: Reading): void {
    const { settings, excludedKinds } = installationOf(reading, this.options);
    const view = new StaticView(objects, BEHAVIOURS, settings, excludedKinds);
    view.now = Date.parse(reading.time);
    append(this.warnings, checkPolicies(this.triedPolicies, view));
    for (const workload of objects.filter((object) => BUILT_IN_WORKLOADS.includes(kindOf(object)))) {
      for (const { existing, desired } of planObject(workload, view).companions) {
        if (desired !== undefined && desired !== existing) {
          const stored = trimForDrain(asStored({ ...desired, status: undefined }, existing));
          view.put(stored);
          this.objects.set(keyOfObject(stored), stored);
        } else if (desired === undefined && existing !== undefined) {
          view.remove(existing);
          this.objects.delete(keyOfObject(existing));
        }
      }
    }
  }
}

function readsNamespaces(object: KubeObject): boolean {
  const match = isPolicy(object) ? valueAt(object, ['spec', 'match']) : undefined;
  return [match, valueAt(match, ['exclude'])].some((each) => valueAt(each, ['namespaceSelector']));
}

/** The object once it is applied over an earlier one, and the disruption controller has seen it. */
function asStored(object: KubeObject, earlier: KubeObject | undefined, serial = 0): KubeObject {
  const { uid, ownerReferences, creationTimestamp } = earlier?.metadata ?? {};
  const metadata = { uid, ownerReferences, creationTimestamp, ...object.metadata };
  // A budget's old status describes its old spec, so it is dropped. The model then counts the budget from its pods.
  const fallback = object.kind === PDB_KIND ? { observedGeneration: metadata.generation ?? 1 } : earlier?.status;
  const isCounted = object.kind !== PDB_KIND || valueAt(object, ['status', 'observedGeneration']) !== undefined;
  const hasOwnStatus = object.status !== undefined && (isCounted || object.metadata.uid !== undefined);
  const applied = { ...object, metadata, status: hasOwnStatus ? object.status : fallback };
  return metadata.uid === undefined ? asCreated(applied, serial) : applied;
}
