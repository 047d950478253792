/** Plain JavaScript has no compiler to catch a mistyped option, and one that is ignored would let a test pass. */
import { z } from 'zod';
import { dnsLabel, keyOrDomain, labelKey } from '../commands/flags.js';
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

const schema = z
  .strictObject({
    namespace: flag(dnsLabel),
    chaperoneNamespace: flag(dnsLabel),
    excludeNamespace: z.array(flag(dnsLabel)),
    poolLabel: z.array(flag(labelKey)),
    allowNodeLabel: z.array(flag(keyOrDomain)),
    resource: z.array(z.string()),
  })
  .partial();

export function checkOptions(options: unknown): void {
  const faults = schema
    .safeParse(options)
    .error?.issues.map(({ path, message }) => `${['options', ...path].join('.')}: ${message}`);
  if (faults) throw new InputError(faults.join('\n'));
}
