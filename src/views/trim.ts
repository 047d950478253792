/** What the caches keep of an object: its metadata, and of its body only what a plan reads. */
import { DIGEST, digestOf, type Digest, type DigestedObject } from '../engine/ledger/declared.js';
import type { Interner } from '../kube/interner.js';
import { isEmpty, isMap, sameJson, valueAt, withKey, withValueAt, type JsonMap } from '../model/json.js';
import { builtInResource, kindOf, type KindInfo } from '../model/kinds.js';
import { LAST_APPLIED_ANNOTATION } from '../model/names.js';
import { CREATED_AT, type KubeObject, type ObjectMeta, type StringMap, type TrimmedMeta } from '../model/objects.js';
import { BULK, bulkOf, isBulky, isTooDeep, omitBulk } from './bulk.js';
import { OMITTED, omitLargeValues } from './large-values.js';

export interface TrimOptions {
  /** A cached object whose metadata is likely to be equal, such as the earlier version of this one. */
  readonly alike?: KubeObject | undefined;
  /** Keeps large values too, for the one plan that needs them. */
  readonly inFull?: boolean;
  /** An object in full is usually dropped at once, and so shares no parts. Set this if many are held together. */
  readonly isHeld?: boolean;
  /** Kept in place of the object's own. The digest is still made from those. */
  readonly annotations?: StringMap | undefined;
}

/** `fields` are the paths that plans read in a built-in kind. */
export function trim(
  raw: KubeObject,
  info: KindInfo,
  fields: readonly string[][],
  interner: Interner,
  { alike, inFull, isHeld, annotations = annotationsOf(raw) }: TrimOptions = {},
): DigestedObject {
  const digest = digestOf(raw);
  const isCustom = builtInResource(kindOf(raw)) === undefined;
  const wanted = fields.reduce<JsonMap>((body, path) => withPathFrom(raw, path, body), {});
  const { labels, ownerReferences } = raw.metadata;
  const body = isCustom ? customBody(raw, info) : wanted;
  const whole: Parts = { labels, annotations, ownerReferences, digest, ...body };
  if (inFull) return isHeld ? assemble(raw, shared(whole, isCustom, interner), interner) : assemble(raw, whole);
  if (isTooDeep(body)) return withoutBulk(raw, whole);

  const { rest, placeholders } = omitLargeValues({ metadata: { annotations }, ...body }, raw, info);
  const { metadata, ...smallBody } = rest;
  const parts = placeholders ? { ...whole, ...metadata, ...smallBody } : whole;
  if (isBulky(parts)) return withoutBulk(raw, whole);
  // The parts of a bulky object cannot be compared.
  const held = alike && bulkOf(alike) === undefined ? alike.metadata : undefined;
  const object = assemble(raw, shared(parts, isCustom, interner, held), interner, held);
  return placeholders === undefined ? object : Object.assign(object, { [OMITTED]: placeholders });
}

/** All that the cache keeps of an object and whose size its author chooses. The other keys are those of its body. */
interface Parts extends Pick<ObjectMeta, 'labels' | 'annotations' | 'ownerReferences'> {
  readonly digest: Digest | undefined;
}

function withoutBulk(raw: KubeObject, whole: Parts): DigestedObject {
  const { rest, bulk } = omitBulk(whole, raw.metadata);
  return Object.assign(assemble(raw, rest), { [BULK]: bulk, [OMITTED]: [bulk.placeholder] });
}

/** Replaces each part with an equal one that another cached object holds, if there is one. */
function shared(parts: Parts, isCustom: boolean, interner: Interner, alike?: ObjectMeta): Parts {
  const { labels, annotations, ownerReferences, digest, ...body } = parts;
  // The interner holds only recent values. Reusing the cached value keeps a pod from getting its own copy at each update.
  const share = <T>(value: T, held: T): T => (sameJson(value, held) ? held : interner.json(value));
  return {
    labels: share(labels, alike?.labels),
    annotations: share(annotations, alike?.annotations),
    ownerReferences: share(ownerReferences, alike?.ownerReferences),
    digest: interner.json(digest),
    ...(isCustom || isEmpty(body) ? body : interner.json(body)),
  };
}

function assemble(raw: KubeObject, parts: Parts, interner?: Interner, alike?: ObjectMeta): DigestedObject {
  const { labels, annotations, ownerReferences, digest, ...body } = parts;
  const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp } = raw.metadata;
  const metadata: TrimmedMeta = {
    // The cache's indexes keep the text that they were first given, so a later version must not bring a second copy.
    name: name === alike?.name ? alike?.name : name,
    namespace: namespace && (interner?.text(namespace) ?? namespace),
    uid,
    resourceVersion,
    deletionTimestamp,
    labels,
    annotations,
    ownerReferences,
    [CREATED_AT]: creationTimestamp ? Math.floor(Date.parse(creationTimestamp) / 1000) : undefined,
  };
  const object = { apiVersion: interner?.text(raw.apiVersion) ?? raw.apiVersion, kind: raw.kind, metadata };
  // With a spread, V8 would give each copy hidden classes of its own, which costs memory.
  Object.assign(object, body);
  return digest === undefined ? object : Object.assign(object, { [DIGEST]: digest });
}

/** The last-applied configuration can hold a Secret's data, so it is never kept. */
export function annotationsOf({ metadata: { annotations } }: KubeObject): StringMap | undefined {
  const isApplied = annotations?.[LAST_APPLIED_ANNOTATION] !== undefined;
  const kept = isApplied ? withKey(annotations, LAST_APPLIED_ANNOTATION, undefined) : annotations;
  return isEmpty(kept) ? undefined : kept;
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
  if (a.deletionTimestamp !== b.deletionTimestamp) return false;
  if (bulkOf(before) ?? bulkOf(after)) return bulkOf(before)?.placeholder === bulkOf(after)?.placeholder;
  return (
    sameJson(a.labels, b.labels) &&
    sameJson(a.annotations, b.annotations) &&
    sameJson(a.ownerReferences, b.ownerReferences) &&
    Object.keys({ ...before, ...after }).every(
      (field) => field === 'metadata' || sameJson(before[field], after[field]),
    ) &&
    sameJson(before[DIGEST], after[DIGEST])
  );
}
