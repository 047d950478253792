import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { describeCluster, eventually, node, policy, runChaperone, type Json } from '../support/cluster.js';

describeCluster('pools', {}, (cluster) => {
  const pools = (words: string, stdin?: string) =>
    runChaperone(['pools', ...words.split(' '), '--kubeconfig', cluster.plane.kubeconfig], { stdin });
  const labelSet = (name: string, spec: Json = {}) => policy('NodePoolLabelSet', name, spec);
  const specOf = async (name: string) => (await cluster.api.find(labelSet(name)))?.spec;
  const join = (name: string, pool: string) => cluster.api.create(node(name, { labels: { agentpool: pool } }));

  it.concurrent('labels the nodes of a pool whose name no object can have', async () => {
    const worker = await join('spot-1', 'Batch_Spot');
    const [{ sets, ...result }] = JSON.parse((await pools('set Batch_Spot team=data fast=yes -o json')).stdout).results;
    expect(result).toEqual({ pool: 'Batch_Spot', nodes: 1, action: 'created' });
    await cluster.waitReady(await cluster.api.get(labelSet(sets[0])));
    expect((await cluster.api.get(worker)).metadata.labels).toMatchObject({ team: 'data', fast: 'yes' });

    expect(parse((await pools('get Batch_Spot -o yaml')).stdout, { version: '1.1' })).toEqual({
      pool: 'Batch_Spot',
      nodes: 1,
      nodeNames: ['spot-1'],
      sets: [{ name: sets[0], mode: 'Enforce', ready: true, labels: { team: 'data', fast: 'yes' } }],
    });
  });

  it.concurrent('changes a set that has another name, and never the set of another pool', async () => {
    await cluster.api.create(labelSet('alias', { pool: 'real', mode: 'Paused', labels: { a: '1', b: '2' } }));
    expect(await pools('set real c= a-')).toMatchObject({
      stdout: 'pool real updated (set alias, 0 nodes)\n',
      stderr: expect.stringContaining('Paused'),
    });
    expect(await pools('delete alias')).toMatchObject({ code: 0, stdout: 'pool alias has no label set (0 nodes)\n' });
    expect((await pools('set alias d=4')).stdout).toMatch(/^pool alias created \(set alias-\w+,/);
    const { mode, labels } = await specOf('alias');
    expect({ mode, labels }).toEqual({ mode: 'Paused', labels: { b: '2', c: '' } });
  });

  it.concurrent('says which labels stay on the nodes, and keeps adoptExisting, under which they go', async () => {
    const labels = { agentpool: 'legacy', team: 'ml', tier: 'old', zone: 'a' };
    const worker = await cluster.api.create(node('legacy-1', { labels }));
    const set = await cluster.api.create(
      labelSet('legacy', { labels: { team: 'ml', tier: 'new', zone: 'a', ours: 'x', last: 'x' } }),
    );
    await cluster.waitReady(set);
    const { stdout, stderr } = await pools('set legacy team- tier- ours-');
    expect(stdout).toBe('pool legacy updated (1 node); label "team" stays on 1 node; label "tier" stays on 1 node\n');
    expect(stderr).toMatch(
      /did not set it.*adoptExisting.*kubectl label node legacy-1 team-\n.*before Chaperone overwrote/,
    );
    expect(JSON.parse((await pools('set legacy team- -o json')).stdout).results).toMatchObject([
      { action: 'unchanged', kept: [{ key: 'team', reason: 'NotOurs', nodeNames: ['legacy-1'] }] },
    ]);

    await cluster.waitReady(await cluster.api.patch(set, { spec: { adoptExisting: true } }));
    expect(await pools('set legacy zone-')).toMatchObject({ stdout: 'pool legacy updated (1 node)\n', stderr: '' });
    expect((await specOf('legacy')).adoptExisting).toBe(true);
    await eventually(async () =>
      expect((await cluster.api.get(worker)).metadata.labels).toEqual({
        agentpool: 'legacy',
        team: 'ml',
        tier: 'old',
        last: 'x',
      }),
    );
  });

  it.concurrent('lists pools with their node counts, those without a set too', async () => {
    await Promise.all([join('bare-1', 'bare'), join('bare-2', 'bare')]);
    await cluster.api.create(labelSet('empty', { labels: { a: 'b' } }));
    const { stdout } = await pools('list');
    expect(stdout).toMatch(/^bare +2 +<none>/m);
    expect(stdout).toMatch(/^empty +0 +empty +Enforce +\w+ +a=b$/m);
  });

  it.concurrent('syncs what it can and reports every failure, after a dry run that stores nothing', async () => {
    for (const name of ['old', 'gone', 'same', 'unnamed', 'twice'])
      await cluster.api.create(labelSet(name, { labels: { a: 'b' } }));
    await cluster.api.create(labelSet('twice-more', { pool: 'twice', labels: { c: 'd' } }));
    const file =
      'bad: {x: yes}\nreserved: {kubernetes.io/os: x}\ntwice: {e: f}\nold: {c: d}\ngone:\nsame: {a: b}\nnew: {e: f}\n';
    const stored = () =>
      Promise.all(['old', 'gone', 'new', 'unnamed'].map(async (name) => (await specOf(name))?.labels));
    const sync = async (flags: string) => {
      const { code, stdout, stderr } = await pools(`sync -f - ${flags}`, file);
      expect(code).toBe(1);
      expect(stderr).toMatch(/<stdin>:1: bad.x: must be a string.*\n.*is reserved on nodes.*\n.*several label sets/);
      const actions = JSON.parse(stdout).results.map(({ action }: Json) => action);
      expect(actions).toEqual(['failed', 'failed', 'failed', 'updated', 'deleted', 'unchanged', 'created']);
    };
    await sync('-o json --dry-run');
    expect(await stored()).toEqual([{ a: 'b' }, { a: 'b' }, undefined, { a: 'b' }]);
    await sync('-o json');
    expect(await stored()).toEqual([{ c: 'd' }, undefined, { e: 'f' }, { a: 'b' }]);
  });

  it.concurrent('deletes nothing for a file whose indentation is lost', async () => {
    await cluster.api.create(labelSet('flat', { labels: { team: 'ml' } }));
    expect(await pools('sync -f -', 'flat:\nteam: ml\n')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('<stdin>:2'),
    });
    expect(await specOf('flat')).toBeDefined();
  });

  it.concurrent.for([
    ['get ghost', 1, 'pool "ghost" not found'],
    ['set x team', 2, 'KEY=VALUE'],
    ['set x agentpool=y', 2, "it decides a node's pool"],
  ] as const)('refuses %s', async ([words, code, message]) => {
    expect(await pools(words)).toMatchObject({ code, stdout: '', stderr: expect.stringContaining(message) });
  });
});
