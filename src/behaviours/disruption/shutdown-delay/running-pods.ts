/** How many of a workload's running pods lack its shutdown delay. The caches hold only their metadata. */
import type { V1Pod } from '@kubernetes/client-node';
import {
  containersIn,
  delayOfPod,
  delayRecordOf,
  hasPreStopEverywhere,
  hasRecordedSleep,
} from '../../../drain/shutdown-delay.js';
import { BUILT_IN_WORKLOADS, replicasOf } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { conflict, unknownReason, type Reason } from '../../../engine/contract/findings.js';
import { findAll, selectorOf } from '../../../engine/contract/lookups.js';
import type { PolicyId } from '../../../engine/contract/policy.js';
import type { Query } from '../../../engine/contract/view.js';
import { own } from '../../../model/json.js';
import { memoized } from '../../../model/multimap.js';
import { controllerOf, createdAt, typed, type KubeObject } from '../../../model/objects.js';
import { isActive } from '../../../model/pods.js';
import { delayForPod, templateSpecOf, type Delay } from './eligibility.js';

const FINISHED = 'status.phase!=Pending,status.phase!=Running,status.phase!=Unknown';

export function countLacking(
  { workload }: Delay,
  view: ClusterView,
  assume?: PolicyId,
): { lacking: number; trouble?: Reason } {
  // Another workload's pods may have the same labels. The pods of one controller all have the same answer.
  const delays = new Map<string | undefined, Delay | undefined>();
  const askedOf = (pod: KubeObject): number => {
    const delay = memoized(delays, controllerOf(pod)?.uid, () => delayForPod(pod, view, assume));
    return delay !== undefined && delay.workload.metadata.uid === workload.metadata.uid ? delay.seconds : 0;
  };
  const queries = podQueriesOf(workload, view);
  const listings = queries.map((query) => view.find({ ...query, onlyMembership: true }));
  const replicas = replicasOf(workload, view);
  // Pods that cannot be read are not taken to have the delay.
  if (listings.some(({ state }) => state === 'unknown'))
    return { lacking: replicas, trouble: unknownReason('its pods could not be checked for their shutdown delay') };
  const all = listings.flatMap((listing) => (listing.state === 'found' ? listing.objects : []));
  const pods = [...new Set(all)].filter((pod) => askedOf(pod) > 0);

  const dropped = droppedSleep(pods, view);
  let lacking = dropped ? pods : pods.filter((pod) => (delayOfPod(pod) ?? Infinity) < askedOf(pod));
  if (hasPreStopEverywhere(templateSpecOf(workload))) lacking = withoutOwnPreStops(lacking, view);
  // A pod that has failed is replaced but not deleted. So if there are more pods than replicas, some may have finished.
  if (lacking.length > 0 && pods.length > replicas) lacking = withoutFinished(lacking, queries, view);
  return { lacking: lacking.length, trouble: dropped ?? withdrawnSleep(lacking) };
}

/** An operator's resource may have no selector. Its pods are then its own, or those of the workloads that it controls. */
function podQueriesOf(workload: KubeObject, view: ClusterView): Query[] {
  const { namespace = '', uid } = workload.metadata;
  const selecting = (owner: KubeObject): Query => ({
    kind: 'Pod',
    namespace,
    selector: selectorOf(owner, view),
    where: isRunning,
  });
  if (selectorOf(workload, view) !== undefined) return [selecting(workload)];
  const isChild = (object: KubeObject): boolean => controllerOf(object)?.uid === uid;
  const children = findAll(view, BUILT_IN_WORKLOADS, { namespace, where: isChild });
  return children.state === 'found' && children.objects.length > 0
    ? children.objects.map(selecting)
    : [{ kind: 'Pod', namespace, where: (pod) => isChild(pod) && isRunning(pod) }];
}

/** A pod that a preview has made up was never created. */
function isRunning(pod: KubeObject): boolean {
  return isActive(pod) && !Number.isNaN(createdAt(pod));
}

function withoutFinished(pods: readonly KubeObject[], queries: readonly Query[], view: ClusterView): KubeObject[] {
  // A cached pod has no status, so none passes this test, and no update to a status has the workload planned again.
  const where = (pod: KubeObject): boolean => !isActive(pod) && !pod.metadata.deletionTimestamp;
  const finished = new Set(
    queries.flatMap((query) => {
      const listing = view.find({ ...query, where, live: true, fieldSelector: FINISHED });
      return listing.state === 'found' ? listing.objects.map(({ metadata }) => metadata.uid) : [];
    }),
  );
  return pods.filter(({ metadata }) => !finished.has(metadata.uid));
}

/** A pod may be older than its template's `preStop`, or have a container that a webhook added. One of each revision is read. */
function withoutOwnPreStops(pods: readonly KubeObject[], view: ClusterView): KubeObject[] {
  const revisions = new Map<string, boolean>();
  return pods.filter((pod) => {
    if (delayRecordOf(pod) !== undefined) return true;
    const revision = [controllerOf(pod)?.uid, own(pod.metadata.labels, 'controller-revision-hash')].join();
    return memoized(revisions, revision, () => delayOfPod(wholePod(pod, view) ?? pod) !== undefined);
  });
}

/** With its spec. Undefined if it is gone, or cannot be read. */
export function wholePod(
  { metadata }: KubeObject,
  view: ClusterView,
  speaksForAll?: Query['speaksForAll'],
): KubeObject | undefined {
  const { namespace = '', name } = metadata;
  const listing = view.find({ kind: 'Pod', namespace, name, live: true, speaksForAll });
  return listing.state === 'found' ? listing.objects[0] : undefined;
}

/**
 * An API server with the sleep action turned off drops it after the last webhook, and keeps our record. Only a stored pod
 * shows that. One pod that has kept its sleep speaks for the whole cluster.
 */
function droppedSleep(pods: readonly KubeObject[], view: ClusterView): Reason | undefined {
  const [newest] = pods
    .filter((pod) => delayRecordOf(pod)?.containers.length)
    .sort((a, b) => createdAt(b) - createdAt(a));
  const stored = newest && wholePod(newest, view, hasKeptSleep);
  if (stored === undefined || hasKeptSleep(stored)) return undefined;
  const cause = 'the API server drops it where the feature gate PodLifecycleSleepAction is off';
  return conflict('ShutdownDelayDropped', `its pods are stored without their preStop sleep; ${cause}`);
}

function hasKeptSleep(pod: KubeObject): boolean {
  const record = delayRecordOf(pod);
  return record !== undefined && containersIn(typed<V1Pod>(pod).spec).some((each) => hasRecordedSleep(each, record));
}

function withdrawnSleep(pods: readonly KubeObject[]): Reason | undefined {
  const record = pods.map(delayRecordOf).find((each) => each?.seconds === 0);
  const cause = `a later webhook lowers their terminationGracePeriodSeconds to ${record?.gracePeriodSeconds}, which leaves no room for it`;
  return record && conflict('ShutdownDelayDropped', `its pods get no shutdown delay, because ${cause}`);
}
