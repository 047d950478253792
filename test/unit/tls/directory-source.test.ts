import { renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { eventually } from '../../../dev/control-plane/eventually.js';
import { InputError } from '../../../src/model/errors.js';
import { directorySource } from '../../../src/tls/directory-source.js';
import { issuePair, type IssuedPair } from '../../../src/tls/issue.js';
import { folderWith, writeFiles } from '../../support/temporary-folder.js';

let first: IssuedPair;
let second: IssuedPair;
let expired: IssuedPair;

beforeAll(async () => {
  const issue = (date: Date) => issuePair(['localhost'], date);
  [first, second, expired] = await Promise.all([issue(new Date()), issue(new Date()), issue(new Date(2001, 0))]);
});

const filesOf = ({ cert, key }: IssuedPair) => ({ 'tls.crt': cert, 'tls.key': key });

async function start(directory: string) {
  const certs: string[] = [];
  const lines: string[] = [];
  const log = pino({ level: 'warn' }, { write: (line) => void lines.push(line) });
  const source = directorySource({ directory, log, pollMs: 5 });
  onTestFinished(() => source.stop());
  await source.start(({ cert }) => certs.push(cert));
  return { certs, warnedOf: (text: string) => eventually(() => expect(lines.join('')).toContain(text)) };
}

it.each([
  ['tls.crt: no such file', () => ({ 'tls.key': first.key })],
  ['tls.key: no such file', () => ({ 'tls.crt': first.cert })],
  ['tls.crt: is not a PEM certificate', () => ({ ...filesOf(first), 'tls.crt': '' })],
  ['tls.key: is not an unencrypted PEM private key', () => ({ ...filesOf(first), 'tls.key': first.cert })],
  ['tls.key: is not the key of tls.crt', () => ({ ...filesOf(first), 'tls.key': second.key })],
  ['tls.crt: cannot be served', () => ({ ...filesOf(first), 'tls.crt': first.cert + first.ca.slice(0, 200) })],
])('refuses to start with %s', async (message, files) => {
  const directory = folderWith(files());
  const error = await start(directory).catch((caught) => caught);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(join(directory, message));
});

it('follows a volume swap', async () => {
  const directory = folderWith();
  const mount = (version: string, pair: IssuedPair) => {
    writeFiles(join(directory, version), filesOf(pair));
    symlinkSync(version, join(directory, '..data_tmp'));
    renameSync(join(directory, '..data_tmp'), join(directory, '..data'));
  };
  mount('..1', first);
  for (const file of ['tls.crt', 'tls.key']) symlinkSync(join('..data', file), join(directory, file));
  const { certs } = await start(directory);

  mount('..2', second);
  rmSync(join(directory, '..1'), { recursive: true });
  await eventually(() => expect(certs).toEqual([first.cert, second.cert]));
});

it('keeps the last good pair until a rewrite is complete', async () => {
  const directory = folderWith(filesOf(first));
  const { certs, warnedOf } = await start(directory);

  writeFiles(directory, filesOf(expired));
  await warnedOf('has expired');
  rmSync(join(directory, 'tls.crt'));
  await warnedOf('no such file');
  writeFiles(directory, { 'tls.crt': second.cert });
  await warnedOf('is not the key of');
  expect(certs).toEqual([first.cert]);

  writeFiles(directory, { 'tls.key': second.key });
  await eventually(() => expect(certs).toEqual([first.cert, second.cert]));
});

it('starts on an expired pair with a warning, and takes its replacement', async () => {
  const directory = folderWith(filesOf(expired));
  const { certs, warnedOf } = await start(directory);
  await warnedOf('has expired');
  writeFiles(directory, filesOf(first));
  await eventually(() => expect(certs).toEqual([expired.cert, first.cert]));
});
