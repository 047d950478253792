import { deepStrictEqual } from 'node:assert/strict';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import jsonPatch from 'fast-json-patch';
import type { Json } from '../../dev/control-plane/index.js';
import { messageOf } from '../../src/model/errors.js';
import type { StringMap } from '../../src/model/objects.js';

export interface Webhook {
  readonly url: string;
  readonly ca: string;
  /** What it is to add to a pod; nothing if absent. */
  readonly edits?: { readonly labels: StringMap; readonly annotations: StringMap };
  /** The annotation in which it records its work. */
  readonly record?: string;
}

export async function answerTo({ url, ca }: Webhook, review: Json): Promise<Json> {
  const headers = { 'content-type': 'application/json' };
  const outgoing = request(url, { method: 'POST', ca, headers, signal: AbortSignal.timeout(10_000) });
  const [incoming] = (await once(outgoing.end(JSON.stringify(review)), 'response')) as [IncomingMessage];
  const body = await text(incoming);
  if (incoming.statusCode !== 200) throw new Error(`${url} gave ${incoming.statusCode}: ${body}`);
  return JSON.parse(body).response;
}

function checkAnswer({ edits, record }: Webhook, { uid, object }: Json, answer: Json): void {
  deepStrictEqual({ uid: answer.uid, allowed: answer.allowed }, { uid, allowed: true });
  const patch = answer.patch === undefined ? [] : JSON.parse(Buffer.from(answer.patch, 'base64').toString());
  const patched = jsonPatch.applyPatch(structuredClone(object), patch, true).newDocument;
  if (record !== undefined) {
    if (!patched.metadata.annotations?.[record]) throw new Error(`the annotation ${record} is missing`);
    delete patched.metadata.annotations[record];
  }
  const added = edits && { labels: { ...object.metadata.labels, ...edits.labels }, annotations: edits.annotations };
  deepStrictEqual(patched, { ...object, metadata: { ...object.metadata, ...added } });
}

/** Applies the answer to each review, and gives the text by which a right answer is known under load. */
export async function checkAnswers(name: string, webhook: Webhook, reviews: readonly Json[]): Promise<string> {
  const patches = new Set<string | undefined>();
  for (const review of reviews) {
    try {
      const answer = await answerTo(webhook, review);
      checkAnswer(webhook, review.request, answer);
      patches.add(answer.patch);
    } catch (cause) {
      throw new Error(`${name}: wrong answer for Pod ${review.request.name}: ${messageOf(cause)}`, { cause });
    }
  }
  if (patches.size !== 1) throw new Error(`${name}: the same edits came as ${patches.size} different patches`);
  const [patch] = patches;
  return patch === undefined ? '"allowed":true' : `"patch":"${patch}"`;
}
