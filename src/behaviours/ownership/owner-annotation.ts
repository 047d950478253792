import type { ClusterView } from '../../engine/contract/behaviour.js';
import { isCopied } from '../../engine/contract/copies.js';
import { own } from '../../model/json.js';
import type { ObjectRef } from '../../model/keys.js';
import { kindFault, kindOf, parseKind } from '../../model/kinds.js';
import { OWNER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { objectNameFault, quote } from '../../model/syntax.js';

export interface NamedOwner {
  readonly owner?: ObjectRef;
  /** What is wrong with the annotation. */
  readonly fault?: string;
  /** Why it cannot be told yet whether the annotation is the object's own. */
  readonly whyUnknown?: string;
}

/** The owner that the object names with `chaperone.dev/owner`, or what is wrong with it. */
export function namedOwnerOf(object: KubeObject, view: ClusterView): NamedOwner | undefined {
  const { annotations, namespace, name: ownName } = object.metadata;
  const text = own(annotations, OWNER_ANNOTATION);
  if (text === undefined) return undefined;
  const ownKind = kindOf(object);
  const copied = isCopied(object, OWNER_ANNOTATION, view);
  if (copied !== false) return copied === true ? undefined : { whyUnknown: copied.why };

  const [kindText = '', name, ...rest] = text.split('/');
  if (name === undefined || rest.length > 0)
    return { fault: `${quote(text)} is not of the form Kind/name or Kind.group/name` };
  const fault = kindFault(kindText) ?? objectNameFault(name);
  if (fault !== undefined) return { fault };

  const kind = parseKind(kindText);
  if (ownKind === 'Node' || ownKind === 'Namespace') return { fault: `a ${ownKind} may not be given an owner` };
  if (kind === ownKind && name === ownName) return { fault: 'an object cannot own itself' };
  if (namespace === undefined && view.kind(kind)?.namespaced) {
    return { fault: `${kind} is namespaced, so it cannot own a cluster-scoped object` };
  }
  return { owner: { kind, namespace, name } };
}
