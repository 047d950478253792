/**
 * The Secret, which later releases must read: `tls.crt` and `tls.key` are the newest pair, and `ca.crt` is every CA
 * to be trusted. There is no other state. Keys and metadata that others added are kept.
 */

import { isMap, valueAt } from '../model/json.js';
import { FIELD_MANAGER } from '../model/names.js';
import type { KubeObject } from '../model/objects.js';
import type { IssuedPair } from './issue.js';
import { CA_FILE, CERT_FILE, KEY_FILE, parseCertificates, parsePair } from './pem.js';

export interface SecretContent {
  readonly pair: IssuedPair;
  /** PEM certificates, the pair's CA among them. */
  readonly authorities: readonly string[];
}

export interface UnusableSecret {
  readonly fault: string;
  readonly authorities: readonly string[];
}

export function decodeSecret(secret: KubeObject | undefined): SecretContent | UnusableSecret {
  if (!secret) return { fault: 'the Secret does not exist', authorities: [] };
  const text = (key: string): string => fromBase64(valueAt(secret, ['data', key]));
  const certificates = parseCertificates(text(CA_FILE));
  const authorities = certificates.map(String);

  const pair = parsePair(text(CERT_FILE), text(KEY_FILE));
  if ('fault' in pair) return { fault: `${pair.file} ${pair.fault}`, authorities };
  const [leaf] = parseCertificates(pair.cert);
  const issuer = certificates.find((ca) => leaf?.checkIssued(ca) && leaf.verify(ca.publicKey));
  if (!issuer) return { fault: `${CERT_FILE} is not signed by a CA in ${CA_FILE}`, authorities };
  return { pair: { ...pair, ca: issuer.toString() }, authorities };
}

export function emptySecret(namespace: string, name: string): KubeObject {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace, labels: { 'app.kubernetes.io/managed-by': FIELD_MANAGER } },
    type: 'kubernetes.io/tls',
  };
}

export function withContent(secret: KubeObject, { pair, authorities }: SecretContent): KubeObject {
  const data = {
    ...(isMap(secret.data) ? secret.data : {}),
    [CERT_FILE]: toBase64(pair.cert),
    [KEY_FILE]: toBase64(pair.key),
    [CA_FILE]: encodeBundle(authorities),
  };
  return { ...secret, data };
}

/** The form of both `ca.crt` in the Secret and `caBundle` in a webhook. */
export function encodeBundle(authorities: readonly string[]): string {
  return toBase64(authorities.join(''));
}

export function decodeBundle(bundle: unknown): string[] {
  return parseCertificates(fromBase64(bundle)).map(String);
}

function toBase64(text: string): string {
  return Buffer.from(text).toString('base64');
}

function fromBase64(value: unknown): string {
  return typeof value === 'string' ? Buffer.from(value, 'base64').toString() : '';
}
