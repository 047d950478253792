/** Validation: of policies against the cluster, and of the writes of ordinary objects. */
import { own, valueAt } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { KEY_PREFIX, KNOWN_ANNOTATIONS } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { readSelector, requirementsOf } from '../../model/selector.js';
import { quote } from '../../model/syntax.js';
import { hasCopiedAnnotations } from '../../model/workloads.js';
import type { Review, Subject, WriteRequest } from '../contract/behaviour.js';
import type { ClusterView } from '../contract/view.js';
import type { Policy, StoredPolicy } from '../policies/compile.js';
import { formatFault, type Fault } from '../policies/parse.js';
import { asWritten, exemptionOf } from './subject.js';

const CLEAN: Review = { faults: [], warnings: [] };

export function reviewPolicy(policy: StoredPolicy, view: ClusterView): Review {
  if (!policy.valid) return { faults: policy.faults, warnings: [] };
  const obstacles = policy.behaviour.obstacles(policy, view);
  const excluded = view.settings.excludedNamespaces.has(policy.namespace ?? '');
  return {
    faults: obstacles.filter(({ fatal }) => fatal),
    warnings: [
      ...policy.warnings,
      ...emptySelectorWarnings(policy),
      ...obstacles.filter(({ fatal }) => !fatal).map(formatFault),
      ...(excluded ? ['Chaperone edits nothing in this namespace, so the policy has no effect'] : []),
    ],
  };
}

/** The API server drops `app: null` before any webhook sees it, which can leave a selector empty by accident. */
function emptySelectorWarnings({ spec }: Policy): string[] {
  return ['selector', 'namespaceSelector'].flatMap((field) => {
    const selector = readSelector(valueAt(spec, ['match', field]));
    const empty = selector !== undefined && requirementsOf(selector).length === 0;
    return empty
      ? [formatFault({ path: ['spec', 'match', field], message: 'is empty, so it selects everything' })]
      : [];
  });
}

export function reviewWrite(object: KubeObject, request: WriteRequest, view: ClusterView): Review {
  const kind = kindOf(object);
  if (exemptionOf(object, kind, view.settings) !== undefined || hasCopiedAnnotations(object, kind)) return CLEAN;
  if (isKubelet(request)) return CLEAN;

  const creating = request.oldObject === undefined;
  const subject: Subject = {
    kind,
    object,
    written: asWritten(object, view),
    edits: [],
    isKept: () => false,
    creating,
    request,
  };
  const faults = view.policies.behaviours.flatMap((behaviour) => {
    const enforced = view.policies.of(behaviour).filter(({ spec }) => spec.mode === 'Enforce');
    return behaviour.checkObject?.(subject, enforced, view) ?? [];
  });
  const warnings = Object.keys(object.metadata.annotations ?? {})
    .filter(
      (key) => key.startsWith(KEY_PREFIX) && !KNOWN_ANNOTATIONS.has(key) && setByWrite(subject, key) !== undefined,
    )
    .map((key) => `annotation ${quote(key)} means nothing to Chaperone; is it misspelt?`);
  return { faults, warnings };
}

export function isKubelet(request: WriteRequest | undefined): boolean {
  return (
    request !== undefined && (request.groups.includes('system:nodes') || request.username.startsWith('system:node:'))
  );
}

/** The annotation's value, if this write sets or changes it. */
export function setByWrite({ object, request }: Subject, key: string): string | undefined {
  const value = own(object.metadata.annotations, key);
  return value === own(request?.oldObject?.metadata.annotations, key) ? undefined : value;
}

export function annotationFault(key: string, message: string): Fault {
  return { path: ['metadata', 'annotations', key], message };
}
