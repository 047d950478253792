/** Follows the applications' pods, to tell how many were evicted, and whether another was Ready at that moment. */

import type { V1Pod, V1PodList } from '@kubernetes/client-node';
import type { Cluster } from './cluster.js';
import { NAMESPACE } from './names.js';
import { isServing } from './pods.js';

export interface Evictions {
  readonly evicted: number;
  /** How many of those left the workload with no Ready pod. */
  readonly outages: number;
}

export class EvictionLog {
  /** The pods that have been Ready, and are not being deleted, by UID. */
  readonly #pods = new Map<string | undefined, V1Pod>();
  readonly #counts = new Map<string | undefined, Evictions>();

  /** Takes a pod's next state. Changes must come in the order in which they happened. */
  observe(pod: V1Pod, isGone = false): void {
    const { uid, labels, deletionTimestamp } = pod.metadata ?? {};
    if (!isGone && deletionTimestamp === undefined) {
      if (isServing(pod) || this.#pods.has(uid)) this.#pods.set(uid, pod);
    } else if (this.#pods.delete(uid)) {
      const app = labels?.app;
      const isCovered = [...this.#pods.values()].some(
        (other) => other.metadata?.labels?.app === app && isServing(other),
      );
      const { evicted, outages } = this.of(app);
      this.#counts.set(app, { evicted: evicted + 1, outages: outages + (isCovered ? 0 : 1) });
    }
  }

  /** Takes a list of all pods. Those that it lacks went while nothing watched. */
  observeAll(pods: readonly V1Pod[]): void {
    for (const pod of pods) this.observe(pod);
    const listed = new Set(pods.map(({ metadata }) => metadata?.uid));
    for (const [uid, pod] of this.#pods) if (!listed.has(uid)) this.observe(pod, true);
  }

  of(workload: string | undefined): Evictions {
    return this.#counts.get(workload) ?? { evicted: 0, outages: 0 };
  }
}

const PODS = `/api/v1/namespaces/${NAMESPACE}/pods`;
const WATCH_SECONDS = 150;

/** Lists the pods into `log`, and gives the version to watch from. */
export async function listPods(cluster: Cluster, log: EvictionLog): Promise<string | undefined> {
  const { items, metadata } = JSON.parse(await cluster.kubectl(['get', `--raw=${PODS}`])) as V1PodList;
  log.observeAll(items);
  return metadata?.resourceVersion;
}

/** Lists the pods, then watches them until the server ends the watch or `signal` aborts. */
export async function watchPods(cluster: Cluster, log: EvictionLog, signal: AbortSignal): Promise<void> {
  const query = `watch=true&timeoutSeconds=${WATCH_SECONDS}&resourceVersion=${await listPods(cluster, log)}`;
  const onLine = (line: string): void => {
    let event: { type: string; object: V1Pod };
    try {
      event = JSON.parse(line) as typeof event;
    } catch {
      // A watch that breaks can end in half a line. The next list makes up for it.
      return;
    }
    if (event.type !== 'ERROR') log.observe(event.object, event.type === 'DELETED');
  };
  await cluster.kubectl(['get', `--raw=${PODS}?${query}`], { signal, onLine });
}
