/** Checks on the kinds that a policy names. */
import type { Fault, FieldPath } from '../../model/faults.js';
import {
  builtInResource,
  EXCLUDABLE_KINDS,
  kindFault,
  parseKind,
  pluralOf,
  resourceName,
  splitKind,
  type KindId,
  type KindInfo,
} from '../../model/kinds.js';
import type { ClusterView, Obstacle } from '../contract/behaviour.js';

/** One fault for each kind that `check` objects to. A malformed kind has its fault from the schema already. */
export function kindFaults(
  kinds: readonly string[],
  path: FieldPath,
  check: (kind: KindId) => string | undefined,
): Fault[] {
  return kinds.flatMap((text, index) => {
    const message = kindFault(text) === undefined ? check(parseKind(text)) : undefined;
    return message === undefined ? [] : [{ path: [...path, index], message }];
  });
}

export function isClusterScopedBuiltIn(kind: KindId): boolean {
  return builtInResource(kind)?.namespaced === false;
}

export function howToManage(kind: KindId, info: KindInfo | undefined): string {
  const split = splitKind(kind);
  const name = resourceName(info ?? { group: split.group, plural: pluralOf(split.kind) });
  if (EXCLUDABLE_KINDS.includes(kind))
    return `remove ${name} from the chart's excludedResources (--exclude-resource ${name})`;
  return `add ${name} to the chart's extraResources (--resource ${name})`;
}

export function notManagedMessage(kind: KindId, info: KindInfo | undefined): string {
  return `Chaperone was not given ${kind}; ${howToManage(kind, info)}`;
}

export function notInstalled(kind: KindId, path: FieldPath): Obstacle {
  const message = `${kind} is not installed; install its CRD and, if you have not yet, ${howToManage(kind, undefined)}`;
  return { path, reason: 'KindNotInstalled', message };
}

/** For a kind that a policy needs and does not list. There is one obstacle if the kind is excluded, and otherwise none. */
export function exclusionObstacles(kind: KindId, path: FieldPath, view: ClusterView): Obstacle[] {
  const info = view.kind(kind);
  const isExcluded = EXCLUDABLE_KINDS.includes(kind) && info?.managed === false;
  return isExcluded ? [{ path, reason: 'KindNotGiven', message: notManagedMessage(kind, info) }] : [];
}

/** Kinds that are not installed or not given, and those that `unfit` has a fatal objection to. */
export function kindObstacles(
  kinds: readonly string[],
  path: FieldPath,
  view: ClusterView,
  unfit?: (info: KindInfo, kind: KindId) => string | undefined,
): Obstacle[] {
  return kinds.flatMap((text, index): Obstacle[] => {
    const kind = parseKind(text);
    const info = view.kind(kind);
    const at = [...path, index];
    if (info === undefined) return [notInstalled(kind, at)];
    const objection = unfit?.(info, kind);
    if (objection !== undefined) return [{ path: at, reason: 'UnsuitableKind', message: objection, fatal: true }];
    if (info.managed) return [];
    return [{ path: at, reason: 'KindNotGiven', message: notManagedMessage(kind, info) }];
  });
}
