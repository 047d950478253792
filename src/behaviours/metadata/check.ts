import type { ClusterView, Obstacle, Review } from '../../engine/contract/behaviour.js';
import type { Policy } from '../../engine/contract/policy.js';
import { isClusterScopedBuiltIn, kindFaults, kindObstacles } from '../../engine/policies/kind-checks.js';
import { limitFaults } from '../../engine/policies/limits.js';
import type { PolicyKind } from '../../engine/schema/policy-kind.js';
import { templateWarning, type Fault } from '../../model/faults.js';
import { builtInResource, parseKind } from '../../model/kinds.js';
import type { Settings } from '../../model/settings.js';
import { quote } from '../../model/syntax.js';
import { rollsOutTemplate, templateLabelsPath } from '../../model/workloads.js';
import { reservedLabelFaults } from '../node-pools/reserved-labels.js';
import { checkRequirements, hasRules, type OwnEdit } from '../requirements/check.js';
import { staleExemptions } from '../requirements/exemptions.js';
import { requires } from '../requirements/rules.js';
import type { MetadataSpec } from './policy.js';
import { setsLabels } from './template.js';

const KINDS = ['spec', 'match', 'kinds'];
const TARGET_RESTARTS =
  'target: PodTemplate restarts the pods of every matching workload, now and again when the policy goes';
const TARGET_UNUSED =
  'spec.target: PodTemplate has no effect, because it moves only labels and the policy sets none; ' +
  'annotations and requirements are for the workload itself, so to reach its pods, match the kind Pod';

function clusterScoped(kind: string): string {
  return `${kind} is cluster-scoped; use a ClusterMetadataPolicy`;
}

export function checkPolicy(spec: MetadataSpec, { kind, settings }: { kind: PolicyKind; settings: Settings }): Review {
  const required =
    spec.require &&
    checkRequirements(spec.require, ownEditsOf(spec), kind.namespaced, limitFaults({ spec }).length > 0);
  const faults = [
    ...kindFaults(spec.match.kinds, KINDS, (target) => {
      if (kind.namespaced && isClusterScopedBuiltIn(target)) return clusterScoped(target);
      const lacksTemplate = builtInResource(target) !== undefined && templateLabelsPath(target) === undefined;
      return spec.target === 'PodTemplate' && lacksTemplate ? `${target} has no pod template` : undefined;
    }),
    ...labelsPathFaults(spec),
    ...contradictions(spec),
    ...(required?.faults ?? []),
    ...(spec.match.kinds.includes('Node') ? reservedLabelFaults(spec.labels ?? {}, settings) : []),
  ];
  const warnings = [
    ...Object.entries(spec.annotations ?? {}).flatMap(([key, value]) =>
      templateWarning(['spec', 'annotations', key], value),
    ),
    ...(required?.warnings ?? []),
  ];
  const notices = podNameNotices(spec);
  if (spec.target === 'PodTemplate') {
    if (!setsLabels(spec)) warnings.push(TARGET_UNUSED);
    else if (spec.match.kinds.map(parseKind).some(rollsOutTemplate)) notices.push(TARGET_RESTARTS);
  }
  const edits = [spec.labelsFrom, spec.labels, spec.annotations, spec.labelsFromNamespace, spec.removeAnnotations];
  if (!hasRules(spec.require) && edits.every((field) => Object.keys(field ?? {}).length === 0))
    warnings.push('the policy asks for no edit');
  return { faults, warnings, notices };
}

export function obstacles(policy: Policy<MetadataSpec>, view: ClusterView): Obstacle[] {
  const { spec, kind } = policy;
  const ofKinds = kindObstacles(spec.match.kinds, KINDS, view, (info, target) =>
    kind.namespaced && !info.namespaced ? clusterScoped(target) : undefined,
  );
  return [...ofKinds, ...(requires(policy) ? staleExemptions(policy, view) : [])];
}

/** The policy's own edits to the objects that its requirements apply to. Labels for a pod template are left out. */
function ownEditsOf(spec: MetadataSpec): OwnEdit[] {
  const { labels = {}, annotations = {}, labelsFromNamespace = [], labelsFrom = [], removeAnnotations = [] } = spec;
  const ofLabels = [
    ...Object.entries(labels).map(([key, value]) => ({ key, value, path: ['spec', 'labels', key] })),
    ...labelsFromNamespace.map((key, index) => ({ key, path: ['spec', 'labelsFromNamespace', index] })),
    ...labelsFrom.map(({ key, default: value }, index) => ({ key, value, path: ['spec', 'labelsFrom', index] })),
  ];
  const ofAnnotations = [
    ...Object.entries(annotations).map(([key, value]) => ({ key, value, path: ['spec', 'annotations', key] })),
    ...removeAnnotations.map((key, index) => ({
      key,
      removes: true as const,
      path: ['spec', 'removeAnnotations', index],
    })),
  ];
  return [
    ...(spec.target === 'PodTemplate' ? [] : ofLabels).map((edit) => ({ ...edit, at: 'label' as const })),
    ...ofAnnotations.map((edit) => ({ ...edit, at: 'annotation' as const })),
  ];
}

/** Only a bare pod and a StatefulSet's numbered pod have a name that is known beforehand. */
function podNameNotices({ match: { kinds, names = [] } }: MetadataSpec): string[] {
  const exact = names.find((name) => !name.includes('*') && !/-\d+$/.test(name));
  if (exact === undefined || kinds.some((kind) => parseKind(kind) !== 'Pod')) return [];
  return [
    `spec.match.names: ${quote(exact)} matches only a pod of that very name; for a workload's pods, use a selector`,
  ];
}

function labelsPathFaults({ labelsPath, target, match }: MetadataSpec): Fault[] {
  if (labelsPath === undefined) return [];
  const path = ['spec', 'labelsPath'];
  if (target !== 'PodTemplate') return [{ path, message: 'needs target: PodTemplate' }];
  const builtIn = match.kinds.map(parseKind).find((kind) => builtInResource(kind) !== undefined);
  return builtIn === undefined ? [] : [{ path, message: `is for custom kinds only, and ${builtIn} is built in` }];
}

function contradictions(spec: MetadataSpec): Fault[] {
  const alsoIn = (list: 'labelsFromNamespace' | 'removeAnnotations', map: 'labels' | 'annotations'): Fault[] =>
    (spec[list] ?? []).flatMap((key, index) =>
      Object.hasOwn(spec[map] ?? {}, key) ? [{ path: ['spec', list, index], message: `is also in spec.${map}` }] : [],
    );
  const seen = new Set([...Object.keys(spec.labels ?? {}), ...(spec.labelsFromNamespace ?? [])]);
  const repeated = (spec.labelsFrom ?? []).flatMap(({ key }, index): Fault[] => {
    if (seen.has(key)) return [{ path: ['spec', 'labelsFrom', index, 'key'], message: 'is set twice by this policy' }];
    seen.add(key);
    return [];
  });
  return [...repeated, ...alsoIn('labelsFromNamespace', 'labels'), ...alsoIn('removeAnnotations', 'annotations')];
}
