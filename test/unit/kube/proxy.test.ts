import { once } from 'node:events';
import { get } from 'node:http';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { describe, expect, it, onTestFinished } from 'vitest';
import { loadProxy, proxyUrlFor } from '../../../src/kube/proxy.js';

describe('NO_PROXY', () => {
  it.each([
    ['api.a.test', 'a.test', true],
    ['a.test', 'A.TEST', true],
    ['api.a.test', '.a.test', true],
    ['api.a.test', '*.a.test', true],
    ['a.test', '*.a.test', false],
    ['a.test', 'a.test:443', true],
    ['a.test:6443', 'a.test:443', false],
    ['a.test', ' , ,:443', false],
    ['10.96.0.1', '10.96.0.0/12', true],
    ['10.112.0.1', '10.96.0.0/12', false],
    ['10.96.0.1', '10.96.0.0/99,.0.1', false],
    ['[fd00::1]', 'fd00::/8', true],
    ['[fd00::1]', 'fd00:0::1', true],
    ['[fd00::1]:6443', '[fd00::1]:6443', true],
    ['[::1]', '', true],
    ['localhost', '', true],
  ])('for %s, %j exempts it: %s', (host, no_proxy, isExempt) => {
    const proxy = proxyUrlFor({ server: `https://${host}` }, { HTTPS_PROXY: 'proxy.test:3128', no_proxy });
    expect(proxy?.href).toBe(isExempt ? undefined : 'http://proxy.test:3128/');
  });
});

it.each(['socks5', 'http'])('hangs up on a silent %s proxy when the signal fires', async (scheme) => {
  const silent = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void silent.close());
  await once(silent, 'listening');
  const url = new URL(`${scheme}://127.0.0.1:${(silent.address() as AddressInfo).port}`);
  const closed = new AbortController();
  const agent = (await loadProxy(url, 'https://127.0.0.1', {})).createAgent(closed.signal);
  const failed = once(get(`http://${url.host}`, { agent }), 'error');
  const [socket] = (await once(silent, 'connection')) as [Socket];
  await once(socket, 'data');
  closed.abort();
  await once(socket, 'close');
  expect(await failed).toEqual([expect.any(Error)]);
});
