/** Which manifests belong to one overlay, where several describe the same object. */
import { sameJson } from '../../model/json.js';
import { keyOfObject, type ObjectKey } from '../../model/keys.js';
import { addTo } from '../../model/multimap.js';
import type { Input } from '../simulate/world.js';

/** The manifests of one object, which are not all alike. */
export interface Versions {
  readonly all: readonly Input[];
  readonly byOrigin: ReadonlyMap<Input['origin'], readonly Input[]>;
}

export interface Overlay {
  /** The manifests at one position in one `-f` or `-k`: the first of each object, or the second, and so on. */
  readonly members: readonly { readonly input: Input; readonly versions: Versions }[];
  /** For each object, the manifest that most likely belongs to this overlay. */
  readonly chosen: readonly Input[];
}

export function versionsAmong(manifests: readonly Input[]): Versions[] {
  const byKey = new Map<ObjectKey, Input[]>();
  for (const input of manifests) addTo(byKey, keyOfObject(input.created), input);
  return [...byKey.values()]
    .filter((all) => all.some(({ object }) => !sameJson(object, all[0]?.object)))
    .map((all) => {
      const byOrigin = new Map<Input['origin'], Input[]>();
      for (const input of all) addTo(byOrigin, input.origin, input);
      return { all, byOrigin };
    });
}

export function* overlaysOf(objects: readonly Versions[]): Generator<Overlay> {
  for (const origin of new Set(objects.flatMap(({ byOrigin }) => [...byOrigin.keys()]))) {
    for (let position = 0; ; position++) {
      const members = objects.flatMap((versions) => {
        const input = versions.byOrigin.get(origin)?.[position];
        return input ? [{ input, versions }] : [];
      });
      if (members.length === 0) break;
      // With a shell glob, each file is its own origin. An object that this origin lacks is then paired by position:
      // the second of three Deployments goes with the second of three Namespaces.
      const indexByCount = new Map(members.map(({ input, versions: { all } }) => [all.length, all.indexOf(input)]));
      const chosen = objects.flatMap(({ all, byOrigin }) => {
        const own = byOrigin.get(origin);
        return (own ? (own[position] ?? own.at(-1)) : all.at(indexByCount.get(all.length) ?? -1)) ?? [];
      });
      yield { members, chosen };
    }
  }
}

/**
 * The manifests of `other` that could each be the one that goes with `input`. There are none if the pairing is clear.
 */
export function rivalsFor({ origin }: Input, versions: Versions, other: Versions): readonly Input[] {
  const beside = other.byOrigin.get(origin);
  if (beside === undefined) {
    const isApart = [...other.byOrigin.keys()].every((each) => !versions.byOrigin.has(each));
    return isApart && other.all.length === versions.all.length ? [] : other.all;
  }
  // The pairing is clear if the origin has only one manifest of either object, or equally many of both.
  const count = versions.byOrigin.get(origin)?.length;
  return count === 1 || beside.length === 1 || beside.length === count ? [] : beside;
}
