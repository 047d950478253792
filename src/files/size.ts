/** Limits on one object of a file or of a program. They are checked first, since they bound the cost of all else. */
import { isPolicy } from '../engine/contract/policy.js';
import { limitFaults, MAX_POLICY_VALUES } from '../engine/policies/limits.js';
import type { Fault } from '../model/faults.js';
import { sizeOf, valueAt, type JsonMap } from '../model/json.js';
import { SAVED_CLUSTER_KIND } from '../model/names.js';
import type { KubeObject } from '../model/objects.js';
import { inMebibytes, MAX_OBJECT_TEXT, MAX_OBJECT_VALUES } from '../parsing/limits.js';

export function sizeFaults(object: JsonMap): Fault[] {
  // Each object in a saved cluster is measured when it is taken out.
  const measured = object.kind === SAVED_CLUSTER_KIND ? { ...object, objects: undefined } : object;
  const { values, characters } = sizeOf(measured, MAX_OBJECT_VALUES);
  if (values > MAX_OBJECT_VALUES) return tooLarge(measured, 'values', `${MAX_OBJECT_VALUES} values`);
  if (characters > MAX_OBJECT_TEXT) return tooLarge(measured, 'characters', `${inMebibytes(MAX_OBJECT_TEXT)} of text`);
  // A policy with a UID is a stored one, which keeps working. One that is only a little past its limits is refused
  // later, by the commands that know whether it is stored.
  const isFarPast = values > MAX_POLICY_VALUES && valueAt(object, ['metadata', 'uid']) === undefined;
  return isFarPast && typeof object.apiVersion === 'string' && isPolicy(object as KubeObject)
    ? limitFaults(object)
    : [];
}

/** Names the largest field at the top of the object. */
function tooLarge(object: JsonMap, measure: 'values' | 'characters', limit: string): Fault[] {
  let largest = { key: '', size: -1 };
  for (const key of Object.keys(object)) {
    const size = sizeOf(object[key], MAX_OBJECT_VALUES)[measure];
    if (size > largest.size) largest = { key, size };
  }
  return [{ path: [largest.key], message: `is too large; one object may have at most ${limit}` }];
}
