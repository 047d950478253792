/** What the caches keep of an object: its metadata, and of its body only what a plan reads. */
import type { KindInfo } from '../engine/contract/view.js';
import { DIGEST, digestOf, type DigestedObject } from '../engine/ledger/declared.js';
import type { Interner } from '../kube/interner.js';
import { isEmpty, isMap, sameJson, valueAt, withKey, withValueAt, type JsonMap } from '../model/json.js';
import { builtInResource, kindId, type KindId } from '../model/kinds.js';
import { LAST_APPLIED_ANNOTATION } from '../model/names.js';
import type { KubeObject, ObjectMeta } from '../model/objects.js';
import { templateLabelsPath } from '../model/workloads.js';

export function needsOnlyMetadata(kind: KindId): boolean {
  return (
    builtInResource(kind) !== undefined && templateLabelsPath(kind) === undefined && kind !== 'PodDisruptionBudget'
  );
}

/** `before` is the version that the cache holds. */
export function trim(raw: KubeObject, info: KindInfo, interner: Interner, before?: KubeObject): DigestedObject {
  const kind = kindId(info.group, info.kind);
  const digest = digestOf(raw);
  const object = {
    apiVersion: interner.text(raw.apiVersion),
    kind: raw.kind,
    metadata: trimMetadata(raw.metadata, interner, before?.metadata),
  };
  // Assigned, not spread: V8 would give each copy hidden classes of its own.
  if (!needsOnlyMetadata(kind)) Object.assign(object, trimBody(raw, kind, info, interner));
  return digest === undefined ? object : Object.assign(object, { [DIGEST]: digest });
}

function trimMetadata(metadata: ObjectMeta, interner: Interner, before: ObjectMeta | undefined): ObjectMeta {
  const { name, namespace, uid, resourceVersion, deletionTimestamp, labels, ownerReferences } = metadata;
  // The last-applied configuration can hold a Secret's data.
  const annotations =
    metadata.annotations?.[LAST_APPLIED_ANNOTATION] === undefined
      ? metadata.annotations
      : withKey(metadata.annotations, LAST_APPLIED_ANNOTATION, undefined);
  // The interner forgets. Without this, status updates would in time leave each pod with its own copies.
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

function trimBody(raw: KubeObject, kind: KindId, info: KindInfo, interner: Interner): JsonMap {
  const templatePath = templateLabelsPath(kind)?.split('.');
  if (templatePath !== undefined) {
    const spec = { replicas: valueAt(raw, ['spec', 'replicas']), selector: valueAt(raw, ['spec', 'selector']) };
    return { spec: interner.json(withPathFrom(raw, templatePath, { spec }).spec) };
  }
  // A policy may name any path in a custom kind's spec.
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
  return existing === undefined || existing.length <= 1 ? target : withValueAt(target, existing, {});
}

/** Most events are status updates, which no plan can see. */
export function looksTheSame(before: DigestedObject, after: DigestedObject): boolean {
  const [a, b] = [before.metadata, after.metadata];
  return (
    a.deletionTimestamp === b.deletionTimestamp &&
    sameJson(a.labels, b.labels) &&
    sameJson(a.annotations, b.annotations) &&
    sameJson(a.ownerReferences, b.ownerReferences) &&
    sameJson(before.spec, after.spec) &&
    sameJson(before.status, after.status) &&
    sameJson(before[DIGEST], after[DIGEST])
  );
}
