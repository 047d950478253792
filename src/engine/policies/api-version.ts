/** A policy whose apiVersion is misspelt would pass for an ordinary object, and silently do nothing. */
import { kindDefinedBy } from '../../model/custom-kinds.js';
import type { Fault } from '../../model/faults.js';
import { kindId, kindOf } from '../../model/kinds.js';
import { API_VERSION } from '../../model/names.js';
import { groupOf, type KubeObject } from '../../model/objects.js';
import type { Behaviour } from '../contract/behaviour.js';
import { isPolicy } from '../contract/policy.js';
import { policyKindNamed } from './registry.js';

const LETTER_PAIRS = ['ch', 'ha', 'ap', 'pe', 'er', 'ro', 'on', 'ne'];
/** One slip in "chaperone", even two swapped letters, spoils at most three of its pairs. */
const MIN_PAIRS = LETTER_PAIRS.length - 3;

/** Every custom group has a dot, so one with none is a mistake whatever it says. */
function resemblesOurs(group: string): boolean {
  return !group.includes('.') || LETTER_PAIRS.filter((pair) => group.includes(pair)).length >= MIN_PAIRS;
}

/** The policies, and the objects of one of our kinds in a group like ours that no CRD among the manifests defines. */
export function policiesAmong<M extends { readonly object: KubeObject }>(
  manifests: readonly M[],
  behaviours: readonly Behaviour[],
): M[] {
  const defined = new Set(
    manifests
      .flatMap(({ object }) => (kindOf(object) === 'CustomResourceDefinition' ? (kindDefinedBy(object) ?? []) : []))
      .map(({ group, kind }) => kindId(group, kind)),
  );
  const isNearMiss = (object: KubeObject): boolean =>
    policyKindNamed(behaviours, object.kind) !== undefined &&
    resemblesOurs(groupOf(object.apiVersion)) &&
    !defined.has(kindOf(object));
  return manifests.filter(({ object }) => isPolicy(object) || isNearMiss(object));
}

export function apiVersionFaults({ apiVersion }: KubeObject): Fault[] {
  return apiVersion === API_VERSION ? [] : [{ path: ['apiVersion'], message: `must be ${API_VERSION}` }];
}
