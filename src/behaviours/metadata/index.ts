/** Labels and annotations. */
import type { Behaviour, ClusterView } from '../../engine/contract/behaviour.js';
import { holdWhileUnknown, note, skip, want, type Finding } from '../../engine/contract/findings.js';
import { getOwner } from '../../engine/contract/lookups.js';
import type { Policy } from '../../engine/contract/policy.js';
import type { Subject } from '../../engine/contract/subject.js';
import { readSlot } from '../../engine/ledger/slot.js';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { matching, NAMESPACE_UNKNOWN, namespaceLabelsOf, reachOf } from '../../engine/policies/match.js';
import { childOf } from '../../model/children.js';
import { own } from '../../model/json.js';
import { append } from '../../model/lists.js';
import { controllerOf } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import { TEMPLATED_KINDS, templateLabelsPath } from '../../model/workloads.js';
import { bearingOfRequirements, workloadKindsFor } from '../requirements/workloads.js';
import { checkPolicy, obstacles } from './check.js';
import { guard } from './guard.js';
import { CLUSTER_METADATA_POLICY, METADATA_POLICY, type MetadataSpec } from './policy.js';
import { REVISION_WATCH, rollback } from './rollback.js';
import { missingTemplate, setsLabels, templatePathOf, templateProblem } from './template.js';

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
  reach(spec) {
    const reach = reachOf(spec.match);
    return spec.require === undefined ? reach : { ...reach, reportsOn: workloadKindsFor(reach.kinds) };
  },
  explain: { bearing: bearingOfRequirements },
  checkPolicy,
  obstacles,
  guard,
  plan(subject, policies, view) {
    const findings: Finding[] = [];
    for (const policy of matching(policies, subject, view, findings)) {
      const wanted = [...planLabels(policy, subject, view), ...planAnnotations(policy)];
      append(findings, policy.spec.adoptExisting ? wanted.map((finding) => adopting(finding, subject, view)) : wanted);
    }
    return findings;
  },
};

function planLabels(policy: Policy<MetadataSpec>, subject: Subject, view: ClusterView): Finding[] {
  if (!setsLabels(policy.spec)) return [];
  const { labels = {}, labelsFromNamespace = [], labelsFrom = [], target, onConflict } = policy.spec;
  const path = target === 'PodTemplate' ? templatePathOf(policy.spec, subject.kind) : undefined;
  const problem =
    path === undefined ? undefined : (missingTemplate(policy.spec, subject) ?? templateProblem(subject, path, view));
  if (problem !== undefined) return [skip(policy.id, problem)];

  const at: Slot['at'] = path === undefined ? 'label' : 'template';
  const wantLabel = (key: string, value: string): Finding =>
    want(policy, { at, key, path }, value, onConflict === 'Overwrite');
  const findings = Object.entries(labels).map(([key, value]) => wantLabel(key, value));
  if (labelsFromNamespace.length + labelsFrom.length === 0) return findings;

  const source = namespaceLabelsOf(subject.written, view);
  if (source === undefined) return [...findings, ...holdWhileUnknown(policy.id, NAMESPACE_UNKNOWN)];
  const copies: typeof labelsFrom = [
    ...labelsFromNamespace.map((key) => ({ key, namespaceLabel: key })),
    ...labelsFrom,
  ];
  for (const { key, namespaceLabel, default: fallback } of copies) {
    const value = own(source, namespaceLabel) ?? fallback;
    if (value !== undefined) findings.push(wantLabel(key, value));
    else
      findings.push(
        skip(policy.id, note('NotOnNamespace', `its namespace has no label ${quote(namespaceLabel)} to copy`)),
      );
  }
  return findings;
}

/**
 * Marks a want as adopting, unless the key comes from the template of the object's controller. Such a key is from the
 * user's manifest, although the object's own managedFields do not show that.
 */
function adopting(finding: Finding, { written }: Subject, view: ClusterView): Finding {
  if (finding.type !== 'want' || readSlot(written, finding.slot) !== finding.value) return finding;
  const controller = controllerOf(written);
  const owner = controller && getOwner(view, written, controller);
  // If the controller is gone or cannot be read, the key may be from its template all the same.
  if (owner !== undefined && owner.state !== 'found') return finding;
  const template = owner && childOf(owner.object);
  return template && readSlot(template, finding.slot) !== undefined ? finding : { ...finding, adopt: true };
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
