import type { ClusterView, Review } from '../engine/contract/behaviour.js';
import { isPolicy, type StoredPolicy } from '../engine/contract/policy.js';
import type { Access } from '../engine/contract/view.js';
import { reviewPolicy, reviewWrite } from '../engine/planning/review.js';
import { compilePolicy } from '../engine/policies/compile.js';
import { limitFaults } from '../engine/policies/limits.js';
import { scopeOf } from '../engine/policies/match.js';
import { firstLines, formatFault } from '../model/faults.js';
import { sameJson } from '../model/json.js';
import { pluralOf, resourceName, splitKind } from '../model/kinds.js';
import { groupOf, type KubeObject } from '../model/objects.js';
import { isOwnWrite, type AdmissionContext } from './context.js';
import type { AdmissionResponse, Write } from './review.js';

const MAX_LISTED_FAULTS = 100;

export async function validate(write: Write, context: AdmissionContext): Promise<AdmissionResponse> {
  const { object, request, subresource, deadlineMs } = write;
  if (!isPolicy(object)) {
    // The reconciler restores users' old values. That must succeed even if a policy would refuse the value today.
    if (isOwnWrite(request, context)) return {};
    return responseFor(
      object,
      await context.withView(request, (view) => reviewWrite(object, request, view), deadlineMs),
    );
  }
  if (subresource !== '' || (request.oldObject && sameJson(object.spec, request.oldObject.spec))) return {};
  const excess = limitFaults(object, request.oldObject);
  if (excess.length > 0) return responseFor(object, { faults: excess, warnings: [] });

  const { review, needs } = await context.withView(
    request,
    (view) => {
      const policy = compilePolicy(object, view.policies.behaviours, view.settings);
      return { review: reviewPolicy(policy, view), needs: rightsNeeded(policy, view) };
    },
    deadlineMs,
  );
  if (review.faults.length > 0) return responseFor(object, review);

  const granted = await Promise.all(needs.map((access) => context.allows(request, access)));
  const lacking = needs
    .filter((_, index) => !granted[index])
    .map(({ verb, resource }) => `${verb} ${resourceName(resource)}`);
  if (lacking.length === 0) return responseFor(object, review);
  const message =
    `a ${object.kind} acts for its author, and ${request.username} may not ` +
    `${lacking.join(' or ')} in namespace ${object.metadata.namespace ?? ''}`;
  return { refusal: { code: 403, reason: 'Forbidden', message } };
}

function rightsNeeded(policy: StoredPolicy, view: ClusterView): Access[] {
  if (!policy.valid || policy.namespace === undefined) return [];
  const verbs = policy.kind.authorVerbs ?? [];
  // A requirement on pods or claims reports and refuses their workloads, so those kinds count too.
  return scopeOf(policy.reach).kinds.flatMap((id) => {
    const { group, kind } = splitKind(id);
    const resource = view.kind(id) ?? { group, plural: pluralOf(kind) };
    return verbs.map((verb) => ({ verb, resource, namespace: policy.namespace }));
  });
}

function responseFor({ apiVersion, kind, metadata }: KubeObject, { faults, warnings }: Review): AdmissionResponse {
  if (faults.length === 0) return { warnings };
  const listed = faults.slice(0, MAX_LISTED_FAULTS);
  const lines = firstLines(faults.map(formatFault), MAX_LISTED_FAULTS);
  // kubectl prints an Invalid status from its causes, and other clients from its message.
  const causes = listed.map(({ message }, index) => ({
    reason: 'FieldValueInvalid',
    field: lines[index]?.slice(0, -`: ${message}`.length),
    message,
  }));
  const details = { group: groupOf(apiVersion), kind, name: metadata.name, causes };
  return { warnings, refusal: { code: 422, reason: 'Invalid', message: lines.join('; '), details } };
}
