/** What the caches keep of an object: its metadata, and of its body only what a plan reads. */
import { DIGEST, digestOf, type DigestedObject } from '../engine/ledger/declared.js';
import type { Interner } from '../kube/interner.js';
import { isEmpty, isMap, sameJson, valueAt, withKey, withValueAt, type JsonMap } from '../model/json.js';
import { builtInResource, kindOf, type KindInfo } from '../model/kinds.js';
import { LAST_APPLIED_ANNOTATION } from '../model/names.js';
import { CREATED_AT, type KubeObject, type ObjectMeta, type StringMap, type TrimmedMeta } from '../model/objects.js';
import { OMITTED, omitLargeValues } from './large-values.js';

export interface TrimOptions {
  /** A cached object whose metadata is likely to be equal, such as the earlier version of this one. */
  readonly alike?: KubeObject | undefined;
  /** Keeps large values too, for the one plan that needs them. */
  readonly inFull?: boolean;
}

/** `fields` are the paths that plans read in a built-in kind. */
export function trim(
  raw: KubeObject,
  info: KindInfo,
  fields: readonly string[][],
  interner: Interner,
  { alike, inFull }: TrimOptions = {},
): DigestedObject {
  const digest = digestOf(raw);
  const isCustom = builtInResource(kindOf(raw)) === undefined;
  const wanted = fields.reduce<JsonMap>((body, path) => withPathFrom(raw, path, body), {});
  const kept = { metadata: { annotations: annotationsOf(raw) }, ...(isCustom ? customBody(raw, info) : wanted) };
  const { rest, placeholders } = inFull ? { rest: kept } : omitLargeValues(kept, raw, info);
  const { metadata, ...body } = rest;
  const object = {
    apiVersion: interner.text(raw.apiVersion),
    kind: raw.kind,
    metadata: trimMetadata(raw.metadata, metadata.annotations, interner, alike?.metadata),
  };
  // With a spread, V8 would give each copy hidden classes of its own, which costs memory.
  if (!isEmpty(body)) Object.assign(object, isCustom ? body : interner.json(body));
  if (placeholders !== undefined) Object.assign(object, { [OMITTED]: placeholders });
  return digest === undefined ? object : Object.assign(object, { [DIGEST]: interner.json(digest) });
}

/** The last-applied configuration can hold a Secret's data, so it is never kept. */
function annotationsOf({ metadata: { annotations } }: KubeObject): StringMap | undefined {
  return annotations?.[LAST_APPLIED_ANNOTATION] === undefined
    ? annotations
    : withKey(annotations, LAST_APPLIED_ANNOTATION, undefined);
}

function trimMetadata(
  metadata: ObjectMeta,
  annotations: StringMap | undefined,
  interner: Interner,
  alike: ObjectMeta | undefined,
): TrimmedMeta {
  const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp, labels, ownerReferences } =
    metadata;
  // The interner holds only recent values. Reusing the cached value keeps a pod from getting its own copy at each update.
  const share = <T>(value: T, held: T): T => (sameJson(value, held) ? held : interner.json(value));
  return {
    // The cache's indexes keep the text that they were first given, so a later version must not bring a second copy.
    name: name === alike?.name ? alike?.name : name,
    namespace: namespace && interner.text(namespace),
    uid,
    resourceVersion,
    deletionTimestamp,
    labels: share(labels, alike?.labels),
    annotations: isEmpty(annotations) ? undefined : share(annotations, alike?.annotations),
    ownerReferences: share(ownerReferences, alike?.ownerReferences),
    [CREATED_AT]: creationTimestamp ? Math.floor(Date.parse(creationTimestamp) / 1000) : undefined,
  };
}

/** A policy may name any path in a custom kind's spec, so all of its keys are kept. */
function customBody(raw: KubeObject, info: KindInfo): JsonMap {
  const selectorPath = info.definition?.scale?.selectorPath;
  const selector = selectorPath && valueAt(raw, selectorPath);
  return selectorPath && selector !== undefined
    ? withValueAt({ spec: raw.spec }, selectorPath, selector)
    : { spec: raw.spec };
}

/**
 * Copies the value at `path`, or as many of the maps on the way as exist: the ledger records which ones we made. A `*`
 * stands for each item of a list.
 */
function withPathFrom(source: JsonMap, path: readonly string[], target: JsonMap): JsonMap {
  const star = path.indexOf('*');
  const list = star < 0 ? undefined : valueAt(source, path.slice(0, star));
  if (Array.isArray(list)) {
    const items = list.map((item) => (isMap(item) ? withPathFrom(item, path.slice(star + 1), {}) : {}));
    return withValueAt(target, path.slice(0, star), items);
  }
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
