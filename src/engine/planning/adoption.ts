/** `adoptExisting` takes over a key that another tool has already set to the policy's value. */
import { valueAt } from '../../model/json.js';
import type { KindId } from '../../model/kinds.js';
import { readSelector, selectsOn } from '../../model/selector.js';
import type { ClusterView } from '../contract/behaviour.js';
import type { Want } from '../contract/findings.js';
import { byPrecedence, type Policy } from '../contract/policy.js';
import type { Subject } from '../contract/subject.js';
import { appliedIn } from '../ledger/declared.js';
import type { Edit, Slot } from '../ledger/slot-kind.js';
import { Draft, readSlot } from '../ledger/slot.js';
import { firstAnswer } from '../policies/registry.js';

/**
 * The ledger entry that adopts the slot's current value. It has no `was`, so taking it back removes the key. Undefined
 * if no policy adopts the key, or if that removal would not be allowed.
 */
export function adoptedEntry(
  slot: Slot,
  wants: readonly Want[],
  subject: Subject,
  view: ClusterView,
): Edit | undefined {
  if (!wants.some(({ adopt }) => adopt)) return undefined;
  const { object, withhold } = subject;
  const [first] = wants.toSorted((a, b) => byPrecedence(a.source, b.source));
  const set = readSlot(object, slot);
  if (!first?.adopt || set === undefined || set !== first.value || appliedIn(object)(slot)) return undefined;
  const { at, key, path } = slot;
  const by = first.source.id;
  // Policies select on an object with our edits undone, so an adopted label would be hidden from their selectors.
  if (at === 'label' && view.policies.all.some((policy) => policy.valid && policyReads(policy, key, subject.kind)))
    return undefined;
  const removal = { at, key, path, from: set, to: undefined, by, undoes: by };
  const veto =
    withhold?.(removal) ??
    firstAnswer(view.policies.behaviours, (behaviour) => behaviour.guard?.(removal, subject, new Draft(object), view));
  return veto ? undefined : { at, key, path, set, by };
}

/** Whether the policy selects on or copies this label on objects of this kind. It would not see an adopted one. */
function policyReads({ spec, reach }: Policy, key: string, kind: KindId): boolean {
  // For a Namespace, a namespaceSelector is tested on the object itself, and so also sees it without our edits.
  const fields = kind === 'Namespace' ? ['selector', 'namespaceSelector'] : ['selector'];
  const inMatch = fields.flatMap((field) => [
    valueAt(spec, ['match', field]),
    valueAt(spec, ['match', 'exclude', field]),
  ]);
  return (
    (kind === 'Pod' && valueAt(spec, ['parentLabel']) === key) ||
    (kind === 'Namespace' && reach.kinds.includes(kind) && copiesFromNamespace(spec, key)) ||
    [reach.selector, ...inMatch.map(readSelector)].some((selector) => selector && selectsOn(selector, key))
  );
}

function copiesFromNamespace(spec: unknown, key: string): boolean {
  const copies = [valueAt(spec, ['labelsFromNamespace']), valueAt(spec, ['labelsFrom'])].flat();
  return copies.some((copy) => copy === key || valueAt(copy, ['namespaceLabel']) === key);
}
