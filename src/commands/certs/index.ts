import { lstat, mkdir, rm, writeFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { fileErrorReason } from '../../files/faults.js';
import { InputError } from '../../model/errors.js';
import { isDnsLabel, isDnsSubdomain, quote } from '../../model/syntax.js';
import { outputTo } from '../../terminal/output.js';
import { issuePair, servingHosts } from '../../tls/issue.js';
import { CA_FILE, CERT_FILE, KEY_FILE } from '../../tls/pem.js';

export interface CertsOptions {
  readonly out: string;
  /** Names and addresses besides the Service's and localhost. */
  readonly host: readonly string[];
  readonly namespace: string;
  readonly name: string;
  readonly force?: boolean | undefined;
}

/** Writes a CA certificate and a serving pair for `serve --cert-dir`. */
export async function certs({ out, host, namespace, name, force = false }: CertsOptions): Promise<void> {
  if (out === '') throw new InputError('--out needs a folder');
  if (!isDnsLabel(name)) throw new InputError(`--name ${quote(name)} is not a valid Service name`);
  if (!isDnsLabel(namespace)) throw new InputError(`--namespace ${quote(namespace)} is not a valid namespace`);
  const hosts = [...new Set([...servingHosts(name, namespace), ...host.map(parseHost)])];
  if (!force) await refuseExisting([CA_FILE, CERT_FILE, KEY_FILE].map((file) => join(out, file)));

  const pair = await issuePair(hosts, new Date());
  await mkdir(out, { recursive: true }).catch((error: NodeJS.ErrnoException) => {
    throw new InputError(`${out}: ${error.code === 'EEXIST' ? 'is not a folder' : fileErrorReason(error)}`);
  });
  await write(join(out, KEY_FILE), pair.key, 0o600, force);
  await write(join(out, CERT_FILE), pair.cert, 0o644, force);
  await write(join(out, CA_FILE), pair.ca, 0o644, force);

  const stdout = outputTo(process.stdout);
  stdout.line(`Wrote ${CA_FILE}, ${CERT_FILE} and ${KEY_FILE} to ${out}`);
  stdout.line(`Valid until ${pair.notAfter.toISOString().slice(0, 10)} for ${hosts.join(', ')}`);
}

function parseHost(text: string): string {
  const host = text.toLowerCase();
  // node-forge would encode an IPv6 address with a zone or a dotted tail wrongly; URL rewrites the tail in hex.
  if (isIP(host) === 6 && !host.includes('%')) return new URL(`https://[${host}]`).hostname.slice(1, -1);
  if (isDnsSubdomain(host.replace(/^\*\./, ''))) return host;
  throw new InputError(`--host ${quote(text)} is not a DNS name or an IP address`);
}

async function refuseExisting(paths: readonly string[]): Promise<void> {
  for (const path of paths) {
    if (await lstat(path).catch(() => undefined)) throw new InputError(`${path} exists; use --force to replace it`);
  }
}

/** Writing over an old file would keep its mode or follow its symlink, so this always creates a new file. */
async function write(path: string, content: string, mode: number, replace: boolean): Promise<void> {
  try {
    if (replace) await rm(path, { force: true });
    await writeFile(path, content, { mode, flag: 'wx' });
  } catch (error) {
    throw new InputError(`${path}: ${fileErrorReason(error)}`);
  }
}
