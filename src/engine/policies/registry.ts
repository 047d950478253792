/** What follows from the list of behaviours. Nothing else knows which behaviours exist. */
import { builtInResource, kindOf, type KindId, type KindInfo } from '../../model/kinds.js';
import { LEDGER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import type { Behaviour } from '../contract/behaviour.js';
import type { CompanionKind, Permission, Watch } from '../contract/declarations.js';
import { companionMarkOf } from '../ledger/companions.js';
import type { CompanionMark } from '../ledger/ledger.js';
import type { PolicyKind } from '../schema/policy-kind.js';

type Behaviours = readonly Behaviour[];

export function policyKindsOf(behaviours: Behaviours): PolicyKind[] {
  return behaviours.flatMap(({ policyKinds }) => policyKinds);
}

export function policyKindNamed(behaviours: Behaviours, name: string): PolicyKind | undefined {
  return policyKindsOf(behaviours).find(({ kind }) => kind === name);
}

export function behaviourOf(behaviours: Behaviours, policyKind: string): Behaviour | undefined {
  return behaviours.find(({ policyKinds }) => policyKinds.some(({ kind }) => kind === policyKind));
}

export function isKnownAnnotation(behaviours: Behaviours, key: string): boolean {
  return key === LEDGER_ANNOTATION || behaviours.some(({ annotations }) => annotations?.includes(key));
}

export function watchesOf(behaviours: Behaviours, kind: KindId): Watch[] {
  return behaviours.flatMap(({ watches = [] }) => watches.filter((watch) => watch.kind === kind));
}

/** Whether no plan reads beyond the metadata of this kind, so that the API server need send no more. */
export function needsOnlyMetadata(behaviours: Behaviours, kind: KindId): boolean {
  return builtInResource(kind) !== undefined && !watchesOf(behaviours, kind).some(({ fields }) => fields);
}

/** Whether Chaperone has the right to watch the kind. */
export function isWatched(behaviours: Behaviours, kind: KindId, { managed }: KindInfo): boolean {
  const allows = (permission: Permission): boolean => permission.kind === kind && permission.verbs.includes('watch');
  return managed || behaviours.some(({ permissions }) => permissions?.some(allows));
}

export function companionKindOf(behaviours: Behaviours, kind: KindId): CompanionKind | undefined {
  return firstAnswer(behaviours, ({ companions }) => companions?.find((each) => each.kind === kind));
}

/** The object's mark, if it is a companion of ours. A mark on any other kind is forged, and must not get it deleted. */
export function companionOf(behaviours: Behaviours, object: KubeObject): CompanionMark | undefined {
  const mark = companionMarkOf(object);
  return mark && companionKindOf(behaviours, kindOf(object)) && mark;
}

export function firstAnswer<T>(behaviours: Behaviours, ask: (behaviour: Behaviour) => T | undefined): T | undefined {
  for (const behaviour of behaviours) {
    const answer = ask(behaviour);
    if (answer !== undefined) return answer;
  }
  return undefined;
}
