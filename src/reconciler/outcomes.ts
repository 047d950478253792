/**
 * Records the outcome of every object. A policy's status is counted from the findings. The reads tell which objects to
 * requeue when another object changes.
 */
import { hash } from 'node:crypto';
import type { PolicyId } from '../engine/contract/policy.js';
import type { Query } from '../engine/contract/view.js';
import { Interner } from '../kube/interner.js';
import { sameJson } from '../model/json.js';
import { parseKey, type ObjectKey } from '../model/keys.js';
import type { KindId } from '../model/kinds.js';
import { addCount, Multimap } from '../model/multimap.js';
import type { KubeObject } from '../model/objects.js';
import { unlessOmitted } from '../model/omitted.js';
import { mentionsOf, type Outcome } from './outcome.js';
import { QueryIndex } from './query-index.js';
import { Tallies, type Tally } from './tallies.js';

/** The objects of one kind in one namespace. They are filed by name, because a whole key for each would cost more. */
interface Collection {
  /** What their keys start with. */
  readonly prefix: string;
  readonly groupOf: Map<string, Group>;
  /** A sweep plans the pods of one workload in a row, so the next object is likely to join this group too. */
  lastJoined?: Group | undefined;
}

/** Many objects have equal outcomes, such as the pods of one workload. They share one record to save memory. */
interface Group {
  readonly collection: Collection;
  readonly signature: string;
  readonly outcome: Outcome;
}

/** Lists of policies are few, and the groups that read one key are made soon after each other, so little is enough. */
const INTERNER_BUDGET = 50_000;
const NONE: readonly never[] = [];

export class Outcomes {
  private readonly collections = new Map<string, Collection>();
  private readonly groups = new Map<string, Group>();
  private readonly names = new Multimap<Group, string>();
  /** The groups, indexed by each policy ID and object key that their outcome mentions. */
  private readonly mentions = new Multimap<string, Group>();
  /** The groups that have a problem. They are usually few, and metrics and statuses need only them. */
  private readonly troubled = new Set<Group>();
  private readonly troubledBy = new Multimap<PolicyId, Group>();
  private readonly tallies = new Tallies((id) =>
    this.troubledBy.get(id).map((group) => ({
      problems: group.outcome.problems,
      prefix: group.collection.prefix,
      names: this.names.asSet(group),
    })),
  );
  private readonly judgedIn = new Map<string, number>();
  private readonly interner = new Interner(INTERNER_BUDGET);
  private readonly queries = new QueryIndex();

  get(key: ObjectKey): Outcome | undefined {
    return this.collections.get(prefixOf(key))?.groupOf.get(nameIn(key))?.outcome;
  }

  /** Pass the cached object's own `name` where there is one, so that the text is in memory only once. */
  set(key: ObjectKey, outcome: Outcome | undefined, name = nameIn(key)): void {
    const prefix = prefixOf(key);
    const previous = this.collections.get(prefix)?.groupOf.get(name);
    if (sameJson(previous?.outcome, outcome)) return;
    if (previous !== undefined) this.leave(name, previous);
    if (outcome !== undefined && mentionsOf(outcome).length > 0) this.join(name, this.groupFor(prefix, outcome));
  }

  setQueries(key: ObjectKey, queries: readonly Query[]): void {
    this.queries.set(key, queries);
  }

  hasQueries(key: ObjectKey): boolean {
    return this.queries.has(key);
  }

  /** The objects whose outcome mentions this policy, or read this object. */
  mentioning(id: string): ObjectKey[] {
    return this.keysOf(this.mentions.get(id));
  }

  /** The objects whose plan searched for one of these versions of an object, or may have, if it is too bulky to tell. */
  searchingFor(
    kind: KindId,
    namespace: string | undefined,
    versions: readonly KubeObject[],
    liveOnly = false,
  ): ObjectKey[] {
    const askers = unlessOmitted(() => this.queries.askersOf(kind, namespace ?? '', versions, liveOnly));
    return askers ?? this.queries.askersOfKind(kind, namespace ?? '', liveOnly);
  }

  ofKind(kind: KindId): ObjectKey[] {
    return this.keysOf([...this.groups.values()].filter(({ collection }) => collection.prefix.startsWith(`${kind}/`)));
  }

  where(test: (outcome: Outcome) => boolean): ObjectKey[] {
    return this.keysOf([...this.groups.values()].filter(({ outcome }) => test(outcome)));
  }

  countConflicts(): number {
    return [...this.troubled]
      .filter(({ outcome }) => outcome.problems.some(({ severity }) => severity === 'conflict'))
      .reduce((sum, group) => sum + this.names.count(group), 0);
  }

  /** Only what a user has to see to is counted: not a retry, work under way, or what an audited policy would change. */
  countProblems(): [namespace: string, reason: string, objects: number][] {
    const counts = new Map<string, [string, string, number]>();
    for (const group of this.troubled) {
      const real = group.outcome.problems.filter(
        ({ severity, reason }) => severity !== 'unknown' && severity !== 'progress' && reason !== 'WouldChange',
      );
      const { kind, namespace = '' } = parseKey(group.collection.prefix);
      // A Namespace is in itself.
      const [places, objects] =
        kind === 'Namespace' ? [this.names.get(group), 1] : [[namespace], this.names.count(group)];
      for (const reason of new Set(real.map((problem) => problem.reason))) {
        for (const place of places) {
          const id = `${place} ${reason}`;
          counts.set(id, [place, reason, (counts.get(id)?.[2] ?? 0) + objects]);
        }
      }
    }
    return [...counts.values()];
  }

  /** The objects that a requirement judges, by namespace. A Namespace is in itself. */
  countJudged(): Iterable<[namespace: string, objects: number]> {
    return this.judgedIn;
  }

  tally(id: PolicyId): Tally {
    return this.tallies.of(id);
  }

  private keysOf(groups: readonly Group[]): ObjectKey[] {
    const keys: ObjectKey[] = [];
    for (const group of groups) for (const name of this.names.get(group)) keys.push(group.collection.prefix + name);
    return keys;
  }

  private groupFor(prefix: string, outcome: Outcome): Group {
    const collection: Collection = this.collections.get(prefix) ?? { prefix, groupOf: new Map() };
    if (collection.lastJoined && sameJson(collection.lastJoined.outcome, outcome)) return collection.lastJoined;
    // It is a hash, as the JSON would be larger than the outcome.
    const signature = hash('sha256', prefix + JSON.stringify(outcome), 'binary');
    return this.groups.get(signature) ?? { collection, signature, outcome: this.compacted(outcome) };
  }

  private join(name: string, group: Group): void {
    const { collection, outcome } = group;
    if (collection.groupOf.size === 0) this.collections.set(collection.prefix, collection);
    if (!this.names.has(group)) {
      this.groups.set(group.signature, group);
      for (const id of mentionsOf(outcome)) this.mentions.add(id, group);
      for (const { by } of outcome.problems) this.troubledBy.add(by, group);
      if (outcome.problems.length > 0) this.troubled.add(group);
    }
    collection.groupOf.set(name, group);
    collection.lastJoined = group;
    this.names.add(group, name);
    this.count(name, group, 1);
  }

  private leave(name: string, group: Group): void {
    const { collection, outcome } = group;
    this.count(name, group, -1);
    this.names.delete(group, name);
    collection.groupOf.delete(name);
    if (collection.groupOf.size === 0) this.collections.delete(collection.prefix);
    if (this.names.has(group)) return;
    this.groups.delete(group.signature);
    for (const id of mentionsOf(outcome)) this.mentions.delete(id, group);
    for (const { by } of outcome.problems) this.troubledBy.delete(by, group);
    this.troubled.delete(group);
    if (collection.lastJoined === group) collection.lastJoined = undefined;
  }

  private count(name: string, { collection, outcome }: Group, change: 1 | -1): void {
    this.tallies.count(outcome, change);
    if (outcome.judged === undefined) return;
    const { kind, namespace = '' } = parseKey(collection.prefix);
    addCount(this.judgedIn, kind === 'Namespace' ? name : namespace, change);
  }

  /** Returns a copy that takes less memory. V8 reserves 17 entries for an array that was built by appending. */
  private compacted({
    matched,
    editors,
    audited,
    judged,
    exempt,
    problems,
    failures,
    undelayed,
    reads,
  }: Outcome): Outcome {
    const share = (ids: readonly PolicyId[]): readonly PolicyId[] => this.interner.json(ids.slice());
    return {
      matched: share(matched),
      editors: share(editors),
      audited: share(audited),
      judged: judged && share(judged),
      exempt: exempt && share(exempt),
      problems: problems.length === 0 ? NONE : problems.slice(),
      failures,
      undelayed,
      reads: reads.length === 0 ? NONE : reads.map((key) => this.interner.text(key)),
    };
  }
}

function prefixOf(key: ObjectKey): string {
  return key.slice(0, key.lastIndexOf('/') + 1);
}

function nameIn(key: ObjectKey): string {
  return key.slice(key.lastIndexOf('/') + 1);
}
