/** A companion PodDisruptionBudget for each workload, which never stops a healthy one from being drained. */
import type { Behaviour } from '../../engine/contract/behaviour.js';
import { annotationFault, setByWrite } from '../../engine/planning/review.js';
import { kindFaults, kindObstacles } from '../../engine/policies/kind-checks.js';
import { reachOf } from '../../engine/policies/match.js';
import { annotationFaults, blocks, describeBudget, policyBudget } from './budget.js';
import { plan, planCompanions } from './plan.js';
import { CLUSTER_DISRUPTION_POLICY, type DisruptionSpec } from './policy.js';
import { unfitForBudget } from './scale.js';

const KINDS = ['spec', 'match', 'kinds'];

/** More than any workload has: a budget that blocks here blocks at every size. */
const MANY_REPLICAS = 2 ** 31;

export const disruption: Behaviour<DisruptionSpec> = {
  policyKinds: [CLUSTER_DISRUPTION_POLICY],
  reach: (spec) => reachOf(spec.match),
  plan,
  planCompanions,

  checkPolicy(spec) {
    const faults = kindFaults(spec.match.kinds, KINDS, (kind) => unfitForBudget(kind));
    if (spec.minAvailable !== undefined && spec.maxUnavailable !== undefined) {
      faults.push({ path: ['spec', 'maxUnavailable'], message: 'cannot be set together with spec.minAvailable' });
    }
    const budget = policyBudget(spec);
    const outcome = spec.allowBlocking ? 'so it blocks every drain' : 'so it is loosened to allow one';
    const warnings = blocks(budget, MANY_REPLICAS)
      ? [`${describeBudget(budget)} never allows an eviction, ${outcome}`]
      : [];
    return { faults, warnings };
  },

  obstacles: ({ spec }, view) =>
    kindObstacles(spec.match.kinds, KINDS, view, (info, kind) =>
      info.namespaced
        ? unfitForBudget(kind, info)
        : `${kind} is cluster-scoped, and a PodDisruptionBudget covers one namespace`,
    ),

  checkObject: (subject) =>
    annotationFaults(subject.object.metadata.annotations)
      .filter(({ key }) => setByWrite(subject, key) !== undefined)
      .map(({ key, message }) => annotationFault(key, message)),
};
