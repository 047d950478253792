/** `readCluster` returns a `SavedCluster` record as its first object. These are the fields that a report adds to it. */
import { z } from 'zod';
import type { Extent } from '../../analysis/report/stored-view.js';
import { errorListing } from '../../files/faults.js';
import type { Manifest } from '../../files/manifests.js';
import { InputError } from '../../model/errors.js';
import { formatFault, type FieldPath } from '../../model/faults.js';
import { validated } from '../../model/validation.js';

const names = z.array(z.string());
const RECORD = z.object({
  cluster: z.string(),
  listed: names,
  unread: names,
  managed: z.array(
    z.object({
      group: z.string(),
      version: z.string(),
      kind: z.string(),
      plural: z.string(),
      namespaced: z.boolean(),
      scale: z.object({ replicasPath: names.readonly(), selectorPath: names.readonly().optional() }).optional(),
    }),
  ),
});

/** The fields to add to a saved cluster's record. They are plain JSON. */
export function reportFields(cluster: string, { managed, listed, unread }: Extent): { report: z.input<typeof RECORD> } {
  const kinds = managed.map(({ group, version, kind, plural, namespaced, definition }) => ({
    ...{ group, version, kind, plural, namespaced },
    ...(definition?.scale && { scale: definition.scale }),
  }));
  return { report: { cluster, listed: [...listed], unread: [...unread], managed: kinds } };
}

export function reportFieldsIn({ object, source, locate }: Manifest): { cluster: string; extent: Extent } {
  if (object.report === undefined)
    throw new InputError(`${source}: a cluster that --save wrote holds only what a drain needs; give kubectl's output`);
  const { data, issues } = validated(RECORD, object.report);
  if (data === undefined) {
    const faults = issues.map(({ path, message }) => ({ path: ['report', ...path] as FieldPath, message }));
    throw errorListing(faults.map((fault) => `${locate(fault.path)}: ${formatFault(fault)}`));
  }
  const managed = data.managed.map(({ scale, ...resource }) => ({
    ...resource,
    managed: true,
    ...(scale && { definition: { scale, schemas: new Map<string, unknown>() } }),
  }));
  return { cluster: data.cluster, extent: { ...data, managed } };
}
