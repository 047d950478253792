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
  // The selector may also match another workload's pods, so each pod's own delay is looked up, once for a controller.
  const delays = new Map<string | undefined, Delay | undefined>();
  const askedOf = (pod: KubeObject): number => {
    const delay = memoized(delays, controllerOf(pod)?.uid, () => delayForPod(pod, view, assume));
    return delay !== undefined && delay.workload.metadata.uid === workload.metadata.uid ? delay.seconds : 0;
  };
  const queries = podQueriesOf(workload, view);
  const listings = queries.map((query) => view.find({ ...query, onlyMembership: true }));
  const replicas = replicasOf(workload, view);
  // If the pods cannot be read, all the replicas count as lacking the delay.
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

/**
 * A custom resource may have no selector. Its pods are then those of the workloads that it controls, or else its own.
 */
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

/** Leaves out the pods that `preview` makes up, which have no creation time. */
function isRunning(pod: KubeObject): boolean {
  return isActive(pod) && !Number.isNaN(createdAt(pod));
}

function withoutFinished(pods: readonly KubeObject[], queries: readonly Query[], view: ClusterView): KubeObject[] {
  // Cached pods have no status, so none of them passes this test. A change to a pod thus causes no new plan.
  const where = (pod: KubeObject): boolean => !isActive(pod) && !pod.metadata.deletionTimestamp;
  const finished = new Set(
    queries.flatMap((query) => {
      const listing = view.find({ ...query, where, live: true, fieldSelector: FINISHED });
      return listing.state === 'found' ? listing.objects.map(({ metadata }) => metadata.uid) : [];
    }),
  );
  return pods.filter(({ metadata }) => !finished.has(metadata.uid));
}

/**
 * Leaves out the pods in which every container has its own `preStop`. The template does not settle that, since a pod
 * may be older or have an injected container. So one pod of each revision is read.
 */
function withoutOwnPreStops(pods: readonly KubeObject[], view: ClusterView): KubeObject[] {
  const revisions = new Map<string, boolean>();
  return pods.filter((pod) => {
    if (delayRecordOf(pod) !== undefined) return true;
    const revision = [controllerOf(pod)?.uid, own(pod.metadata.labels, 'controller-revision-hash')].join();
    return memoized(revisions, revision, () => delayOfPod(wholePod(pod, view) ?? pod) !== undefined);
  });
}

/** Reads the pod with its spec from the API server. Undefined if it is gone or cannot be read. */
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
 * With the feature gate PodLifecycleSleepAction off, the API server drops our sleep after admission but keeps our
 * annotation. Only a stored pod shows that. The gate is cluster-wide, so one pod that kept its sleep settles it for
 * all.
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
