import type { ClusterView, Obstacle, Review } from '../../engine/contract/behaviour.js';
import type { Policy } from '../../engine/contract/policy.js';
import { isClusterScopedBuiltIn, kindFaults, kindObstacles } from '../../engine/policies/kind-checks.js';
import type { PolicyKind } from '../../engine/schema/policy-kind.js';
import { templateWarning, type Fault } from '../../model/faults.js';
import { builtInResource, parseKind } from '../../model/kinds.js';
import type { Settings } from '../../model/settings.js';
import { templateLabelsPath } from '../../model/workloads.js';
import { reservedLabelFaults } from '../node-pools/reserved-labels.js';
import type { MetadataSpec } from './policy.js';

const KINDS = ['spec', 'match', 'kinds'];
const MAX_PATTERNS = 32;
const MAX_PATTERN_LENGTH = 250;

function clusterScoped(kind: string): string {
  return `${kind} is cluster-scoped; use a ClusterMetadataPolicy`;
}

export function checkPolicy(spec: MetadataSpec, { kind, settings }: { kind: PolicyKind; settings: Settings }): Review {
  const faults = [
    ...kindFaults(spec.match.kinds, KINDS, (target) => {
      if (kind.namespaced && isClusterScopedBuiltIn(target)) return clusterScoped(target);
      const lacksTemplate = builtInResource(target) !== undefined && templateLabelsPath(target) === undefined;
      return spec.target === 'PodTemplate' && lacksTemplate ? `${target} has no pod template` : undefined;
    }),
    ...labelsPathFaults(spec),
    ...contradictions(spec),
    ...patternFaults(spec),
    ...(spec.match.kinds.includes('Node') ? reservedLabelFaults(spec.labels ?? {}, settings) : []),
  ];
  const warnings = [];
  const notices = [];
  if (spec.target === 'PodTemplate') {
    notices.push(
      'target: PodTemplate restarts the pods of every matching workload, now and again when the policy goes',
    );
  }
  warnings.push(
    ...Object.entries(spec.annotations ?? {}).flatMap(([key, value]) =>
      templateWarning(['spec', 'annotations', key], value),
    ),
  );
  const edits = [
    spec.labelsFrom,
    spec.require?.labels,
    spec.require?.annotations,
    spec.labels,
    spec.annotations,
    spec.labelsFromNamespace,
    spec.removeAnnotations,
  ];
  if (edits.every((field) => Object.keys(field ?? {}).length === 0)) warnings.push('the policy asks for no edit');
  return { faults, warnings, notices };
}

export function obstacles({ spec, kind }: Policy<MetadataSpec>, view: ClusterView): Obstacle[] {
  return kindObstacles(spec.match.kinds, KINDS, view, (info, target) =>
    kind.namespaced && !info.namespaced ? clusterScoped(target) : undefined,
  );
}

function labelsPathFaults({ labelsPath, target, match }: MetadataSpec): Fault[] {
  if (labelsPath === undefined) return [];
  const path = ['spec', 'labelsPath'];
  if (target !== 'PodTemplate') return [{ path, message: 'needs target: PodTemplate' }];
  const builtIn = match.kinds.map(parseKind).find((kind) => builtInResource(kind) !== undefined);
  return builtIn === undefined ? [] : [{ path, message: `is for custom kinds only, and ${builtIn} is built in` }];
}

/**
 * An annotation can hold 256 KiB, and each pattern searches all of it. V8's search is linear only for about 250
 * characters of pattern, so both the length and the number are bounded.
 */
function patternFaults({ require }: MetadataSpec): Fault[] {
  const seen = new Set<string>();
  return (require?.annotations ?? []).flatMap(({ key, values = [] }, index): Fault[] => {
    const path = ['spec', 'require', 'annotations', index];
    if (seen.has(key)) return [{ path: [...path, 'key'], message: 'is listed twice' }];
    seen.add(key);
    const patterns = values.filter((value) => value.includes('*'));
    const message = `may have ${MAX_PATTERNS} wildcard patterns at most, of up to ${MAX_PATTERN_LENGTH} characters each`;
    const fits = patterns.length <= MAX_PATTERNS && patterns.every(({ length }) => length <= MAX_PATTERN_LENGTH);
    return fits ? [] : [{ path: [...path, 'values'], message }];
  });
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
  const toRemove = new Set(spec.removeAnnotations);
  const removed = (spec.require?.annotations ?? []).flatMap(({ key }, index): Fault[] =>
    toRemove.has(key)
      ? [{ path: ['spec', 'require', 'annotations', index, 'key'], message: 'is also in spec.removeAnnotations' }]
      : [],
  );
  return [
    ...repeated,
    ...removed,
    ...alsoIn('labelsFromNamespace', 'labels'),
    ...alsoIn('removeAnnotations', 'annotations'),
  ];
}
