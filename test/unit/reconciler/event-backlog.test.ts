import { expect, it } from 'vitest';
import { EventBacklog } from '../../../src/reconciler/event-backlog.js';

function fill(backlog: EventBacklog<string>, namespace: string): number {
  let count = 0;
  while (backlog.hasRoom(namespace)) backlog.add(namespace, `${namespace}/${count++}`);
  return count;
}

it('lets namespaces take turns, each in its own order', () => {
  const backlog = new EventBacklog<string>();
  expect(fill(backlog, 'noisy')).toBe(100);
  backlog.add('quiet', 'quiet/0');
  backlog.add('noisy', 'notice', 'first');
  expect(Array.from({ length: 4 }, () => backlog.shift())).toEqual(['notice', 'quiet/0', 'noisy/0', 'noisy/1']);
  expect([backlog.has('noisy'), backlog.has('quiet')]).toEqual([true, false]);
});

it('keeps one place for each namespace when many are flooded, and frees what is sent', () => {
  const backlog = new EventBacklog<string>();
  const places = Array.from({ length: 12 }, (_, index) => fill(backlog, `team-${index}`));
  expect(places).toEqual([...Array(10).fill(100), 1, 1]);
  let sent = 0;
  while (backlog.shift() !== undefined) sent++;
  expect(sent).toBe(1002);
  expect(fill(backlog, 'team-11')).toBe(100);
});
