/** Pools and their changes, for people. */
import { kubectlNames } from '../../model/shell.js';
import { quote } from '../../model/syntax.js';
import type { PoolChange } from './change.js';
import type { PoolReport } from './inventory.js';
import type { KeptLabel } from './kept.js';

export interface Result {
  readonly pool: string;
  readonly nodes: number | null;
  readonly action: PoolChange['action'] | 'failed';
  readonly sets: readonly string[];
  readonly kept?: readonly KeptLabel[];
  readonly errors?: readonly string[];
}

const NONE = '<none>';
const MAX_NAMES = 20;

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

export function resultLine({ pool, nodes, action, sets, kept = [] }: Result, dryRun: boolean): string {
  const details = [
    ...sets.filter((name) => name !== pool || sets.length > 1).map((name) => `set ${name}`),
    ...(nodes === null ? [] : [countOf(nodes)]),
    ...(dryRun ? ['dry run'] : []),
  ];
  const outcome = action === 'absent' ? 'has no label set' : action;
  const staying = new Map<string, number>();
  for (const { key, nodeNames } of kept) staying.set(key, (staying.get(key) ?? 0) + nodeNames.length);
  const stays = [...staying].map(([key, count]) => `; label ${quote(key)} stays on ${countOf(count)}`).join('');
  return `pool ${pool} ${outcome}${details.length > 0 ? ` (${details.join(', ')})` : ''}${stays}`;
}

export function keptWarning(pool: string, { key, reason, nodeNames }: KeptLabel): string {
  const stays = `label ${quote(key)} stays on ${countOf(nodeNames.length)} of pool ${quote(pool)}`;
  if (reason === 'OtherPolicy')
    return `${stays}, because another policy sets it; chaperone explain node/${nodeNames[0]} names it`;
  // The key needs no quoting: it is on a node, so it is a valid label key.
  const remove =
    nodeNames.length > MAX_NAMES
      ? `kubectl label node NAME ${key}- (chaperone pools get lists the nodes)`
      : `kubectl label ${kubectlNames('node', nodeNames)} ${key}-`;
  return reason === 'Restored'
    ? `${stays}, with the value that it had before Chaperone overwrote it. To remove it: ${remove}`
    : `${stays}, because Chaperone did not set it. With spec.adoptExisting: true, a set takes over the labels that it lists, and they go with it. To remove it now: ${remove}`;
}

function countOf(nodes: number): string {
  return nodes === 1 ? '1 node' : `${nodes} nodes`;
}
