import type { V1Lease } from '@kubernetes/client-node';
import { replicas } from './chart.js';
import { SYSTEM_NAMESPACE } from './names.js';
import { nameOf } from './pods.js';
import type { Suite } from './suite.js';

const IN_NAMESPACE = `--namespace=${SYSTEM_NAMESPACE}`;
/** Prints what the kernel says of the server, which is the container's first process. */
const PRINT_PROCESS = `for (const file of ['status', 'mounts']) console.log(fs.readFileSync('/proc/1/' + file, 'utf8'))`;
const CONFINEMENT = {
  'a user other than root': /^Uid:\s+[1-9]/m,
  'no capabilities': /^CapBnd:\s+0+$/m,
  'no way to gain privileges': /^NoNewPrivs:\s+1$/m,
  'a seccomp filter': /^Seccomp:\s+2$/m,
  'a read-only root': /^\S+ \/ \S+ ro[, ]/m,
};

/** Throws unless the replicas pass their probes, are confined as the chart asks, and can write to the API server. */
export async function checkReplicas({ cluster }: Suite): Promise<void> {
  const pods = await replicas(cluster);
  for (const pod of pods) {
    const name = nameOf(pod);
    const { startupProbe, readinessProbe, livenessProbe } = pod.spec?.containers[0] ?? {};
    if (!startupProbe || !readinessProbe || !livenessProbe) throw new Error(`${name} lacks a probe`);
    if (pod.status?.containerStatuses?.some(({ restartCount }) => restartCount > 0)) {
      throw new Error(`${name} has restarted`);
    }
    const seen = await cluster.kubectl(['exec', name, IN_NAMESPACE, '--', 'node', '--eval', PRINT_PROCESS]);
    for (const [what, pattern] of Object.entries(CONFINEMENT)) {
      if (!pattern.test(seen)) throw new Error(`${name} should run with ${what}, and does not`);
    }
  }
  // The only credentials that a replica has are those that the kubelet mounts.
  await cluster.wait('a replica to take the Lease', async () => {
    const holder = (await cluster.get<V1Lease>('lease/chaperone', IN_NAMESPACE)).spec?.holderIdentity;
    if (!pods.some((pod) => holder?.startsWith(nameOf(pod)))) throw new Error(`its holder is ${holder}`);
  });
}
