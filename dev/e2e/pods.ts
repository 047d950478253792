import type { V1Pod } from '@kubernetes/client-node';
import { selectorOf, type Labels } from './names.js';
import type { Cluster } from './cluster.js';

/** A container that waits for one of these reasons will not start by itself. */
const PULL_FAILURES = ['ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName'];

export function isServing({ metadata, status }: V1Pod): boolean {
  const isReady = status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
  return isReady && metadata?.deletionTimestamp === undefined;
}

export function nameOf(pod: V1Pod): string {
  return pod.metadata?.name ?? '';
}

export interface WantedPods {
  readonly namespace: string;
  readonly labels: Labels;
  readonly count: number;
  /** Pods that must have gone. */
  readonly replacing?: readonly V1Pod[];
}

/** Waits until there are exactly `count` such pods and all are Ready. An image that cannot be pulled ends the wait. */
export function readyPods(
  cluster: Cluster,
  { namespace, labels, count, replacing = [] }: WantedPods,
): Promise<V1Pod[]> {
  const selector = selectorOf(labels);
  const old = new Set(replacing.map(({ metadata }) => metadata?.uid));
  let pods: V1Pod[] = [];
  return cluster.wait(
    `${count} Ready pods with ${selector} in ${namespace}`,
    async () => {
      const listed = await cluster.list<V1Pod>('pods', `--namespace=${namespace}`, `--selector=${selector}`);
      // A node that shuts down leaves its pods behind as finished ones.
      pods = listed.filter(({ status }) => status?.phase !== 'Failed' && status?.phase !== 'Succeeded');
      const awaited = pods.filter((pod) => !isServing(pod) || old.has(pod.metadata?.uid));
      if (awaited.length === 0 && pods.length === count) return pods;
      throw new Error([`there are ${pods.length}`, ...awaited.map(describe)].join('; '));
    },
    () => pods.forEach(assertImagePulls),
  );
}

function assertImagePulls(pod: V1Pod): void {
  for (const { image, state } of pod.status?.containerStatuses ?? []) {
    if (!PULL_FAILURES.includes(state?.waiting?.reason ?? '')) continue;
    throw new Error(`The node ${pod.spec?.nodeName} cannot pull ${image}: ${state?.waiting?.message}`);
  }
}

function describe(pod: V1Pod): string {
  const container = pod.status?.containerStatuses?.[0];
  const why =
    container?.lastState?.terminated?.message ??
    container?.state?.waiting?.reason ??
    pod.status?.conditions?.find(({ status, message }) => status === 'False' && message)?.message;
  return `${nameOf(pod)} is ${pod.metadata?.deletionTimestamp ? 'Terminating' : pod.status?.phase}${why ? ` (${why})` : ''}`;
}
