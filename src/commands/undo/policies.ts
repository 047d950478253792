/** Deletes the policies. One that has changed since the backup is left alone. */
import { BEHAVIOURS } from '../../behaviours/index.js';
import { byPrecedence, type PolicyId } from '../../engine/contract/policy.js';
import type { PolicySet } from '../../engine/policies/policy-set.js';
import { policyKindNamed } from '../../engine/policies/registry.js';
import type { KubeClient } from '../../kube/client.js';
import { targetOf } from '../../kube/target.js';
import { messageOf } from '../../model/errors.js';
import { sameJson } from '../../model/json.js';
import type { KubeObject } from '../../model/objects.js';
import { asManifest } from './backup.js';
import { retryingConflicts, type Run } from './run.js';

/** Resolves with the reason for each policy that could not be deleted. */
export async function deletePolicies(run: Run, { all }: PolicySet): Promise<Map<PolicyId, string>> {
  // When a policy is deleted, a running server lets the next in precedence take over, which can restart pods. So the
  // lowest precedence goes first.
  const valid = all.filter((policy) => policy.valid).sort(byPrecedence);
  const ordered = [...valid.reverse(), ...all.filter((policy) => !policy.valid)];
  const failures = new Map<PolicyId, string>();
  for (const [index, { id, object }] of ordered.entries()) {
    run.signal.throwIfAborted();
    run.progress.show('Deleting policies', index, ordered.length);
    await retryingConflicts(() => deleteAsSaved(run.client, object)).catch((error: unknown) =>
      failures.set(id, messageOf(error)),
    );
  }
  run.progress.clear();
  return failures;
}

async function deleteAsSaved(client: KubeClient, saved: KubeObject): Promise<void> {
  const resource = policyKindNamed(BEHAVIOURS, saved.kind);
  if (resource === undefined) throw new Error(`${saved.kind} is not a kind of policy`);
  const target = targetOf(saved, resource);
  const stored = await client.get(target);
  if (stored === undefined) return;
  if (!sameJson(asManifest(stored), asManifest(saved))) throw new Error('it has changed since the plan was shown');
  const { uid, resourceVersion } = stored.metadata;
  await client.delete(target, { preconditions: { uid, resourceVersion } });
}
