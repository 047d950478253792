import { X509Certificate } from 'node:crypto';
import type { KeyPair } from './source.js';

/** A third of the lifetime is left in which to notice that renewal fails. */
const RENEW_AFTER = 2 / 3;

/** Each reissue adds a CA, so the bundle would grow without limit if something kept corrupting the Secret. */
const MAX_AUTHORITIES = 8;

/** Why the pair must be replaced, or undefined. */
export function renewalReason(pair: KeyPair, host: string, now: Date): string | undefined {
  const leaf = new X509Certificate(pair.cert);
  const from = Date.parse(leaf.validFrom);
  if (leaf.checkHost(host, { subject: 'never' }) === undefined) return `the certificate is not for ${host}`;
  if (now.getTime() < from) return 'the certificate is not valid yet';
  if (now.getTime() >= from + (pair.notAfter.getTime() - from) * RENEW_AFTER) return 'the certificate is due';
  return undefined;
}

/** The bundle for a new CA: that one, then those that some replica may still depend on, the likeliest first. */
export function overlappingAuthorities(newest: string, earlier: readonly string[], now: Date): string[] {
  const unexpired = earlier.filter((ca) => new Date(new X509Certificate(ca).validTo) > now);
  return [...new Set([newest, ...unexpired])].slice(0, MAX_AUTHORITIES);
}
