import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import type { KindInfo } from './kinds.js';
import { typed, type KubeObject } from './objects.js';

/** The kind that a CustomResourceDefinition defines, in its storage version. Undefined if it serves no version. */
export function kindDefinedBy(crd: KubeObject): KindInfo | undefined {
  const { group, names, scope, versions } = typed<V1CustomResourceDefinition>(crd).spec ?? {};
  // A CRD from a file has not been validated by an API server, so its lists and names may have any type.
  const served = (versions instanceof Array ? versions : []).filter((each) => each?.served !== false);
  const chosen = served.find((each) => each?.storage === true) ?? served[0];
  const [version, kind, plural] = [chosen?.name, names?.kind, names?.plural];
  if (typeof version !== 'string' || typeof group !== 'string') return undefined;
  if (typeof kind !== 'string' || typeof plural !== 'string') return undefined;

  const schemas = new Map(served.map((each) => [each?.name ?? '', each?.schema?.openAPIV3Schema]));
  const { specReplicasPath, labelSelectorPath } = chosen?.subresources?.scale ?? {};
  const replicasPath = stepsOf(specReplicasPath);
  const scale = replicasPath && { replicasPath, selectorPath: stepsOf(labelSelectorPath) };
  return {
    group,
    version,
    kind,
    plural,
    namespaced: scope !== 'Cluster',
    managed: true,
    definition: { schemas, scale },
  };
}

/** A CRD writes a path as `.spec.replicas`. */
function stepsOf(path: unknown): string[] | undefined {
  return typeof path === 'string' ? path.split('.').slice(1) : undefined;
}
