import { X509Certificate } from 'node:crypto';
import type { KeyPair } from './source.js';

/** Renewing at two thirds of the lifetime leaves a third in which to notice that renewal is failing. */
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

/** The CAs to trust after issuing a new one: that one, then the unexpired ones that a replica may still be using. */
export function overlappingAuthorities(newest: string, earlier: readonly string[], now: Date): string[] {
  const unexpired = earlier.filter((ca) => new Date(new X509Certificate(ca).validTo) > now);
  return [...new Set([newest, ...unexpired])].slice(0, MAX_AUTHORITIES);
}
