/**
 * Distinct values in order of arrival, with every operation in constant time. A `Set` keeps that order, but a new
 * iterator finds the first value only by stepping over those deleted before it. So one iterator is kept.
 */
export class Fifo<T> {
  private readonly values = new Set<T>();
  private cursor: Iterator<T, undefined> | undefined;

  get size(): number {
    return this.values.size;
  }

  has(value: T): boolean {
    return this.values.has(value);
  }

  /** A value that is already there keeps its place. */
  push(value: T): void {
    this.values.add(value);
  }

  shift(): T | undefined {
    // An iterator sees values that are added later, but only until it has once run out.
    if (this.values.size === 0) return undefined;
    const value = (this.cursor ??= this.values.values()).next().value as T;
    this.delete(value);
    return value;
  }

  delete(value: T): void {
    this.values.delete(value);
    if (this.values.size === 0) this.cursor = undefined;
  }
}
