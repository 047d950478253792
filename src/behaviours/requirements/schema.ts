/** The field `require`, which both metadata policies have. */
import { z } from 'zod';
import { checkedText, kindName, namespacePattern, nonEmptyList } from '../../engine/schema/fields.js';
import { annotationKeyFault, labelKeyFault, labelValueFault } from '../../model/syntax.js';

const MAX_TEXT_LENGTH = 250;

type Check = (text: string) => string | undefined;

/** What a wildcard stands for is not known, so the rest is checked with a letter in its place. */
function withWildcards(check: Check): z.ZodString {
  return checkedText((text) => check(text.replaceAll('*', 'a')));
}

const labelKey = withWildcards(labelKeyFault);
const annotationKey = withWildcards(annotationKeyFault);
const labelValue = withWildcards(
  (value) =>
    labelValueFault(value) && 'must be a label value, in which * is a wildcard; for a regular expression, use pattern',
);

/** It goes into HTTP warnings, and the API server drops one that has a control character. */
const oneLine = checkedText((text) =>
  text.trim() === '' || text.trim().length > MAX_TEXT_LENGTH || /[\p{Cc}\p{Zl}\p{Zp}]/u.test(text.trim())
    ? `must be one line of 1 to ${MAX_TEXT_LENGTH} characters`
    : undefined,
);

const pattern = z
  .string()
  .optional()
  .describe('An RE2 regular expression, in place of values. It matches anywhere in the value, unless it has ^ and $.');

/** A required or a forbidden key. */
export interface KeyRule {
  readonly key: string;
  readonly values?: string[] | undefined;
  readonly pattern?: string | undefined;
  readonly optional?: boolean | undefined;
  readonly immutable?: boolean | undefined;
}

function requiredKeys(key: z.ZodString, value: z.ZodString): z.ZodOptional<z.ZodArray<z.ZodType<KeyRule, KeyRule>>> {
  const rule = z.strictObject({
    key: key.describe('The key, which must have a value that is not empty. With optional, * is a wildcard.'),
    values: nonEmptyList(value).optional().describe('The values that it may have. * is a wildcard.'),
    pattern,
    optional: z.boolean().optional().describe('Judge the key only where it is present.'),
    immutable: z.boolean().optional().describe('Once the key has a good value, a user may not change or remove it.'),
  });
  return z.array(rule).optional();
}

type ForbiddenKey = Omit<KeyRule, 'optional' | 'immutable'>;

function forbiddenKeys(
  key: z.ZodString,
  value: z.ZodString,
): z.ZodOptional<z.ZodArray<z.ZodType<ForbiddenKey, ForbiddenKey>>> {
  const rule = z.strictObject({
    key: key.describe('The key. * is a wildcard.'),
    values: nonEmptyList(value).optional().describe('Forbid only these values. * is a wildcard.'),
    pattern,
  });
  return z.array(rule).optional();
}

const time = z.iso.datetime({ offset: true });

const exemption = z.strictObject({
  kind: kindName.optional().describe('Exempt only objects of this kind.'),
  namespace: namespacePattern
    .optional()
    .describe(
      "The object's namespace. * is a wildcard. Leave it out for a cluster-scoped object, and in a MetadataPolicy.",
    ),
  name: checkedText((name) => (name === '' ? 'must not be empty' : undefined)).describe(
    "The object's name, which for pods is their workload's. * is a wildcard.",
  ),
  reason: oneLine.describe('Why it is exempt. Reports show this.'),
  until: checkedText((text) =>
    time.safeParse(text).success ? undefined : 'must be a time such as 2027-04-01T00:00:00Z',
  )
    .optional()
    .describe('When the exemption ends, such as 2027-04-01T00:00:00Z.'),
});

export const requireField = z.strictObject({
  labels: requiredKeys(labelKey, labelValue).describe('Labels that the object must have.'),
  annotations: requiredKeys(annotationKey, z.string()).describe('Annotations that the object must have.'),
  forbid: z
    .strictObject({
      labels: forbiddenKeys(labelKey, labelValue).describe('Labels that the object must not have.'),
      annotations: forbiddenKeys(annotationKey, z.string()).describe('Annotations that the object must not have.'),
    })
    .optional()
    .describe('Keys, or values of keys, that the object must not have.'),
  exempt: z.array(exemption).optional().describe('Objects that may fall short. They are counted as exempt.'),
  message: oneLine.optional().describe('Added to each warning, refusal and finding, such as a link to your own guide.'),
  action: z
    .enum(['Warn', 'Deny'])
    .default('Warn')
    .describe('Deny refuses a new object that falls short, and a change that makes an object fall short.'),
});

export type Requirements = z.output<typeof requireField>;
export type Exemption = z.output<typeof exemption>;
