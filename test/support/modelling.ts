/** What the models of test/cluster/model.test.ts share. None of it comes from the engine. */

export const MAPS = ['labels', 'annotations'] as const;

export type Written = Record<(typeof MAPS)[number], Record<string, string>>;

/** A run of random choices that its seed repeats. */
export class RandomRun {
  /** What has been done so far, for the message of a failure. */
  readonly history: string[] = [];
  private state: number;

  constructor(readonly seed: number) {
    this.state = seed;
  }

  protected someOf(keys: readonly string[], values: readonly string[]): Record<string, string> {
    return Object.fromEntries(keys.filter(() => this.below(2) === 0).map((key) => [key, this.pick(values)]));
  }

  protected pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }

  /** A linear congruential generator, read from its high bits. */
  protected below(limit: number): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * limit);
  }
}

/** Does the work in all runs at once. A failure says how to repeat it. */
export function inEach<Run extends RandomRun, T>(runs: readonly Run[], work: (run: Run) => Promise<T>): Promise<T[]> {
  return Promise.all(
    runs.map((run) =>
      work(run).catch((cause: unknown) => {
        throw new Error(`CHAPERONE_MODEL_SEEDS=${run.seed} fails after:\n${run.history.join('\n')}`, { cause });
      }),
    ),
  );
}

export function isNamed(patterns: readonly string[], name: string): boolean {
  return patterns.some((pattern) => new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(name));
}
