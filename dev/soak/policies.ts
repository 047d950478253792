/** The policies that come and go. Their values differ from users', so that each value shows who wrote it. */
import { policy, type Json } from '../control-plane/index.js';
import type { Random } from './random.js';
import { NAMESPACES, POOLS, ROLLING_NAMESPACE, ROLLOUT, WORKLOAD_KINDS } from './record.js';

/** One version of every policy. */
export function drawPolicies(random: Random): Json[] {
  const value = (prefix: string): string => `${prefix}-${random.between(1, 3)}`;
  const onConflict = (): string => random.pick(['KeepExisting', 'Overwrite']);
  const group = (): Json => ({ matchLabels: { group: random.pick(['a', 'b']) } });
  const workloads = { kinds: WORKLOAD_KINDS, namespaces: NAMESPACES };
  const draw = (kind: string, name: string, spec: Json, namespace?: string): Json =>
    policy(kind, name, { mode: random.oneIn(8) ? 'Audit' : 'Enforce', ...spec }, namespace);

  return [
    draw('ClusterMetadataPolicy', 'tier', {
      match: { kinds: ['ConfigMap', 'Pod', ...WORKLOAD_KINDS], namespaces: NAMESPACES },
      labels: { tier: value('cluster') },
      onConflict: onConflict(),
    }),
    draw('ClusterMetadataPolicy', 'mesh', {
      match: { kinds: ['Deployment', ROLLOUT], namespaces: [ROLLING_NAMESPACE] },
      labels: { mesh: value('mesh') },
      target: 'PodTemplate',
    }),
    // Its ledger and the copy of a Rollout's compete for one annotation.
    draw('ClusterMetadataPolicy', 'children', {
      match: { kinds: ['ReplicaSet'], namespaces: NAMESPACES },
      labels: { child: value('child') },
    }),
    draw('ClusterInheritancePolicy', 'runmode', {
      match: workloads,
      annotations: [{ key: 'runmode', allowed: ['none', 'debug'], ...(random.oneIn(2) && { default: 'none' }) }],
    }),
    draw('ClusterDisruptionPolicy', 'budget', {
      match: workloads,
      minReplicas: random.between(2, 3),
      ...random.pick([{ minAvailable: '50%' }, { minAvailable: '75%' }, { minAvailable: 2 }, { maxUnavailable: 1 }]),
    }),
    ...POOLS.map((pool) =>
      draw('NodePoolLabelSet', pool, { labels: { tier: value(pool), [pool]: 'yes' }, onConflict: onConflict() }),
    ),
    ...NAMESPACES.flatMap((namespace) => {
      const match = { kinds: ['ConfigMap', ...WORKLOAD_KINDS], selector: group() };
      const labels = { team: value('team'), tier: value('team') };
      const children = { kinds: ['ConfigMap'], selector: group() };
      return [
        draw('MetadataPolicy', 'team', { match, labels, onConflict: onConflict() }, namespace),
        draw('OwnershipClaim', 'claim', { parent: { kind: 'ConfigMap', name: 'parent' }, children }, namespace),
      ];
    }),
  ];
}
