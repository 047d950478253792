/** Longer values are rarely equal, and V8 hashes very long strings by their length alone. */
const MAX_KEY_LENGTH = 8192;
/** What an entry costs beyond its key, counted in characters. */
const ENTRY_OVERHEAD = 64;

/**
 * Makes equal values one value, so that the pods of a workload share their labels and owner references.
 * Sharing is best effort, and results must not be changed. Values count as equal when their JSON text is.
 */
export class Interner {
  private readonly texts: Generations;
  private readonly values: Generations;

  /** `budget` bounds each generation, in characters. */
  constructor(budget = 500_000) {
    this.texts = new Generations(budget);
    this.values = new Generations(budget);
  }

  text(text: string): string {
    return this.texts.share(text, () => text);
  }

  json<T>(value: T): T {
    if (typeof value !== 'object' || value === null) return value;
    return this.values.share(JSON.stringify(value), () => this.withSharedTexts(value));
  }

  /** Maps that differ often hold equal strings, such as a ledger. No reader can tell, so this works in place. */
  private withSharedTexts<T extends object>(value: T): T {
    for (const [key, each] of Object.entries(value) as [string, unknown][])
      if (typeof each === 'string') Reflect.set(value, key, this.text(each));
      else if (typeof each === 'object' && each !== null) this.withSharedTexts(each);
    return value;
  }
}

/** Forgets whatever goes unused for a whole generation. */
class Generations {
  private young = new Map<string, unknown>();
  private old = new Map<string, unknown>();
  private used = 0;

  constructor(private readonly budget: number) {}

  share<T>(key: string, create: () => T): T {
    if (key.length > MAX_KEY_LENGTH) return create();
    const known = this.young.get(key);
    if (known !== undefined) return known as T;
    const shared = (this.old.get(key) ?? create()) as T;
    if (this.used >= this.budget) {
      this.old = this.young;
      this.young = new Map();
      this.used = 0;
    }
    this.young.set(key, shared);
    this.used += key.length + ENTRY_OVERHEAD;
    return shared;
  }
}
