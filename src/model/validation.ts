/** Validation whose cost is bounded, however much is wrong. */
import { z } from 'zod';
import { MAX_FAULTS, type FieldPath } from './faults.js';
import { isMap, own, sizeOf } from './json.js';

export type Issue = z.core.$ZodIssue;
type Schema = z.core.$ZodType;
type Options = z.core.ParseContext<Issue>;

export interface Validated<Output> {
  /** Present if there is no issue. */
  readonly data?: Output;
  /** At most `MAX_FAULTS`. */
  readonly issues: readonly Issue[];
}

/** A value with up to this many values in it cannot have enough issues to do harm. */
const FEW_VALUES = 1000;

/**
 * Like `safeParse`. zod collects every issue, and overflows the stack when there are very many. So a large value is
 * first validated a part at a time, and is validated as a whole only if its parts have few issues.
 */
export function validated<Output>(schema: z.ZodType<Output>, value: unknown, options?: Options): Validated<Output> {
  if (isLarge(value)) {
    const issues: Issue[] = [];
    for (const issue of issuesOfParts(schema, value, [], options)) {
      if (issues.push(issue) === MAX_FAULTS) return { issues };
    }
  }
  const result = schema.safeParse(value, options);
  return result.success ? { data: result.data, issues: [] } : { issues: result.error.issues.slice(0, MAX_FAULTS) };
}

function isLarge(value: unknown): boolean {
  return sizeOf(value, FEW_VALUES).values > FEW_VALUES;
}

function* issuesOfParts(schema: Schema, value: unknown, at: FieldPath, options?: Options): Generator<Issue> {
  for (const [step, partSchema, part] of partsOf(schema, value)) {
    if (isLarge(part)) yield* issuesOfParts(partSchema, part, [...at, step], options);
    else {
      for (const issue of z.safeParse(partSchema, part, options).error?.issues ?? [])
        yield { ...issue, path: [...at, step, ...issue.path] };
    }
  }
}

/** Each key and entry of a map or a list, with the schema that it must meet. */
function* partsOf(schema: Schema, value: unknown): Generator<[string | number, Schema, unknown]> {
  if (schema instanceof z.ZodArray) {
    if (Array.isArray(value)) for (const [index, item] of value.entries()) yield [index, schema.element, item];
  } else if (schema instanceof z.ZodPipe) {
    yield* partsOf(schema.out, value);
  } else if ('innerType' in schema._zod.def) {
    // It is optional, nullable or read-only, or has a default.
    yield* partsOf(schema._zod.def.innerType as Schema, value);
  } else if (schema instanceof z.ZodObject && isMap(value)) {
    for (const [key, field] of Object.entries<Schema>(schema.shape)) yield [key, field, own(value, key)];
  } else if ((schema instanceof z.ZodRecord || schema instanceof z.ZodMap) && isMap(value)) {
    for (const key of Object.keys(value)) {
      yield [key, schema.keyType, key];
      yield [key, schema.valueType, value[key]];
    }
  }
}
