/** Labels and annotations. */
import type { Behaviour, ClusterView } from '../../engine/contract/behaviour.js';
import { holdWhileUnknown, note, skip, want, type Finding } from '../../engine/contract/findings.js';
import type { Policy } from '../../engine/contract/policy.js';
import type { Subject } from '../../engine/contract/subject.js';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { matching, NAMESPACE_UNKNOWN, namespaceLabelsOf, reachOf } from '../../engine/policies/match.js';
import { own } from '../../model/json.js';
import { quote } from '../../model/syntax.js';
import { TEMPLATED_KINDS, templateLabelsPath } from '../../model/workloads.js';
import { checkPolicy, obstacles } from './check.js';
import { guard } from './guard.js';
import { CLUSTER_METADATA_POLICY, METADATA_POLICY, type MetadataSpec } from './policy.js';
import { REVISION_WATCH, rollback } from './rollback.js';
import { missingTemplate, templatePathOf, templateProblem } from './template.js';

export const metadata: Behaviour<MetadataSpec> = {
  policyKinds: [METADATA_POLICY, CLUSTER_METADATA_POLICY],
  // A label must not be changed where a controller selects on it, so every replica needs every selector.
  watches: [
    ...TEMPLATED_KINDS.map((kind) => ({
      kind,
      fields: ['spec.selector', templateLabelsPath(kind) ?? ''],
      atAdmission: true,
    })),
    REVISION_WATCH,
  ],
  permissions: [
    {
      kind: 'ReplicationController',
      verbs: ['get', 'list', 'watch'],
      why: 'It would adopt a bare pod that we gave a label of its selector.',
    },
  ],
  carryOver: rollback,
  authorVerbs: ['patch'],
  reach: (spec) => reachOf(spec.match),
  checkPolicy,
  obstacles,
  guard,
  plan(subject, policies, view) {
    const findings: Finding[] = [];
    for (const policy of matching(policies, subject, view, findings)) {
      findings.push(...planLabels(policy, subject, view), ...planAnnotations(policy));
    }
    return findings;
  },
};

function planLabels(policy: Policy<MetadataSpec>, subject: Subject, view: ClusterView): Finding[] {
  const { labels = {}, labelsFromNamespace = [], target, onConflict } = policy.spec;
  const path = target === 'PodTemplate' ? templatePathOf(policy.spec, subject.kind) : undefined;
  const problem =
    path === undefined ? undefined : (missingTemplate(policy.spec, subject) ?? templateProblem(subject, path, view));
  if (problem !== undefined) return [skip(policy.id, problem)];

  const at: Slot['at'] = path === undefined ? 'label' : 'template';
  const wantLabel = (key: string, value: string): Finding =>
    want(policy, { at, key, path }, value, onConflict === 'Overwrite');
  const findings = Object.entries(labels).map(([key, value]) => wantLabel(key, value));
  if (labelsFromNamespace.length === 0) return findings;

  const source = namespaceLabelsOf(subject.written, view);
  if (source === undefined) return [...findings, ...holdWhileUnknown(policy.id, NAMESPACE_UNKNOWN)];
  for (const key of labelsFromNamespace) {
    const value = own(source, key);
    if (value !== undefined) findings.push(wantLabel(key, value));
    else findings.push(skip(policy.id, note('NotOnNamespace', `its namespace has no label ${quote(key)} to copy`)));
  }
  return findings;
}

function planAnnotations(policy: Policy<MetadataSpec>): Finding[] {
  const { annotations = {}, removeAnnotations = [], onConflict } = policy.spec;
  return [
    ...Object.entries(annotations).map(([key, value]) =>
      want(policy, { at: 'annotation', key }, value, onConflict === 'Overwrite'),
    ),
    ...removeAnnotations.map((key) => want(policy, { at: 'annotation', key }, undefined, true)),
  ];
}
