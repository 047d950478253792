/**
 * The field `require` of the metadata policies. It edits nothing. It reports in every mode, and under `Enforce` it also
 * warns of a write or refuses it.
 */
import type { Behaviour, ClusterView } from '../../engine/contract/behaviour.js';
import { skip, unknownReason } from '../../engine/contract/findings.js';
import { controllerChain } from '../../engine/contract/lookups.js';
import type { Subject } from '../../engine/contract/subject.js';
import { isMadeByWorkload } from '../../model/children.js';
import { CLAIM_TEMPLATES } from '../../model/claims.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { TEMPLATED_KINDS, templateLabelsPath } from '../../model/workloads.js';
import { answersForPods, deniedBy } from './deny.js';
import { unmetBy, type Unmet } from './judge.js';
import { namespaceWarnings } from './namespace-change.js';

export const requirements: Behaviour = {
  policyKinds: [],
  // A workload is judged by the labels and annotations of its templates.
  watches: TEMPLATED_KINDS.map((kind) => ({
    kind,
    fields: [
      templateLabelsPath(kind)?.replace(/labels$/, 'annotations') ?? '',
      ...(kind === 'CronJob' ? ['spec.jobTemplate.metadata'] : []),
      ...(kind === 'StatefulSet' ? [CLAIM_TEMPLATES.join('.')] : []),
    ],
    atAdmission: true,
  })),
  reach: () => ({ kinds: [] }),

  plan({ object, kind, request, creating, assume, keysOnly }, _policies, view) {
    // A write is judged by the validating webhook, which sees it after every other webhook's edits.
    if (request !== undefined || assume !== undefined || keysOnly) return [];
    const unmet = unmetBy(object, view, creating);
    const reported = kind === 'Pod' && unmet.length > 0 ? notOnWorkload(object, unmet, view) : unmet;
    return reported.map(({ policy, reason }) => skip(policy.id, reason));
  },

  checkObject: (subject, _policies, view) =>
    judgeWrite(subject, view).denied.map(({ policy, reason, path }) => ({
      path,
      message: `${policy.id}: ${reason.message}`,
    })),

  warnOfWrite(subject, view) {
    const oldNamespace = subject.kind === 'Namespace' ? subject.request?.oldObject : undefined;
    return [
      ...judgeWrite(subject, view).warned.map(({ policy, reason }) => `${policy.id}: ${reason.message}`),
      ...(oldNamespace ? namespaceWarnings(subject.object, oldNamespace, view) : []),
    ];
  },
};

/** One fault in a template is one problem, on the workload, however many pods have it. A pod reports only the rest. */
function notOnWorkload(pod: KubeObject, unmet: readonly Unmet[], view: ClusterView): readonly Unmet[] {
  const { ancestors, broken } = controllerChain(pod, view);
  const lookup = broken?.lookup;
  // A pod whose controller has gone is about to follow it.
  if (lookup?.state === 'absent') return [];
  if (lookup?.lasting === false) return unmet.map((each) => ({ ...each, reason: unknownReason(lookup.why) }));
  const workload = ancestors.find((ancestor) => !isMadeByWorkload(ancestor));
  const theirs = workload ? unmetBy(workload, view, false).filter(({ on }) => on === 'pods') : [];
  const idOf = ({ policy, reason }: Unmet): string => JSON.stringify([policy.id, reason.slot]);
  const reported = new Set(theirs.map(idOf));
  return unmet.filter((each) => !reported.has(idOf(each)));
}

interface Judgement {
  readonly denied: readonly Unmet[];
  readonly warned: readonly Unmet[];
}

/** One review asks for the refusals and for the warnings, with the same subject. */
const judgements = new WeakMap<Subject, Judgement>();

function judgeWrite(subject: Subject, view: ClusterView): Judgement {
  const { object, kind, creating } = subject;
  const known = judgements.get(subject);
  if (known !== undefined) return known;
  const isJudged =
    subject.request !== undefined && view.kind(kind)?.managed !== false && !(kind === 'Pod' && controllerOf(object));
  // What cannot be read refuses nothing.
  const unmet = (isJudged ? unmetBy(object, view, creating, answersForPods(subject, view)) : []).filter(
    ({ policy, reason }) => policy.spec.mode === 'Enforce' && reason.severity !== 'unknown',
  );
  const denied = deniedBy(subject, unmet, view);
  const refused = new Set(denied);
  const judgement = { denied, warned: unmet.filter((each) => !refused.has(each)) };
  judgements.set(subject, judgement);
  return judgement;
}
