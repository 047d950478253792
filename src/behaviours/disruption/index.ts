/**
 * Gets workloads through a drain in three ways. A companion PodDisruptionBudget protects each workload without blocking
 * a healthy one. A surge starts a replacement before a pod is evicted. A shutdown delay lets a stopping pod go on
 * serving.
 */
import { blocksAtEverySize, describeAmount, PDB_KIND } from '../../drain/budget.js';
import { ADDED_ANNOTATION, REPLACING_ANNOTATION } from '../../drain/note.js';
import { SHUTDOWN_DELAY_ANNOTATION, SHUTDOWN_DELAYED_ANNOTATION } from '../../drain/shutdown-delay.js';
import { BUILT_IN_WORKLOADS } from '../../drain/workload.js';
import type { Behaviour } from '../../engine/contract/behaviour.js';
import { setByWrite } from '../../engine/contract/subject.js';
import { sameSlot } from '../../engine/ledger/slot.js';
import { kindFaults, kindObstacles } from '../../engine/policies/kind-checks.js';
import { reachOf } from '../../engine/policies/match.js';
import { annotationFault, templateWarning } from '../../model/faults.js';
import { own } from '../../model/json.js';
import { append } from '../../model/lists.js';
import { quote } from '../../model/syntax.js';
import { POD_TEMPLATE_LABELS } from '../../model/workloads.js';
import { annotationFaults, policyBudget } from './budgets/amount.js';
import { MANAGED_BY, withoutSelector } from './budgets/companion.js';
import { budgetSections } from './budgets/explain.js';
import { planBudget, planCompanionAlone } from './budgets/plan.js';
import { unfitForBudget } from './budgets/scale.js';
import { budgetWarnings } from './budgets/users-budgets.js';
import {
  CLUSTER_DISRUPTION_POLICY,
  delayAnnotationFault,
  DISRUPTION_POLICY_ANNOTATION,
  MAX_UNAVAILABLE_ANNOTATION,
  MIN_AVAILABLE_ANNOTATION,
  PDB_ANNOTATION,
  REPAIRED_FROM_ANNOTATION,
  SURGE_ANNOTATION,
  SYNC_FAILED_ANNOTATION,
  UNMET_SINCE_ANNOTATION,
  type DisruptionSpec,
} from './policy.js';
import { delaySection } from './shutdown-delay/explain.js';
import { planDelayOfPod } from './shutdown-delay/new-pod.js';
import { DELAY_FIELDS, planDelayOfWorkload } from './shutdown-delay/workload.js';
import { KEEP_NOTE } from './surge/carry-over.js';
import { SURGE_ACTIVITY } from './surge/events.js';
import { holdEviction } from './surge/eviction.js';
import { surgeSection } from './surge/explain.js';
import { CLUE_FIELDS } from './surge/hopeless.js';
import { hasMarks, NOTE_SLOT } from './surge/marks.js';
import { planSurgeOfPod, planSurgeOfWorkload } from './surge/plan.js';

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
    UNMET_SINCE_ANNOTATION,
    SURGE_ANNOTATION,
    REPLACING_ANNOTATION,
    ADDED_ANNOTATION,
    SHUTDOWN_DELAY_ANNOTATION,
    SHUTDOWN_DELAYED_ANNOTATION,
  ],
  watches: [
    { kind: PDB_KIND, fields: ['spec', 'status.conditions'], atAdmission: true },
    ...BUILT_IN_WORKLOADS.map((kind) => ({
      kind,
      fields: ['spec.replicas', 'spec.selector', POD_TEMPLATE_LABELS, ...DELAY_FIELDS],
      atAdmission: true,
    })),
    { kind: 'Deployment', fields: ['spec.strategy', 'spec.minReadySeconds', ...CLUE_FIELDS] },
    { kind: 'ResourceQuota', fields: ['spec', 'status.used'], atAdmission: true },
    { kind: 'PersistentVolumeClaim', fields: ['spec.accessModes', 'spec.volumeName'] },
  ],
  permissions: [
    {
      kind: PDB_KIND,
      verbs: ['get', 'list', 'watch', 'create', 'patch', 'update', 'delete'],
      why: 'Companion PodDisruptionBudgets.',
    },
    {
      kind: 'Pod',
      subresource: 'eviction',
      verbs: ['create'],
      why: 'To evict a pod once its replacement is available.',
    },
    { kind: 'Node', verbs: ['get'], why: "To tell whether an evicted pod's node is being emptied." },
    {
      kind: 'ResourceQuota',
      verbs: ['get', 'list', 'watch'],
      why: 'To skip a surge whose replacement a quota would refuse.',
    },
    { kind: 'PersistentVolume', verbs: ['get'], why: 'To skip a surge where a volume ties the pod to its node.' },
  ],
  companions: [{ kind: PDB_KIND, noun: 'Budget', disable: withoutSelector }],
  explain: {
    section: (object, plan, view) => [
      ...budgetSections(object, plan, view),
      surgeSection(object, plan, view),
      delaySection(object, view),
    ],
  },
  reach: (spec) => reachOf(spec.match),
  plan(subject, policies, view) {
    if (subject.keysOnly) return [];
    return subject.kind === 'Pod'
      ? [...planSurgeOfPod(subject, view), ...planDelayOfPod(subject, view)]
      : [
          ...planBudget(subject, policies, view),
          ...planSurgeOfWorkload(subject, view),
          ...planDelayOfWorkload(subject, policies, view),
        ];
  },
  planCompanions: (subject, view) => (subject.kind === 'Pod' ? planSurgeOfPod : planCompanionAlone)(subject, view),
  holdEviction,
  hasActedOn: hasMarks,
  carryOver: KEEP_NOTE,
  activity: SURGE_ACTIVITY,
  // Undoing a forged entry would write a surge's note, and Chaperone would then evict the pod for the forger.
  distrusts: (edit) => (sameSlot(edit, NOTE_SLOT) ? 'it is reserved' : undefined),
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
      ? [`${describeAmount(budget)} never allows an eviction, ${outcome}`]
      : [];
    for (const [key, value] of Object.entries(spec.annotations ?? {}))
      append(warnings, templateWarning(['spec', 'annotations', key], value));
    return { faults, warnings };
  },

  obstacles: ({ spec }, view) =>
    kindObstacles(spec.match.kinds, KINDS, view, (info, kind) =>
      info.namespaced
        ? unfitForBudget(kind, info)
        : `${kind} is cluster-scoped, and a PodDisruptionBudget covers one namespace`,
    ),

  checkObject(subject) {
    const faults = annotationFaults(subject.object.metadata.annotations);
    const surge = own(subject.object.metadata.annotations, SURGE_ANNOTATION) ?? 'off';
    if (surge !== 'off' && surge !== 'always')
      faults.push({ key: SURGE_ANNOTATION, message: `${quote(surge)} must be "off" or "always", or be left out` });
    const delay = own(subject.object.metadata.annotations, SHUTDOWN_DELAY_ANNOTATION);
    const delayFault = delay === undefined ? undefined : delayAnnotationFault(delay);
    if (delayFault !== undefined) faults.push({ key: SHUTDOWN_DELAY_ANNOTATION, message: delayFault });
    return faults
      .filter(({ key }) => setByWrite(subject, key) !== undefined)
      .map(({ key, message }) => annotationFault(key, message));
  },
};
