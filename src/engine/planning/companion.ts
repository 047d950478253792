/** A companion is made by the plan of the object that it accompanies, so its own plan never edits it. */
import { kindFault, kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { objectNameFault } from '../../model/syntax.js';
import type { ClusterView } from '../contract/behaviour.js';
import { conflict, holdWhileUnknown, skip, type Finding } from '../contract/findings.js';
import { getExpected } from '../contract/lookups.js';
import type { CompanionMark } from '../ledger/ledger.js';
import { describeSlot, readSlot } from '../ledger/slot.js';
import { namespaceLabelsOf } from '../policies/match.js';

export function planCompanion(companion: KubeObject, mark: CompanionMark, view: ClusterView): Finding[] {
  return [...planStray(companion, mark, view), ...unmetWants(companion, mark, view)];
}

/** If the object that it accompanies is gone, the companion must go too. */
function planStray(companion: KubeObject, { of, by }: CompanionMark, view: ClusterView): Finding[] {
  const [kind = '', name = ''] = of.split('/');
  if ((kindFault(kind) ?? objectNameFault(name)) !== undefined) return [];
  const lookup = getExpected(view, { kind, namespace: companion.metadata.namespace, name });
  if (lookup.state === 'unknown') return lookup.lasting ? [] : holdWhileUnknown(by, lookup.why);
  return lookup.state === 'absent' ? [{ type: 'companion', by, existing: companion, desired: undefined }] : [];
}

/** If another policy matches the companion, reports why the companion does not get that policy's edits. */
function unmetWants(object: KubeObject, mark: CompanionMark, view: ClusterView): Finding[] {
  const kind = kindOf(object);
  if (view.kind(kind)?.managed === false) return [];
  const subject = { kind, object, written: object, edits: [], isKept: () => false, creating: false };
  const reaching = view.policies.candidates(kind, object, () => namespaceLabelsOf(object, view));
  const findings = view.policies.behaviours.flatMap((behaviour) => {
    const policies = reaching.filter(
      ({ kind, spec }) => behaviour.policyKinds.includes(kind) && spec.mode === 'Enforce',
    );
    return policies.length === 0 ? [] : behaviour.plan(subject, policies, view);
  });
  return findings.flatMap((finding) => {
    if (finding.type === 'match') return [finding];
    if (finding.type !== 'want' || readSlot(object, finding.slot) === finding.value) return [];
    const message = `${describeSlot(finding.slot)} is left alone, because only ${mark.by} edits its companions; set it there`;
    return [skip(finding.source.id, conflict('CompanionObject', message))];
  });
}
