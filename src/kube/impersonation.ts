/** Acting as another user: the `as` fields of a kubeconfig's user, and the flags that replace them. */
import { validateHeaderValue, type OutgoingHttpHeaders } from 'node:http';
import { InputError } from '../model/errors.js';
import type { UserEntry } from './kubeconfig.js';

export interface ImpersonationFlags {
  readonly as?: string;
  readonly asGroup?: readonly string[];
}

/** As in kubectl, each flag replaces its own field and leaves the others. */
export function impersonationHeaders(user: UserEntry, flags: ImpersonationFlags): OutgoingHttpHeaders {
  const name = flags.as || user.as;
  const groups = flags.asGroup?.length ? flags.asGroup : (user['as-groups'] ?? []);
  const lists: (readonly [string, readonly string[]])[] = [
    ['Impersonate-Uid', user['as-uid'] ? [user['as-uid']] : []],
    ['Impersonate-Group', groups],
    ...Object.entries(user['as-user-extra'] ?? {}).map(
      ([key, values]) => [`Impersonate-Extra-${escapeKey(key)}`, values] as const,
    ),
  ];
  const given = lists.filter(([, values]) => values.length > 0);
  if (!name) {
    if (given.length === 0) return {};
    throw new InputError('impersonating groups, a UID or extra fields needs a user too: pass --as');
  }
  return {
    'Impersonate-User': headerValue('Impersonate-User', name),
    ...Object.fromEntries(given.map(([header, values]) => [header, values.map((value) => headerValue(header, value))])),
  };
}

/** The API server percent-decodes the key. A header's name cannot hold parentheses, which the encoder leaves alone. */
function escapeKey(key: string): string {
  return encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
}

/** The API server reads a header as UTF-8, and Node writes one byte for each character. */
function headerValue(header: string, text: string): string {
  const value = Buffer.from(text).toString('latin1');
  try {
    validateHeaderValue(header, value);
  } catch {
    throw new InputError(`cannot impersonate ${JSON.stringify(text)}: it has a control character`);
  }
  return value;
}
