import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { fileErrorReason } from '../files/faults.js';
import { sleep } from '../kube/waiting.js';
import { InputError, messageOf } from '../model/errors.js';
import { CERT_FILE, KEY_FILE, parsePair } from './pem.js';
import type { CertificateSource, KeyPair } from './source.js';

export interface DirectorySourceOptions {
  readonly directory: string;
  readonly log: Logger;
  readonly pollMs?: number;
  readonly now?: () => Date;
}

/**
 * Follows `tls.crt` and `tls.key` in a directory, and keeps the last good pair when they go bad. It polls, because
 * file events are lost when the kubelet swaps a volume's `..data` link, and never come on some file systems.
 */
export function directorySource(options: DirectorySourceOptions): CertificateSource {
  const { directory, log, pollMs = 1000, now = () => new Date() } = options;
  let current: KeyPair | undefined;
  const stopping = new AbortController();

  async function read(file: string): Promise<string> {
    const path = join(directory, file);
    return readFile(path, 'utf8').catch((error: unknown) => {
      throw new InputError(`${path}: ${fileErrorReason(error)}`);
    });
  }

  async function load(onPair: (pair: KeyPair) => void): Promise<void> {
    const cert = await read(CERT_FILE);
    const key = await read(KEY_FILE);
    if (stopping.signal.aborted || (cert === current?.cert && key === current.key)) return;
    const pair = parsePair(cert, key);
    if ('fault' in pair) throw new InputError(`${join(directory, pair.file)}: ${pair.fault}`);
    if (pair.notAfter <= now()) {
      if (current && current.notAfter > now()) throw new InputError(`${join(directory, CERT_FILE)}: has expired`);
      log.warn({ directory, notAfter: pair.notAfter }, 'the certificate has expired');
    }
    onPair(pair);
    current = pair;
    log.info({ directory, notAfter: pair.notAfter }, 'certificate loaded');
  }

  async function poll(onPair: (pair: KeyPair) => void): Promise<void> {
    let lastFault: string | undefined;
    for (;;) {
      await sleep(pollMs, stopping.signal);
      if (stopping.signal.aborted) return;
      const fault = await load(onPair).then(() => undefined, messageOf);
      if (fault !== undefined && fault !== lastFault) log.warn({ error: fault }, 'keeping the last good certificate');
      lastFault = fault;
    }
  }

  return {
    async start(onPair) {
      await load(onPair);
      void poll(onPair);
    },
    stop: () => stopping.abort(),
  };
}
