/** What a command holds of an object that it plans or looks at, and does not write or print whole. */
import { DIGEST, digestOf, type DigestedObject } from '../engine/ledger/declared.js';
import type { Interner } from '../kube/interner.js';
import type { KubeObject } from '../model/objects.js';
import { annotationsOf } from './trim.js';

/**
 * As in the server's caches, a digest stands for managedFields and the last-applied configuration, which are most of an
 * object's metadata. Unlike there, the whole body stays, since commands simulate the pods of a template.
 */
export function compact(raw: KubeObject, interner: Interner): DigestedObject {
  const digest = interner.json(digestOf(raw));
  const metadata = Object.assign({}, raw.metadata, {
    labels: interner.json(raw.metadata.labels),
    annotations: interner.json(annotationsOf(raw)),
    ownerReferences: interner.json(raw.metadata.ownerReferences),
    managedFields: undefined,
  });
  return Object.assign({}, raw, { metadata }, digest && { [DIGEST]: digest });
}
