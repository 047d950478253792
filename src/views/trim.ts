/** What the caches keep of an object: its metadata, and of its body only what a plan reads. */
import { DIGEST, digestOf, type DigestedObject } from '../engine/ledger/declared.js';
import type { Interner } from '../kube/interner.js';
import { isEmpty, isMap, sameJson, valueAt, withKey, withValueAt, type JsonMap } from '../model/json.js';
import { builtInResource, kindOf, type KindInfo } from '../model/kinds.js';
import { LAST_APPLIED_ANNOTATION } from '../model/names.js';
import type { KubeObject, ObjectMeta } from '../model/objects.js';

/** `fields` are the paths that plans read in a built-in kind, and `before` is the version that the cache holds. */
export function trim(
  raw: KubeObject,
  info: KindInfo,
  fields: readonly string[][],
  interner: Interner,
  before?: KubeObject,
): DigestedObject {
  const digest = digestOf(raw);
  const object = {
    apiVersion: interner.text(raw.apiVersion),
    kind: raw.kind,
    metadata: trimMetadata(raw.metadata, interner, before?.metadata),
  };
  // With a spread, V8 would give each copy hidden classes of its own, which costs memory.
  if (builtInResource(kindOf(raw)) === undefined) Object.assign(object, customBody(raw, info));
  else if (fields.length > 0)
    Object.assign(object, interner.json(fields.reduce((body, path) => withPathFrom(raw, path, body), {})));
  return digest === undefined ? object : Object.assign(object, { [DIGEST]: interner.json(digest) });
}

function trimMetadata(metadata: ObjectMeta, interner: Interner, before: ObjectMeta | undefined): ObjectMeta {
  const { name, namespace, uid, resourceVersion, deletionTimestamp, labels, ownerReferences } = metadata;
  // The last-applied configuration can hold a Secret's data.
  const annotations =
    metadata.annotations?.[LAST_APPLIED_ANNOTATION] === undefined
      ? metadata.annotations
      : withKey(metadata.annotations, LAST_APPLIED_ANNOTATION, undefined);
  // The interner holds only recent values. Reusing the cached value keeps a pod from getting its own copy at each update.
  const share = <T>(value: T, held: T): T => (sameJson(value, held) ? held : interner.json(value));
  return {
    name,
    namespace: namespace && interner.text(namespace),
    uid,
    resourceVersion,
    deletionTimestamp,
    labels: share(labels, before?.labels),
    annotations: isEmpty(annotations) ? undefined : share(annotations, before?.annotations),
    ownerReferences: share(ownerReferences, before?.ownerReferences),
  };
}

/** A policy may name any path in a custom kind's spec, so all of it is kept. */
function customBody(raw: KubeObject, info: KindInfo): JsonMap {
  const selectorPath = info.definition?.scale?.selectorPath;
  const selector = selectorPath && valueAt(raw, selectorPath);
  return selectorPath && selector !== undefined
    ? withValueAt({ spec: raw.spec }, selectorPath, selector)
    : { spec: raw.spec };
}

/** Copies the value at `path`, or as many of the maps on the way as exist: the ledger records which ones we made. */
function withPathFrom(source: JsonMap, path: readonly string[], target: JsonMap): JsonMap {
  const value = valueAt(source, path);
  if (value !== undefined) return withValueAt(target, path, value);
  const existing = path.map((_, length) => path.slice(0, length)).findLast((prefix) => isMap(valueAt(source, prefix)));
  return existing === undefined || isMap(valueAt(target, existing)) ? target : withValueAt(target, existing, {});
}

/** Whether a plan would see no difference. Most watch events change only parts of the status that the cache drops. */
export function looksTheSame(before: DigestedObject, after: DigestedObject): boolean {
  const [a, b] = [before.metadata, after.metadata];
  return (
    a.deletionTimestamp === b.deletionTimestamp &&
    sameJson(a.labels, b.labels) &&
    sameJson(a.annotations, b.annotations) &&
    sameJson(a.ownerReferences, b.ownerReferences) &&
    Object.keys({ ...before, ...after }).every(
      (field) => field === 'metadata' || sameJson(before[field], after[field]),
    ) &&
    sameJson(before[DIGEST], after[DIGEST])
  );
}
