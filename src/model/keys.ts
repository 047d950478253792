import { compareText } from './json.js';
import { kindOf, type KindId } from './kinds.js';
import type { KubeObject, OwnerReference } from './objects.js';

/** `Kind/name`, or `Kind/namespace/name`. No part can hold a slash. */
export type ObjectKey = string;

export function keyOf({ kind, namespace, name }: ObjectRef): ObjectKey {
  // V8 stores a concatenated string as a tree of its parts. `join` gives a flat one, which takes less memory.
  return (namespace === undefined ? [kind, name] : [kind, namespace, name]).join('/');
}

export function refOf(object: KubeObject): ObjectRef {
  return { kind: kindOf(object), namespace: object.metadata.namespace, name: object.metadata.name ?? '' };
}

export function keyOfObject(object: KubeObject): ObjectKey {
  return keyOf(refOf(object));
}

export function parseKey(key: ObjectKey): ObjectRef {
  const [kind = '', first = '', second] = key.split('/');
  return second === undefined ? { kind, name: first } : { kind, namespace: first, name: second };
}

/** The namespace is ignored for a cluster-scoped kind. */
export interface ObjectRef {
  readonly kind: KindId;
  readonly namespace?: string | undefined;
  readonly name: string;
}

/** `Kind/name`, as messages and `chaperone.dev/owner` spell an object. */
export function nameOf(object: KubeObject | OwnerReference): string {
  const name = 'metadata' in object ? (object.metadata.name ?? object.metadata.generateName) : object.name;
  return `${kindOf(object)}/${name ?? ''}`;
}

/**
 * The namespace that selectors and exclusions see. For a Namespace, that is its own name, as in a namespaceSelector.
 */
export function namespaceOf(object: KubeObject): string | undefined {
  return kindOf(object) === 'Namespace' ? object.metadata.name : object.metadata.namespace;
}

export function byName(a: KubeObject, b: KubeObject): number {
  return compareText(nameOf(a), nameOf(b));
}
