/**
 * Reading certificates and keys that others may have written. node:crypto reads every key type; node-forge only RSA.
 */

import { createPrivateKey, X509Certificate, type KeyObject } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { messageOf } from '../model/errors.js';
import type { KeyPair } from './source.js';

export const CERT_FILE = 'tls.crt';
export const KEY_FILE = 'tls.key';
export const CA_FILE = 'ca.crt';

export interface PairFault {
  readonly file: typeof CERT_FILE | typeof KEY_FILE;
  readonly fault: string;
}

/** The pair, if a TLS server can present it. */
export function parsePair(cert: string, key: string): KeyPair | PairFault {
  const [leaf] = parseCertificates(cert);
  if (!leaf) return { file: CERT_FILE, fault: 'is not a PEM certificate' };
  const privateKey = parseKey(key);
  if (!privateKey) return { file: KEY_FILE, fault: 'is not an unencrypted PEM private key' };
  if (!leaf.checkPrivateKey(privateKey)) return { file: KEY_FILE, fault: `is not the key of ${CERT_FILE}` };
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    return { file: CERT_FILE, fault: `cannot be served (${messageOf(error)})` };
  }
  return { cert, key, notAfter: new Date(leaf.validTo) };
}

/** The readable certificates of a bundle. Like the API server, this skips the rest. */
export function parseCertificates(bundle: string): X509Certificate[] {
  const blocks = bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

function parseKey(key: string): KeyObject | undefined {
  try {
    return createPrivateKey(key);
  } catch {
    return undefined;
  }
}
