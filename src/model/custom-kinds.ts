import type { KindDefinition, KindInfo } from '../engine/contract/view.js';
import { valueAt } from './json.js';
import type { KubeObject } from './objects.js';

function textAt(root: unknown, ...path: string[]): string | undefined {
  const value = valueAt(root, path);
  return typeof value === 'string' ? value : undefined;
}

/** The kind that a CustomResourceDefinition defines, at the version that it is best read in. */
export function kindDefinedBy(crd: KubeObject): KindInfo | undefined {
  const listed = valueAt(crd, ['spec', 'versions']);
  const versions: unknown[] = Array.isArray(listed)
    ? listed.filter((entry) => valueAt(entry, ['served']) !== false)
    : [];
  const chosen = versions.find((entry) => valueAt(entry, ['storage']) === true) ?? versions[0];
  const version = textAt(chosen, 'name');
  const group = textAt(crd, 'spec', 'group');
  const kind = textAt(crd, 'spec', 'names', 'kind');
  const plural = textAt(crd, 'spec', 'names', 'plural');
  if (version === undefined || group === undefined || kind === undefined || plural === undefined) return undefined;

  const schemas = new Map(
    versions.map((entry) => [textAt(entry, 'name') ?? '', valueAt(entry, ['schema', 'openAPIV3Schema'])]),
  );
  const namespaced = textAt(crd, 'spec', 'scope') !== 'Cluster';
  return { group, version, kind, plural, namespaced, managed: true, definition: { schemas, scale: scaleOf(chosen) } };
}

function scaleOf(version: unknown): KindDefinition['scale'] {
  const steps = (field: string): string[] | undefined =>
    textAt(version, 'subresources', 'scale', field)?.split('.').slice(1);
  const replicasPath = steps('specReplicasPath');
  return replicasPath && { replicasPath, selectorPath: steps('labelSelectorPath') };
}
