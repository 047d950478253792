/** Surveys the cluster, and takes back what a survey found. */
import { withoutOurManagers } from '../../analysis/reverse/managers.js';
import { planReversal, type Reversal } from '../../analysis/reverse/reversal.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { policyIdOf } from '../../engine/contract/policy.js';
import { edited, readLedger } from '../../engine/ledger/ledger.js';
import { slotKind } from '../../engine/ledger/slot.js';
import { PolicySet } from '../../engine/policies/policy-set.js';
import { companionOf, needsOnlyMetadata } from '../../engine/policies/registry.js';
import { withStandIns } from '../../engine/updates/stand-ins.js';
import { isNotFound } from '../../kube/errors.js';
import { targetOf } from '../../kube/target.js';
import { messageOf } from '../../model/errors.js';
import { compareText } from '../../model/json.js';
import { keyOfObject, parseKey, type ObjectKey } from '../../model/keys.js';
import { kindOf, resourceName } from '../../model/kinds.js';
import { OWNER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { patchObject, writeCompanion } from '../../reconciler/writes.js';
import { builtInCatalog, loadCatalog, type Catalog } from '../../views/catalog.js';
import { ClusterReader } from '../../views/cluster-reader.js';
import { RemoteView } from '../../views/remote-view.js';
import type { StoredPolicies } from '../session.js';
import { forEach, retryingConflicts, type Run } from './run.js';
import { scan, type Found, type Scan } from './scan.js';

export interface Item extends Found, Omit<Reversal, 'after'> {
  readonly key: ObjectKey;
  readonly action: 'edit' | 'delete' | 'none';
}

export interface Survey extends Omit<Scan, 'found'> {
  readonly items: readonly Item[];
}

export class Reverter {
  /** Why the latest attempt on an object failed. */
  readonly failures = new Map<ObjectKey, unknown>();
  private catalog: Catalog;
  private view: RemoteView;
  private remaining = { ids: new Set<string>(), unknownKinds: new Set<string>() };
  /**
   * Objects from which we have removed the reference that `chaperone.dev/owner` asks for. If it comes back, a Chaperone
   * server is still running.
   */
  private readonly released = new Set<ObjectKey>();

  constructor(private readonly run: Run) {
    this.catalog = builtInCatalog(run.managed);
    this.view = this.newView();
  }

  /**
   * Finds and plans what there is to take back. A running server would redo the edits of the `remaining` policies, so
   * those edits stay.
   */
  async survey(remaining: StoredPolicies): Promise<Survey> {
    const { found, ...rest } = await scan(this.run);
    const managed = new Set([...this.run.managed, ...found.map(({ resource }) => resourceName(resource))]);
    this.catalog = await loadCatalog(this.run.client, managed, builtInCatalog(managed));
    this.view = this.newView();
    this.remaining = { ids: new Set(remaining.objects.map(policyIdOf)), unknownKinds: remaining.unknownKinds };

    const items: Item[] = [];
    await forEach(this.run, 'Planning', found, async (entry) => {
      const key = keyOfObject(entry.object);
      try {
        const object = needsOnlyMetadata(BEHAVIOURS, kindOf(entry.object)) ? entry.object : await this.read(entry);
        if (object === undefined) return;
        const { after, changes, steps, left } = await this.plan(object, this.view);
        const action = after === undefined ? 'delete' : this.withoutManagers(after) === object ? 'none' : 'edit';
        items.push({ ...entry, key, action, changes, steps, left });
      } catch (error) {
        items.push({ ...entry, key, action: 'none', changes: [], left: [messageOf(error)] });
      }
    });
    return { items: items.sort((a, b) => compareText(a.key, b.key)), ...rest };
  }

  async takeBack(items: readonly Item[]): Promise<void> {
    await forEach(this.run, 'Taking back', items, async (item) => {
      this.failures.delete(item.key);
      await this.reverse(item).catch((error: unknown) => {
        if (!isNotFound(error)) this.failures.set(item.key, error);
      });
    });
  }

  private async reverse(item: Item): Promise<void> {
    const writer = { client: this.run.client, behaviours: BEHAVIOURS };
    const written = await retryingConflicts(async () => {
      const before = await this.read(item);
      if (before === undefined) return undefined;
      // A view remembers its reads, and an owner may have been deleted since the survey. Use a fresh view for owners.
      const hasOwner = readLedger(before).edits.some((edit) => slotKind(edit).isReference);
      const { after, changes } = await this.plan(before, hasOwner ? this.newView() : this.view);
      if (after === undefined) return void (await writeCompanion(writer, { existing: before, desired: undefined }));
      const stored = after === before ? before : await patchObject(writer, item.resource, before, after);
      if (changes.some(({ by }) => by === OWNER_ANNOTATION)) this.released.add(item.key);
      return { before, stored };
    });
    if (written === undefined) return;

    // The webhook normally gives restored values back to their field managers. It may be gone, so a second write does.
    const reads = [written.stored];
    await retryingConflicts(async () => {
      const stored = reads.pop() ?? (await this.read(item));
      if (stored === undefined) return;
      const cleaned = this.withoutManagers(withStandIns(edited(stored), edited(written.before)));
      if (cleaned !== stored) await patchObject(writer, item.resource, stored, cleaned);
    });
  }

  /**
   * Returns the object without our field managers. A companion, or an object in an excluded namespace, is returned as
   * is.
   */
  private withoutManagers(object: KubeObject): KubeObject {
    const isExcluded = this.run.settings.excludedNamespaces.has(object.metadata.namespace ?? '');
    return isExcluded || companionOf(BEHAVIOURS, object) !== undefined ? object : withoutOurManagers(object);
  }

  private plan(object: KubeObject, view: RemoteView): Promise<Reversal> {
    const hold = (by: string): string | undefined => {
      if (by === OWNER_ANNOTATION && this.released.has(keyOfObject(object))) {
        return `a running Chaperone puts it back while the ${by} annotation asks for it; stop the server or remove the annotation, then run undo again`;
      }
      if (this.remaining.ids.has(by)) return `${by} still exists`;
      return this.remaining.unknownKinds.has(parseKey(by).kind) ? `${by} may still exist` : undefined;
    };
    return view.run((cluster) => planReversal(object, cluster, hold));
  }

  private read({ resource, object }: Found): Promise<KubeObject | undefined> {
    const metadataOnly = needsOnlyMetadata(BEHAVIOURS, kindOf(object));
    return this.run.client.get(targetOf(object, resource), { metadataOnly });
  }

  private newView(): RemoteView {
    const { client, settings } = this.run;
    const policies = new PolicySet(BEHAVIOURS, []);
    return new RemoteView({ reader: new ClusterReader(client), settings, policies, catalog: this.catalog });
  }
}
