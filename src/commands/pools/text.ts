/** Pools and their changes, for people. */
import type { PoolChange } from './change.js';
import type { PoolReport } from './inventory.js';

export interface Result {
  readonly pool: string;
  readonly nodes: number | null;
  readonly action: PoolChange['action'] | 'failed';
  readonly sets: readonly string[];
  readonly errors?: readonly string[];
}

const NONE = '<none>';

export function poolRows(pools: readonly PoolReport[]): string[][] {
  const rows = pools.flatMap(({ pool, nodes, sets }) => {
    const start = [pool, String(nodes ?? '<unknown>')];
    if (sets.length === 0) return [[...start, NONE, '-', '-', NONE]];
    return sets.map(({ name, mode, ready, labels }) => {
      const pairs = Object.entries(labels).map(([key, value]) => `${key}=${String(value)}`);
      return [...start, name, mode, ready ? 'True' : 'False', pairs.join(',') || NONE];
    });
  });
  return [['POOL', 'NODES', 'SET', 'MODE', 'READY', 'LABELS'], ...rows];
}

export function resultLine({ pool, nodes, action, sets }: Result, dryRun: boolean): string {
  const details = [
    ...sets.filter((name) => name !== pool || sets.length > 1).map((name) => `set ${name}`),
    ...(nodes === null ? [] : [nodes === 1 ? '1 node' : `${nodes} nodes`]),
    ...(dryRun ? ['dry run'] : []),
  ];
  const outcome = action === 'absent' ? 'has no label set' : action;
  return `pool ${pool} ${outcome}${details.length > 0 ? ` (${details.join(', ')})` : ''}`;
}
