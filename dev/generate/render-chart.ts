import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseAllDocuments } from 'yaml';
import { DEFAULT_NAMESPACE } from '../../src/model/names.js';

export const MANIFESTS_DIR = fileURLToPath(new URL('../../manifests', import.meta.url));
export const CHART_DIR = fileURLToPath(new URL('../../manifests/chart', import.meta.url));

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Record<string, string> };
}

/** The objects of `helm template`. Throws with Helm's own message when it refuses the values. */
export function renderChart(helm: string, values: object = {}, namespace = DEFAULT_NAMESPACE): Manifest[] {
  // Without a version, Helm assumes one that depends on how it was built.
  const args = ['template', 'chaperone', CHART_DIR, `--namespace=${namespace}`, '--kube-version=1.34.0', '--values=-'];
  const result = spawnSync(helm, args, { input: JSON.stringify(values), encoding: 'utf8' });
  if (result.error) throw new Error(`cannot run ${helm}: ${result.error.message}`);
  if (result.status !== 0) throw new Error(result.stderr.trim());
  return parseAllDocuments(result.stdout, { version: '1.1' }).flatMap((document) => {
    if (document.errors[0]) throw document.errors[0];
    return (document.toJS() as Manifest | null) ?? [];
  });
}
