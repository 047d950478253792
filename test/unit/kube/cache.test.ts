import type { ServerResponse } from 'node:http';
import { pino } from 'pino';
import { expect, it, onTestFinished } from 'vitest';
import { eventually } from '../../../dev/control-plane/eventually.js';
import { ObjectCache, type CacheOptions } from '../../../src/kube/cache.js';
import { refuse } from '../../support/fault-proxy.js';
import { CONFIG_MAPS, scriptedServer } from '../../support/scripted-server.js';

const item = (name: string, resourceVersion = '1') => ({
  metadata: { namespace: 'shop', name, uid: name, resourceVersion },
});
const page = (items: object[], more?: string) => ({ metadata: { resourceVersion: '10', continue: more }, items });
const event = (type: string, object: object) => `${JSON.stringify({ type, object })}\n`;
const hold = (response: ServerResponse) => response.flushHeaders();

async function follow(script: Parameters<typeof scriptedServer>[0], options: Partial<CacheOptions> = {}) {
  const { client, requests } = await scriptedServer(script);
  const changes: string[] = [];
  const states: string[] = [];
  const cache: ObjectCache = new ObjectCache({
    client,
    resource: CONFIG_MAPS,
    metadataOnly: false,
    log: pino({ level: 'silent' }),
    timings: { minBackoffMs: 5, maxBackoffMs: 20 },
    onChange: (before, after) =>
      changes.push(`${before ? (after ? '~' : '-') : '+'}${(after ?? before)?.metadata.name}`),
    onState: () => states.push(`${cache.synced ? 'synced' : 'unsynced'} ${cache.error?.status ?? 'ok'}`),
    ...options,
  });
  cache.start();
  onTestFinished(() => cache.stop());
  return { cache, changes, states, requests };
}

it('stores pages as they arrive, and is synced only after the last', async () => {
  let finish: (() => void) | undefined;
  const { cache, changes } = await follow(({ watch, query }, response) => {
    if (watch) return hold(response);
    if (!query.continue) return page([item('a')], 'next');
    finish = () => response.end(JSON.stringify(page([item('b')])));
  });
  await eventually(() => finish !== undefined);
  expect([changes, cache.synced]).toEqual([['+a'], false]);
  finish?.();
  await eventually(() => cache.synced);
  expect(changes).toEqual(['+a', '+b']);
});

it('finishes a list whose snapshot expires, and watches from where it began', async () => {
  const { changes, requests } = await follow(({ watch, query }, response) => {
    if (watch) return hold(response);
    if (!query.continue) return page([item('a')], 'old');
    if (query.continue === 'new') return { metadata: { resourceVersion: '20' }, items: [item('b')] };
    response.writeHead(410).end(JSON.stringify({ kind: 'Status', reason: 'Expired', metadata: { continue: 'new' } }));
  });
  await eventually(() => requests.length === 4);
  expect([changes, requests[3]?.query.resourceVersion]).toEqual([['+a', '+b'], '10']);
});

it('deletes nothing on a relist that breaks off', async () => {
  const { cache, changes, requests } = await follow(({ watch, query }, response, index) => {
    if (index === 0) return page([item('a'), item('b')]);
    if (watch) return void response.end(event('ERROR', { code: 410 }));
    return query.continue ? refuse(response, 500) : page([item('a')], 'next');
  });
  await eventually(() => requests.length > 6);
  expect([changes, cache.synced, cache.error?.status]).toEqual([['+a', '+b'], true, 500]);
});

it('resumes from the last whole event when the connection breaks', async () => {
  const { changes, requests } = await follow(({ watch }, response, index) => {
    if (!watch) return page([item('a')]);
    if (index > 1) return hold(response);
    response.write(`${event('MODIFIED', item('a', '11'))}{"type":"DELETED","obj`, () => response.destroy());
  });
  await eventually(() => requests.length === 3);
  expect(changes).toEqual(['+a', '~a']);
  expect(requests[2]?.query).toMatchObject({ watch: 'true', resourceVersion: '11', allowWatchBookmarks: 'true' });
  expect(Number(requests[2]?.query.timeoutSeconds)).toSatisfy((seconds: number) => seconds >= 300 && seconds <= 600);
});

it('lists again after an event that it cannot read', async () => {
  const { changes } = await follow(({ watch }, response, index) => {
    if (!watch) return page(index === 0 ? [item('a')] : [item('b')]);
    return index === 1 ? void response.write('nonsense\n') : hold(response);
  });
  await eventually(() => expect(changes).toEqual(['+a', '+b', '-a']));
});

it.each<[string, (response: ServerResponse) => void]>([
  ['ends at once', (response) => response.end()],
  ['replays one event', (response) => response.end(event('MODIFIED', item('a', '11')))],
  ['always expires', (response) => response.end(event('ERROR', { code: 410 }))],
  ['fails', (response) => refuse(response, 500)],
])('backs off from a watch that %s', async (_, answer) => {
  const times: number[] = [];
  await follow(
    ({ watch }, response) => {
      if (!watch) return page([]);
      times.push(performance.now());
      answer(response);
    },
    { timings: { minBackoffMs: 50, maxBackoffMs: 200 } },
  );
  await eventually(() => times.length >= 6);
  expect(times[5]! - times[0]!).toBeGreaterThan(240);
});

it('keeps reporting a forbidden watch while lists succeed', async () => {
  const { states, requests } = await follow(({ watch }, response) => (watch ? refuse(response, 403) : page([])));
  await eventually(() => requests.length > 6);
  expect(states).toEqual(['synced ok', 'synced 403']);
});

it.each([401, 502, 503])('keeps its place when a watch is refused with %i', async (status) => {
  const { requests } = await follow(({ watch }, response) => (watch ? refuse(response, status) : page([])));
  await eventually(() => requests.length > 6);
  expect(new Set(requests.slice(1).map(({ query }) => query.resourceVersion))).toEqual(new Set(['10']));
});

it('grows stale while only lists succeed', async () => {
  const { cache, requests } = await follow(({ watch }, response) => (watch ? refuse(response, 403) : page([])));
  await eventually(() => cache.error !== undefined);
  const [{ lastContactAt }, seen] = [cache, requests.length];
  await eventually(() => requests.length > seen + 4);
  expect(cache.lastContactAt).toBe(lastContactAt);
});

it('relists without complaint when an outage ends in expired history', async () => {
  const { changes, states } = await follow(({ watch }, response, index) => {
    if (!watch) return page(index === 0 ? [] : [item('a')]);
    if (index < 5) return refuse(response, 429);
    return index === 5 ? void response.end(event('ERROR', { code: 410 })) : hold(response);
  });
  await eventually(() => changes.length === 1);
  expect(states).toEqual(['synced ok', 'synced 429', 'synced ok']);
});

it('cuts a backoff short on retryNow', async () => {
  const { cache, states } = await follow(
    ({ watch }, response, index) => (index === 0 ? refuse(response, 404) : watch ? hold(response) : page([])),
    { timings: { minBackoffMs: 600_000, maxBackoffMs: 600_000 } },
  );
  await eventually(() => cache.error !== undefined);
  expect(cache.lastContactAt).toBe(0);
  cache.retryNow();
  await eventually(() => expect(states).toEqual(['unsynced 404', 'synced ok']));
  expect(cache.lastContactAt).toBeGreaterThan(0);
});

it('carries on when a callback throws', async () => {
  const fail = (): never => {
    throw new Error('a bug');
  };
  const { cache } = await follow(({ watch }, response) => (watch ? hold(response) : page([item('a'), item('b')])), {
    trim: fail,
    onChange: fail,
    onState: fail,
  });
  await eventually(() => cache.synced);
  expect([cache.size, cache.error]).toEqual([2, undefined]);
});

it('closes its watch on stop, and reports no failure', async () => {
  let open = false;
  const { cache, states } = await follow(({ watch }, response) => {
    if (!watch) return page([]);
    open = true;
    hold(response.on('close', () => (open = false)));
  });
  await eventually(() => open);
  cache.stop();
  await eventually(() => !open);
  expect(states).toEqual(['synced ok']);
});
