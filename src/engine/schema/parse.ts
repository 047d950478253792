import { MAX_FAULTS, type Fault, type FieldPath } from '../../model/faults.js';
import { isMap } from '../../model/json.js';
import { append } from '../../model/lists.js';
import { validated, type Issue } from '../../model/validation.js';
import type { CommonSpec } from './fields.js';
import type { PolicyKind } from './policy-kind.js';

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
  const { data, issues } = validated(kind.spec, input, { reportInput: true });
  if (data !== undefined) return { faults, spec: data };

  append(faults, issues.flatMap(faultsOf));
  // Where the search was given up, a wrong type may be among the faults that were not found.
  const wellTyped =
    issues.length < MAX_FAULTS && issues.every(({ code }) => code === 'custom' || code === 'unrecognized_keys');
  return wellTyped ? { faults, spec: input as Spec } : { faults };
}

/** The value as the API server stores it, which is without null fields. zod drops `__proto__` silently, so it is a fault. */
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

function faultsOf(issue: Issue): Fault[] {
  const inner = issue.path.filter((step) => typeof step !== 'symbol');
  const path = ['spec', ...inner];
  switch (issue.code) {
    case 'unrecognized_keys':
      return issue.keys.map((key) => ({ path: [...path, key], message: 'unknown field' }));
    case 'invalid_value':
      return [{ path, message: `must be one of ${issue.values.join(', ')}` }];
    case 'invalid_type': {
      const missing = issue.input === undefined;
      const unquoted = issue.expected === 'string' && ['number', 'boolean'].includes(typeof issue.input);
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
