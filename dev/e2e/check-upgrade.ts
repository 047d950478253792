import type { V1MutatingWebhookConfiguration } from '@kubernetes/client-node';
import { messageOf } from '../../src/model/errors.js';
import { currentRelease, install, upgrade, type Release } from './chart.js';
import { checkReplicas } from './check-install.js';
import { checkSwitch, startReader } from './check-run-mode.js';
import { runModePolicy } from './policies.js';
import { repeatDuring } from './repeat.js';
import type { Suite } from './suite.js';

/**
 * Installs the last release, upgrades it, and uninstalls it. The webhook must answer throughout, and the policy and the
 * pod from before must go on working. Gives the number of calls to the webhook.
 */
export async function checkUpgrade(suite: Suite, previous: Release): Promise<number> {
  const { cluster, say } = suite;
  say(`Installing ${previous.image.name}`);
  const uninstall = await install(suite, previous);
  const reader = await startReader(suite);

  say(`Upgrading to ${suite.options.image.name}`);
  let calls = 0;
  const failures: string[] = [];
  // The webhook for policies fails closed, so a call that it misses is an error here.
  const callWebhook = async (): Promise<void> => {
    calls++;
    await cluster
      .create([runModePolicy('chaperone-e2e-dry-run')], '--dry-run=server', '--validate=false')
      .catch((error: unknown) => failures.push(messageOf(error)));
  };
  await repeatDuring(callWebhook, 500, async () => {
    await upgrade(suite, currentRelease(suite));
    await cluster.wait('the webhooks to move to their secret paths', async () => {
      const { webhooks } = await cluster.get<V1MutatingWebhookConfiguration>('mutatingwebhookconfiguration/chaperone');
      return webhooks?.every(({ clientConfig }) => /^\/mutate\/./.test(clientConfig.service?.path ?? '')) ?? false;
    });
    await checkReplicas(suite);
    await checkSwitch(suite, reader);
  });
  if (failures.length > 0)
    throw new Error(`${failures.length} of ${calls} calls to the webhook failed: ${failures[0]}`);

  say('Uninstalling');
  await uninstall();
  return calls;
}
