/** The status that a policy should have. */
import type { Obstacle } from '../engine/contract/behaviour.js';
import type { StoredPolicy } from '../engine/contract/policy.js';
import {
  MAX_PROBLEMS,
  readyCondition,
  storedStatus,
  type Condition,
  type PolicyStatus,
  type Problem,
} from '../engine/schema/status.js';
import { formatFault } from '../model/faults.js';
import { valueAt } from '../model/json.js';
import type { KubeObject } from '../model/objects.js';
import type { Tally } from './tallies.js';

export interface Progress {
  readonly tally: Tally;
  /** Objects that this generation has not reached yet. */
  readonly unreached: number;
  readonly obstacles: readonly Omit<Obstacle, 'path'>[];
}

type Readiness = Pick<Condition, 'status' | 'reason' | 'message'>;

export function statusOf(
  policy: StoredPolicy,
  progress: Progress,
  previous: PolicyStatus | undefined,
  now: Date,
): PolicyStatus {
  const { tally, unreached } = progress;
  const observedGeneration = policy.object.metadata.generation ?? 0;
  const obstacles: Progress['obstacles'] = policy.valid
    ? progress.obstacles
    : policy.faults.map((fault) => ({ reason: 'Invalid', message: formatFault(fault) }));
  const readiness = readinessOf(policy, { ...progress, obstacles: obstacles.filter(({ harmless }) => !harmless) });
  const before = readyCondition(previous);
  const lastTransitionTime =
    before?.status === readiness.status ? before.lastTransitionTime : now.toISOString().replace(/\.\d+/, '');
  // Harmless obstacles may be many, and must leave room for the objects' problems.
  const listed = (isHarmless: boolean): Problem[] =>
    obstacles
      .filter(({ harmless = false }) => harmless === isHarmless)
      .map(({ reason, message }) => ({ object: policy.id, reason, message }));
  const problems = [...listed(false), ...listed(true).slice(0, MAX_PROBLEMS / 2), ...tally.problems];
  const hasDelay = policy.valid && valueAt(policy.spec, ['shutdownDelay']) !== undefined;
  return {
    observedGeneration,
    matched: tally.matched,
    judged: tally.judged || undefined,
    exempt: tally.exempt || undefined,
    pending: Math.max(unreached, tally.waiting + tally.wouldChange),
    inProgress: tally.inProgress || undefined,
    surges: tally.surges.length > 0 ? tally.surges : undefined,
    // Someone may be waiting for this count to be 0, so it is left out until every workload has been counted.
    podsWithoutShutdownDelay: hasDelay && unreached === 0 ? tally.undelayed : undefined,
    conflicts: tally.conflicts,
    problems: problems.slice(0, MAX_PROBLEMS),
    problemHashes: problems.length >= MAX_PROBLEMS ? tally.problemHashes : undefined,
    conditions: [{ type: 'Ready', ...readiness, observedGeneration, lastTransitionTime }],
  };
}

function readinessOf(policy: StoredPolicy, { tally, unreached, obstacles: [obstacle] }: Progress): Readiness {
  if (obstacle !== undefined) {
    const consequence = policy.valid ? '' : '; the edits that it made earlier stay';
    return { status: 'False', reason: obstacle.reason, message: obstacle.message + consequence };
  }
  if (unreached > 0)
    return { status: 'False', reason: 'Progressing', message: 'the policy has not reached every object yet' };
  const mode = policy.valid ? policy.spec.mode : 'Enforce';
  if (mode === 'Paused')
    return { status: 'True', reason: 'Paused', message: 'the policy makes no new edit, and keeps those it made' };
  const { firstWait } = tally;
  if (firstWait !== undefined)
    return { status: 'False', reason: firstWait.reason, message: `${firstWait.object}: ${firstWait.message}` };
  if (mode === 'Audit')
    return { status: 'True', reason: 'Audited', message: 'every object has been checked, and none is edited' };
  return { status: 'True', reason: 'RolledOut', message: 'the policy has reached every object' };
}

/** Whether some leader has finished sweeping for this generation, with whatever result. */
export function hasBeenSwept(policy: KubeObject | undefined): boolean {
  const ready = readyCondition(storedStatus(policy));
  return (
    ready !== undefined && ready.reason !== 'Progressing' && ready.observedGeneration === policy?.metadata.generation
  );
}

export function isRolledOut(policy: KubeObject | undefined): boolean {
  return hasBeenSwept(policy) && readyCondition(storedStatus(policy))?.status === 'True';
}
