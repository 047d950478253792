import { append } from '../../model/lists.js';
import type { KubeObject, StringMap } from '../../model/objects.js';
import { requirementsOf, type LabelSelector } from '../../model/selector.js';
import { byPrecedence, type Policy } from '../contract/policy.js';

/** One thing that an object must have for a policy to reach it: any of `values` (or any value) under `key`. */
interface Anchor {
  readonly table: 'identity' | 'labels' | 'namespaceLabels';
  readonly key: string;
  readonly values: readonly string[];
}

/** No label value holds a space. */
const ANY_VALUE = ' ';

const NONE: readonly Policy[] = [];

type Table = Map<string, Map<string, Policy[]>>;

/**
 * The policies on one kind, each filed under its rarest anchor, so that the cost of a look-up follows the number of
 * policies that could match rather than the number that exist.
 */
export class PolicyIndex {
  private readonly tables: Record<Anchor['table'], Table> = {
    identity: new Map(),
    labels: new Map(),
    namespaceLabels: new Map(),
  };
  /** The lengths of the literal starts and ends under which wildcards are filed. No name is longer than 253. */
  private readonly affixLengths = new Set<number>();
  private readonly unanchored: Policy[] = [];
  private readonly byNamespaceLabel: Policy[] = [];

  constructor(policies: readonly Policy[]) {
    const options = new Map(policies.map((policy) => [policy, anchorsOf(policy)]));
    const uses = new Map<string, number>();
    for (const token of [...options.values()].flat().flatMap(tokensOf)) uses.set(token, (uses.get(token) ?? 0) + 1);
    const crowding = (anchor: Anchor): number =>
      tokensOf(anchor).reduce((sum, token) => sum + (uses.get(token) ?? 0), 0);
    for (const [policy, anchors] of options)
      this.file(policy, anchors.toSorted((a, b) => crowding(a) - crowding(b))[0]);
  }

  /** In order of precedence. `namespaceLabels` gives undefined when they are not known. */
  candidates(
    { metadata }: KubeObject,
    namespace: string | undefined,
    namespaceLabels: () => StringMap | undefined,
  ): Policy[] {
    const result = [...this.unanchored];
    const name = metadata.name || (metadata.generateName ?? '');
    collect(this.tables.identity, { name, namespace: namespace ?? '' }, result);
    for (const length of this.affixLengths) {
      const [starts, ends] = [(text = '') => `${text.slice(0, length)}*`, (text = '') => `*${text.slice(-length)}`];
      collect(this.tables.identity, { name: starts(name), namespace: starts(namespace) }, result);
      collect(this.tables.identity, { name: ends(name), namespace: ends(namespace) }, result);
    }
    collect(this.tables.labels, metadata.labels, result);
    if (this.byNamespaceLabel.length > 0) {
      const labels = namespaceLabels();
      if (labels === undefined) append(result, this.byNamespaceLabel);
      else collect(this.tables.namespaceLabels, labels, result);
    }
    // A policy with several wildcards can be found under more than one.
    return (this.affixLengths.size > 0 ? [...new Set(result)] : result).sort(byPrecedence);
  }

  private file(policy: Policy, anchor: Anchor | undefined): void {
    if (anchor === undefined) {
      this.unanchored.push(policy);
      return;
    }
    if (anchor.table === 'namespaceLabels') this.byNamespaceLabel.push(policy);
    for (const value of anchor.values) if (value.includes('*')) this.affixLengths.add(value.length - 1);
    const table = this.tables[anchor.table];
    const byValue = table.get(anchor.key) ?? new Map<string, Policy[]>();
    table.set(anchor.key, byValue);
    for (const value of new Set(anchor.values)) if (!byValue.get(value)?.push(policy)) byValue.set(value, [policy]);
  }
}

function collect(table: Table, facts: StringMap | undefined, into: Policy[]): void {
  if (table.size === 0) return;
  for (const key in facts) {
    const byValue = table.get(key);
    if (byValue === undefined) continue;
    const value = facts[key] ?? '';
    for (const policy of byValue.get(ANY_VALUE) ?? NONE) into.push(policy);
    if (value !== ANY_VALUE) for (const policy of byValue.get(value) ?? NONE) into.push(policy);
  }
}

function anchorsOf({ reach }: Policy): Anchor[] {
  const anchors = [
    ...selectorAnchors('labels', reach.selector),
    ...selectorAnchors('namespaceLabels', reach.namespaceSelector),
  ];
  return [...identityAnchor('name', reach.names), ...identityAnchor('namespace', reach.namespaces), ...anchors];
}

/** A wildcard is filed under the text before its first `*`, or else after its last. With neither, it is no anchor. */
function identityAnchor(key: string, patterns: readonly string[] | undefined): Anchor[] {
  const values = patterns?.map((pattern) => {
    const first = pattern.indexOf('*');
    if (first < 0) return pattern;
    return first > 0 ? pattern.slice(0, first + 1) : pattern.slice(pattern.lastIndexOf('*'));
  });
  return values === undefined || values.includes('*') ? [] : [{ table: 'identity', key, values }];
}

function selectorAnchors(table: Anchor['table'], selector: LabelSelector | undefined): Anchor[] {
  return requirementsOf(selector ?? {})
    .filter(({ operator }) => operator === 'In' || operator === 'Exists')
    .map(({ key, operator, values = [] }) => ({ table, key, values: operator === 'In' ? values : [ANY_VALUE] }));
}

function tokensOf({ table, key, values }: Anchor): string[] {
  return values.map((value) => `${table} ${key} ${value}`);
}
