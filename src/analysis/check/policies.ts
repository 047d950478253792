/** What is wrong with a policy itself. */
import type { ClusterView, Obstacle } from '../../engine/contract/behaviour.js';
import { policyIdOf } from '../../engine/contract/policy.js';
import { obstaclesOf, warningsOf } from '../../engine/planning/review.js';
import { apiVersionFaults } from '../../engine/policies/api-version.js';
import { compilePolicy } from '../../engine/policies/compile.js';
import { limitFaults } from '../../engine/policies/limits.js';
import { formatFault, type Fault } from '../../model/faults.js';
import type { KubeObject } from '../../model/objects.js';
import type { Manifest } from '../simulate/world.js';
import type { Finding } from './finding.js';

export const INVALID_POLICY = 'InvalidPolicy';

export function policyFindings(object: KubeObject, view: ClusterView, locate?: Manifest['locate']): Finding[] {
  const id = policyIdOf(object);
  const finding = (severity: Finding['severity'], reason: string, fault: Fault): Finding => ({
    object: id,
    by: id,
    severity,
    reason,
    message: fault.path.length > 0 ? formatFault(fault) : fault.message,
    ...(locate && { source: locate(fault.path) }),
  });
  const policy = compilePolicy(object, view.policies.behaviours, view.settings);
  const faults = [...apiVersionFaults(object), ...(policy.valid ? [] : policy.faults)];
  if (!policy.valid || faults.length > 0) return faults.map((fault) => finding('error', INVALID_POLICY, fault));
  // The webhook refuses a new policy that is too large, but a stored one keeps working. Only a stored one has a UID.
  const excess = limitFaults(object).map((fault) =>
    object.metadata.uid ? finding('warning', 'PolicyWarning', fault) : finding('error', INVALID_POLICY, fault),
  );
  if (excess.length > 0 && !object.metadata.uid) return excess;
  return [
    ...excess,
    ...obstaclesOf(policy, view).map((obstacle) => finding(severityOf(obstacle), obstacle.reason, obstacle)),
    ...warningsOf(policy, view).map((message) => finding('warning', 'PolicyWarning', { path: [], message })),
  ];
}

/** A kind that does not exist is most often a misspelt one. */
function severityOf({ fatal, reason }: Obstacle): Finding['severity'] {
  return fatal || reason === 'KindNotInstalled' ? 'error' : 'warning';
}
