/**
 * Records what the last plan of each object found and what it read. A policy's status is counted from the findings. The
 * reads tell which objects to requeue when another object changes.
 */
import { hash } from 'node:crypto';
import type { Behaviour } from '../engine/contract/behaviour.js';
import type { Skip } from '../engine/contract/findings.js';
import type { PolicyId } from '../engine/contract/policy.js';
import type { Query } from '../engine/contract/view.js';
import { MAX_PROBLEMS, type Problem } from '../engine/schema/status.js';
import { compareText } from '../model/json.js';
import { parseKey, type ObjectKey } from '../model/keys.js';
import type { KindId } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import { Multimap } from '../model/multimap.js';
import { QueryIndex } from './query-index.js';

export interface Outcome {
  readonly matched: readonly PolicyId[];
  /** Policies that have edits on the object, or a companion beside it. */
  readonly editors: readonly PolicyId[];
  /** Audited and paused policies that would change it. */
  readonly audited: readonly PolicyId[];
  readonly problems: readonly Skip[];
  /** The subset of `problems` that arose while the plan was being carried out. */
  readonly failures?: readonly Skip[];
  readonly reads: readonly ObjectKey[];
}

export const BLANK_OUTCOME: Outcome = { matched: [], editors: [], audited: [], problems: [], reads: [] };

export interface Tally {
  readonly matched: number;
  readonly conflicts: number;
  readonly wouldChange: number;
  readonly inProgress: number;
  /** How many objects are blocked, or depend on something that could not be read. */
  readonly waiting: number;
  readonly firstWait?: Problem | undefined;
  readonly problems: Problem[];
}

/** Many objects have equal outcomes, such as the pods of one workload. They share one record to save memory. */
interface Group {
  readonly signature: string;
  readonly outcome: Outcome;
  readonly members: Set<ObjectKey>;
}

export function isWaiting({ severity }: Skip): boolean {
  return severity === 'blocked' || severity === 'unknown';
}

export class Outcomes {
  private readonly groups = new Map<string, Group>();
  private readonly groupOf = new Map<ObjectKey, Group>();
  /** The groups, indexed by each policy ID and object key that their outcome mentions. */
  private readonly mentions = new Multimap<string, Group>();
  private readonly queries: QueryIndex;
  private readonly tallies = new Map<PolicyId, Tally>();

  constructor(behaviours: readonly Behaviour[] = []) {
    this.queries = new QueryIndex(behaviours);
  }

  get(key: ObjectKey): Outcome | undefined {
    return this.groupOf.get(key)?.outcome;
  }

  set(key: ObjectKey, outcome: Outcome | undefined): void {
    const isBlank = outcome === undefined || mentionsOf(outcome).length === 0;
    const signature = isBlank ? undefined : signatureOf(outcome);
    const previous = this.groupOf.get(key);
    if (previous?.signature === signature) return;
    if (previous !== undefined) this.leave(key, previous);
    if (outcome !== undefined && signature !== undefined) this.join(key, signature, outcome);
  }

  setQueries(key: ObjectKey, queries: readonly Query[]): void {
    this.queries.set(key, queries);
  }

  hasQueries(key: ObjectKey): boolean {
    return this.queries.has(key);
  }

  /** The objects whose outcome mentions this policy, or read this object. */
  mentioning(id: string): ObjectKey[] {
    return membersOf(this.mentions.get(id));
  }

  /** The objects whose plan searched for one of these versions of an object. */
  searchingFor(
    kind: KindId,
    namespace: string | undefined,
    versions: readonly KubeObject[],
    liveOnly = false,
  ): ObjectKey[] {
    return this.queries.askersOf(kind, namespace ?? '', versions, liveOnly);
  }

  keysStartingWith(prefix: string): ObjectKey[] {
    const keys: ObjectKey[] = [];
    for (const key of this.groupOf.keys()) if (key.startsWith(prefix)) keys.push(key);
    return keys;
  }

  where(test: (outcome: Outcome) => boolean): ObjectKey[] {
    return membersOf([...this.groups.values()].filter(({ outcome }) => test(outcome)));
  }

  /** Only what a user has to see to is counted: not a retry, work under way, or what an audited policy would change. */
  countProblems(): [namespace: string, reason: string, objects: number][] {
    const counts = new Map<string, [string, string, number]>();
    for (const { outcome, members } of this.groups.values()) {
      const real = outcome.problems.filter(
        ({ severity, reason }) => severity !== 'unknown' && severity !== 'progress' && reason !== 'WouldChange',
      );
      for (const reason of new Set(real.map((problem) => problem.reason))) {
        for (const key of members) {
          const { kind, name, namespace = kind === 'Namespace' ? name : '' } = parseKey(key);
          const id = `${namespace} ${reason}`;
          counts.set(id, [namespace, reason, (counts.get(id)?.[2] ?? 0) + 1]);
        }
      }
    }
    return [...counts.values()];
  }

  tally(id: PolicyId): Tally {
    const tally = this.tallies.get(id) ?? count(id, this.mentions.get(id));
    if (this.mentions.has(id)) this.tallies.set(id, tally);
    return tally;
  }

  private join(key: ObjectKey, signature: string, outcome: Outcome): void {
    const group = this.groups.get(signature) ?? { signature, outcome: compacted(outcome), members: new Set() };
    this.groups.set(signature, group);
    this.groupOf.set(key, group);
    group.members.add(key);
    for (const id of mentionsOf(outcome)) {
      this.tallies.delete(id);
      if (group.members.size === 1) this.mentions.add(id, group);
    }
  }

  private leave(key: ObjectKey, group: Group): void {
    this.groupOf.delete(key);
    group.members.delete(key);
    const last = group.members.size === 0;
    if (last) this.groups.delete(group.signature);
    for (const id of mentionsOf(group.outcome)) {
      this.tallies.delete(id);
      if (last) this.mentions.delete(id, group);
    }
  }
}

function membersOf(groups: readonly Group[]): ObjectKey[] {
  const keys: ObjectKey[] = [];
  for (const { members } of groups) for (const key of members) keys.push(key);
  return keys;
}

/** Returns a key that is equal for equal outcomes. It is a hash, as the JSON would be larger than the outcome. */
function signatureOf(outcome: Outcome): string {
  return hash('sha256', JSON.stringify(outcome), 'base64');
}

const NONE: readonly never[] = [];

/**
 * Returns a copy that takes less memory. Most lists are empty, so they can share one array. The others are copied,
 * because V8 reserves 17 entries for an array that was built by appending.
 */
function compacted({ matched, editors, audited, problems, failures, reads }: Outcome): Outcome {
  const fit = <T>(list: readonly T[]): readonly T[] => (list.length === 0 ? NONE : list.slice());
  return {
    matched: fit(matched),
    editors: fit(editors),
    audited: fit(audited),
    problems: fit(problems),
    failures,
    reads: fit(reads),
  };
}

function mentionsOf({ matched, editors, audited, problems, reads }: Outcome): string[] {
  return [...matched, ...editors, ...audited, ...problems.map(({ by }) => by), ...reads];
}

function count(id: PolicyId, groups: readonly Group[]): Tally {
  const sum = (test: (outcome: Outcome) => boolean): number =>
    groups.reduce((total, { outcome, members }) => total + (test(outcome) ? members.size : 0), 0);
  const has = (test: (problem: Skip) => boolean) => (outcome: Outcome) =>
    outcome.problems.some((problem) => problem.by === id && test(problem));
  return {
    matched: sum(({ matched }) => matched.includes(id)),
    conflicts: sum(has(({ severity }) => severity === 'conflict')),
    wouldChange: sum(({ audited }) => audited.includes(id)),
    inProgress: sum(has(({ severity }) => severity === 'progress')),
    waiting: sum(has(isWaiting)),
    firstWait: firstProblems(groups, (problem) => problem.by === id && isWaiting(problem))[0],
    problems: firstProblems(groups, (problem) => problem.by === id && problem.severity !== 'progress'),
  };
}

/**
 * Returns up to `MAX_PROBLEMS` problems that pass the test, in order of object key. With a fixed order every leader
 * computes the same list, so a new leader does not rewrite the status.
 */
function firstProblems(groups: readonly Group[], test: (problem: Skip) => boolean): Problem[] {
  const first: Problem[] = [];
  for (const { outcome, members } of groups) {
    for (const { reason, message } of outcome.problems.filter(test)) {
      for (const object of members) {
        if (first.length === MAX_PROBLEMS && object >= (first.at(-1)?.object ?? '')) continue;
        first.push({ object, reason, message });
        first.sort((a, b) => compareText(a.object, b.object)).splice(MAX_PROBLEMS);
      }
    }
  }
  return first;
}
