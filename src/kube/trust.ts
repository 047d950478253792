/** The certificate authorities to trust when a kubeconfig names none. */
import { readdir, readFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import tls from 'node:tls';

/** Where Linux distributions and macOS keep their bundle. As in Go, the first that can be read is used. */
const BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/tls/cacert.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** The system's store as Go finds it, and what Node trusts by itself, since a slim image has no store. */
export async function systemRoots(env: NodeJS.ProcessEnv): Promise<string[]> {
  const texts = [...tls.rootCertificates, ...keychainRoots(), await readIfPresent(env.NODE_EXTRA_CA_CERTS)];
  const bundles = await Promise.all((env.SSL_CERT_FILE ? [env.SSL_CERT_FILE] : BUNDLES).map(readIfPresent));
  texts.push(bundles.find(Boolean) ?? '');
  for (const folder of env.SSL_CERT_DIR ? env.SSL_CERT_DIR.split(delimiter) : FOLDERS) {
    for (const name of await readdir(folder).catch(() => [])) texts.push(await readIfPresent(join(folder, name)));
  }
  // These sources mostly repeat each other, and parsing a certificate is the costly part.
  const certificates = texts.flatMap((text) => text.match(CERTIFICATE) ?? []);
  return [...new Map(certificates.map((pem) => [pem.replace(/\s/g, ''), pem])).values()];
}

/** macOS and Windows keep their store outside files. Node can read it from version 22.15. */
function keychainRoots(): string[] {
  const { getCACertificates } = tls as { getCACertificates?: (type: 'system') => string[] };
  return process.platform === 'linux' ? [] : (getCACertificates?.('system') ?? []);
}

async function readIfPresent(path: string | undefined): Promise<string> {
  return path ? readFile(path, 'utf8').catch(() => '') : '';
}
