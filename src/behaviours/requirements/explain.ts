import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Section } from '../../engine/contract/declarations.js';
import { describeSlot } from '../../engine/ledger/slot.js';
import { exemptionOf } from '../../engine/planning/subject.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { verdictsOn, type Verdict } from './verdicts.js';
import { describeExemption } from './wording.js';

/**
 * `requirements` in `explain`: each rule that the object is judged by. Its skips say how to put a failing one right.
 */
export function requirementsSection(object: KubeObject, view: ClusterView): Section {
  const isLeftAlone = exemptionOf(object, kindOf(object), view.settings) !== undefined;
  const verdicts = isLeftAlone ? [] : verdictsOn(object, view);
  const data = verdicts.map(({ policy, rule, slot, on, state, entry, exemption }) => ({
    by: policy.id,
    rule,
    ...slot,
    on,
    state,
    immutable: entry.immutable,
    exemption: state === 'exempt' ? exemption : undefined,
  }));
  return { field: 'requirements', title: 'Requirements', data, lines: verdicts.map(describe) };
}

function describe({ policy, rule, slot, on, state, entry, exemption }: Verdict): string {
  const traits = [entry.optional ? 'optional' : rule, ...(entry.immutable ? ['immutable'] : [])].join(' and ');
  const outcome = state === 'exempt' && exemption ? describeExemption(exemption) : state;
  return `${policy.id}: ${describeSlot(slot)}, ${traits}${on === 'itself' ? '' : ` on its ${on}`}: ${outcome}`;
}
