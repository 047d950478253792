/** Chaperone takes back only its own edits, so a label can leave a pool's set and stay on the nodes. */
import { policyIdOf } from '../../engine/contract/policy.js';
import { declaredIn } from '../../engine/ledger/declared.js';
import { isIntact, readLedger } from '../../engine/ledger/ledger.js';
import { readSlot, sameSlot } from '../../engine/ledger/slot.js';
import type { KubeObject } from '../../model/objects.js';
import { labelsOf, setsOf, type Inventory } from './inventory.js';
import type { PoolRequest } from './requests.js';

/**
 * `NotOurs`: someone else set it. `Restored`: the value that we overwrote returns. `OtherPolicy`: that policy sets it.
 */
const REASONS = ['NotOurs', 'Restored', 'OtherPolicy'] as const;

export interface KeptLabel {
  readonly key: string;
  readonly reason: (typeof REASONS)[number];
  readonly nodeNames: readonly string[];
}

/** The labels that the request removes, and that some of the pool's nodes will still have. */
export function keptLabels(request: PoolRequest, inventory: Inventory): KeptLabel[] {
  const sets = setsOf(request.pool, inventory);
  const ids = sets.map(policyIdOf);
  const remaining = request.labels(labelsOf(sets[0]));
  const keys = new Set([...sets.flatMap((set) => Object.keys(labelsOf(set))), ...(request.removes ?? [])]);
  const nodes = inventory.nodes?.get(request.pool) ?? [];
  return [...keys]
    .filter((key) => !Object.hasOwn(remaining, key))
    .flatMap((key) => {
      const reasons = nodes.map((node) => whyKept(node, key, ids));
      return REASONS.map((reason) => {
        const nodeNames = nodes.filter((_, at) => reasons[at] === reason).map(({ metadata }) => metadata.name ?? '');
        return { key, reason, nodeNames };
      });
    })
    .filter(({ nodeNames }) => nodeNames.length > 0);
}

function whyKept(node: KubeObject, key: string, sets: readonly string[]): KeptLabel['reason'] | undefined {
  const slot = { at: 'label', key } as const;
  if (readSlot(node, slot) === undefined) return undefined;
  const edit = readLedger(node).edits.find((each) => sameSlot(each, slot));
  if (edit === undefined || !isIntact(node, edit) || declaredIn(node)(edit, edit.set)) return 'NotOurs';
  if (!sets.includes(edit.by)) return 'OtherPolicy';
  return edit.was === undefined ? undefined : 'Restored';
}
