/** Validation: of policies against the cluster, and of the writes of ordinary objects. */
import { formatFault, MAX_FAULTS } from '../../model/faults.js';
import { valueAt } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { KEY_PREFIX } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { readSelector, requirementsOf } from '../../model/selector.js';
import { quote } from '../../model/syntax.js';
import { hasCopiedAnnotations } from '../../model/workloads.js';
import type { ClusterView, Obstacle, Refusal, Review } from '../contract/behaviour.js';
import { isCopied } from '../contract/copies.js';
import type { Policy, StoredPolicy } from '../contract/policy.js';
import { isKubelet, setByWrite, type Subject, type WriteRequest } from '../contract/subject.js';
import { behaviourOf, isKnownAnnotation } from '../policies/registry.js';
import { asWritten, exemptionOf } from './subject.js';

export interface WriteReview extends Review {
  readonly faults: readonly Refusal[];
}

const CLEAN: WriteReview = { faults: [], warnings: [] };

export function reviewPolicy(policy: StoredPolicy, view: ClusterView): Review {
  if (!policy.valid) return { faults: policy.faults, warnings: [] };
  const obstacles = obstaclesOf(policy, view);
  return {
    faults: obstacles.filter(({ fatal }) => fatal),
    warnings: [
      ...policy.notices,
      ...warningsOf(policy, view),
      ...obstacles.filter(({ fatal }) => !fatal).map(formatFault),
    ],
  };
}

/** What is likely a mistake in a valid policy, its obstacles aside. */
export function warningsOf(policy: Policy, view: ClusterView): string[] {
  const excluded = view.settings.excludedNamespaces.has(policy.namespace ?? '');
  return [
    ...policy.warnings,
    ...emptySelectorWarnings(policy),
    ...(excluded ? ['Chaperone edits nothing in this namespace, so the policy has no effect'] : []),
  ];
}

export function obstaclesOf(policy: Policy, view: ClusterView): Obstacle[] {
  const all = behaviourOf(view.policies.behaviours, policy.kind.kind)?.obstacles?.(policy, view) ?? [];
  if (all.length <= MAX_FAULTS) return all;
  // Only a stored policy that is past its limits has so many.
  return [...all.filter(({ fatal }) => fatal), ...all.filter(({ fatal }) => !fatal)].slice(0, MAX_FAULTS);
}

/** The API server drops `app: null` before any webhook sees it, which can leave a selector empty by accident. */
function emptySelectorWarnings({ spec }: Policy): string[] {
  return ['selector', 'namespaceSelector'].flatMap((field) => {
    const selector = readSelector(valueAt(spec, ['match', field]));
    const empty = selector !== undefined && requirementsOf(selector).length === 0;
    return empty ? [`spec.match.${field}: is empty, so it selects everything`] : [];
  });
}

/** With no `request`, the object is checked as a new one, and nothing is said that concerns only a writer. */
export function reviewWrite(object: KubeObject, request: WriteRequest | undefined, view: ClusterView): WriteReview {
  const kind = kindOf(object);
  if (exemptionOf(object, kind, view.settings) !== undefined || hasCopiedAnnotations(object, kind)) return CLEAN;
  if (isKubelet(request)) return CLEAN;

  const [written, creating] = [asWritten(object, view), request?.oldObject === undefined];
  const subject: Subject = { kind, object, written, edits: [], isKept: () => false, creating, request };
  const advisers = request ? view.policies.behaviours : [];
  const advice = advisers.flatMap((behaviour) => behaviour.warnOfWrite?.(subject, view) ?? []);
  // A kind that Chaperone is not given is sent here only for those warnings, and is never refused.
  if (view.kind(kind)?.managed === false) return { faults: [], warnings: advice };
  // An annotation that a controller has copied was checked on the original. Refusing the copy would block the
  // controller.
  const isOwn = (key: string): boolean => !key.startsWith(KEY_PREFIX) || isCopied(object, key, view) === false;
  const faults = view.policies.behaviours
    .flatMap((behaviour) => behaviour.checkObject?.(subject, view.policies.of(behaviour), view) ?? [])
    .filter(({ path }) => isOwn(String(path.at(-1))));
  const warnings = Object.keys(object.metadata.annotations ?? {})
    .filter(
      (key) =>
        key.startsWith(KEY_PREFIX) &&
        !isKnownAnnotation(view.policies.behaviours, key) &&
        setByWrite(subject, key) !== undefined &&
        isOwn(key),
    )
    .map((key) => `annotation ${quote(key)} means nothing to Chaperone; is it misspelt?`);
  return { faults, warnings: [...warnings, ...advice] };
}
