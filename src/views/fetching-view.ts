import { OmittedValueError } from '../model/omitted.js';

/** Each round follows one more link of a chain of owners, and every such chain has a lower bound of its own. */
const MAX_ROUNDS = 32;

/**
 * A plan is synchronous, so a view cannot wait for the API server. It answers "unknown", notes the question, fetches
 * the answer once the plan has returned, and runs the plan again.
 */
export abstract class FetchingView {
  now = Date.now();
  /** The placeholders whose values the plan has asked for. */
  protected needed: Set<string> | undefined;
  private unanswered: Map<string, () => Promise<unknown>> | undefined;

  /** `deadlineMs` is for all the fetches of one run. What has not been answered by then stays unknown. */
  constructor(private readonly deadlineMs?: number) {}

  /** Runs `plan` until it asks for nothing new. `conclude` follows its last round with no event in between. */
  async run<T>(plan: (view: this) => T, conclude?: (result: T) => void): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    let deadline: Promise<false> | undefined;
    try {
      for (let round = 1, inTime = true; ; round++) {
        const isLast = !inTime || round === MAX_ROUNDS;
        const planned = this.round(plan, isLast);
        if (planned !== undefined && (this.unanswered === undefined || isLast)) {
          conclude?.(planned.result);
          return planned.result;
        }
        const fetches = [...(this.unanswered?.values() ?? [])];
        this.unanswered = undefined;
        deadline ??= new Promise((resolve) => {
          if (this.deadlineMs !== undefined) timer = setTimeout(resolve, this.deadlineMs, false);
        });
        inTime = (await Promise.race([Promise.all(fetches.map((fetch) => fetch())), deadline])) !== false;
      }
    } finally {
      clearTimeout(timer);
      this.endRun?.();
    }
  }

  /** Undefined if the plan stopped at a value that the cache left out, and that is about to be fetched. */
  private round<T>(plan: (view: this) => T, isLast: boolean): { result: T } | undefined {
    for (;;) {
      this.now = Date.now();
      this.beginRound?.();
      try {
        return { result: plan(this) };
      } catch (error) {
        if (!(error instanceof OmittedValueError)) throw error;
        if (!this.needed?.has(error.placeholder)) (this.needed ??= new Set()).add(error.placeholder);
        else if (this.unanswered !== undefined && !isLast) return undefined;
        else throw error;
      }
    }
  }

  protected beginRound?(): void;
  protected endRun?(): void;

  protected fetchLater(question: string, fetch: () => Promise<unknown>): void {
    (this.unanswered ??= new Map()).set(question, fetch);
  }
}
