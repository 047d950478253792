import type { ClientRequest } from 'node:http';
import { expect, it } from 'vitest';
import { configMap, eventually } from '../../../dev/control-plane/index.js';
import { CLUSTER_FOLDER } from '../../../dev/fixtures/fixture.js';
import { answerTo, openPost, reviewOf, serveFrom } from '../../support/serving.js';

const MIB = 1024 * 1024;
const server = serveFrom(CLUSTER_FOLDER);
const text = JSON.stringify(reviewOf(configMap('shop', 'settings')));
const largest = Buffer.from(text.padEnd(7 * MIB));
const SIZED = { 'content-length': largest.length };
const CHUNKED = { 'transfer-encoding': 'chunked' };

const counted = (result: string) => server().replica.metric('chaperone_admission_requests_total', { result });
const post = (body: string | Buffer, headers = {}) => answerTo(openPost(server(), '/mutate', headers).end(body));

async function stall(headers: Record<string, string | number>, sent: Buffer): Promise<ClientRequest> {
  const outgoing = openPost(server(), '/mutate', headers).on('error', () => {});
  await new Promise((resolve) => outgoing.write(sent, resolve));
  return outgoing;
}

it.each([
  ['sized', SIZED],
  ['chunked', CHUNKED],
])('refuses a %s body while stalled ones fill the room, and serves smaller ones', async (_, headers) => {
  const [invalid, overloaded] = [await counted('invalid'), await counted('overloaded')];
  const stalled = await Promise.all(Array.from({ length: 5 }, () => stall(headers, largest.subarray(0, -1))));
  const refusal = await eventually(async () => {
    const answer = await post(largest, headers);
    return answer.status !== 200 && answer;
  });
  expect(refusal).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
  expect(refusal.body).toEqual({ error: 'too many large reviews are in flight; try again' });
  expect(await counted('overloaded')).toBe(overloaded + 1);
  for (const body of [text, text.padEnd(MIB)]) expect((await post(body)).body.response.patchType).toBe('JSONPatch');

  for (const outgoing of stalled) outgoing.destroy();
  await eventually(async () => expect(await counted('invalid')).toBe(invalid + 5));
  expect((await post(largest, headers)).body.response.patchType).toBe('JSONPatch');
});

it('holds no room for a length that is only declared, or for a body that has been answered', async () => {
  const stalled = await Promise.all(Array.from({ length: 10 }, () => stall(SIZED, largest.subarray(0, 40_000))));
  for (let round = 0; round < 6; round++) {
    expect((await post(largest)).status).toBe(200);
    expect((await post(largest.subarray(1))).status).toBe(400);
  }
  for (const outgoing of stalled) outgoing.destroy();
});
