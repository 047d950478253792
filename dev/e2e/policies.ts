import type { V1Condition } from '@kubernetes/client-node';
import { policy } from '../control-plane/builders.js';
import type { Cluster } from './cluster.js';
import { NAMESPACE, PROTECTED_LABELS } from './names.js';

interface Policy {
  readonly kind: string;
  readonly metadata: { readonly name: string };
  readonly status?: { readonly conditions?: readonly V1Condition[] };
}

const match = { kinds: ['Deployment', 'StatefulSet'], namespaces: [NAMESPACE] };

/** The policy of the upgrade guide, for the suite's protected workloads alone. */
export function disruptionPolicy(): Policy {
  const spec = { match: { ...match, selector: { matchLabels: PROTECTED_LABELS } }, surge: {}, shutdownDelay: '5s' };
  return policy('ClusterDisruptionPolicy', 'chaperone-e2e', spec);
}

export function runModePolicy(name = 'chaperone-e2e'): Policy {
  return policy('ClusterInheritancePolicy', name, { match, annotations: [{ key: 'runmode', default: 'none' }] });
}

/** Creates a policy, and waits until it is Ready. It goes with its CRD when the chart is uninstalled. */
export async function createPolicy(cluster: Cluster, object: Policy): Promise<void> {
  const name = `${object.kind}/${object.metadata.name}`;
  // A replica is Ready a moment before its Service leads to it.
  await cluster.wait(`the webhook to admit ${name}`, () => cluster.create([object], '--dry-run=server'));
  await cluster.create([object]);
  await cluster.wait(`${name} to be Ready`, async () => {
    const ready = (await cluster.get<Policy>(name)).status?.conditions?.find(({ type }) => type === 'Ready');
    if (ready?.status !== 'True') throw new Error(ready?.message ?? 'it has no status');
  });
}
