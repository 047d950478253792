import { randomUUID } from 'node:crypto';
import { selectorOf } from './names.js';
import type { Suite } from './suite.js';

/** Creates a namespace that goes with the run. The result deletes it early. */
export async function createNamespace({ cluster, cleanup }: Suite, name: string): Promise<() => Promise<void>> {
  // Deleting by this label spares a namespace of the same name that another run created first.
  const labels = { 'chaperone-e2e-run': randomUUID() };
  const remove = cleanup.add(`deleting the namespace ${name}`, (cluster) =>
    cluster.kubectl(['delete', 'namespaces', `--selector=${selectorOf(labels)}`]),
  );
  await cluster.create([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } }]);
  return remove;
}
