import {
  createNamespace,
  deployment,
  eventually,
  installChaperone,
  LOOPBACK,
  mutatePath,
  startControlPlane,
  waitReady,
  type Api,
  type ControlPlane,
  type Json,
} from '../../dev/control-plane/index.js';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import { CA_FILE, CERT_FILE, KEY_FILE } from '../../src/tls/pem.js';
import { startDirectReplica } from '../latency/direct-replica.js';
import type { Webhook } from './answers.js';
import { EDITS, NAMESPACE, OTHER_NAMESPACES, policies } from './policies.js';

const WORKLOADS = 20;
const CREATES_AT_ONCE = 20;
const READY_DEADLINE_MS = 180_000;

/** Registers a step to take when the benchmark ends. */
export type Defer = (step: () => Promise<unknown>) => void;

/** Takes the steps that `work` defers once it has ended, the last one first. */
export async function withDeferred<T>(work: (defer: Defer) => Promise<T>): Promise<T> {
  const lastSteps: Parameters<Defer>[0][] = [];
  try {
    return await work((step) => lastSteps.unshift(step));
  } finally {
    for (const step of lastSteps) await step();
  }
}

export interface Cluster {
  readonly plane: ControlPlane;
  readonly webhook: Webhook;
  readonly replicaSets: readonly Json[];
  readonly tls: { readonly cert: string; readonly key: string };
}

async function createReplicaSets(api: Api): Promise<Json[]> {
  for (let index = 0; index < WORKLOADS; index++) {
    await api.create(deployment(NAMESPACE, `web-${index}`, { replicas: 0, podLabels: { tier: 'front' } }));
  }
  return eventually(
    async () => {
      const replicaSets = await api.list('ReplicaSet', { namespace: NAMESPACE });
      return replicaSets.length === WORKLOADS && replicaSets;
    },
    { what: 'a ReplicaSet for each Deployment' },
  );
}

/** Returns once all are Ready, which shows that the replica leads, has them all, and has no status left to write. */
async function createPolicies(api: Api, count: number): Promise<void> {
  const all = policies(count);
  for (let start = 0; start < all.length; start += CREATES_AT_ONCE) {
    await Promise.all(all.slice(start, start + CREATES_AT_ONCE).map((policy) => api.create(policy)));
  }
  for (const policy of all) await waitReady(api, policy, { timeoutMs: READY_DEADLINE_MS });
}

/** A control plane with the shipped manifests, one built replica, the pods' workloads and that many policies. */
export async function startCluster(policyCount: number, defer: Defer): Promise<Cluster> {
  const plane = await startControlPlane();
  defer(() => plane.stop());
  const { api } = plane;
  const installation = await installChaperone(plane, { built: true });
  defer(() => installation.close());
  const { port } = await startDirectReplica(plane, installation);

  await createNamespace(api, { name: NAMESPACE, labels: { env: 'prod' } });
  for (const name of OTHER_NAMESPACES) await createNamespace(api, { name });
  const replicaSets = await createReplicaSets(api);
  await createPolicies(api, policyCount);

  const { data } = await api.get({ kind: 'Secret', name: 'chaperone-tls', namespace: installation.namespace });
  const pem = (file: string): string => Buffer.from(data[file], 'base64').toString();
  const url = `https://${LOOPBACK}:${port}${await mutatePath(plane)}`;
  return {
    plane,
    webhook: { url, ca: pem(CA_FILE), edits: EDITS, record: LEDGER_ANNOTATION },
    replicaSets,
    tls: { cert: pem(CERT_FILE), key: pem(KEY_FILE) },
  };
}
