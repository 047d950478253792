/** Reviews a second of the validating webhook: with a pattern and a list of forbidden keys, and with neither. */

import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { deployment, policy, waitReady, webhookPaths, type Json } from '../../dev/control-plane/index.js';
import { interleaved, median, type Figure, type Suite, type SuiteOptions } from '../suite.js';
import { answerTo } from '../throughput/answers.js';
import { startCluster, withDeferred, type Defer } from '../throughput/chaperone.js';
import { NAMESPACE } from '../throughput/policies.js';
import { podReviews } from '../throughput/reviews.js';
import { requireWrk, reviewsPerSecond } from '../throughput/wrk.js';

const REVIEWS = 200;
const forbidden = (name: string): Json[] =>
  Array.from({ length: 5 }, (_, index) => [
    { key: `${name}.example.com/*-snippet-${index}` },
    { key: `${name}.example.com/inject-${index}`, values: ['disabled'] },
  ]).flat();

const RULES: Record<string, Json> = {
  plain: { labels: [{ key: 'budget', values: ['b-*'] }] },
  full: {
    labels: [{ key: 'budget', pattern: '^b-[0-9]+$' }],
    forbid: { labels: forbidden('labels'), annotations: forbidden('annotations') },
  },
};

/** The review of a new pod with no controller, or of a Deployment with that pod as its template. */
function reviewOf(podReview: Json, kind: string, labels: Json): Json {
  const { request } = podReview;
  const { name, labels: own } = request.object.metadata;
  const metadata = { labels: { ...own, ...labels }, annotations: { 'example.com/commit': randomUUID() } };
  const userInfo = { username: 'alice', groups: [] };
  const pod = { ...request.object, metadata: { name, namespace: NAMESPACE, ...metadata } };
  if (kind === 'Pod') return { ...podReview, request: { ...request, userInfo, object: pod } };
  const object = deployment(NAMESPACE, name);
  object.spec.template = { metadata, spec: pod.spec };
  const type = { group: 'apps', version: 'v1' };
  const identity = { kind: { ...type, kind }, resource: { ...type, resource: 'deployments' } };
  return { ...podReview, request: { ...request, ...identity, userInfo, object } };
}

async function measure({ quick, progress }: SuiteOptions, defer: Defer): Promise<Figure[]> {
  const { plane, webhook, replicaSets } = await startCluster(3, defer);
  const url = new URL((await webhookPaths(plane))['objects.validate.chaperone.dev'], webhook.url).href;
  for (const [rules, require] of Object.entries(RULES)) {
    const match = { kinds: ['Pod'], selector: { matchLabels: { rules } } };
    const stored = await plane.api.create(
      policy('ClusterMetadataPolicy', rules, { match, require: { ...require, action: 'Deny' } }),
    );
    await waitReady(plane.api, stored);
  }
  const pods = await podReviews(replicaSets, REVIEWS);

  async function contender(kind: string, rules: string): Promise<() => Promise<number>> {
    const name = `${kind}, ${rules}`;
    progress(`checking and warming up ${name}`);
    const bad = await answerTo({ ...webhook, url }, reviewOf(pods[0], kind, { rules, budget: 'none' }));
    if (bad.allowed) throw new Error(`${name}: a bad value was not refused`);
    const reviewsFile = join(plane.dir, `${kind}-${rules}.jsonl`);
    const reviews = pods.map((pod, index) => reviewOf(pod, kind, { rules, budget: `b-${index}` }));
    await writeFile(reviewsFile, reviews.map((review) => `${JSON.stringify(review)}\n`).join(''));
    const load = { name, url, reviewsFile, expected: '"allowed":true' };
    await reviewsPerSecond(load, quick ? 1 : 3);
    return () => reviewsPerSecond(load, 1);
  }

  const figures: Figure[] = [];
  for (const kind of ['Pod', 'Deployment']) {
    const contenders = { plain: await contender(kind, 'plain'), full: await contender(kind, 'full') };
    const rates = await interleaved(quick ? 1 : 9, contenders);
    const [plain, full] = [median(rates.plain), median(rates.full)];
    const id = `requirements.${kind.toLowerCase()}`;
    figures.push(
      { id: `${id}.plain`, label: `${kind}, with values`, value: plain, unit: 'reviews/s' },
      { id: `${id}.full`, label: `${kind}, with a pattern and 20 forbidden keys`, value: full, unit: 'reviews/s' },
      {
        id: `${id}.share`,
        label: `${kind}, the second beside the first`,
        value: (100 * full) / plain,
        unit: '%',
        target: { atLeast: 85 },
      },
    );
  }
  return figures;
}

export const run: Suite = async (options) => {
  await requireWrk();
  return withDeferred((defer) => measure(options, defer));
};
