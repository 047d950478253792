/** Patches from an object to its planned form. The two share every unchanged part, so comparing them is cheap. */
import fastJsonPatch, { type Operation } from 'fast-json-patch';
import { isMap, own, sameJson, valueAt, withValueAt, type JsonMap } from '../../model/json.js';
import { ANNOTATIONS } from '../ledger/map-slots.js';

export function jsonPatch(before: JsonMap, after: JsonMap): Operation[] {
  return fastJsonPatch.compare(before, after);
}

/** RFC 7386. Unlike a JSONPatch, it is safe to make from a cached object that lacks some of its keys. */
export function mergePatch(before: JsonMap, after: JsonMap): JsonMap {
  // A null for the whole map would also delete the annotations that the cache has dropped, so each gets its own null.
  const emptied = isMap(valueAt(before, ANNOTATIONS)) && valueAt(after, ANNOTATIONS) === undefined;
  return difference(before, emptied ? withValueAt(after, ANNOTATIONS, {}) : after);
}

function difference(before: JsonMap, after: JsonMap): JsonMap {
  const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])];
  return Object.fromEntries(
    keys.flatMap((key) => {
      const [from, to] = [own(before, key), own(after, key)];
      if (sameJson(from, to)) return [];
      return [[key, isMap(from) && isMap(to) ? difference(from, to) : (to ?? null)]];
    }),
  );
}
