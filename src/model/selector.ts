/** Label selectors, with Kubernetes' semantics. */
import { isMap, own } from './json.js';
import type { StringMap } from './objects.js';

export interface Requirement {
  readonly key: string;
  readonly operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  readonly values?: readonly string[] | undefined;
}

export interface LabelSelector {
  readonly matchLabels?: StringMap | undefined;
  readonly matchExpressions?: readonly Requirement[] | undefined;
}

export function requirementsOf({ matchLabels, matchExpressions }: LabelSelector): readonly Requirement[] {
  const equalities = Object.entries(matchLabels ?? {}).map(([key, value]): Requirement => ({
    key,
    operator: 'In',
    values: [value],
  }));
  return matchExpressions ? [...equalities, ...matchExpressions] : equalities;
}

/** A label that everything which a selector matches has. */
export interface RequiredLabel {
  readonly key: string;
  /** It has one of these. Undefined where any value will do. */
  readonly values: readonly string[] | undefined;
}

/** `NotIn` and `DoesNotExist` require no label, so an index cannot look them up. */
export function requiredLabelsOf(selector: LabelSelector): RequiredLabel[] {
  return requirementsOf(selector)
    .filter(({ operator }) => operator === 'In' || operator === 'Exists')
    .map(({ key, operator, values }) => ({ key, values: operator === 'In' ? (values ?? []) : undefined }));
}

function holds({ key, operator, values }: Requirement, labels: StringMap | undefined): boolean {
  const value = own(labels, key);
  switch (operator) {
    case 'In':
      return value !== undefined && values?.includes(value) === true;
    case 'NotIn':
      return value === undefined || values?.includes(value) !== true;
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
  }
}

/** An empty selector selects everything. */
export function selects({ matchLabels, matchExpressions }: LabelSelector, labels: StringMap | undefined): boolean {
  for (const key in matchLabels) if (own(labels, key) !== matchLabels[key]) return false;
  return matchExpressions?.every((requirement) => holds(requirement, labels)) ?? true;
}

export function selectsOn({ matchLabels, matchExpressions }: LabelSelector, key: string): boolean {
  return own(matchLabels, key) !== undefined || matchExpressions?.some((each) => each.key === key) === true;
}

/** Workloads keep selectors in three forms: a LabelSelector, a plain map, or text. */
export function readSelector(value: unknown): LabelSelector | undefined {
  if (typeof value === 'string') return parseSelector(value);
  if (!isMap(value)) return undefined;
  if (isStringMap(value)) return { matchLabels: value };
  const { matchLabels, matchExpressions, ...rest } = value;
  const expressions = matchExpressions ?? [];
  const wellFormed = isStringMap(matchLabels ?? {}) && Array.isArray(expressions) && expressions.every(isRequirement);
  return wellFormed && Object.keys(rest).length === 0 ? value : undefined;
}

export function isStringMap(value: unknown): value is StringMap {
  if (!isMap(value)) return false;
  for (const key in value) if (typeof value[key] !== 'string') return false;
  return true;
}

function isRequirement(value: unknown): boolean {
  return (
    isMap(value) &&
    typeof value.key === 'string' &&
    ['In', 'NotIn', 'Exists', 'DoesNotExist'].includes(value.operator as string) &&
    Array.isArray(value.values ?? [])
  );
}

const MAX_SELECTOR_TEXT = 8192;

function parseSelector(text: string): LabelSelector | undefined {
  if (text.length > MAX_SELECTOR_TEXT) return undefined;
  const requirements = text.split(/,(?![^()]*\))/).map((term) => parseRequirement(term.trim()));
  if (!requirements.every((requirement) => requirement !== undefined)) return undefined;
  const equalities = requirements.map(({ key, operator, values }) =>
    operator === 'In' && values?.length === 1 ? ([key, values[0] ?? ''] as const) : undefined,
  );
  const plain = equalities.every((pair) => pair !== undefined) && new Map(equalities).size === equalities.length;
  return plain ? { matchLabels: Object.fromEntries(equalities) } : { matchExpressions: requirements };
}

function parseRequirement(term: string): Requirement | undefined {
  const [, negation, key, rest = ''] = /^(!?)\s*([\w./-]+)\s*(.*)$/.exec(term) ?? [];
  if (key === undefined) return undefined;
  if (rest === '') return { key, operator: negation ? 'DoesNotExist' : 'Exists' };
  const [, operator, values] = /^(==?|!=)\s*([\w.-]*)$/.exec(rest) ?? /^(in|notin)\s*\(([^()]*)\)$/.exec(rest) ?? [];
  if (values === undefined || negation) return undefined;
  return {
    key,
    operator: operator === '!=' || operator === 'notin' ? 'NotIn' : 'In',
    values: values.split(',').map((value) => value.trim()),
  };
}

/** As the query parameter `labelSelector` takes it. Keys and values hold no character that needs escaping there. */
export function formatSelector(selector: LabelSelector): string {
  const terms = requirementsOf(selector).map(({ key, operator, values = [] }) => {
    if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists' ? key : `!${key}`;
    return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return terms.join(',');
}
