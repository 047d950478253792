/** A parent's labels and annotations, such as `team` and `runmode`, on its live pods. */
import type { Behaviour } from '../../engine/contract/behaviour.js';
import type { Finding } from '../../engine/contract/findings.js';
import { setByWrite } from '../../engine/contract/subject.js';
import { readSlot } from '../../engine/ledger/slot.js';
import { kindObstacles } from '../../engine/policies/kind-checks.js';
import { mismatchFindings, mismatchOf } from '../../engine/policies/match.js';
import { annotationFault, templateWarning, type Fault } from '../../model/faults.js';
import { quote } from '../../model/syntax.js';
import { planExpiry } from './expiry.js';
import {
  EXPIRES_ANNOTATION,
  EXPIRES_RULE,
  EXPIRES_SLOT,
  parseExpiries,
  RETURNS_ANNOTATION,
} from './expiry-annotations.js';
import { bearingOnParent, inheritanceSection } from './explain.js';
import { findParents, parentReachOf } from './parents.js';
import { choices, CLUSTER_INHERITANCE_POLICY, inheritedKeys, isAllowed, type InheritanceSpec } from './policy.js';
import { planTemporaryValues } from './temporary.js';
import { inherit } from './value.js';

export const inheritance: Behaviour<InheritanceSpec> = {
  policyKinds: [CLUSTER_INHERITANCE_POLICY],
  annotations: [EXPIRES_ANNOTATION, RETURNS_ANNOTATION],
  // Names and selectors are for the parents. A pod shares only its namespace with them.
  reach: ({ match: { namespaces, namespaceSelector, exclude } }) => ({
    kinds: ['Pod'],
    namespaces,
    namespaceSelector,
    exclude: exclude && { namespaces: exclude.namespaces, namespaceSelector: exclude.namespaceSelector },
  }),
  obstacles: ({ spec }, view) => kindObstacles(spec.match.kinds, ['spec', 'match', 'kinds'], view),
  explain: {
    bearing: bearingOnParent,
    section: inheritanceSection,
  },

  checkPolicy(spec) {
    const faults = (['annotations', 'labels'] as const).flatMap((field) =>
      (spec[field] ?? []).flatMap((inherited, index, all): Fault[] => {
        const path = ['spec', field, index];
        if (all.findIndex(({ key }) => key === inherited.key) < index)
          return [{ path: [...path, 'key'], message: 'is listed twice' }];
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
    return { faults, warnings };
  },

  plan(subject, policies, view) {
    const inherited = policies.flatMap((policy): Finding[] => {
      const mismatch = mismatchOf(policy.reach, subject.written, view);
      if (mismatch !== undefined) return mismatchFindings(policy.id, mismatch);
      const found = findParents(subject, policy, view);
      if (found.parents.length === 0) return found.findings;
      return [
        { type: 'match', by: policy.id },
        ...inheritedKeys(policy.spec).flatMap((key) => inherit(key, subject.written, found, policy, view)),
      ];
    });
    const expiry = readSlot(subject.object, EXPIRES_SLOT) === undefined ? [] : planExpiry(subject, view);
    return [...inherited, ...planTemporaryValues(subject, view), ...expiry];
  },

  checkObject(parent, policies, view) {
    const { object, written, request } = parent;
    const refused = policies.flatMap(({ id, spec }) =>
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
