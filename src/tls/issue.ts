import { generateKeyPair, randomBytes, sign } from 'node:crypto';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import forge from 'node-forge';
import type { KeyPair } from './source.js';

/** A pair, and the certificate of the CA that signed it. */
export interface IssuedPair extends KeyPair {
  readonly ca: string;
}

export const LOOPBACK_HOSTS = ['localhost', '127.0.0.1'] as const;

const SHA256_WITH_RSA_OID = '1.2.840.113549.1.1.11';

const HOUR_MS = 60 * 60 * 1000;
const LIFETIME_MS = 365 * 24 * HOUR_MS;
/** The API server's clock may be behind ours. */
const BACKDATE_MS = HOUR_MS;

/** The name that the API server checks when it calls a webhook through a Service. */
export function serviceHost(name: string, namespace: string): string {
  return `${name}.${namespace}.svc`;
}

export function servingHosts(name: string, namespace: string): string[] {
  const host = serviceHost(name, namespace);
  return [host, `${host}.cluster.local`, `${name}.${namespace}`, name, ...LOOPBACK_HOSTS];
}

/** A new CA and one serving certificate from it. The CA's key is thrown away, so it can never sign another. */
export async function issuePair(hosts: readonly string[], now: Date): Promise<IssuedPair> {
  const [caKeys, keys] = await Promise.all([generateKeys(), generateKeys()]);

  // Each CA gets a unique name. During a rotation the bundle has several, and some clients try only the first CA that
  // has the issuer's name.
  const ca = newCertificate(`chaperone-ca-${randomBytes(6).toString('hex')}`, caKeys.publicKey, now);
  ca.setIssuer(ca.subject.attributes);
  ca.setExtensions([
    { name: 'basicConstraints', critical: true, cA: true, pathLenConstraint: 0 },
    { name: 'keyUsage', critical: true, keyCertSign: true },
    { name: 'subjectKeyIdentifier' },
  ]);
  signCertificate(ca, caKeys.privateKey);

  const leaf = newCertificate('chaperone', keys.publicKey, now);
  leaf.setIssuer(ca.subject.attributes);
  leaf.setExtensions([
    { name: 'basicConstraints', critical: true, cA: false },
    { name: 'keyUsage', critical: true, digitalSignature: true, keyEncipherment: true },
    { name: 'extKeyUsage', serverAuth: true },
    { name: 'subjectAltName', altNames: [...new Set(hosts)].map(alternativeName) },
    { name: 'authorityKeyIdentifier', keyIdentifier: ca.generateSubjectKeyIdentifier().getBytes() },
  ]);
  signCertificate(leaf, caKeys.privateKey);

  return { ca: toPem(ca), cert: toPem(leaf), key: keys.privateKey, notAfter: leaf.validity.notAfter };
}

/** node-forge would block the event loop while it generates a key, so node:crypto does it. */
function generateKeys(): Promise<{ publicKey: string; privateKey: string }> {
  return promisify(generateKeyPair)('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
}

/** node-forge's own signing would block the event loop for tenths of a second, so it only encodes what is signed. */
function signCertificate(certificate: forge.pki.Certificate, privateKey: string): void {
  certificate.signatureOid = certificate.siginfo.algorithmOid = SHA256_WITH_RSA_OID;
  const [toBeSigned] = forge.pki.certificateToAsn1(certificate).value as [forge.asn1.Asn1];
  const bytes = Buffer.from(forge.asn1.toDer(toBeSigned).getBytes(), 'binary');
  certificate.signature = sign('sha256', bytes, privateKey).toString('binary');
}

function newCertificate(commonName: string, publicKey: string, now: Date): forge.pki.Certificate {
  const certificate = forge.pki.createCertificate();
  const wholeSecond = now.getTime() - now.getMilliseconds();
  // Go refuses a serial number that is negative or has a leading zero.
  certificate.serialNumber = `01${randomBytes(16).toString('hex')}`;
  certificate.publicKey = forge.pki.publicKeyFromPem(publicKey);
  certificate.validity.notBefore = new Date(wholeSecond - BACKDATE_MS);
  certificate.validity.notAfter = new Date(wholeSecond + LIFETIME_MS);
  certificate.setSubject([{ name: 'commonName', value: commonName }]);
  return certificate;
}

/** The types are the tags of GeneralName in RFC 5280. */
function alternativeName(host: string): object {
  return isIP(host) === 0 ? { type: 2, value: host } : { type: 7, ip: host };
}

function toPem(certificate: forge.pki.Certificate): string {
  return forge.pki.certificateToPem(certificate).replaceAll('\r\n', '\n');
}
