import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { certs } from '../../../src/commands/certs/index.js';
import { InputError } from '../../../src/model/errors.js';
import { folderWith } from '../../support/temporary-folder.js';
import { handshake } from '../../support/tls-handshake.js';

const defaults = { host: [], namespace: 'shop', name: 'web' };

it('writes a pair that its CA vouches for under every name', async () => {
  const out = join(folderWith(), 'new/certs');
  await certs({ ...defaults, out, host: ['Dev.Example.com', '*.example.org', '192.0.2.1', '::1'] });
  const read = (file: string) => readFileSync(join(out, file), 'utf8');
  const pair = { cert: read('tls.crt'), key: read('tls.key') };
  for (const host of ['web.shop.svc', 'localhost', 'dev.example.com', 'a.example.org', '192.0.2.1', '::1']) {
    await handshake(pair, read('ca.crt'), host);
  }
  expect(readdirSync(out).sort()).toEqual(['ca.crt', 'tls.crt', 'tls.key']);
  expect(statSync(join(out, 'tls.key')).mode & 0o777).toBe(0o600);
});

it('replaces nothing without force, and with it makes the key private', async () => {
  const out = folderWith({ 'tls.key': 'mine' });
  const key = join(out, 'tls.key');
  await expect(certs({ ...defaults, out })).rejects.toThrow(`${key} exists; use --force`);
  expect(readdirSync(out)).toEqual(['tls.key']);
  expect(readFileSync(key, 'utf8')).toBe('mine');

  await certs({ ...defaults, out, force: true });
  expect(readFileSync(key, 'utf8')).toContain('PRIVATE KEY');
  expect(statSync(key).mode & 0o777).toBe(0o600);
});

it.each([
  [{ host: ['https://example.com'] }, '--host "https://example.com" is not'],
  [{ name: 'Web' }, '--name "Web" is not'],
  [{ namespace: '' }, '--namespace "" is not'],
  [{}, 'file: is not a folder'],
])('refuses %j', async (options, message) => {
  const out = join(folderWith({ file: '' }), 'file');
  const error = await certs({ ...defaults, out, ...options }).catch((caught) => caught);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(message);
});
