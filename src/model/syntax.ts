/** Kubernetes' rules for names, keys and values. Each check returns what is wrong, or undefined. */

const KEY_NAME = /^[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?$/;
const DNS_LABEL = /^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?$/;
const MAX_LABEL_LENGTH = 63;
export const MAX_NAME_LENGTH = 253;
export const MAX_ANNOTATION_BYTES = 256 * 1024;

export function isDnsLabel(text: string): boolean {
  return text.length <= MAX_LABEL_LENGTH && DNS_LABEL.test(text);
}

export function isDnsSubdomain(text: string): boolean {
  return text.length <= MAX_NAME_LENGTH && text.split('.').every((part) => DNS_LABEL.test(part));
}

export function labelKeyFault(key: string): string | undefined {
  const slash = key.indexOf('/');
  if (slash >= 0 && !isDnsSubdomain(key.slice(0, slash))) {
    return 'the part before "/" must be a lower-case DNS name of at most 253 characters';
  }
  const name = key.slice(slash + 1);
  return name.length <= MAX_LABEL_LENGTH && KEY_NAME.test(name)
    ? undefined
    : 'a key must be 1 to 63 letters, digits, "-", "_" or ".", and start and end with a letter or digit';
}

export function annotationKeyFault(key: string): string | undefined {
  return labelKeyFault(key.replace(/[A-Z]/g, (letter) => letter.toLowerCase()));
}

export function labelValueFault(value: string): string | undefined {
  return value === '' || (value.length <= MAX_LABEL_LENGTH && KEY_NAME.test(value))
    ? undefined
    : 'a label value must be at most 63 letters, digits, "-", "_" or ".", and start and end with a letter or digit';
}

/** The rule that holds for every kind: a name is one segment of a URL path. */
export function objectNameFault(name: string): string | undefined {
  return name !== '' && name.length <= MAX_NAME_LENGTH && !/^\.\.?$|[/%\s\p{Cc}]/u.test(name)
    ? undefined
    : 'a name must be 1 to 253 characters, with no "/", "%" or white space';
}

/** Whether the key's prefix is `domain` or one of its subdomains. */
export function inDomain(key: string, domain: string): boolean {
  const prefix = key.slice(0, Math.max(0, key.indexOf('/')));
  return prefix === domain || prefix.endsWith(`.${domain}`);
}

const MAX_QUOTED_LENGTH = 120;

/** Users' text for a message: quoted, escaped and cut short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text);
}

export function labelsPathFault(path: string): string | undefined {
  return /^spec(?:\.[A-Za-z][A-Za-z0-9_-]{0,62}){0,15}\.labels$/.test(path)
    ? undefined
    : 'must be field names joined by dots, starting with "spec" and ending in "labels"';
}
