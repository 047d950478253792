/** `adoptExisting`: making a value ours that another tool has written. */
import { valueAt } from '../../model/json.js';
import { readSelector, selectsOn } from '../../model/selector.js';
import type { ClusterView } from '../contract/behaviour.js';
import type { Want } from '../contract/findings.js';
import { byPrecedence, type Policy } from '../contract/policy.js';
import type { Subject } from '../contract/subject.js';
import { appliedIn } from '../ledger/declared.js';
import type { Edit, Slot } from '../ledger/slot-kind.js';
import { readSlot } from '../ledger/slot.js';
import { firstAnswer } from '../policies/registry.js';

/** Records a value that is there already, with nothing to restore. Undefined unless it could also be taken back. */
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
  // Selectors do not see our edits, so adopting a label would hide it from every policy that selects on it.
  if (at === 'label' && view.policies.all.some((policy) => policy.valid && policySelectsOn(policy, key)))
    return undefined;
  const removal = { at, key, path, from: set, to: undefined, by, undoes: by };
  const veto =
    withhold?.(removal) ??
    firstAnswer(view.policies.behaviours, (behaviour) => behaviour.guard?.(removal, subject, object, view));
  return veto ? undefined : { at, key, path, set, by };
}

function policySelectsOn({ spec, reach }: Policy, key: string): boolean {
  const inMatch = [
    ['match', 'selector'],
    ['match', 'exclude', 'selector'],
  ].map((path) => readSelector(valueAt(spec, path)));
  return [reach.selector, ...inMatch].some((selector) => selector && selectsOn(selector, key));
}
