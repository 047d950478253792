import { z } from 'zod';
import type { KubeObject } from '../../model/objects.js';

export const MAX_PROBLEMS = 10;

const problem = z.object({
  object: z.string().describe('The object, as Kind/name or Kind/namespace/name.'),
  reason: z.string().describe('The cause, in one word.'),
  message: z.string().describe('What happened, and what to do.'),
});

const surge = z.object({
  pod: z.string().describe('The pod whose eviction waits, as namespace/name.'),
  node: z.string().optional().describe("The pod's node."),
  since: z.string().describe('When its eviction was first held.').meta({ format: 'date-time' }),
  waitsFor: z.string().describe('Why the pod cannot go yet.'),
});

const condition = z.object({
  type: z.string().describe('Ready: this generation has reached every existing object.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition holds.'),
  reason: z.string().describe('The cause, in one word.'),
  message: z.string().describe('The cause, in a sentence.'),
  observedGeneration: z.int().describe('The generation that the condition describes.'),
  lastTransitionTime: z.string().describe('When the status last changed.').meta({ format: 'date-time' }),
});

export const policyStatus = z
  .object({
    observedGeneration: z.int().describe('The generation that this status describes.'),
    matched: z.int().describe('Objects that the policy matches.'),
    judged: z
      .int()
      .describe('Objects that its requirements judge. A workload counts for its pods. Absent when there are none.'),
    exempt: z.int().describe('Those of them that fall short and are exempt. Absent when there are none.'),
    pending: z.int().describe('Objects still to be changed. Under Audit or Paused, those that Enforce would change.'),
    inProgress: z.int().describe('Pods that are being replaced by a surge. Absent when there are none.'),
    surges: z.array(surge).describe('Up to ten of those pods. Absent when there are none.'),
    podsWithoutShutdownDelay: z
      .int()
      .describe('Running pods that do not have the shutdown delay yet. Absent if the policy has none.'),
    conflicts: z.int().describe('Objects on which the policy cannot have its way.'),
    problems: z.array(problem).describe('Up to ten of the problems found.'),
    problemHashes: z
      .string()
      .describe('By these a new leader knows which problems have had their Event. Present with 10 to 2,500 problems.'),
    conditions: z.array(condition).describe('The Ready condition.'),
  })
  .partial()
  .describe('What Chaperone has done with the policy.');

export type PolicyStatus = z.output<typeof policyStatus>;
export type Problem = z.output<typeof problem>;
export type Surge = z.output<typeof surge>;
export type Condition = z.output<typeof condition>;

const parsed = new WeakMap<KubeObject, PolicyStatus | undefined>();

export function storedStatus(policy: KubeObject | undefined): PolicyStatus | undefined {
  if (policy !== undefined && !parsed.has(policy)) parsed.set(policy, policyStatus.safeParse(policy.status).data);
  return policy && parsed.get(policy);
}

export function readyCondition(status: PolicyStatus | undefined): Condition | undefined {
  return status?.conditions?.find(({ type }) => type === 'Ready');
}
