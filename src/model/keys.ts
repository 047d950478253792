import type { ObjectRef } from '../engine/contract/view.js';
import { kindOf } from './kinds.js';
import type { KubeObject } from './objects.js';

/** `Kind/name`, or `Kind/namespace/name`. No part can hold a slash. */
export type ObjectKey = string;

export function keyOf({ kind, namespace, name }: ObjectRef): ObjectKey {
  // Joined, not concatenated: V8 would keep a tree of parts for each of the many keys that stay in memory.
  return (namespace === undefined ? [kind, name] : [kind, namespace, name]).join('/');
}

export function refOf(object: KubeObject): ObjectRef {
  return { kind: kindOf(object), namespace: object.metadata.namespace, name: object.metadata.name ?? '' };
}

export function parseKey(key: ObjectKey): ObjectRef {
  const [kind = '', first = '', second] = key.split('/');
  return second === undefined ? { kind, name: first } : { kind, namespace: first, name: second };
}
