/** A companion PodDisruptionBudget for each workload, which never stops a healthy one from being drained. */
import type { Behaviour } from '../../engine/contract/behaviour.js';
import { setByWrite } from '../../engine/contract/subject.js';
import { kindFaults, kindObstacles } from '../../engine/policies/kind-checks.js';
import { reachOf } from '../../engine/policies/match.js';
import { annotationFault, templateWarning } from '../../model/faults.js';
import { own } from '../../model/json.js';
import { POD_TEMPLATE_LABELS } from '../../model/workloads.js';
import { annotationFaults, blocksAtEverySize, describeBudget, policyBudget } from './budget.js';
import { MANAGED_BY, PDB_KIND, withoutSelector } from './companion.js';
import { budgetSections } from './explain.js';
import { plan, planCompanions } from './plan.js';
import {
  CLUSTER_DISRUPTION_POLICY,
  DISRUPTION_POLICY_ANNOTATION,
  MAX_UNAVAILABLE_ANNOTATION,
  MIN_AVAILABLE_ANNOTATION,
  PDB_ANNOTATION,
  REPAIRED_FROM_ANNOTATION,
  SYNC_FAILED_ANNOTATION,
  type DisruptionSpec,
} from './policy.js';
import { BUILT_IN_WORKLOADS, unfitForBudget } from './scale.js';
import { BUDGET_INDEXES, WORKLOAD_INDEXES } from './selection.js';
import { budgetWarnings } from './users-budgets.js';

const KINDS = ['spec', 'match', 'kinds'];

export const disruption: Behaviour<DisruptionSpec> = {
  policyKinds: [CLUSTER_DISRUPTION_POLICY],
  annotations: [
    DISRUPTION_POLICY_ANNOTATION,
    PDB_ANNOTATION,
    MIN_AVAILABLE_ANNOTATION,
    MAX_UNAVAILABLE_ANNOTATION,
    SYNC_FAILED_ANNOTATION,
    REPAIRED_FROM_ANNOTATION,
  ],
  watches: [
    { kind: PDB_KIND, fields: ['spec', 'status.conditions'], indexes: BUDGET_INDEXES, atAdmission: true },
    ...BUILT_IN_WORKLOADS.map((kind) => ({
      kind,
      fields: ['spec.replicas', 'spec.selector', POD_TEMPLATE_LABELS],
      indexes: WORKLOAD_INDEXES,
      atAdmission: true,
    })),
  ],
  permissions: [
    {
      kind: PDB_KIND,
      verbs: ['get', 'list', 'watch', 'create', 'patch', 'update', 'delete'],
      why: 'Companion PodDisruptionBudgets.',
    },
  ],
  companions: [{ kind: PDB_KIND, noun: 'Budget', disable: withoutSelector }],
  explain: { section: budgetSections },
  reach: (spec) => reachOf(spec.match),
  plan,
  planCompanions,
  warnOfWrite: budgetWarnings,

  checkPolicy(spec) {
    const faults = kindFaults(spec.match.kinds, KINDS, (kind) => unfitForBudget(kind));
    if (spec.minAvailable !== undefined && spec.maxUnavailable !== undefined) {
      faults.push({ path: ['spec', 'maxUnavailable'], message: 'cannot be set together with spec.minAvailable' });
    }
    if (own(spec.labels, MANAGED_BY) !== undefined)
      faults.push({ path: ['spec', 'labels', MANAGED_BY], message: 'is always "chaperone"' });
    const budget = policyBudget(spec);
    const outcome = spec.allowBlocking ? 'so it blocks every drain' : 'so it is loosened to allow one';
    const warnings = blocksAtEverySize(budget)
      ? [`${describeBudget(budget)} never allows an eviction, ${outcome}`]
      : [];
    for (const [key, value] of Object.entries(spec.annotations ?? {}))
      warnings.push(...templateWarning(['spec', 'annotations', key], value));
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
