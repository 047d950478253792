/**
 * Policies copy a Namespace's labels to its objects, so a change to those can take a required key from running pods.
 */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { describeSlot } from '../../engine/ledger/slot.js';
import { mismatchOf } from '../../engine/policies/match.js';
import { isMadeByWorkload } from '../../model/children.js';
import { sameJson } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import type { KindId } from '../../model/kinds.js';
import { apiVersionOf, type KubeObject } from '../../model/objects.js';
import { TEMPLATED_KINDS } from '../../model/workloads.js';
import { overlay } from './projection.js';
import type { RequiringPolicy } from './rules.js';
import { idOf, kindsWithRequirements, verdictsOn } from './verdicts.js';
import { withAuthorsMessage } from './wording.js';

/** Each workload is planned several times within one review, so a large namespace is judged by a sample. */
const MAX_WORKLOADS_OF_A_KIND = 25;

/** One warning for each required key that objects in the namespace have now, and would then lack. */
export function namespaceWarnings(namespace: KubeObject, oldNamespace: KubeObject, view: ClusterView): string[] {
  const kinds = [...kindsWithRequirements(view.policies)];
  if (kinds.length === 0 || sameJson(namespace.metadata.labels, oldNamespace.metadata.labels)) return [];
  const { name = '' } = namespace.metadata;
  const [before, after] = [overlay(view, [oldNamespace]), overlay(view, [namespace])];
  const warnings = new Map<string, string>();

  const judge = (object: KubeObject, isStored: boolean): void => {
    const unmet = verdictsOn(object, after, { creating: !isStored }).filter(
      ({ policy, rule, state }) =>
        policy.spec.mode === 'Enforce' &&
        rule === 'required' &&
        state === 'failing' &&
        reaches(policy, oldNamespace, before),
    );
    const earlier = unmet.length > 0 ? verdictsOn(object, before, { creating: !isStored }) : [];
    const unmetBefore = new Set(earlier.filter(({ isMet }) => !isMet).map(idOf));
    for (const { policy, slot, on } of unmet.filter((each) => !unmetBefore.has(idOf(each)))) {
      const loss = `${policy.id}: this change takes the required ${describeSlot(slot)} from`;
      const kind = { itself: object.kind, pods: 'Pod', claims: 'PersistentVolumeClaim' }[on];
      const example = isStored ? `, as with ${nameOf(object)}` : '';
      if (!warnings.has(loss))
        warnings.set(
          loss,
          withAuthorsMessage(`${loss} each existing ${kind} that gets it from this namespace${example}`, policy),
        );
    }
  };
  for (const workload of workloadsIn(name, view)) judge(workload, true);
  // Not every replica caches pods and the other kinds, so a made-up object with no keys is judged in their place.
  for (const kind of kinds) for (const object of blankObject(kind, name, view)) judge(object, false);
  return [...warnings.values()];
}

/**
 * Whether the policy selects the namespace. If it did not before the change, its objects lose nothing that it required.
 */
function reaches({ reach }: RequiringPolicy, namespace: KubeObject, view: ClusterView): boolean {
  const exclude = { namespaceSelector: reach.exclude?.namespaceSelector };
  const byLabels = { kinds: ['Namespace'], namespaceSelector: reach.namespaceSelector, exclude };
  return mismatchOf(byLabels, namespace, view) === undefined;
}

function workloadsIn(namespace: string, view: ClusterView): KubeObject[] {
  return TEMPLATED_KINDS.flatMap((kind) => {
    const where = (object: KubeObject): boolean => !isMadeByWorkload(object);
    const listing = view.find({ kind, namespace, where, limit: MAX_WORKLOADS_OF_A_KIND });
    return listing.state === 'found' ? listing.objects : [];
  });
}

function blankObject(kind: KindId, namespace: string, view: ClusterView): KubeObject[] {
  const info = view.kind(kind);
  if (!info?.namespaced || !info.managed) return [];
  return [{ apiVersion: apiVersionOf(info), kind: info.kind, metadata: { namespace, name: 'any' } }];
}
