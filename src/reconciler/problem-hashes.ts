/**
 * Events expire after an hour, and a status lists only ten problems. So a status with more also holds a short hash of
 * each, from which the next leader can tell the problems that have had their Event from those that arose since.
 */
import { hash } from 'node:crypto';
import type { ObjectKey } from '../model/keys.js';

/** Among the most that a status holds, a new problem has the hash of an old one about once in 6,700 times. */
const HASH_LENGTH = 4;
/** Their hashes take 10 KB. */
const MAX_HASHED_PROBLEMS = 2500;

type Problem = readonly [key: ObjectKey, message: string];

function hashOf(problem: Problem): string {
  return hash('sha256', problem.join(' '), 'base64url').slice(0, HASH_LENGTH);
}

/** Sorted, so that every leader writes the same text. Undefined if there are too many. */
export function formatHashes(problems: Iterable<Problem>): string | undefined {
  const all: Problem[] = [];
  for (const problem of problems) if (all.push(problem) > MAX_HASHED_PROBLEMS) return undefined;
  return all.map(hashOf).sort().join('');
}

export function isAmongHashes(hashes: string, problem: Problem): boolean {
  const wanted = hashOf(problem);
  for (let index = hashes.indexOf(wanted); index >= 0; index = hashes.indexOf(wanted, index + 1))
    if (index % HASH_LENGTH === 0) return true;
  return false;
}
