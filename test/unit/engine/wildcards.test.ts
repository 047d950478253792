import fc from 'fast-check';
import { expect, it } from 'vitest';
import { matchesAny, matchesName, matchesPattern, PatternSet } from '../../../src/model/wildcard.js';
import { planAmong, policy, stored, viewOf } from '../../support/planning.js';

const text = (...letters: string[]) =>
  fc.array(fc.constantFrom(...letters), { minLength: 1, maxLength: 6 }).map((each) => each.join(''));

it('matches as the equal regular expression does', () => {
  fc.assert(
    fc.property(text('a', 'b', '*'), text('a', 'b'), (pattern, name) => {
      expect(matchesPattern(pattern, name)).toBe(new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(name));
    }),
    { numRuns: 3000 },
  );
});

it('finds in a long list the patterns that trying each would find', () => {
  const names = fc.oneof(text('a', 'b', '*', '\n'), fc.constantFrom('', 'ab'.repeat(200)));
  fc.assert(
    fc.property(fc.array(text('a', 'b', '*'), { maxLength: 40, size: 'max' }), names, (patterns, name) => {
      const expected = [...new Set(patterns)].filter((pattern) => matchesPattern(pattern, name));
      expect(new PatternSet(patterns).matching(name).sort()).toEqual(expected.sort());
      expect(matchesAny(patterns, name)).toBe(expected.length > 0);
      expect(matchesName(patterns, { generateName: name })).toBe(expected.some((pattern) => pattern.endsWith('*')));
    }),
    { numRuns: 1000 },
  );
});

it('ends on a pattern that would stall a backtracking matcher', () => {
  expect(matchesPattern(`${'*a'.repeat(120)}*b*`, 'a'.repeat(100_000))).toBe(false);
});

it('finds each matching policy in the index, once', () => {
  fc.assert(
    fc.property(
      fc.array(fc.array(text('a', 'b', '*'), { minLength: 1, maxLength: 3 }), { maxLength: 6 }),
      text('a', 'b'),
      (lists, name) => {
        const policies = lists.map((names, index) =>
          policy('ClusterMetadataPolicy', `p${index}`, { match: { kinds: ['ConfigMap'], names } }),
        );
        const expected = lists.flatMap((names, index) =>
          matchesAny(names, name) ? [`ClusterMetadataPolicy/p${index}`] : [],
        );
        expect(planAmong(stored('ConfigMap', name), ...policies).matched).toEqual(expected);
      },
    ),
    { numRuns: 300 },
  );
});

it.each(['team-N-*', '*-N-prod', '*-N-*', 'te*-N-*prod'])('offers only the policies whose %s matches', (pattern) => {
  const policies = Array.from({ length: 1000 }, (_, index) =>
    policy('ClusterMetadataPolicy', `p${index}`, {
      match: { kinds: ['Pod'], namespaces: [pattern.replace('N', String(index))] },
    }),
  );
  const pod = stored('Pod', 'web', { namespace: 'team-42-prod' });
  expect(
    viewOf(...policies)
      .policies.candidates('Pod', pod, () => ({}))
      .map(({ name }) => name),
  ).toEqual(['p42']);
});
