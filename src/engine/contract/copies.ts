/** Many controllers copy their object's annotations to its children. Such a copy is not the child's own. */
import { own } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { controllerOf, type KubeObject, type StringMap } from '../../model/objects.js';
import { hasCopiedAnnotations } from '../../model/workloads.js';
import { ledgerText, readLedger } from '../ledger/ledger.js';
import { controllerChain, getOwner } from './lookups.js';
import type { ClusterReader, Lookup, Unknown } from './view.js';

/** Whether the object has this annotation only because a controller copied it. */
export function isCopied(object: KubeObject, key: string, view: ClusterReader): boolean | Unknown {
  const value = own(object.metadata.annotations, key);
  if (value === undefined) return false;
  if (hasCopiedAnnotations(object, kindOf(object))) return true;
  if (controllerOf(object) === undefined) return false;
  // Most controllers never remove a copied annotation, so it can outlive the original. If a ledger that was copied from
  // the parent names the annotation, the annotation came from the parent too.
  if (readLedger(object).state === 'foreign' && ledgerText(object)?.includes(`"by":"${key}"`)) return true;
  const { ancestors, broken } = controllerChain(object, view);
  if (ancestors.some(({ metadata }) => own(metadata.annotations, key) === value)) return true;
  return broken?.lookup.state === 'unknown' && !broken.lookup.lasting ? broken.lookup : false;
}

/**
 * The `chaperone.dev/` annotations that are the object's own. One whose origin cannot be read yet counts as its own.
 */
export function ownAnnotations(object: KubeObject, keys: readonly string[], view: ClusterReader): StringMap {
  const entries = keys.flatMap((key) => {
    const value = own(object.metadata.annotations, key);
    return value === undefined || isCopied(object, key, view) === true ? [] : [[key, value] as const];
  });
  return Object.fromEntries(entries);
}

/**
 * Finds the controller that has copied its current ledger to this object. It would write its copy again whenever we
 * replaced it, so the object cannot have a ledger of its own.
 */
export function ledgerCopier(object: KubeObject, view: ClusterReader): Lookup | undefined {
  const controller = controllerOf(object);
  if (controller === undefined || readLedger(object).state !== 'foreign') return undefined;
  const lookup = getOwner(view, object, controller);
  if (lookup.state === 'unknown') return lookup.lasting ? undefined : lookup;
  return lookup.state === 'found' && ledgerText(lookup.object) === ledgerText(object) ? lookup : undefined;
}
