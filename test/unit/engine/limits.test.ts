import { expect, it } from 'vitest';
import { policy } from '../../../dev/control-plane/index.js';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import { compilePolicy } from '../../../src/engine/policies/compile.js';
import { limitFaults } from '../../../src/engine/policies/limits.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { statusOf } from '../../../src/reconciler/policy-status.js';
import type { Tally } from '../../../src/reconciler/tallies.js';

const list = (length: number, suffix = '') => Array.from({ length }, (_, index) => `k${index}${suffix}`);
const map = (length: number) => Object.fromEntries(list(length).map((key) => [key, 'v']));
const keyed = (length: number) => list(length).map((key) => ({ key }));

it.each<[string, number, (count: number) => unknown]>([
  ['label and annotation keys', 500, (count) => ({ labels: { ...map(count), dropped: null } })],
  ['label and annotation keys', 500, (count) => ({ annotations: map(1), require: { labels: keyed(count - 1) } })],
  ['selector terms', 100, (count) => ({ children: { selector: { matchLabels: map(count) } } })],
  ['selector terms', 100, (count) => ({ match: { exclude: { selector: { matchExpressions: keyed(count) } } } })],
  ['wildcards', 200, (count) => ({ match: { names: ['a*'.repeat(count - 1)], namespaces: ['team-*', 'shop'] } })],
  ['wildcards', 200, (count) => ({ require: { labels: [{ key: 'team', values: list(count, '*') }] } })],
  ['listed names and values', 5000, (count) => ({ match: { names: list(count) } })],
  ['kinds', 500, (count) => ({ match: { kinds: list(count) } })],
  ['values in all', 20_000, (count) => ({ anyOtherList: list(count - 1) })],
])('limits %s to %i, and lets a stored policy stay or shrink (%#)', (noun, max, spec) => {
  const of = (count: number) => policy('ClusterMetadataPolicy', 'large', spec(count));
  expect(limitFaults(of(max))).toEqual([]);
  expect(limitFaults(of(max + 1))).toEqual([
    { path: ['spec'], message: `has ${max + 1} ${noun}, and a policy may have at most ${max}` },
  ]);
  expect(limitFaults(of(max + 2), of(max + 2))).toEqual([]);
  expect(limitFaults(of(max + 1), of(max + 2))).toEqual([]);
  expect(limitFaults(of(max + 3), of(max + 2))).toHaveLength(1);
});

const compiled = (spec: object) =>
  compilePolicy(
    policy('ClusterMetadataPolicy', 'large', { match: { kinds: ['ConfigMap'] }, ...spec }),
    BEHAVIOURS,
    settingsFrom(),
  );

it('compiles a stored policy that is far past the limits', () => {
  const match = { kinds: ['ConfigMap'], names: list(30_000) };
  expect(compiled({ match, labels: map(2000) })).toMatchObject({ valid: true, spec: { match } });
});

it('finds the one fault at the end of a large policy', () => {
  expect(compiled({ labelsFromNamespace: [...list(3000), '-'] })).toMatchObject({
    faults: [{ path: ['spec', 'labelsFromNamespace', 3000] }],
  });
});

it.each([
  ['keys', { labels: Object.fromEntries(list(150_000, '-').map((key) => [key, 'v'])) }],
  ['items', { removeAnnotations: list(150_000, '-') }],
  ['types', { require: { labels: list(150_000) } }],
])('names the limit first in the status of a policy with 150,000 bad %s', (_, spec) => {
  const large = compiled(spec);
  const faults = large.valid ? [] : large.faults;
  expect(faults).toHaveLength(100);
  expect(faults.at(-1)).toEqual({ path: ['spec'], message: 'has more faults than these 99' });
  const tally = { matched: 0, waiting: 0, wouldChange: 0, conflicts: 0, surges: [], problems: [] } as unknown as Tally;
  const { conditions } = statusOf(large, { tally, unreached: 0, obstacles: [] }, undefined, new Date(0));
  expect(conditions?.[0]?.message).toMatch(
    /^spec: has 150000 label and annotation keys, and a policy may have at most 500/,
  );
});
