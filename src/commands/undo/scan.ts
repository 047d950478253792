/**
 * Finds every object with a trace of Chaperone. Its Deployment, which lists the kinds that it was given, may be gone
 * already, so all kinds are searched.
 */
import { withoutOurManagers } from '../../analysis/reverse/managers.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { delayRecordOf } from '../../drain/shutdown-delay.js';
import { readLedger } from '../../engine/ledger/ledger.js';
import { exemptionOf } from '../../engine/planning/subject.js';
import { discover, type DiscoveredResource } from '../../kube/discovery.js';
import { isNotFound } from '../../kube/errors.js';
import { Interner } from '../../kube/interner.js';
import { messageOf } from '../../model/errors.js';
import { kindOf, resourceName } from '../../model/kinds.js';
import { FIELD_MANAGER, GROUP } from '../../model/names.js';
import type { ApiResource, KubeObject } from '../../model/objects.js';
import { isActive } from '../../model/pods.js';
import type { Settings } from '../../model/settings.js';
import { isManagedRevision } from '../../model/workloads.js';
import { ClusterReader } from '../../views/cluster-reader.js';
import { compact } from '../../views/compact.js';
import { forEach, type Run } from './run.js';

export interface Found {
  readonly resource: ApiResource;
  /** Its metadata alone. */
  readonly object: KubeObject;
}

export interface Scan {
  readonly found: readonly Found[];
  /** How many pods have a shutdown delay, which no one can take back. */
  readonly delayedPods: number;
  /** What the user may not list. */
  readonly unread: readonly ApiResource[];
  /** The reason for each other resource or API group that could not be listed. */
  readonly unlisted: ReadonlyMap<string, string>;
}

export async function scan(run: Run): Promise<Scan> {
  const [reader, interner] = [new ClusterReader(run.client), new Interner()];
  const lists: Found[][] = [];
  const unlisted = new Map<string, string>();
  let delayedPods = 0;
  const resources = await discover(run.client, {
    onUnavailable: (group) => unlisted.set(`API group ${group}`, 'it does not answer'),
  });
  await forEach(run, 'Searching kinds', resources.filter(mayBeEdited), async (resource) => {
    const keep = (object: KubeObject): Found | undefined => {
      if (kindOf(object) === 'Pod' && isActive(object) && delayRecordOf(object)?.containers.length) delayedPods++;
      if (!bearsTrace(object, run.settings)) return undefined;
      // Our field managers are to be taken back too, so an object that has one keeps its managedFields.
      const isManaged = object.metadata.managedFields?.some(({ manager }) => manager?.startsWith(FIELD_MANAGER));
      return { resource, object: isManaged ? object : compact(object, interner) };
    };
    try {
      lists.push((await reader.collect({ resource }, keep, { metadataOnly: true, signal: run.signal })) ?? []);
    } catch (error) {
      if (!isNotFound(error)) unlisted.set(resourceName(resource), `could not be listed: ${messageOf(error)}`);
    }
  });
  return { found: lists.flat(), delayedPods, unread: [...reader.unread.values()], unlisted };
}

function mayBeEdited({ group, kind, verbs }: DiscoveredResource): boolean {
  const isEvent = kind === 'Event' && (group === '' || group === 'events.k8s.io');
  return verbs.includes('list') && verbs.includes('patch') && group !== GROUP && !isEvent;
}

function bearsTrace(object: KubeObject, settings: Settings): boolean {
  const kind = kindOf(object);
  if (isManagedRevision(object, kind)) return false;
  const { state, companion } = readLedger(object);
  if (object.metadata.deletionTimestamp) return companion !== undefined;
  if (BEHAVIOURS.some((behaviour) => behaviour.hasActedOn?.(object))) return true;
  if (state === 'read' || state === 'unreadable') return true;
  // An undo that was killed between its two writes leaves only our field manager, so that counts as a trace. Webhook
  // configurations are part of the installation, and keep theirs.
  const isInstallation = object.kind.endsWith('WebhookConfiguration');
  return !isInstallation && exemptionOf(object, kind, settings) === undefined && withoutOurManagers(object) !== object;
}
