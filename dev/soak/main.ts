/** Churn and faults against two replicas of the built server. See docs/development.md. */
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
