import { expect, it } from 'vitest';
import { formatHashes, isAmongHashes } from '../../../src/reconciler/problem-hashes.js';

const problems = (length: number) => Array.from({ length }, (_, index) => [`Pod/shop/web-${index}`, 'kept'] as const);

it('knows each problem, and no other object or message', () => {
  const hashes = formatHashes(problems(2500)) ?? '';
  expect(problems(2500).every((problem) => isAmongHashes(hashes, problem))).toBe(true);
  expect(isAmongHashes(hashes, ['Pod/shop/api', 'kept'])).toBe(false);
  expect(isAmongHashes(hashes, ['Pod/shop/web-1', 'missing'])).toBe(false);
});

it('gives the same text in any order, and none for too many', () => {
  expect(formatHashes(problems(20).reverse())).toBe(formatHashes(problems(20)));
  expect(formatHashes(problems(2501))).toBeUndefined();
});
