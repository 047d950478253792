import type { Lookup } from '../engine/contract/view.js';
import type { Pacer } from '../views/full-objects.js';
import type { Job } from './job.js';
import type { LeaderContext } from './leader-context.js';

/**
 * The reads of what the caches left out, for one reconcile. A sweep may need thousands of large objects, so each read
 * waits for a token. A reconcile can plan several times, and reads each version of an object once.
 */
export class PacedReads implements Pacer {
  private readonly answers = new Map<string, Lookup>();
  /** The limiter allows a key one waiter at a time, so the reads of one reconcile take turns. */
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: Pick<LeaderContext, 'readLimiter' | 'signal'>,
    private readonly job: Pick<Job, 'key' | 'lane'>,
  ) {}

  answerTo(question: string): Lookup | undefined {
    return this.answers.get(question);
  }

  async read(question: string, read: () => Promise<Lookup>, onWait: () => void): Promise<Lookup> {
    await (this.turn = this.turn.then(() => this.takeToken(onWait)));
    const answer = await read();
    if (answer.state === 'found') this.answers.set(question, answer);
    return answer;
  }

  private async takeToken(onWait: () => void): Promise<void> {
    const { readLimiter, signal } = this.context;
    if (readLimiter.tryTake(this.job.lane())) return;
    await readLimiter.take(this.job.lane(), signal, this.job.key);
    onWait();
  }
}
