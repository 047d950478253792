export interface Count {
  sent: number;
  failed: number;
}

/** A line of a load pod's log: its counts for each workload since it started. */
export interface Reading {
  /** New at each start of a container, since the counts then start again. */
  readonly sender: string;
  readonly node: string;
  readonly counts: Readonly<Record<string, Count>>;
}

/** Adds up the readings of load pods, which come and go with their nodes. */
export class Tally {
  readonly #latest = new Map<string, Reading>();
  readonly #totals = new Map<string, Count>();

  /** Counts the requests since this sender's last reading. */
  add(reading: Reading): void {
    const last = this.#latest.get(reading.sender)?.counts;
    for (const [name, { sent, failed }] of Object.entries(reading.counts)) {
      const total = this.of(name);
      this.#totals.set(name, {
        sent: total.sent + sent - (last?.[name]?.sent ?? 0),
        failed: total.failed + failed - (last?.[name]?.failed ?? 0),
      });
    }
    this.skip(reading);
  }

  /** Leaves out the requests since this sender's last reading. */
  skip(reading: Reading): void {
    this.#latest.set(reading.sender, reading);
  }

  of(workload: string): Count {
    return this.#totals.get(workload) ?? { sent: 0, failed: 0 };
  }
}
