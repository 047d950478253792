import type { z } from 'zod';
import { isMap } from '../../model/json.js';
import { quote } from '../../model/syntax.js';
import type { CommonSpec } from './fields.js';
import type { PolicyKind } from './policy-kind.js';

export type FieldPath = readonly (string | number)[];

export interface Fault {
  readonly path: FieldPath;
  readonly message: string;
}

export interface ParsedSpec<Spec> {
  readonly faults: Fault[];
  /** Present when every field has its type, so that further checks can run. With faults, defaults are not filled in. */
  readonly spec?: Spec;
}

/** No schema goes this deep, so whatever lies below is refused as a wrong type or an unknown field. */
const MAX_SPEC_DEPTH = 8;

export function parseSpec<Spec extends CommonSpec>(kind: PolicyKind<Spec>, raw: unknown): ParsedSpec<Spec> {
  const faults: Fault[] = [];
  const input = asStored(raw ?? {}, ['spec'], faults);
  const result = kind.spec.safeParse(input);
  if (result.success) return { faults, spec: result.data };

  const { issues } = result.error;
  faults.push(...issues.flatMap(faultsOf));
  const wellTyped = issues.every(({ code }) => code === 'custom' || code === 'unrecognized_keys');
  return wellTyped ? { faults, spec: input as Spec } : { faults };
}

/** The API server drops null fields. zod would drop `__proto__` in silence, so that is reported here. */
function asStored(value: unknown, path: FieldPath, faults: Fault[]): unknown {
  if (path.length > MAX_SPEC_DEPTH) return value;
  if (Array.isArray(value)) return value.map((item, index) => asStored(item, [...path, index], faults));
  if (!isMap(value)) return value;
  if (Object.hasOwn(value, '__proto__')) faults.push({ path: [...path, '__proto__'], message: 'is not a valid key' });
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key, item]) => item !== null && key !== '__proto__')
      .map(([key, item]) => [key, asStored(item, [...path, key], faults)]),
  );
}

function faultsOf(issue: z.core.$ZodIssue): Fault[] {
  const inner = issue.path.filter((step) => typeof step !== 'symbol');
  const path = ['spec', ...inner];
  switch (issue.code) {
    case 'unrecognized_keys':
      return issue.keys.map((key) => ({ path: [...path, key], message: 'unknown field' }));
    case 'invalid_value':
      return [{ path, message: `must be one of ${issue.values.join(', ')}` }];
    case 'invalid_type': {
      const missing = issue.message.endsWith('received undefined');
      const unquoted = issue.expected === 'string' && /received (?:number|boolean)$/.test(issue.message);
      const wanted = TYPE_NAMES.get(issue.expected) ?? `a ${issue.expected}`;
      return [{ path, message: missing ? 'is required' : `must be ${wanted}${unquoted ? '; put it in quotes' : ''}` }];
    }
    default:
      return [{ path, message: issue.message }];
  }
}

const TYPE_NAMES = new Map([
  ['object', 'a map'],
  ['record', 'a map'],
  ['array', 'a list'],
  ['int', 'a whole number'],
  ['boolean', 'true or false'],
]);

/** As in `spec.ports[0].name` and `metadata.labels["example.com/team"]`. */
function fieldName(path: FieldPath): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return /^\w{1,63}$/.test(step) ? `.${step}` : `[${quote(step)}]`;
  });
  return steps.join('').replace(/^\./, '');
}

export function formatFault({ path, message }: Fault): string {
  return `${fieldName(path)}: ${message}`;
}
