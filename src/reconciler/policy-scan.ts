/** Finds the cached objects that a changed policy may concern. */
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { PolicyId, Reach } from '../engine/contract/policy.js';
import { declaredIn } from '../engine/ledger/declared.js';
import { readLedger, undoEdits } from '../engine/ledger/ledger.js';
import { standingEdits } from '../engine/planning/subject.js';
import { mismatchOf } from '../engine/policies/match.js';
import { keyOfObject, type ObjectKey } from '../model/keys.js';
import { builtInResource } from '../model/kinds.js';
import { TEMPLATED_KINDS } from '../model/workloads.js';
import { CachedView } from '../views/cached-view.js';
import type { LeaderContext } from './leader-context.js';

/** Admission shares the event loop, so a scan yields after matching this many objects against a policy. */
const SCAN_BATCH = 1000;

/** `earlier` has the reach of each version of the policy since its last scan. */
export async function reachedBy(context: LeaderContext, id: PolicyId, earlier: readonly Reach[]): Promise<ObjectKey[]> {
  const { state, live } = context;
  const policy = state.policies.get(id);
  const current = policy?.valid ? [policy.reach] : [];
  const view = new CachedView(state, live);
  const keys = new Set<ObjectKey>();
  let scanned = 0;
  for (const reach of [
    ...current.map(ignoringNamespaceLabels),
    ...judgedWorkloads(context, [...current, ...earlier]),
  ]) {
    for (const kind of reach.kinds) {
      for (const object of state.cache(kind)?.list(policy?.object.metadata.namespace) ?? []) {
        // `asWritten` does the same but caches its result, which here would keep a copy of every pod.
        const written = undoEdits(object, standingEdits(object, readLedger(object), declaredIn(object), view));
        if (mismatchOf(reach, written, view) === undefined) keys.add(keyOfObject(object));
        if (++scanned % SCAN_BATCH === 0) await yieldToEventLoop();
      }
    }
  }
  return [...keys];
}

/**
 * A namespace's labels can change later, and that requeues only the objects whose plans have read it. So objects in
 * namespaces that do not match yet are planned too.
 */
function ignoringNamespaceLabels(reach: Reach): Reach {
  const exclude = reach.exclude && { ...reach.exclude, namespaceSelector: undefined };
  return { ...reach, namespaceSelector: undefined, exclude };
}

/**
 * A requirement on pods is judged on their workload, by the pods that it would get. While there is one, any policy
 * that edits pods, or did so, can change that verdict.
 */
function judgedWorkloads({ state }: LeaderContext, reaches: readonly Reach[]): Reach[] {
  if (!state.policies.current.all.some((policy) => policy.valid && policy.reach.judgesWorkloads)) return [];
  const kinds = state
    .caches()
    .map(([kind]) => kind)
    .filter((kind) => TEMPLATED_KINDS.includes(kind) || builtInResource(kind) === undefined);
  return reaches.filter((reach) => reach.kinds.includes('Pod')).map(({ namespaces }) => ({ kinds, namespaces }));
}
