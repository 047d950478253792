/** The counts in each policy's status. They are kept as outcomes come and go, so a status looks only at objects with problems. */
import type { Skip } from '../engine/contract/findings.js';
import type { PolicyId } from '../engine/contract/policy.js';
import { MAX_PROBLEMS, type Problem, type Surge } from '../engine/schema/status.js';
import { compareText } from '../model/json.js';
import type { ObjectKey } from '../model/keys.js';
import { isWaiting, type Outcome } from './outcome.js';
import { formatHashes } from './problem-hashes.js';

interface Counts {
  matched: number;
  judged: number;
  exempt: number;
  conflicts: number;
  wouldChange: number;
  inProgress: number;
  /** Running pods that lack the policy's shutdown delay. */
  undelayed: number;
  /** How many objects are blocked, or depend on something that could not be read. */
  waiting: number;
}

export interface Tally extends Readonly<Counts> {
  readonly firstWait?: Problem | undefined;
  readonly problems: Problem[];
  /** Of all the problems, unless there are too many. */
  readonly problemHashes?: string | undefined;
  readonly surges: Surge[];
}

type Firsts = Omit<Tally, keyof Counts>;

interface Listed {
  readonly prefix: string;
  readonly name: string;
  readonly problem: Skip;
}

/** Objects that have the same problems. */
export interface Troubled {
  readonly problems: readonly Skip[];
  /** What all of their keys start with. */
  readonly prefix: string;
  readonly names: Iterable<string>;
}

const NO_COUNTS: Counts = {
  matched: 0,
  judged: 0,
  exempt: 0,
  conflicts: 0,
  wouldChange: 0,
  inProgress: 0,
  undelayed: 0,
  waiting: 0,
};

export class Tallies {
  private readonly counts = new Map<PolicyId, Counts>();
  /** The first problems of each policy, until its problems change. */
  private readonly firsts = new Map<PolicyId, Firsts>();

  constructor(private readonly troubledBy: (id: PolicyId) => Troubled[]) {}

  /** Counts one object more with this outcome, or one fewer. */
  count({ matched, audited, judged = [], exempt = [], problems, undelayed = [] }: Outcome, change: 1 | -1): void {
    this.add('matched', matched, change);
    this.add('judged', judged, change);
    this.add('exempt', exempt, change);
    this.add('wouldChange', audited, change);
    for (const [by, pods] of undelayed) this.add('undelayed', [by], change * pods);
    if (problems.length === 0) return;
    const having = (test: (problem: Skip) => boolean): PolicyId[] => problems.filter(test).map(({ by }) => by);
    const conflicting = having(({ severity }) => severity === 'conflict');
    const progressing = having(({ severity }) => severity === 'progress');
    this.add('conflicts', conflicting, change);
    this.add('inProgress', progressing, change);
    this.add('waiting', having(isWaiting), change);
    for (const { by } of problems) this.firsts.delete(by);
  }

  of(id: PolicyId): Tally {
    return { ...(this.counts.get(id) ?? NO_COUNTS), ...(this.firsts.get(id) ?? this.findFirsts(id)) };
  }

  private add(field: keyof Counts, ids: readonly PolicyId[], change: number): void {
    // An object counts once, however many problems it has under one policy.
    for (const id of ids.length > 1 ? new Set(ids) : ids) {
      const counts = this.counts.get(id) ?? { ...NO_COUNTS };
      counts[field] += change;
      if (counts[field] > 0 || Object.values(counts).some(Boolean)) this.counts.set(id, counts);
      else this.counts.delete(id);
    }
  }

  private findFirsts(id: PolicyId): Firsts {
    const troubled = this.troubledBy(id);
    const isListed = (problem: Skip): boolean => problem.by === id && problem.severity !== 'progress';
    const firsts = {
      firstWait: firstProblems(troubled, (problem) => problem.by === id && isWaiting(problem)).map(asProblem)[0],
      problems: firstProblems(troubled, isListed).map(asProblem),
      problemHashes: formatHashes(allProblems(troubled, isListed)),
      surges: firstProblems(troubled, (problem) => problem.by === id && problem.surge !== undefined).flatMap(asSurge),
    };
    if (troubled.length > 0) this.firsts.set(id, firsts);
    return firsts;
  }
}

/**
 * Returns up to `MAX_PROBLEMS` problems that pass the test, in order of object key. With a fixed order every leader
 * computes the same list, so a new leader does not rewrite the status.
 */
function firstProblems(troubled: readonly Troubled[], test: (problem: Skip) => boolean): Listed[] {
  const first: Listed[] = [];
  // Every pod may have a problem, so keys are compared in their two parts, and only those that are listed are built.
  const comesTooLate = (prefix: string, name: string): boolean => {
    const last = first[MAX_PROBLEMS - 1];
    return last !== undefined && (prefix === last.prefix ? name >= last.name : prefix > last.prefix);
  };
  for (const { problems, prefix, names } of troubled.toSorted((a, b) => compareText(a.prefix, b.prefix))) {
    if (comesTooLate(prefix, '')) break;
    for (const problem of problems.filter(test)) {
      for (const name of names) {
        if (comesTooLate(prefix, name)) continue;
        const place = first.findIndex((other) => other.prefix === prefix && other.name > name);
        first.splice(place < 0 ? first.length : place, 0, { prefix, name, problem });
        first.splice(MAX_PROBLEMS);
      }
    }
  }
  return first;
}

function* allProblems(troubled: readonly Troubled[], test: (problem: Skip) => boolean): Generator<[ObjectKey, string]> {
  for (const { problems, prefix, names } of troubled)
    for (const { message } of problems.filter(test)) for (const name of names) yield [prefix + name, message];
}

function asProblem({ prefix, name, problem: { reason, message } }: Listed): Problem {
  return { object: prefix + name, reason, message };
}

function asSurge({ prefix, name, problem: { surge } }: Listed): Surge[] {
  return surge ? [{ pod: prefix.slice(prefix.indexOf('/') + 1) + name, ...surge }] : [];
}
