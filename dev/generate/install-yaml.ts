import { DEFAULT_NAMESPACE } from '../../src/model/names.js';
import { toManifestYaml } from './chart-files.js';
import { renderChart, type Manifest } from './render-chart.js';

const HEADER = '# Written by `npm run generate` from manifests/chart. Do not edit.\n';

/** kubectl applies a file from the top, so each kind follows those it needs. Helm's own order varies by release. */
const KIND_ORDER = [
  'Namespace',
  'CustomResourceDefinition',
  'ServiceAccount',
  'ClusterRole',
  'ClusterRoleBinding',
  'Role',
  'RoleBinding',
  'ValidatingAdmissionPolicy',
  'ValidatingAdmissionPolicyBinding',
  'Service',
  'MutatingWebhookConfiguration',
  'ValidatingWebhookConfiguration',
  'Deployment',
  'PodDisruptionBudget',
];

const NAMESPACE: Manifest = {
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: {
    name: DEFAULT_NAMESPACE,
    labels: { 'app.kubernetes.io/name': 'chaperone', 'pod-security.kubernetes.io/enforce': 'restricted' },
  },
};

/** The chart with its default values, and the Namespace that Helm leaves to `--create-namespace`. */
export function installYaml(helm: string): string {
  // `crds.keep` only adds an annotation for Helm.
  const objects = [NAMESPACE, ...renderChart(helm, { crds: { keep: false } })];
  objects.sort((a, b) => rank(a) - rank(b) || a.metadata.name.localeCompare(b.metadata.name, 'en'));
  return HEADER + objects.map(toManifestYaml).join('---\n');
}

function rank({ kind }: Manifest): number {
  if (!KIND_ORDER.includes(kind)) throw new Error(`install.yaml has no place for a ${kind}: add it to KIND_ORDER`);
  return KIND_ORDER.indexOf(kind);
}
