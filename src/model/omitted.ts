/**
 * A cache holds a short placeholder for a large text or list. Code that needs such a value passes it through `inFull`,
 * which stops the plan. The view then reads the object from the API server, and runs the plan again. A whole map or
 * list that is left out stops the plan by itself, as soon as anything reads it.
 */
import { createHash, randomUUID } from 'node:crypto';

/** It is random and never leaves the process, so no user's value can pass for a placeholder. */
const MARK = randomUUID();
const PLACEHOLDER = new RegExp(`${MARK}:\\d+:\\w+`);

export class OmittedValueError extends Error {
  constructor(readonly placeholder: string) {
    super('a value that is too large for the cache could not be read from the API server');
  }
}

/** Equal texts have equal placeholders, so a change to an omitted value is still a change to the cached object. */
export function placeholderFor(text: string): string {
  return [MARK, Buffer.byteLength(text), createHash('sha256').update(text).digest('hex')].join(':');
}

/** Returns the value, or throws an `OmittedValueError` if a cache has left out any of it. */
export function inFull<T>(value: T): T {
  const text: unknown = typeof value === 'object' ? JSON.stringify(value) : value;
  if (typeof text === 'string' && text.includes(MARK)) throw new OmittedValueError(PLACEHOLDER.exec(text)?.[0] ?? '');
  return value;
}

/**
 * Takes the place of a map or a list. It has the same type and can be passed around, but every read of it throws an
 * `OmittedValueError`. So no code can take one of its keys for absent, and no request can send it.
 */
export function omittedPart<T extends object>(part: T, placeholder: string): T {
  const stop = (): never => {
    throw new OmittedValueError(placeholder);
  };
  const empty = (Array.isArray(part) ? [] : {}) as T;
  return new Proxy(empty, { get: stop, has: stop, ownKeys: stop, getOwnPropertyDescriptor: stop });
}

/** For code that cannot wait for the API server. Undefined if `read` needs something that a cache has left out. */
export function unlessOmitted<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof OmittedValueError) return undefined;
    throw error;
  }
}

/** The size in bytes of the text that this placeholder stands for. Undefined for any other text. */
export function omittedBytes(text: string): number | undefined {
  return text.startsWith(MARK) ? Number(text.split(':')[1]) : undefined;
}
