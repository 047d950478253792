import { z } from 'zod';
import type { Amount } from '../../drain/budget.js';
import { MAX_SURGE_MS } from '../../drain/note.js';
import {
  checkedText,
  clusterMatch,
  commonFields,
  writableAnnotations,
  writableLabelKey,
  writableLabels,
} from '../../engine/schema/fields.js';
import { definePolicyKind } from '../../engine/schema/policy-kind.js';
import { parseDuration } from '../../model/duration.js';
import { GROUP } from '../../model/names.js';
import { quote } from '../../model/syntax.js';

const MAX_INT32 = 2 ** 31 - 1;
const AMOUNT_RULE = 'must be a whole number of pods, or a percentage from 0% to 100%';

export function amountFault(amount: Amount): string | undefined {
  const valid =
    typeof amount === 'number'
      ? Number.isInteger(amount) && amount >= 0 && amount <= MAX_INT32
      : /^(?:100|[1-9]?\d)%$/.test(amount);
  return valid ? undefined : AMOUNT_RULE;
}

const amount = z.union([z.number(), z.string()], AMOUNT_RULE).superRefine((value, context) => {
  const message = amountFault(value);
  if (message !== undefined) context.addIssue({ code: 'custom', message });
});

function timeoutFault(text: string): string | undefined {
  return (parseDuration(text) ?? Infinity) <= MAX_SURGE_MS
    ? undefined
    : 'must be a duration from 1s to 24h, such as 90s or 10m';
}

const MAX_DELAY_SECONDS = 300;

/** Parses a shutdown delay into seconds. Undefined unless it is a duration from 0 to `MAX_DELAY_SECONDS`. */
export function delaySecondsIn(text: string | undefined): number | undefined {
  const seconds = text === '0s' ? 0 : (parseDuration(text ?? '') ?? Infinity) / 1000;
  return seconds <= MAX_DELAY_SECONDS ? seconds : undefined;
}

const DELAY_RULE = 'must be a duration from 1s to 5m, such as 5s or 1m30s';

export function delayAnnotationFault(text: string): string | undefined {
  return delaySecondsIn(text) === undefined ? `${quote(text)} ${DELAY_RULE}, or "0s" to opt out` : undefined;
}

const spec = z.strictObject({
  ...commonFields,
  match: clusterMatch.describe('The workloads: Deployments, StatefulSets, or custom kinds with a scale subresource.'),
  minAvailable: amount
    .optional()
    .describe('Pods that must stay available, as a number or a percentage. The default is 50%.'),
  maxUnavailable: amount
    .optional()
    .describe('Pods that may be unavailable, as a number or a percentage, in place of minAvailable.'),
  minReplicas: z
    .int32()
    .refine((count) => count >= 0, 'must not be negative')
    .default(2)
    .describe('A workload with fewer replicas gets no PodDisruptionBudget.'),
  unhealthyPodEvictionPolicy: z
    .enum(['AlwaysAllow', 'IfHealthyBudget'])
    .default('AlwaysAllow')
    .describe('Whether pods that are not ready may always be evicted.'),
  copyLabels: z
    .array(writableLabelKey)
    .optional()
    .describe('Label keys to copy from the workload to its PodDisruptionBudget.'),
  labels: writableLabels.optional().describe('Labels for each PodDisruptionBudget. They win over copyLabels.'),
  annotations: writableAnnotations.optional().describe('Annotations for each PodDisruptionBudget.'),
  surge: z
    .strictObject({
      timeout: checkedText(timeoutFault)
        .default('10m')
        .describe(
          'How long an eviction may wait for the replacement, such as 90s or 10m. The default is below the 15 minutes after which EKS fails an upgrade.',
        ),
    })
    .optional()
    .describe(
      "Start a replacement before a drain evicts a Deployment's pod, if it is the only Ready one or its budget allows no eviction. Absent is off, and {} is on.",
    ),
  shutdownDelay: checkedText((text) => (delaySecondsIn(text) ? undefined : DELAY_RULE))
    .optional()
    .describe(
      'How long each new pod goes on serving after it is told to stop, from 1s to 5m, so that Services and load balancers can drop it first. Absent is off.',
    ),
  allowBlocking: z
    .boolean()
    .default(false)
    .describe('Keep a budget that allows no eviction. Otherwise it is loosened to allow one, and reported.'),
});

export type ClusterDisruptionPolicySpec = z.input<typeof spec>;
export type DisruptionSpec = z.output<typeof spec>;

export const CLUSTER_DISRUPTION_POLICY = definePolicyKind<DisruptionSpec>({
  kind: 'ClusterDisruptionPolicy',
  shortName: 'cdp',
  namespaced: false,
  description: 'Gives each matching workload a companion PodDisruptionBudget.',
  spec,
});

export const DISRUPTION_POLICY_ANNOTATION = `${GROUP}/disruption-policy`;
export const SURGE_ANNOTATION = `${GROUP}/surge`;
export const PDB_ANNOTATION = `${GROUP}/pdb`;
export const MIN_AVAILABLE_ANNOTATION = `${GROUP}/min-available`;
export const MAX_UNAVAILABLE_ANNOTATION = `${GROUP}/max-unavailable`;

/** On a companion: when the disruption controller was first seen to fail on it. */
export const SYNC_FAILED_ANNOTATION = `${GROUP}/sync-failed`;

/** On a companion that has been repaired: the budget to return to. */
export const REPAIRED_FROM_ANNOTATION = `${GROUP}/repaired-from`;

/** On a companion that is loosened because its workload has never met it: the time since which it has been unmet. */
export const UNMET_SINCE_ANNOTATION = `${GROUP}/unmet-since`;
