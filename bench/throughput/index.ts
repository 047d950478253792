/** Reviews a second over TLS: beside a bare server and Pepr, and with many policies beside few. */

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Json } from '../../dev/control-plane/index.js';
import { interleaved, median, type Figure, type Suite, type SuiteOptions } from '../suite.js';
import { checkAnswers, type Webhook } from './answers.js';
import { startCluster, withDeferred, type Defer } from './chaperone.js';
import { installPeers, startPeers } from './peers.js';
import { podReviews } from './reviews.js';
import { requireWrk, reviewsPerSecond } from './wrk.js';

const MANY = 1000;
// Many short rounds, because a shared machine's speed drifts. The warm-up is for V8's optimising compiler.
const FULL = { rounds: 9, seconds: 2, warmUpSeconds: 6 };
const QUICK = { rounds: 1, seconds: 1, warmUpSeconds: 1 };

type Rates = Record<'bare' | 'pepr' | 'chaperone' | 'few' | 'many', number[]>;

async function measure({ quick, progress }: SuiteOptions, defer: Defer): Promise<Rates> {
  const { rounds, seconds, warmUpSeconds } = quick ? QUICK : FULL;

  // Each set of policies has its own control plane, so that their rounds can alternate.
  progress('starting a control plane with 3 policies');
  const few = await startCluster(3, defer);
  progress('starting a control plane with 1,000 policies');
  const many = await startCluster(MANY, defer);
  const pods = await podReviews(few.replicaSets, MANY);
  const onePod = pods.slice(0, 1);
  const peers = await startPeers(few, pods[0], defer);

  let files = 0;
  async function contender(name: string, webhook: Webhook, reviews: Json[]): Promise<() => Promise<number>> {
    progress(`checking and warming up ${name}`);
    const reviewsFile = join(few.plane.dir, `reviews-${files++}.jsonl`);
    await writeFile(reviewsFile, reviews.map((review) => `${JSON.stringify(review)}\n`).join(''));
    const load = { name, url: webhook.url, reviewsFile, expected: await checkAnswers(name, webhook, reviews) };
    await reviewsPerSecond(load, warmUpSeconds);
    return async () => {
      const rate = await reviewsPerSecond(load, seconds);
      progress(`${name}: ${Math.round(rate)} reviews/s`);
      return rate;
    };
  }

  return interleaved(rounds, {
    bare: await contender('the bare server', peers.bare, onePod),
    pepr: await contender('Pepr', peers.pepr, onePod),
    chaperone: await contender('Chaperone', few.webhook, onePod),
    few: await contender('Chaperone with 3 policies', few.webhook, pods),
    // The same pods, but for the uids of their owners.
    many: await contender('Chaperone with 1,000 policies', many.webhook, await podReviews(many.replicaSets, MANY)),
  });
}

function figuresOf(rates: Rates): Figure[] {
  const rate = (name: keyof Rates, id: string, label: string): Figure => ({
    id: `throughput.${id}`,
    label,
    value: median(rates[name]),
    unit: 'reviews/s',
  });
  const bare = rate('bare', 'bare', 'Bare node:https server');
  const pepr = rate('pepr', 'pepr', 'Pepr');
  const chaperone = rate('chaperone', 'chaperone', 'Chaperone');
  const few = rate('few', 'few-policies', '1,000 pods, 3 policies');
  const many = rate('many', 'many-policies', '1,000 pods, 1,000 policies');
  return [
    bare,
    pepr,
    chaperone,
    {
      id: 'throughput.share-of-bare',
      label: 'Chaperone beside the bare server',
      value: (100 * chaperone.value) / bare.value,
      unit: '%',
      target: { atLeast: 80 },
    },
    {
      id: 'throughput.times-pepr',
      label: 'Chaperone beside Pepr',
      value: chaperone.value / pepr.value,
      unit: 'times',
      target: { atLeast: 8 },
    },
    few,
    many,
    {
      id: 'throughput.share-of-few-policies',
      label: '1,000 policies beside 3',
      value: (100 * many.value) / few.value,
      unit: '%',
      target: { atLeast: 85 },
    },
  ];
}

export const run: Suite = async (options) => {
  await requireWrk();
  await installPeers(options.progress);
  return figuresOf(await withDeferred((defer) => measure(options, defer)));
};
