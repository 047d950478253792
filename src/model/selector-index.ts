/** Finds the selectors that match some labels without trying them all. `label-index.ts` answers the reverse question. */
import { own } from './json.js';
import { namespaceOf } from './keys.js';
import { memoized, Multimap } from './multimap.js';
import type { KubeObject, StringMap } from './objects.js';
import { requiredLabelsOf, selects, type LabelSelector, type RequiredLabel } from './selector.js';
import { PatternSet } from './wildcard.js';

/**
 * Reads one set of labels of a subject, such as its own or its namespace's. Undefined means that they are not known, so
 * that any condition on them may hold. An index tells these functions apart by identity, so define each only once.
 */
export type LabelsOf<Subject> = (subject: Subject) => StringMap | undefined;

/** A label that a subject must have. */
export interface Condition<Subject> extends RequiredLabel {
  readonly labelsOf: LabelsOf<Subject>;
  /** Whether `*` in the values is a wildcard. */
  readonly hasWildcards?: boolean;
}

export function conditionsOf<Subject>(
  selector: LabelSelector | undefined,
  labelsOf: LabelsOf<Subject>,
): Condition<Subject>[] {
  return requiredLabelsOf(selector ?? {}).map(({ key, values }) => ({ labelsOf, key, values }));
}

/** An object's `name` and `namespace` as if they were labels, so that conditions can be on them too. */
export function namesOf(object: KubeObject): StringMap {
  const name = object.metadata.name || (object.metadata.generateName ?? '');
  const namespace = namespaceOf(object);
  return namespace === undefined ? { name } : { name, namespace };
}

/** The key must match one of the patterns, if a list of them is given. */
export function patternConditions<Subject>(
  key: string,
  patterns: readonly string[] | undefined,
  labelsOf: LabelsOf<Subject>,
): Condition<Subject>[] {
  return patterns === undefined ? [] : [{ labelsOf, key, values: patterns, hasWildcards: true }];
}

/**
 * Items whose conditions are on the same keys form a group, and a group is filed under the key that has the fewest
 * groups so far. So neither a label that all selectors share nor a key that each has to itself makes a look-up slow.
 */
export class SelectorIndex<Subject, Item extends object | string> {
  private readonly unconditional = new Set<Item>();
  private readonly groups = new Map<string, Group<Subject, Item>>();
  private readonly groupsByKey = new Map<LabelsOf<Subject>, Multimap<string, Group<Subject, Item>>>();

  /** A look-up tests the conditions in this order, so those whose labels are costly to read should come last. */
  add(item: Item, conditions: readonly Condition<Subject>[]): void {
    if (conditions.length === 0) return void this.unconditional.add(item);
    memoized(this.groups, this.groupIdOf(conditions), () => this.newGroup(conditions)).add(item, conditions);
  }

  /** Takes the conditions that `add` was given. An item that was added several times must be deleted as often. */
  delete(item: Item, conditions: readonly Condition<Subject>[]): void {
    if (conditions.length === 0) return void this.unconditional.delete(item);
    const id = this.groupIdOf(conditions);
    const group = this.groups.get(id);
    group?.delete(item, conditions);
    if (group?.items.size !== 0) return;
    this.groups.delete(id);
    for (const { labelsOf, key } of conditions) this.groupsOn(labelsOf).delete(key, group);
  }

  /** The items whose conditions hold. `NotIn` and `DoesNotExist` make no condition, so the caller still tests each. */
  candidates(subject: Subject): Set<Item> {
    const found = new Set(this.unconditional);
    for (const [labelsOf, groups] of this.groupsByKey) {
      if (groups.size === 0) continue;
      const labels = labelsOf(subject);
      if (labels === undefined) for (const group of groups.values()) group.collect(subject, found);
      for (const key in labels) for (const group of groups.get(key)) group.collect(subject, found);
    }
    return found;
  }

  private groupsOn(labelsOf: LabelsOf<Subject>): Multimap<string, Group<Subject, Item>> {
    return memoized(this.groupsByKey, labelsOf, () => new Multimap());
  }

  private groupIdOf(conditions: readonly Condition<Subject>[]): string {
    for (const { labelsOf } of conditions) this.groupsOn(labelsOf);
    const readers = [...this.groupsByKey.keys()];
    return JSON.stringify(
      conditions.map(({ labelsOf, key, values, hasWildcards }) => [
        readers.indexOf(labelsOf),
        key,
        values === undefined,
        hasWildcards,
      ]),
    );
  }

  private newGroup(conditions: readonly Condition<Subject>[]): Group<Subject, Item> {
    const group = new Group<Subject, Item>(conditions);
    const crowdAt = ({ labelsOf, key }: Condition<Subject>): number => this.groupsOn(labelsOf).count(key);
    const { labelsOf, key } = conditions.reduce((best, each) => (crowdAt(each) < crowdAt(best) ? each : best));
    this.groupsOn(labelsOf).add(key, group);
    return group;
  }
}

/** One condition of each item in a group. */
interface Column<Subject, Item extends object | string> {
  readonly labelsOf: LabelsOf<Subject>;
  readonly key: string;
  /** Undefined where any value will do. */
  readonly byValue: Multimap<string, Item> | undefined;
  readonly patterns: PatternSet | undefined;
}

/**
 * Which condition rules out the most items depends on the subject: `tier in (web)` may hold for all of them, or for none.
 * So an item is filed under the values of every condition, and a look-up starts from the one that leaves the fewest.
 */
class Group<Subject, Item extends object | string> {
  readonly items = new Set<Item>();
  private readonly columns: readonly Column<Subject, Item>[];

  constructor(conditions: readonly Condition<Subject>[]) {
    this.columns = conditions.map(({ labelsOf, key, values, hasWildcards }) => ({
      labelsOf,
      key,
      byValue: values && new Multimap(),
      patterns: hasWildcards ? new PatternSet() : undefined,
    }));
  }

  add(item: Item, conditions: readonly Condition<Subject>[]): void {
    this.items.add(item);
    this.columns.forEach(({ byValue, patterns }, index) => {
      for (const value of conditions[index]?.values ?? []) {
        byValue?.add(value, item);
        patterns?.add(value);
      }
    });
  }

  delete(item: Item, conditions: readonly Condition<Subject>[]): void {
    this.items.delete(item);
    this.columns.forEach(({ byValue }, index) => {
      for (const value of conditions[index]?.values ?? []) byValue?.delete(value, item);
    });
  }

  collect(subject: Subject, found: Set<Item>): void {
    // For each condition, the items that meet it. A name may match several patterns, and then they are in several sets.
    const meeting: ReadonlySet<Item>[][] = [];
    let fewest: readonly ReadonlySet<Item>[] = [this.items];
    for (const { labelsOf, key, byValue, patterns } of this.columns) {
      const labels = labelsOf(subject);
      if (labels === undefined) continue;
      const value = own(labels, key);
      if (value === undefined) return;
      if (byValue === undefined) continue;
      const sets = (patterns?.matching(value) ?? [value]).map((each) => byValue.asSet(each));
      if (sizeOf(sets) === 0) return;
      if (sizeOf(sets) < sizeOf(fewest)) fewest = sets;
      meeting.push(sets);
    }
    for (const items of fewest)
      for (const item of items) if (meeting.every((sets) => sets.some((set) => set.has(item)))) found.add(item);
  }
}

function sizeOf(sets: readonly ReadonlySet<unknown>[]): number {
  return sets.reduce((sum, { size }) => sum + size, 0);
}

/** For an index whose subjects are sets of labels. */
export const asLabels: LabelsOf<StringMap | undefined> = (labels) => labels ?? {};

export interface Selecting<Item> {
  readonly item: Item;
  /** Undefined for a selector that reaches into any namespace. */
  readonly namespace: string | undefined;
  readonly selector: LabelSelector;
}

type Numbered<Item> = Selecting<Item> & { readonly position: number };

/** A fixed list of selectors, such as those of a cluster's budgets, with an index for each namespace. */
export class PodSelectors<Item> {
  private readonly indexes = new Map<string | undefined, SelectorIndex<StringMap | undefined, Numbered<Item>>>();

  constructor(entries: readonly Selecting<Item>[]) {
    for (const [position, entry] of entries.entries()) {
      const index = memoized(this.indexes, entry.namespace, () => new SelectorIndex());
      index.add({ ...entry, position }, conditionsOf(entry.selector, asLabels));
    }
  }

  /** In the order of the list, so that no report depends on how a selector is filed. */
  selecting(namespace: string, labels: StringMap | undefined): Item[] {
    return [namespace, undefined]
      .flatMap((scope) => [...(this.indexes.get(scope)?.candidates(labels) ?? [])])
      .filter(({ selector }) => selects(selector, labels))
      .sort((a, b) => a.position - b.position)
      .map(({ item }) => item);
  }
}
