/** The two annotations of a parent that say when a key expires, and which value it then returns to. */
import { z } from 'zod';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { readSlot, writeSlot } from '../../engine/ledger/slot.js';
import { isMap, parseJson } from '../../model/json.js';
import { GROUP } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { annotationKeyFault } from '../../model/syntax.js';

export const EXPIRES_ANNOTATION = `${GROUP}/expires`;
export const EXPIRES_SLOT: Slot = { at: 'annotation', key: EXPIRES_ANNOTATION };
/** A JSON map. An expiring key that it does not list is removed. */
export const RETURNS_ANNOTATION = `${GROUP}/returns-to`;
export const RETURNS_SLOT: Slot = { at: 'annotation', key: RETURNS_ANNOTATION };

/**
 * Anyone who can write an object can set the annotation, and each key's expiry rewrites all of it, so keys are limited.
 */
const MAX_KEYS = 32;
export const EXPIRES_RULE = `must be KEY=TIME, such as runmode=2027-01-05T18:00:00Z, with commas between up to ${MAX_KEYS} keys`;

const time = z.iso.datetime({ offset: true });

/** The time of each key, as written. Undefined if the text is malformed. */
export function parseExpiries(text: string): Map<string, string> | undefined {
  const pairs = text.split(',', MAX_KEYS + 1).map((pair) => pair.split('=', 3).map((part) => part.trim()));
  if (pairs.length > MAX_KEYS) return undefined;
  const isValid = ([key = '', at, ...rest]: string[]): boolean =>
    rest.length === 0 && !annotationKeyFault(key) && time.safeParse(at).success;
  const expiries = new Map(pairs.map(([key = '', at = '']) => [key, at]));
  return pairs.every(isValid) && expiries.size === pairs.length ? expiries : undefined;
}

/** Undefined if there are none, so that the annotation is removed with its last key. */
export function formatExpiries(expiries: ReadonlyMap<string, string>): string | undefined {
  return [...expiries].map((pair) => pair.join('=')).join(',') || undefined;
}

export function expiriesOf(object: KubeObject): Map<string, string> {
  return parseExpiries(readSlot(object, EXPIRES_SLOT) ?? '') ?? new Map<string, string>();
}

export function returnValuesOf(object: KubeObject): Map<string, string> {
  const parsed = parseJson(readSlot(object, RETURNS_SLOT) ?? '{}');
  const entries = Object.entries(isMap(parsed) ? parsed : {});
  return new Map(entries.filter((entry): entry is [string, string] => typeof entry[1] === 'string'));
}

/** Undefined if there are none, so that the annotation is removed with its last key. */
export function formatReturnValues(values: ReadonlyMap<string, string>): string | undefined {
  return values.size === 0 ? undefined : JSON.stringify(Object.fromEntries(values));
}

export function withoutExpiry(object: KubeObject, key: string): KubeObject {
  const [expiries, values] = [expiriesOf(object), returnValuesOf(object)];
  expiries.delete(key);
  values.delete(key);
  return writeSlot(writeSlot(object, EXPIRES_SLOT, formatExpiries(expiries)), RETURNS_SLOT, formatReturnValues(values));
}
