import { expect, it } from 'vitest';
import { policy } from '../../../dev/control-plane/index.js';
import { limitFaults } from '../../../src/engine/policies/limits.js';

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
