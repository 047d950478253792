import { messageOf } from '../../src/model/errors.js';
import { eventually } from '../control-plane/eventually.js';
import { Cluster } from './cluster.js';

const RETRY_MS = 30_000;

interface Step {
  readonly what: string;
  readonly undo: (cluster: Cluster) => Promise<unknown>;
}

/** What has to be undone in the cluster, however the run ends. */
export class Cleanup {
  readonly #steps: Step[] = [];
  readonly #cluster: Cluster;

  constructor(context: string) {
    // This one has no abort signal, so that it still works after Ctrl-C.
    this.#cluster = new Cluster(context);
  }

  /**
   * Call this before making the change, since a call that is interrupted may still have had its effect. `undo` must
   * therefore pass if there is nothing to undo. The result takes the step early.
   */
  add(what: string, undo: Step['undo']): () => Promise<void> {
    const step = { what, undo };
    this.#steps.push(step);
    return () => this.#take(step);
  }

  /** Takes the remaining steps, the latest first, and gives a message for each that failed. */
  async run(): Promise<string[]> {
    const failures: string[] = [];
    for (const step of this.#steps.toReversed()) {
      await this.#take(step).catch((error: unknown) => failures.push(messageOf(error)));
    }
    return failures;
  }

  /** A second Ctrl-C reaches kubectl too, so a step that fails is tried again. */
  async #take(step: Step): Promise<void> {
    await eventually(() => step.undo(this.#cluster), { what: step.what, timeoutMs: RETRY_MS, intervalMs: 1000 });
    this.#steps.splice(this.#steps.indexOf(step), 1);
  }
}
