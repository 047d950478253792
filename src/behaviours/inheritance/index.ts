/** A parent's labels and annotations, such as `team` and `runmode`, on its live pods and volume claims. */
import type { Behaviour } from '../../engine/contract/behaviour.js';
import type { Finding } from '../../engine/contract/findings.js';
import { setByWrite } from '../../engine/contract/subject.js';
import { readSlot } from '../../engine/ledger/slot.js';
import { exclusionObstacles, kindObstacles } from '../../engine/policies/kind-checks.js';
import { mismatchFindings, mismatchOf } from '../../engine/policies/match.js';
import { CLAIM_KIND, CLAIM_TEMPLATES } from '../../model/claims.js';
import { annotationFault, templateWarning, type Fault } from '../../model/faults.js';
import { quote } from '../../model/syntax.js';
import { POD_TEMPLATE_LABELS } from '../../model/workloads.js';
import { claimFaults, claimWarnings, sparingSelector } from './claims.js';
import { planExpiry } from './expiry.js';
import {
  EXPIRES_ANNOTATION,
  EXPIRES_RULE,
  EXPIRES_SLOT,
  parseExpiries,
  RETURNS_ANNOTATION,
} from './expiry-annotations.js';
import { bearingOnParent, inheritanceSections } from './explain.js';
import { findParents, parentReachOf } from './parents.js';
import {
  choices,
  CLUSTER_INHERITANCE_POLICY,
  heirKindsOf,
  inheritedKeys,
  isAllowed,
  type InheritanceSpec,
} from './policy.js';
import { planTemporaryValues } from './temporary.js';
import { inherit } from './value.js';

export const inheritance: Behaviour<InheritanceSpec> = {
  policyKinds: [CLUSTER_INHERITANCE_POLICY],
  annotations: [EXPIRES_ANNOTATION, RETURNS_ANNOTATION],
  watches: [
    {
      kind: 'StatefulSet',
      fields: [CLAIM_TEMPLATES.join('.'), 'spec.selector', POD_TEMPLATE_LABELS],
      atAdmission: true,
    },
  ],
  // `match.names` and `match.selector` describe the parents. Only the namespace filters also hold for pods and claims.
  reach(spec) {
    const { namespaces, namespaceSelector, exclude } = spec.match;
    return {
      kinds: heirKindsOf(spec),
      namespaces,
      namespaceSelector,
      exclude: exclude && { namespaces: exclude.namespaces, namespaceSelector: exclude.namespaceSelector },
    };
  },
  obstacles: ({ spec, reach }, view) => [
    ...kindObstacles(spec.match.kinds, ['spec', 'match', 'kinds'], view),
    ...(reach.kinds.includes(CLAIM_KIND) ? exclusionObstacles(CLAIM_KIND, ['spec', 'to'], view) : []),
  ],
  explain: {
    bearing: bearingOnParent,
    section: inheritanceSections,
  },

  checkPolicy(spec) {
    const seen = new Set<string>();
    const faults = (['annotations', 'labels'] as const).flatMap((field) =>
      (spec[field] ?? []).flatMap((inherited, index): Fault[] => {
        const path = ['spec', field, index];
        const id = `${field} ${inherited.key}`;
        if (seen.has(id)) return [{ path: [...path, 'key'], message: 'is listed twice' }];
        seen.add(id);
        return isAllowed(inherited, inherited.default)
          ? []
          : [{ path: [...path, 'default'], message: 'is not among the allowed values' }];
      }),
    );
    if (inheritedKeys(spec).length === 0)
      faults.push({ path: ['spec', 'annotations'], message: 'must not be empty, unless spec.labels lists a key' });
    const warnings = (spec.annotations ?? []).flatMap((each, index) =>
      templateWarning(['spec', 'annotations', index, 'default'], each.default),
    );
    return { faults: [...faults, ...claimFaults(spec)], warnings: [...warnings, ...claimWarnings(spec)] };
  },

  plan(subject, policies, view) {
    const inherited = policies.flatMap((policy): Finding[] => {
      const mismatch = mismatchOf(policy.reach, subject.written, view);
      if (mismatch !== undefined) return mismatchFindings(policy.id, mismatch);
      const found = findParents(subject, policy, view);
      if (found.parents.length === 0) return found.findings;
      const { statefulSet } = found;
      const findings = inheritedKeys(policy.spec).flatMap((key) => inherit(key, subject.written, found, policy, view));
      return [
        { type: 'match', by: policy.id },
        ...(statefulSet ? findings.map((each) => sparingSelector(each, statefulSet)) : findings),
      ];
    });
    const expiry = readSlot(subject.object, EXPIRES_SLOT) === undefined ? [] : planExpiry(subject, view);
    return [...inherited, ...planTemporaryValues(subject, view), ...expiry];
  },

  checkObject(parent, policies, view) {
    const { object, written, request } = parent;
    const enforced = policies.filter(({ spec }) => spec.mode === 'Enforce');
    const refused = enforced.flatMap(({ id, spec }) =>
      inheritedKeys(spec).flatMap((inherited) => {
        const value = readSlot(object, inherited);
        if (value === undefined || isAllowed(inherited, value)) return [];
        if (request?.oldObject && readSlot(request.oldObject, inherited) === value) return [];
        // A value that a metadata policy has just put there is not the writer's fault.
        if (readSlot(written, inherited) !== value || mismatchOf(parentReachOf(spec), written, view) !== undefined)
          return [];
        const message = `${quote(value)} is not allowed by ${id}; use one of ${choices(inherited)}`;
        return [{ path: ['metadata', `${inherited.at}s`, inherited.key], message, by: id, reason: 'NotAllowed' }];
      }),
    );
    const expires = setByWrite(parent, EXPIRES_ANNOTATION);
    const isMalformed = expires !== undefined && parseExpiries(expires) === undefined;
    return isMalformed
      ? [...refused, annotationFault(EXPIRES_ANNOTATION, `${quote(expires)} ${EXPIRES_RULE}`)]
      : refused;
  },
};
