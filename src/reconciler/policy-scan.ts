/** Finds the cached objects that changed policies may concern. One pass over a kind serves all of them. */
import type { ClusterView } from '../engine/contract/behaviour.js';
import type { Policy, PolicyId, Reach } from '../engine/contract/policy.js';
import { declaredIn } from '../engine/ledger/declared.js';
import { readLedger, undoEdits } from '../engine/ledger/ledger.js';
import { standingEdits } from '../engine/planning/subject.js';
import { mismatchOf } from '../engine/policies/match.js';
import { PolicyIndex } from '../engine/policies/policy-index.js';
import { forEachInSlices } from '../event-loop/turns.js';
import type { ObjectCache } from '../kube/cache.js';
import { parseKey, type ObjectKey } from '../model/keys.js';
import type { KubeObject } from '../model/objects.js';
import { unlessOmitted } from '../model/omitted.js';
import { TEMPLATED_KINDS } from '../model/workloads.js';
import { CachedView } from '../views/cached-view.js';
import { isLoading } from '../views/state.js';
import type { LeaderContext } from './leader-context.js';
import type { Outcome } from './outcome.js';

/** `changed` has the valid versions that each policy has had since its last scan, besides the present one. */
export async function reachedBy(
  context: LeaderContext,
  changed: ReadonlyMap<PolicyId, readonly Policy[]>,
): Promise<Map<PolicyId, KubeObject[]>> {
  const { state, live } = context;
  const view = new CachedView(state, live);
  const current = [...changed.keys()].map((id) => state.policies.get(id)).filter((policy) => policy?.valid === true);
  const searches = [
    ...current.map(ignoringNamespaceLabels),
    ...judgingWorkloads(view, [...current, ...[...changed.values()].flat()]),
  ];
  const reached = new Map([...changed.keys()].map((id): [PolicyId, KubeObject[]] => [id, []]));

  for (const [kind, cache] of state.caches()) {
    const policies = searches.filter(({ reach }) => reach.kinds.includes(kind));
    // Every object of a kind is swept when its first list ends.
    if (policies.length === 0 || isLoading(cache)) continue;
    const index = new PolicyIndex(policies);
    // Our edits change no name, so only a selector needs the object as its users wrote it.
    const readsLabels = policies.some(({ reach }) => reach.selector ?? reach.exclude?.selector);
    const reaching = (object: KubeObject): Policy[] => {
      // `asWritten` does the same but caches its result, which here would keep a copy of every pod.
      const written = readsLabels
        ? undoEdits(object, standingEdits(object, readLedger(object), declaredIn(object), view))
        : object;
      const candidates = index.candidates(written, () => undefined);
      return candidates.filter(({ reach }) => mismatchOf(reach, written, view) === undefined);
    };
    await forEachInSlices(objectsFor(policies, state.kind(kind)?.namespaced === true, cache), (object) => {
      const found =
        unlessOmitted(() => reaching(object)) ?? policies.filter((each) => reachesByName(each, object, view));
      for (const { id } of found) reached.get(id)?.push(object);
    });
  }
  return reached;
}

/** If the cache has left out an object's labels or ledger, only its plan can tell whether a selector matches it. */
function reachesByName(
  { reach: { kinds, namespaces, names } }: Policy,
  object: KubeObject,
  view: ClusterView,
): boolean {
  return mismatchOf({ kinds, namespaces, names }, object, view) === undefined;
}

/** The policies that must not look rolled out while the object cannot be planned. */
export function mayReach(
  { state, live, sweeps }: LeaderContext,
  key: ObjectKey,
  object?: KubeObject,
  last?: Outcome,
): PolicyId[] {
  const { current } = state.policies;
  const kind = parseKey(key).kind;
  const indexed = object ? unlessOmitted(() => current.candidates(kind, object, () => undefined)) : [];
  const candidates =
    indexed ??
    current.all.filter(
      (policy) => policy.valid && object && reachesByName(policy, object, new CachedView(state, live)),
    );
  const failed = (last?.failures ?? []).map(({ by }) => by);
  return [...new Set([...sweeps.holding(key), ...failed, ...candidates.map(({ id }) => id)])];
}

/** Policies that all name their namespaces need not look at any other. */
function* objectsFor(policies: readonly Policy[], namespaced: boolean, cache: ObjectCache): Generator<KubeObject> {
  const namespaces = new Set(policies.flatMap(({ reach }) => reach.namespaces ?? '*'));
  if (!namespaced || [...namespaces].some((name) => name.includes('*'))) yield* cache.list();
  else for (const namespace of namespaces) yield* cache.list(namespace);
}

/**
 * A namespace's labels can change later, and that requeues only the objects whose plans have read it. So objects in
 * namespaces that do not match yet are planned too.
 */
function ignoringNamespaceLabels(policy: Policy): Policy {
  const { reach } = policy;
  const exclude = reach.exclude && { ...reach.exclude, namespaceSelector: undefined };
  return { ...policy, reach: { ...reach, namespaceSelector: undefined, exclude } };
}

/**
 * A requirement on pods or claims is judged on their workload, by those that it would get. While there is one, any
 * policy that edits them, or did so, can change that verdict. Returns those policies, reaching for workloads.
 */
function judgingWorkloads(view: ClusterView, policies: readonly Policy[]): Policy[] {
  const judged = view.policies.all
    .flatMap((policy) => (policy.valid && policy.reach.reportsOn?.length ? policy.reach.kinds : []))
    .filter((kind) => kind === 'Pod' || kind === 'PersistentVolumeClaim');
  const kinds = [...TEMPLATED_KINDS, ...view.customKinds()];
  const forWorkloads = ({ namespaces }: Reach): Reach => ({ kinds, namespaces });
  return policies
    .filter(({ reach }) => judged.some((kind) => reach.kinds.includes(kind)))
    .map((policy) => ({ ...policy, reach: forWorkloads(policy.reach) }));
}
