import type { Lookup } from '../engine/contract/view.js';
import type { FullRead, Pacer } from '../views/full-objects.js';
import type { Job } from './job.js';
import type { LeaderContext } from './leader-context.js';

/**
 * One plan may read dozens of objects, and the live lane has few workers. A reconcile that waits more often than this
 * would hold up the changes of every other namespace.
 */
const MAX_LIVE_WAITS = 2;

/** The reconcile has recorded nothing, and is to start again in the backfill lane. */
export class Postponed extends Error {}

/**
 * The reads of what the caches left out, for one reconcile. A sweep may need thousands of large objects, so each read
 * waits for a token. A reconcile can plan several times, and reads each version of an object once.
 */
export class PacedReads implements Pacer {
  private readonly answers = new Map<string, Lookup>();
  /** The limiter allows a key one waiter at a time, so the reads of one reconcile take turns. */
  private turn: Promise<unknown> = Promise.resolve();
  /** Another plan may make a read while this one waits for its token. The token is then kept for the next read. */
  private hasToken = false;
  private waits = 0;

  constructor(
    private readonly context: Pick<LeaderContext, 'readLimiter' | 'signal'>,
    private readonly job: Pick<Job, 'key' | 'lane'>,
    private readonly mayPostpone: () => boolean,
  ) {}

  answerTo(question: string): Lookup | undefined {
    return this.answers.get(question);
  }

  async read(question: string, { isShared, onWait, start }: FullRead): Promise<Lookup> {
    const started = this.turn.then(async () => {
      if (!isShared() && !this.hasToken) await this.takeToken(onWait);
      this.hasToken &&= isShared();
      // The next read need not wait for this answer.
      return { answer: start() };
    });
    this.turn = started;
    const answer = await (await started).answer;
    if (answer.state === 'found') this.answers.set(question, answer);
    return answer;
  }

  private async takeToken(onWait: () => void): Promise<void> {
    const { readLimiter, signal } = this.context;
    const lane = this.job.lane();
    if (!readLimiter.tryTake(lane)) {
      if (lane === 'live' && ++this.waits > MAX_LIVE_WAITS && this.mayPostpone()) throw new Postponed();
      await readLimiter.take(lane, signal, this.job.key);
      onWait();
    }
    this.hasToken = true;
  }
}
