/** Which value a pod or claim inherits for one key, and whether it overwrites the pod's or claim's own. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { conflict, note, skip, want, type Finding } from '../../engine/contract/findings.js';
import { byPrecedence, type Policy } from '../../engine/contract/policy.js';
import { readLedger } from '../../engine/ledger/ledger.js';
import type { Edit, Slot } from '../../engine/ledger/slot-kind.js';
import { describeSlot, readSlot, sameSlot } from '../../engine/ledger/slot.js';
import { asWritten } from '../../engine/planning/subject.js';
import { valueAt } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import type { Parents } from './parents.js';
import { choices, isAllowed, type InheritanceSpec, type InheritedKey } from './policy.js';

/** `heir` is the pod or claim as its users wrote it. */
export function inherit(
  inherited: InheritedKey,
  heir: KubeObject,
  { parents, lost }: Parents,
  policy: Policy<InheritanceSpec>,
  view: ClusterView,
): Finding[] {
  const { at, key } = inherited;
  const findings: Finding[] = [];
  const wanted = (value: string): Finding => want(policy, { at, key }, value, policy.spec.onConflict === 'Overwrite');
  let nearestDefault: Edit | undefined;
  for (const parent of parents) {
    const value = readSlot(parent, inherited);
    if (value === undefined) continue;
    if (!isAllowed(inherited, value)) {
      const message = `${quote(key)} is ${quote(value)} on ${nameOf(parent)}, which is ignored; use one of ${choices(inherited)}`;
      findings.push(skip(policy.id, conflict('NotAllowed', message)));
      continue;
    }
    const added = addedByPolicy(parent, inherited, view);
    if (added === undefined) return [...findings, wanted(value)];
    findings.push({ type: 'consult', policy: added.by });
    const setter = view.policies.get(added.by);
    if (setter?.valid && valueAt(setter.spec, ['onConflict']) === 'Overwrite') return [...findings, wanted(value)];
    // A policy that cannot be read may be one that overwrites, so the heir keeps what it has.
    if (!setter?.valid) findings.push({ type: 'hold', by: policy.id, slot: { at, key } });
    nearestDefault ??= added;
  }
  if (lost) findings.push({ type: 'hold', by: policy.id, slot: { at, key } });
  if (nearestDefault !== undefined) return [...findings, inheritDefault(nearestDefault, heir, policy, view)];
  if (inherited.default !== undefined) return [...findings, wanted(inherited.default)];
  return [...findings, skip(policy.id, note('NotSet', `no parent sets ${quote(key)}, and it has no default`))];
}

/** The edit that gave the parent a key which its users had not written. */
function addedByPolicy(parent: KubeObject, slot: Slot, view: ClusterView): Edit | undefined {
  if (readSlot(asWritten(parent, view), slot) !== undefined) return undefined;
  return readLedger(parent).edits.find((edit) => sameSlot(edit, slot));
}

/**
 * A policy with `KeepExisting` only sets a default on the parent, and inheriting that value must not make it stronger.
 * So it loses to the heir's own value, and to every policy that outranks the one that set it.
 */
function inheritDefault({ at, key, set, by }: Edit, heir: KubeObject, policy: Policy, view: ClusterView): Finding {
  const slot = { at, key };
  const own = readSlot(heir, slot);
  if (own !== undefined && own !== set) {
    const message = `${describeSlot(slot)} keeps its own value ${quote(own)}, since ${quote(set)} is only a default of ${by}`;
    return skip(policy.id, { ...note('OnlyADefault', message), slot });
  }
  const setter = view.policies.get(by);
  const { tier, priority, name } = setter?.valid && byPrecedence(setter, policy) > 0 ? setter : policy;
  return want({ id: policy.id, tier, priority, name }, slot, set, false);
}
