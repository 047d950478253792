/** A stand-in for every node's kubelet. It runs no container: it only reports what a kubelet would. */
import { pino } from 'pino';
import { ObjectCache } from '../../src/kube/cache.js';
import { KubeClient } from '../../src/kube/client.js';
import { connect } from '../../src/kube/connection.js';
import { resourceOf } from '../../src/model/kinds.js';
import type { Json } from './connection.js';
import type { ControlPlane } from './control-plane.js';

export interface KubeletOptions {
  /** How long a pod takes to become Ready once it has a node. Infinity is never. The default is 200. */
  readonly startMs?: (pod: Json) => number;
  /** Called with each change to any pod, in the API server's order. `after` is undefined once the pod is gone. */
  readonly onChange?: (before: Json | undefined, after: Json | undefined) => void;
}

export interface Kubelet {
  /** Registers a Ready node that the scheduler can use. */
  addNode(name: string, labels?: Readonly<Record<string, string>>, taints?: readonly Json[]): Promise<Json>;
  /** The pods as last seen on the watch. */
  pods(namespace?: string): Json[];
  stop(): void;
}

const RETRY_MS = 200;

export async function startKubelet(
  plane: ControlPlane,
  { startMs = () => 200, onChange }: KubeletOptions = {},
): Promise<Kubelet> {
  const { api } = plane;
  const client = new KubeClient(await connect({ kubeconfig: plane.kubeconfig }));
  const timers = new Map<string, NodeJS.Timeout>();
  let stopped = false;

  /** Each step is taken once for a pod, and again if the API server is down. */
  function later(step: string, { metadata }: Json, delayMs: number, call: () => Promise<{ status: number }>): void {
    const key = `${step} ${metadata.uid}`;
    if (timers.has(key) || delayMs === Infinity) return;
    const attempt = async (): Promise<void> => {
      const { status } = await call().catch(() => ({ status: 500 }));
      if (!stopped && timers.has(key) && (status >= 500 || status === 429))
        timers.set(key, setTimeout(attempt, RETRY_MS));
    };
    timers.set(key, setTimeout(attempt, delayMs));
  }

  function sync(before: Json | undefined, pod: Json | undefined): void {
    onChange?.(before, pod);
    if (pod === undefined) {
      for (const key of ['start', 'finish'].map((step) => `${step} ${before.metadata.uid}`)) {
        clearTimeout(timers.get(key));
        timers.delete(key);
      }
    } else if (pod.metadata.deletionTimestamp) {
      later('finish', pod, 0, () => api.raw.delete(pod, { gracePeriodSeconds: 0 }));
    } else if (pod.spec.nodeName && pod.status.phase === 'Pending') {
      later('start', pod, startMs(pod), () => {
        const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: new Date().toISOString() }];
        const patch = { metadata: { uid: pod.metadata.uid }, status: { phase: 'Running', conditions } };
        return api.raw.patch(pod, patch, { subresource: 'status' });
      });
    }
  }

  const cache = new ObjectCache({
    client,
    log: pino({ level: 'silent' }),
    resource: resourceOf('Pod'),
    metadataOnly: false,
    onChange: sync,
  });
  cache.start();
  return {
    async addNode(name, labels = {}, taints) {
      const allocatable = { cpu: '64', memory: '256Gi', pods: '500' };
      const status = { capacity: allocatable, allocatable, conditions: [{ type: 'Ready', status: 'True' }] };
      const metadata = { name, labels: { 'kubernetes.io/hostname': name, ...labels } };
      const node = await api.create({ apiVersion: 'v1', kind: 'Node', metadata, status });
      // The API server taints each new node as not ready, and the controller that lifts the taint does not run here.
      return api.patch(node, { spec: { taints: taints ?? null } });
    },
    pods: (namespace) => [...cache.list(namespace)],
    stop() {
      stopped = true;
      cache.stop();
      client.close();
      for (const timer of timers.values()) clearTimeout(timer);
    },
  };
}
