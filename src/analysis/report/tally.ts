/** Adds up what was found of each object, by namespace and key. */
import { createHash } from 'node:crypto';
import { compareText } from '../../model/json.js';
import { addCount, memoized } from '../../model/multimap.js';
import type { CoverageRow } from './report.js';

/** A row lists its commonest values. A key such as a commit's hash has as many values as there are objects. */
export const MAX_VALUES = 1000;
/** An annotation can have 256 KiB. */
export const MAX_VALUE_LENGTH = 256;

export type Rule = 'required' | 'forbidden';

/** What the requirements, taken together, say of one key of one object. */
export interface Outcome {
  readonly rule: Rule;
  readonly type: CoverageRow['type'];
  readonly key: string;
  readonly state: 'compliant' | 'failing' | 'exempt';
  readonly value: string | undefined;
  readonly policies: readonly string[];
  /** An index into the report's exemptions. */
  readonly exemption: number | undefined;
}

interface Row extends Pick<Outcome, 'rule' | 'type' | 'key'> {
  readonly namespace: string;
  readonly counts: Record<Outcome['state'], number>;
  readonly pods: { running: number; compliant: number };
  readonly values: Map<string, number>;
  readonly policies: Set<string>;
  readonly exemptions: Set<number>;
  hidden: number;
}

export class Tally {
  private readonly rows = new Map<string, Row>();

  /**
   * Other tools keep copies of a Secret's data in its annotations, so with `isSecret` those values are only counted.
   */
  addObject(namespace: string, outcome: Outcome, isSecret: boolean): void {
    const row = this.rowFor(namespace, outcome);
    row.counts[outcome.state]++;
    if (outcome.exemption !== undefined) row.exemptions.add(outcome.exemption);
    if (outcome.value === undefined) return;
    if (isSecret && outcome.type === 'annotation') row.hidden++;
    else addCount(row.values, shortened(outcome.value), 1);
  }

  addRunningPod(namespace: string, outcome: Outcome): void {
    const { pods } = this.rowFor(namespace, outcome);
    pods.running++;
    if (outcome.state === 'compliant') pods.compliant++;
  }

  /** In an order that does not depend on that of the objects, so that two reports can be compared. */
  rowsOf(rule: Rule): CoverageRow[] {
    return [...this.rows.values()]
      .filter((row) => row.rule === rule)
      .sort((a, b) => compareText(a.namespace, b.namespace) || compareText(a.key, b.key) || compareText(b.type, a.type))
      .map(({ namespace, key, type, counts, pods, values, hidden, policies, exemptions }) => {
        const ranked = commonestFirst(values);
        return {
          namespace,
          key,
          type,
          judged: counts.compliant + counts.failing + counts.exempt,
          ...counts,
          pods,
          // Unlike an assignment, `fromEntries` is safe if a value is `__proto__`.
          values: Object.fromEntries(ranked.slice(0, MAX_VALUES)),
          unlistedValues: ranked.slice(MAX_VALUES).reduce((sum, [, count]) => sum + count, hidden),
          policies: [...policies].sort(),
          exemptions: [...exemptions].sort((a, b) => a - b),
        };
      });
  }

  private rowFor(namespace: string, { rule, type, key, policies }: Outcome): Row {
    const row = memoized(this.rows, [namespace, rule, type, key].join('\n'), (): Row => ({
      namespace,
      rule,
      type,
      key,
      counts: { compliant: 0, failing: 0, exempt: 0 },
      pods: { running: 0, compliant: 0 },
      values: new Map(),
      policies: new Set(),
      exemptions: new Set(),
      hidden: 0,
    }));
    for (const policy of policies) row.policies.add(policy);
    return row;
  }
}

export function commonestFirst(values: Iterable<[string, number]>): [string, number][] {
  return [...values].sort(([a, countOfA], [b, countOfB]) => countOfB - countOfA || compareText(a, b));
}

/** The hash keeps apart two long values that begin alike. */
function shortened(value: string): string {
  if (value.length <= MAX_VALUE_LENGTH) return value;
  const end = `… (sha256 ${createHash('sha256').update(value).digest('hex').slice(0, 12)})`;
  return startOf(value, MAX_VALUE_LENGTH - end.length) + end;
}

/** At most `length` UTF-16 units of the text, and never half of a character. */
export function startOf(text: string, length: number): string {
  return text.slice(0, length).replace(/[\ud800-\udbff]$/, '');
}
