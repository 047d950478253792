import { getEventListeners } from 'node:events';
import { describe, expect, it, vi } from 'vitest';
import { ApiError, isConflict, isForbidden, isNotFound, isTransient } from '../../../src/kube/errors.js';
import { InputError } from '../../../src/model/errors.js';
import { refuse } from '../../support/fault-proxy.js';
import { CONFIG_MAPS, scriptedServer } from '../../support/scripted-server.js';

const collection = { resource: CONFIG_MAPS, namespace: 'shop' };
const target = { ...collection, name: 'web' };
const object = { metadata: { name: 'web' } };

describe('paths', () => {
  it('escapes names and queries', async () => {
    const { client, requests } = await scriptedServer(() => object);
    await client.patch({ ...target, name: 'a b?c#d' }, 'merge', {}, { query: { dryRun: 'a&b=c' } });
    expect(requests[0]?.path).toBe('/api/v1/namespaces/shop/configmaps/a%20b%3Fc%23d');
    expect(requests[0]?.query).toEqual({ fieldManager: 'chaperone', dryRun: 'a&b=c' });
  });

  it.each([undefined, '', '.', '..', 'web/status', '%2e%2e', '\ud800'])('refuses the name %j', async (name) => {
    const { client, requests } = await scriptedServer(() => object);
    await expect(client.delete({ ...target, name })).rejects.toThrow(InputError);
    await expect(client.get({ ...target, namespace: name })).rejects.toThrow(InputError);
    expect(requests).toEqual([]);
  });
});

describe('failures', () => {
  it.each([
    [0, [isTransient]],
    [400, []],
    [403, [isForbidden]],
    [404, [isNotFound]],
    [409, [isConflict]],
    [429, [isTransient]],
    [503, [isTransient]],
  ])('classifies status %i', (status, expected) => {
    const error = new ApiError(status, '', '');
    expect([isNotFound, isConflict, isForbidden, isTransient].filter((is) => is(error))).toEqual(expected);
  });

  it('keeps messages to one line without control characters', () => {
    expect(new ApiError(400, '', 'one\n\ttwo\u001b[2J').message).toBe('one two [2J');
  });

  it('names the server when it drops the connection', async () => {
    const { client, url } = await scriptedServer((_, response) => void response.destroy());
    const message = `cannot reach the cluster at ${url}: socket hang up`;
    await expect(client.get(target)).rejects.toMatchObject({ status: 0, message });
  });

  it.each(['<html>Sign in</html>', '{}', 'null'])('does not take %s for an empty list or an object', async (body) => {
    const { client } = await scriptedServer((_, response) => void response.end(body));
    await expect(client.list(collection)).rejects.toMatchObject({ reason: 'InvalidResponse' });
    await expect(client.get(target)).rejects.toMatchObject({ reason: 'InvalidResponse' });
  });

  it.each(['headers', 'body'])('gives up on %s that never come', async (part) => {
    const { client } = await scriptedServer((_, response) => void (part === 'body' && response.write('{')));
    await expect(client.get(target, { timeoutMs: 100 })).rejects.toMatchObject({ status: 0, reason: 'Timeout' });
  });

  it('ends a call on abort, and all calls on close', async () => {
    const { client, requests } = await scriptedServer(() => undefined);
    const controller = new AbortController();
    const [aborted, closed] = [client.get(target, { signal: controller.signal }), client.get(target)];
    await vi.waitUntil(() => requests.length === 2, 10_000);
    controller.abort();
    await expect(aborted).rejects.toMatchObject({ reason: 'Aborted' });
    client.close();
    await expect(closed).rejects.toMatchObject({ reason: 'Aborted' });
    await expect(client.get(target)).rejects.toMatchObject({ reason: 'Aborted' });
    expect(requests).toHaveLength(2);
  });
});

describe('retries', () => {
  it('waits as long as Retry-After says', async () => {
    const times: number[] = [];
    const { client } = await scriptedServer((_, response) =>
      times.push(performance.now()) === 1 ? refuse(response, 429, 1) : object,
    );
    expect(await client.create(collection, object)).toMatchObject(object);
    expect(times[1]! - times[0]!).toBeGreaterThan(900);
  });

  it.each([
    ['past the deadline', 20, 1],
    ['for ever', 0, 6],
  ])('does not follow Retry-After %s', async (_, seconds, attempts) => {
    const { client, requests } = await scriptedServer((_, response) => refuse(response, 429, seconds));
    await expect(client.get(target, { timeoutMs: 10_000 })).rejects.toMatchObject({ status: 429 });
    expect(requests).toHaveLength(attempts);
  });

  it('does not repeat a create that may have been applied', async () => {
    const { client, requests } = await scriptedServer((_, response) => refuse(response, 504, 0));
    await expect(client.create(collection, object)).rejects.toMatchObject({ status: 504 });
    expect(requests).toHaveLength(1);
  });

  it('repeats a call on a stale connection only if it reads or has a precondition', async () => {
    const { client } = await scriptedServer((_, response, index) =>
      index % 2 === 1 ? void response.destroy() : object,
    );
    await client.get(target);
    expect(await client.get(target)).toMatchObject(object);
    expect(await client.patch(target, 'merge', { metadata: { resourceVersion: '1' } })).toMatchObject(object);
    await expect(client.patch(target, 'json', [])).rejects.toMatchObject({ status: 0 });
  });

  it('starts a list again when its snapshot expires', async () => {
    const { client } = await scriptedServer((_, response, index) => {
      if (index === 1) return refuse(response, 410);
      return { metadata: { continue: index < 3 ? 'more' : '' }, items: [{ metadata: { name: `item-${index}` } }] };
    });
    expect((await client.list(collection)).map((item) => item.metadata.name)).toEqual(['item-2', 'item-3']);
  });
});

it('reuses one connection, and leaves no listener on a shared signal', async () => {
  const { client, connections } = await scriptedServer(() => object);
  const { signal } = new AbortController();
  for (let count = 0; count < 20; count++) await client.get(target, { signal });
  expect(connections()).toBe(1);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});
