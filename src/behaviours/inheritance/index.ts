/** A parent's annotations, such as `runmode`, on its live pods. */
import type { Behaviour } from '../../engine/contract/behaviour.js';
import { conflict, note, skip, want, type Finding } from '../../engine/contract/findings.js';
import type { Policy } from '../../engine/contract/policy.js';
import { setByWrite } from '../../engine/contract/subject.js';
import { kindObstacles } from '../../engine/policies/kind-checks.js';
import { mismatchFindings, mismatchOf } from '../../engine/policies/match.js';
import { annotationFault, type Fault } from '../../model/faults.js';
import { own } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { quote } from '../../model/syntax.js';
import { findParents, parentReachOf, type Parents } from './parents.js';
import { CLUSTER_INHERITANCE_POLICY, type InheritanceSpec, type InheritedAnnotation } from './policy.js';

export const inheritance: Behaviour<InheritanceSpec> = {
  policyKinds: [CLUSTER_INHERITANCE_POLICY],
  reach: ({ match }) => ({ kinds: ['Pod'], namespaces: match.namespaces, namespaceSelector: match.namespaceSelector }),
  obstacles: ({ spec }, view) => kindObstacles(spec.match.kinds, ['spec', 'match', 'kinds'], view),

  explain: { whyNotEdited: 'the policy edits pods, not their parent; explain one of the pods' },

  checkPolicy({ annotations }) {
    const faults = annotations.flatMap((annotation, index): Fault[] => {
      const path = ['spec', 'annotations', index];
      if (annotations.findIndex(({ key }) => key === annotation.key) < index) {
        return [{ path: [...path, 'key'], message: 'is listed twice' }];
      }
      return isAllowed(annotation, annotation.default)
        ? []
        : [{ path: [...path, 'default'], message: 'is not among the allowed values' }];
    });
    return { faults, warnings: [] };
  },

  plan(pod, policies, view) {
    return policies.flatMap((policy): Finding[] => {
      const mismatch = mismatchOf(policy.reach, pod.written, view);
      if (mismatch !== undefined) return mismatchFindings(policy.id, mismatch);
      const found = findParents(pod, policy, view);
      if (found.parents.length === 0) return found.findings;
      return [
        { type: 'match', by: policy.id },
        ...policy.spec.annotations.flatMap((annotation) => inherit(annotation, found, policy)),
      ];
    });
  },

  checkObject(parent, policies, view) {
    return policies.flatMap(({ id, spec }) =>
      spec.annotations.flatMap((annotation) => {
        const value = setByWrite(parent, annotation.key);
        if (value === undefined || isAllowed(annotation, value)) return [];
        // A value that a metadata policy has just put there is not the writer's fault.
        if (own(parent.written.metadata.annotations, annotation.key) !== value) return [];
        if (mismatchOf(parentReachOf(spec), parent.written, view) !== undefined) return [];
        return [
          annotationFault(annotation.key, `${quote(value)} is not allowed by ${id}; use one of ${choices(annotation)}`),
        ];
      }),
    );
  },
};

function isAllowed({ allowed }: InheritedAnnotation, value: string | undefined): boolean {
  return value === undefined || allowed === undefined || allowed.includes(value);
}

function choices({ allowed = [] }: InheritedAnnotation): string {
  return allowed.map(quote).join(', ');
}

function inherit(
  annotation: InheritedAnnotation,
  { parents, lost }: Parents,
  policy: Policy<InheritanceSpec>,
): Finding[] {
  const { key } = annotation;
  const findings: Finding[] = [];
  const wanted = (value: string): Finding =>
    want(policy, { at: 'annotation', key }, value, policy.spec.onConflict === 'Overwrite');
  for (const parent of parents) {
    const value = own(parent.metadata.annotations, key);
    if (value === undefined) continue;
    if (isAllowed(annotation, value)) return [...findings, wanted(value)];
    const message = `${quote(key)} is ${quote(value)} on ${nameOf(parent)}, which is ignored; use one of ${choices(annotation)}`;
    findings.push(skip(policy.id, conflict('NotAllowed', message)));
  }
  if (lost) findings.push({ type: 'hold', by: policy.id, slot: { at: 'annotation', key } });
  if (annotation.default !== undefined) return [...findings, wanted(annotation.default)];
  return [...findings, skip(policy.id, note('NotSet', `no parent sets ${quote(key)}, and it has no default`))];
}
