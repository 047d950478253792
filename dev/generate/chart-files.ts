import { stringify } from 'yaml';
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import { policyKindsOf } from '../../src/engine/policies/registry.js';
import {
  BUILT_IN_RESOURCES,
  DEFAULT_KINDS,
  EXCLUDABLE_KINDS,
  resourceName,
  resourceOf,
} from '../../src/model/kinds.js';
import { policyCrds } from './crds.js';

interface Crd {
  metadata: { name: string };
  spec: { scope: string; names: { plural: string } };
}

const HEADER = '# Written by `npm run generate` from the behaviours in src. Do not edit.\n';

/** What the chart's templates take from the source code: the text of each file, by its path in the chart's `files`. */
export function chartFiles(behaviours = BEHAVIOURS): Map<string, string> {
  const crds = policyCrds(policyKindsOf(behaviours)) as Crd[];
  const resources = {
    default: DEFAULT_KINDS.map((kind) => resourceName(resourceOf(kind))),
    excludable: EXCLUDABLE_KINDS.map((kind) => resourceName(resourceOf(kind))),
    core: BUILT_IN_RESOURCES.filter(({ group }) => group === '').map(resourceName),
    policies: crds.map((crd) => crd.metadata.name),
    clusterPolicies: crds.filter((crd) => crd.spec.scope === 'Cluster').map((crd) => crd.metadata.name),
    namespacedPolicies: crds.filter((crd) => crd.spec.scope === 'Namespaced').map((crd) => crd.metadata.name),
    permissions: behaviours
      .flatMap(({ permissions = [] }) => permissions)
      .map(({ kind, except = [], subresource, verbs, why }) => ({
        why,
        resource: kind === 'managed' ? kind : resourceName(resourceOf(kind)),
        except: except.map((each) => resourceName(resourceOf(each))),
        suffix: subresource === undefined ? '' : `/${subresource}`,
        verbs,
      })),
  };
  return new Map([
    ['resources.yaml', HEADER + toManifestYaml(resources)],
    ...crds.map((crd) => [`crds/${crd.spec.names.plural}.yaml`, HEADER + toManifestYaml(crd)] as const),
  ]);
}

/**
 * Kubernetes and Helm read YAML 1.1, where a bare `off` or `y` is a boolean. Kustomize adds an empty line to a folded
 * block that has indented lines, so blocks are literal.
 */
export function toManifestYaml(value: unknown): string {
  return stringify(value, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 120, blockQuote: 'literal' });
}
