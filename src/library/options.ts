/** Plain JavaScript has no compiler to catch a mistyped option, and one that is ignored would let a test pass. */
import { z } from 'zod';
import { ENTRY } from '../analysis/check/baseline.js';
import { drainReason, ignoreRule, nodeAmount } from '../commands/drain-check/flags.js';
import { dnsLabel, keyOrDomain, labelKey } from '../commands/flags.js';
import { PLATFORMS } from '../drain/platforms.js';
import { InputError, messageOf } from '../model/errors.js';

/** Text that the flag of the same name would take. */
function flag(parse: (text: string) => unknown): z.ZodString {
  return z.string().superRefine((text, context) => {
    try {
      parse(text);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
    }
  });
}

const POLICY_OPTIONS = z
  .strictObject({
    namespace: flag(dnsLabel),
    chaperoneNamespace: flag(dnsLabel),
    excludeNamespace: z.array(flag(dnsLabel)),
    poolLabel: z.array(flag(labelKey)),
    allowNodeLabel: z.array(flag(keyOrDomain)),
    resource: z.array(z.string()),
  })
  .partial();

export const CHECK_OPTIONS = POLICY_OPTIONS.extend({ baseline: z.array(ENTRY), complete: z.boolean() }).partial();

export const READ_OPTIONS = POLICY_OPTIONS.pick({ chaperoneNamespace: true });

const REHEARSAL_OPTIONS = POLICY_OPTIONS.pick({
  chaperoneNamespace: true,
  excludeNamespace: true,
  poolLabel: true,
}).extend({
  selector: z.string(),
  platform: z.enum(PLATFORMS),
  failOn: z.array(flag(drainReason)),
  ignore: z.array(flag(ignoreRule)),
  complete: z.boolean(),
});
const amount = z.preprocess((value) => (typeof value === 'number' ? String(value) : value), flag(nodeAmount));

export const DRAIN_OPTIONS = REHEARSAL_OPTIONS.extend({ nodes: z.array(z.string()), together: z.boolean() }).partial();
export const UPGRADE_OPTIONS = REHEARSAL_OPTIONS.extend({ maxSurge: amount, maxUnavailable: amount }).partial();

export function checkOptions(options: unknown, schema: z.ZodType = POLICY_OPTIONS): void {
  const faults = schema
    .safeParse(options)
    .error?.issues.map(({ path, message }) => `${['options', ...path].join('.')}: ${message}`);
  if (faults) throw new InputError(faults.join('\n'));
}
