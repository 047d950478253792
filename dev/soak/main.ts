/**
 * Runs two replicas of the built server while users churn objects and policies, a controller copies annotations, and
 * nodes drain. A drain has room at once, gets it only after half of its surges have timed out, or is then called off.
 * Good and bad images are pushed in the middle of surges. Meanwhile replicas are killed, the API server restarts, and a
 * proxy breaks Chaperone's requests. The seed fixes the random choices, but not their timing.
 *
 * The run exits with 1 unless all of these hold:
 *
 * - Within five minutes of each round's faults, the cluster matches a separate record of what users and policies wrote.
 *   Where timing decides the result, the record allows each possible one. Chaperone then writes nothing but its Lease
 *   and its webhooks' paths for ten seconds.
 * - Only writes to policies are refused, and only during a fault.
 * - Every drain that is not called off ends.
 * - A Deployment loses its last Ready pod only to the drainer's own eviction, which a timeout or a fault can let
 *   through, and never under a PDB.
 * - After each round, no released pod, note or `karpenter.sh/do-not-disrupt` of Chaperone's is left, and a user's own
 *   value has not changed.
 * - Once the policies are deleted, only what users and the controller wrote remains.
 * - The leader's median memory grows by at most 20%, plus 20 MiB of RSS or 10 MiB of heap, from the first third of its
 *   samples to the last. This check needs 15 minutes.
 */
import { parseArgs } from 'node:util';
import { messageOf } from '../../src/model/errors.js';
import { startFaultProxy } from '../../test/support/fault-proxy.js';
import { bodyOf, customResourceDefinition, installChaperone, startControlPlane } from '../control-plane/index.js';
import { soak, type SoakOptions } from './soak.js';

const TOKEN_SECONDS = 7 * 24 * 3600;
/** In seconds. The default would outlast the wait for convergence. */
const RESTORE_GRACE = 5;

function readOptions(): SoakOptions {
  try {
    const { values } = parseArgs({
      options: { minutes: { type: 'string', default: '20' }, seed: { type: 'string', default: '1' } },
    });
    const minutes = Number(values.minutes);
    if (!(minutes > 0 && Number.isFinite(minutes))) throw new Error('--minutes must be a number above 0');
    if (!/^\d{1,15}$/.test(values.seed)) throw new Error('--seed must be a whole number of up to 15 digits');
    return { minutes, seed: Number(values.seed) };
  } catch (error) {
    console.error(`${messageOf(error)}\nUsage: npm run soak -- [--minutes 20] [--seed 1]`);
    process.exit(2);
  }
}

const options = readOptions();
const plane = await startControlPlane({ scheduler: true });
const rollouts = await plane.api.create(customResourceDefinition('Rollout', { scale: true }));
const chaperone = await installChaperone(plane, {
  built: true,
  extraResources: [rollouts.metadata.name],
  values: { restoreGrace: RESTORE_GRACE },
});
const proxy = await startFaultProxy(plane);
try {
  const account = { kind: 'ServiceAccount', name: 'chaperone', namespace: chaperone.namespace };
  const granted = bodyOf(await plane.api.raw.post(account, 'token', { spec: { expirationSeconds: TOKEN_SECONDS } }));
  const kubeconfig = await proxy.kubeconfig(granted.status.token);
  process.exitCode = (await soak(plane, chaperone, proxy, kubeconfig, options)) ? 0 : 1;
} finally {
  await chaperone.close();
  await proxy.close();
  await plane.stop();
}
