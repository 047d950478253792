import { describe, expect, it } from 'vitest';
import { proxyUrlFor } from '../../../src/kube/proxy.js';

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
