/** Labels on every node of a pool, and the rules for node labels that hold for every kind of policy. */
import type { Behaviour } from '../../engine/contract/behaviour.js';
import { conflict, note, want, type Finding } from '../../engine/contract/findings.js';
import { isKubelet } from '../../engine/contract/subject.js';
import { describeSlot, readSlot } from '../../engine/ledger/slot.js';
import { exclusionObstacles } from '../../engine/policies/kind-checks.js';
import { poolOf } from '../../model/pools.js';
import { labelValueFault, quote } from '../../model/syntax.js';
import { NODE_POOL_LABEL_SET, type NodePoolSpec } from './policy.js';
import { inReservedDomain, nodeLabelFault, reservedLabelFaults } from './reserved-labels.js';

export const nodePools: Behaviour<NodePoolSpec> = {
  policyKinds: [NODE_POOL_LABEL_SET],
  reach: () => ({ kinds: ['Node'] }),
  explain: { namedKinds: () => ['Node'] },
  obstacles: (_set, view) => exclusionObstacles('Node', ['spec'], view),

  checkPolicy(spec, { name, settings }) {
    const faults = reservedLabelFaults(spec.labels, settings);
    if (spec.pool === undefined && labelValueFault(name) !== undefined) {
      faults.push({ path: ['metadata', 'name'], message: 'is too long to be the name of a pool; set spec.pool' });
    }
    return { faults, warnings: [] };
  },

  plan({ written }, sets, { settings }) {
    if (sets.length === 0) return [];
    const pool = poolOf(written, settings);
    const why = pool === undefined ? 'the node is in no pool' : `the node is in pool ${quote(pool)}`;
    return sets.flatMap((set): Finding[] => {
      const { labels, onConflict, adoptExisting } = set.spec;
      if ((set.spec.pool ?? set.name) !== pool) return [{ type: 'mismatch', by: set.id, why }];
      return [
        { type: 'match', by: set.id },
        ...Object.entries(labels).map(([key, value]) => ({
          ...want(set, { at: 'label', key }, value, onConflict === 'Overwrite'),
          adopt: adoptExisting,
        })),
      ];
    });
  },

  guard(change, { kind, written, request }, _draft, { settings }) {
    if (kind !== 'Node' || change.at !== 'label') return undefined;
    const fault = nodeLabelFault(change.key, settings);
    if (fault !== undefined) return conflict('ReservedLabel', `${describeSlot(change)} ${fault}`);
    if (!inReservedDomain(change.key)) return undefined;
    if (readSlot(written, change) !== undefined) {
      return conflict('ReservedLabel', `${describeSlot(change)} is reserved on nodes, so it is never overwritten`);
    }
    // NodeRestriction runs after our webhook and treats our patch as the kubelet's. It would refuse a reserved label,
    // and the node would fail to join.
    return isKubelet(request) ? note('LeftToReconciler', `a kubelet may not write ${describeSlot(change)}`) : undefined;
  },

  // A kubelet may not set reserved labels, but it can forge a ledger entry whose undoing would set one for it.
  distrusts({ at, key, was }, kind, settings) {
    if (kind !== 'Node' || at !== 'label') return undefined;
    const isReserved = nodeLabelFault(key, settings) !== undefined || (inReservedDomain(key) && was !== undefined);
    return isReserved ? 'it is reserved; pass the --allow-node-label that the server had' : undefined;
  },
};
