import { configMap, deployment, pod, policy } from '../../dev/control-plane/builders.js';
import type { Json } from '../../dev/control-plane/connection.js';

/** Policies, and objects that fall short of them in each way that files and a cluster can both hold. */
export function troubled(namespace: string): Json[] {
  const namespaces = [namespace];
  const billed = { 'cost-center': 'cc-1' };
  const budget = (name: string, app: string, spec: Json): Json => ({
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name, namespace },
    spec: { ...spec, selector: { matchLabels: { app } } },
  });
  return [
    deployment(namespace, 'fine', { replicas: 2, podLabels: billed }),
    deployment(namespace, 'unbilled', { replicas: 2 }),
    deployment(namespace, 'stuck', { replicas: 2, podLabels: billed }),
    deployment(namespace, 'rebel', { replicas: 2, podLabels: { ...billed, team: 'own' } }),
    deployment(namespace, 'odd', { replicas: 2, podLabels: billed, annotations: { 'chaperone.dev/pdb': 'maybe' } }),
    deployment(namespace, 'fast', { podLabels: billed, annotations: { runmode: 'fast' } }),
    budget('stuck', 'stuck', { minAvailable: 2 }),
    pod(namespace, 'bare'),
    configMap(namespace, 'settings'),
    policy('ClusterMetadataPolicy', 'billing', {
      match: { kinds: ['Pod'], namespaces },
      labels: { team: 'payments' },
      require: { labels: [{ key: 'cost-center' }, { key: 'team' }], action: 'Deny' },
    }),
    policy('ClusterMetadataPolicy', 'oncall', {
      mode: 'Audit',
      match: { kinds: ['ConfigMap'], names: ['settings'], namespaces },
      annotations: { author: '{{request.userInfo.username}}' },
      require: { annotations: [{ key: 'oncall' }] },
    }),
    policy('ClusterMetadataPolicy', 'widgets', { match: { kinds: ['Widgte.example.com'] }, labels: { a: 'b' } }),
    policy('ClusterInheritancePolicy', 'runmode', {
      match: { kinds: ['Deployment'], namespaces },
      annotations: [{ key: 'runmode', allowed: ['debug'] }],
    }),
    policy('ClusterDisruptionPolicy', 'budgets', { match: { kinds: ['Deployment'], namespaces } }),
  ];
}
