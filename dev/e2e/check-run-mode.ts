import type { V1Pod } from '@kubernetes/client-node';
import type { Cluster } from './cluster.js';
import { NAMESPACE } from './names.js';
import { nameOf, readyPods } from './pods.js';
import { createPolicy, runModePolicy } from './policies.js';
import type { Suite } from './suite.js';
import { RUN_MODE_READER, runModeReader } from './workloads.js';

const IN_NAMESPACE = `--namespace=${NAMESPACE}`;
const DEPLOYMENT = `deployment/${RUN_MODE_READER}`;

/** Starts a pod that prints its run mode, and waits until it prints the policy's default. */
export async function startReader({ cluster, options }: Suite): Promise<V1Pod> {
  await createPolicy(cluster, runModePolicy());
  await cluster.create([runModeReader(options)]);
  const pod = await readerPod(cluster);
  await waitForMode(cluster, pod, 'none');
  return pod;
}

/** Sets the run mode on the Deployment, and throws unless the container that was running reads it. Then removes it. */
export async function checkSwitch({ cluster }: Suite, before: V1Pod): Promise<void> {
  await cluster.kubectl(['annotate', DEPLOYMENT, 'runmode=debug', IN_NAMESPACE]);
  await waitForMode(cluster, before, 'debug');
  const containerOf = (pod: V1Pod): string | undefined => pod.status?.containerStatuses?.[0]?.containerID;
  if (containerOf(await readerPod(cluster)) !== containerOf(before)) {
    throw new Error(`The container of ${nameOf(before)} was restarted or replaced`);
  }
  await cluster.kubectl(['delete', DEPLOYMENT, IN_NAMESPACE, '--cascade=foreground']);
}

async function readerPod(cluster: Cluster): Promise<V1Pod> {
  const [pod] = await readyPods(cluster, { namespace: NAMESPACE, labels: { app: RUN_MODE_READER }, count: 1 });
  return pod as V1Pod;
}

function waitForMode(cluster: Cluster, pod: V1Pod, mode: string): Promise<void> {
  return cluster.wait(`${nameOf(pod)} to read the run mode ${mode}`, async () => {
    const line = (await cluster.kubectl(['logs', nameOf(pod), IN_NAMESPACE, '--tail=1'])).trim();
    if (line !== `runmode: ${mode}`) throw new Error(`it prints ${JSON.stringify(line)}`);
  });
}
