import { X509Certificate } from 'node:crypto';
import { beforeAll, expect, it } from 'vitest';
import { ephemeralSource } from '../../../src/tls/ephemeral-source.js';
import { issuePair, servingHosts, type IssuedPair } from '../../../src/tls/issue.js';
import { parsePair } from '../../../src/tls/pem.js';
import { overlappingAuthorities, renewalReason } from '../../../src/tls/renewal.js';
import { decodeSecret, emptySecret, withContent } from '../../../src/tls/secret-format.js';
import type { KeyPair } from '../../../src/tls/source.js';
import { handshake } from '../../support/tls-handshake.js';

const now = new Date();
const inDays = (days: number) => new Date(now.getTime() + days * 86_400_000);
let pair: IssuedPair;
let other: IssuedPair;

beforeAll(async () => {
  [pair, other] = await Promise.all([issuePair(servingHosts('web', 'shop'), now), issuePair(['other'], inDays(-100))]);
});

it.each(['web', 'web.shop', 'web.shop.svc', 'web.shop.svc.cluster.local', 'localhost', '127.0.0.1'])(
  'is accepted as %s by a client that trusts its CA among others',
  async (host) => {
    await expect(handshake(pair, other.ca + pair.ca, host)).resolves.toBeUndefined();
  },
);

it('is refused under another name or CA', async () => {
  await expect(handshake(pair, pair.ca, 'db.shop.svc')).rejects.toThrow('does not match');
  await expect(handshake(pair, other.ca, 'localhost')).rejects.toThrow('unable to verify');
});

it('has a CA that signed itself, which a handshake does not check', () => {
  const ca = new X509Certificate(pair.ca);
  expect(ca.verify(ca.publicKey)).toBe(true);
});

it('is renewed after two thirds of its life, or when it does not fit', () => {
  expect(renewalReason(pair, 'web.shop.svc', new Date(now.getTime() - 600_000))).toBeUndefined();
  expect(renewalReason(pair, 'web.shop.svc', inDays(243))).toBeUndefined();
  expect(renewalReason(pair, 'web.shop.svc', inDays(244))).toMatch('due');
  expect(renewalReason(pair, 'web.shop.svc', inDays(-1))).toMatch('not valid yet');
  expect(renewalReason(pair, 'web.other.svc', now)).toMatch('not for web.other.svc');
});

it('carries an earlier CA over once, and not after it has expired', () => {
  expect(overlappingAuthorities(pair.ca, [other.ca, pair.ca, other.ca], now)).toEqual([pair.ca, other.ca]);
  expect(overlappingAuthorities(pair.ca, [other.ca], inDays(266))).toEqual([pair.ca]);
});

it('is stored as three PEM values, with its CA anywhere in the bundle', () => {
  const base64 = (text: string) => Buffer.from(text).toString('base64');
  const data = { 'tls.crt': base64(pair.cert), 'tls.key': base64(pair.key), 'ca.crt': base64(other.ca + pair.ca) };
  const content = { pair, authorities: [other.ca, pair.ca] };
  const secret = emptySecret('shop', 'web-tls');
  expect(decodeSecret({ ...secret, data })).toEqual(content);
  expect(withContent({ ...secret, data: { theirs: 'eA==' } }, content).data).toEqual({ ...data, theirs: 'eA==' });
  expect(decodeSecret({ ...secret, data: { ...data, 'ca.crt': base64(other.ca) } })).toEqual({
    fault: 'tls.crt is not signed by a CA in ca.crt',
    authorities: [other.ca],
  });
});

it('is made in memory for localhost by the ephemeral source', async () => {
  const pairs: KeyPair[] = [];
  await ephemeralSource().start((made) => pairs.push(made));
  expect(pairs).toEqual([parsePair(pairs[0]!.cert, pairs[0]!.key)]);
  expect(new X509Certificate(pairs[0]!.cert).checkHost('localhost')).toBe('localhost');
});
