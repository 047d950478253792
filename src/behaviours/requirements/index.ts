/**
 * The field `require` of the metadata policies. It edits nothing. It reports in every mode, and under `Enforce` it also
 * warns of a write or refuses it.
 */
import type { Behaviour } from '../../engine/contract/behaviour.js';
import { skip, type Finding } from '../../engine/contract/findings.js';
import { CLAIM_TEMPLATES } from '../../model/claims.js';
import { TEMPLATED_KINDS, templateLabelsPath } from '../../model/workloads.js';
import { endOf } from './exemptions.js';
import { requirementsSection } from './explain.js';
import { namespaceWarnings } from './namespace-change.js';
import { verdictsOn, withoutThoseOfWorkload, type Verdict } from './verdicts.js';
import { wordVerdict } from './wording.js';
import { MAX_WORDED, objectionsTo } from './writes.js';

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
  explain: { section: (object, _plan, view) => requirementsSection(object, view) },

  plan({ object, kind, request, creating, assume, keysOnly }, _policies, view) {
    // A write is judged by the validating webhook, which sees it after every other webhook's edits.
    if (request !== undefined || assume !== undefined || keysOnly) return [];
    const verdicts = verdictsOn(object, view, { creating });
    return verdicts.length === 0
      ? []
      : findingsOf(kind === 'Pod' ? withoutThoseOfWorkload(object, verdicts, view) : verdicts);
  },

  checkObject: (subject, _policies, view) =>
    objectionsTo(subject, view).denied.map(({ policy: { id }, reason, message, path, on }) => ({
      by: id,
      reason,
      path,
      on,
      message: `${id}: ${message}`,
    })),

  warnOfWrite(subject, view) {
    const oldNamespace = subject.kind === 'Namespace' ? subject.request?.oldObject : undefined;
    return [
      ...objectionsTo(subject, view).warned.map(({ policy, message }) => `${policy.id}: ${message}`),
      ...(oldNamespace ? namespaceWarnings(subject.object, oldNamespace, view) : []),
    ];
  },
};

function findingsOf(verdicts: readonly Verdict[]): Finding[] {
  const unmet = verdicts.filter(({ isMet }) => !isMet);
  const exempt = unmet.filter(({ state }) => state === 'exempt');
  const judges = [...new Set(verdicts.map(({ policy }) => policy))];
  // Only the first verdicts are reported, so failures come before exemptions.
  const worded = [...unmet.filter(({ state }) => state !== 'exempt'), ...exempt].slice(0, MAX_WORDED);
  return [
    ...judges.map((judge): Finding => ({
      type: 'judged',
      by: judge.id,
      isExempt: exempt.some(({ policy }) => policy === judge),
    })),
    ...worded.map((verdict) => {
      const { severity, reason, message, slot, on } = wordVerdict(verdict);
      return skip(verdict.policy.id, { severity, reason, message, slot, ...(on && { on }) });
    }),
    // Nothing is written when an exemption ends, so no watch would have the object planned again.
    ...exempt.flatMap(({ exemption }): Finding[] => (exemption ? [{ type: 'requeue', at: endOf(exemption) }] : [])),
  ];
}
