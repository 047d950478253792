/** Kubeconfigs that kubectl and Chaperone must treat alike. test/cluster/beside-kubectl.test.ts runs them. */
import { ANY_ADDRESS, HIDDEN_ADDRESS, HIDDEN_NAME, type Seen } from './connection-rig.js';

/**
 * In any text here, `@https@`, `@http@`, `@httpProxy@`, `@httpsProxy@` and `@socksProxy@` stand for the rig's ports,
 * and `@dir@` for the kubeconfig's folder. That folder has NAME.pem for each part of the `Pki`, and `files`.
 */
export interface KubeconfigCase {
  readonly name: string;
  /** Laid over a cluster that trusts the root CA. */
  readonly cluster?: object;
  /** Default: the token `admin`. */
  readonly user?: object;
  /** The whole kubeconfig, in place of `cluster` and `user`. */
  readonly text?: string;
  readonly encoding?: BufferEncoding;
  readonly files?: Record<string, string>;
  readonly env?: Record<string, string>;
  /** A case with flags runs Chaperone's command line. The others call its client, which is much quicker. */
  readonly flags?: readonly string[];
  /** What the server sees, or else Chaperone's error when both refuse. */
  readonly expected: Seen | RegExp;
  /** What both print on standard error. */
  readonly stderr?: string;
  /** The `spec` of the KUBERNETES_EXEC_INFO that the plugin gets, with `@root@` for the root CA in base64. */
  readonly execSpec?: object;
  /** After a 401, kubectl runs the plugin again but does not repeat the request, so it is given a second one. */
  readonly kubectlRuns?: number;
}

const admin = { authorization: 'Bearer admin' };
const V1 = 'client.authentication.k8s.io/v1';
const noCa = { 'certificate-authority': undefined };
const hidden = { server: `https://${HIDDEN_NAME}:@https@` };
const anyAddress = { server: `https://${ANY_ADDRESS}:@https@` };
const PROXY = 'http://127.0.0.1:@httpProxy@';
const via = (proxy: string): Seen => ({ ...admin, proxy });
const clientCertificate = { 'client-certificate': 'client.pem', 'client-key': 'key.pem' };

const reply = (status: object, apiVersion = V1): string =>
  `printf %s '${JSON.stringify({ apiVersion, kind: 'ExecCredential', status })}'`;
const ADMIN = reply({ token: 'admin' });
const RECORD = `printf %s "$KUBERNETES_EXEC_INFO" > @dir@/exec-info; ${ADMIN}`;
const plugin = (script: string, more: object = {}): object => ({
  exec: { apiVersion: V1, interactiveMode: 'IfAvailable', command: '/bin/sh', args: ['-c', script], ...more },
});

const idToken = (exp: number): string => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.x`;
const oidc = (exp: number): object => ({
  'auth-provider': {
    name: 'oidc',
    config: { 'idp-issuer-url': 'https://127.0.0.1:@https@', 'client-id': 'c', 'id-token': idToken(exp) },
  },
});

const TRUST: KubeconfigCase[] = [
  { name: 'a root CA', expected: admin },
  { name: 'an intermediate CA alone', cluster: { 'certificate-authority': 'intermediate.pem' }, expected: admin },
  { name: "the server's own certificate as CA", cluster: { 'certificate-authority': 'server.pem' }, expected: admin },
  { name: 'the wrong CA', cluster: { 'certificate-authority': 'stranger.pem' }, expected: /certificate/ },
  { name: 'no CA, and an unknown issuer', cluster: noCa, expected: /certificate/ },
  { name: 'no CA, and SSL_CERT_FILE', cluster: noCa, env: { SSL_CERT_FILE: '@dir@/root.pem' }, expected: admin },
  {
    name: 'no CA, SSL_CERT_DIR and a client certificate',
    cluster: noCa,
    user: clientCertificate,
    env: { SSL_CERT_DIR: '@dir@' },
    expected: { certificate: 'ann' },
  },
  {
    name: "a CA shuts out the system's store",
    cluster: { 'certificate-authority': 'stranger.pem' },
    env: { SSL_CERT_FILE: '@dir@/root.pem' },
    expected: /certificate/,
  },
  { name: 'insecure-skip-tls-verify', cluster: { ...noCa, 'insecure-skip-tls-verify': true }, expected: admin },
  { name: 'an address as tls-server-name', cluster: { 'tls-server-name': HIDDEN_ADDRESS }, expected: admin },
  {
    name: 'the wrong address as tls-server-name',
    cluster: { 'tls-server-name': '192.0.2.8' },
    expected: /certificate/,
  },
];

const PLUGINS: KubeconfigCase[] = [
  {
    name: 'a sign-in code',
    user: plugin(`echo "sign in with code WXYZ" >&2; ${ADMIN}`),
    flags: [],
    stderr: 'sign in with code WXYZ',
    expected: admin,
  },
  {
    name: 'a plugin that reads its input',
    user: plugin(`cat > /dev/null; ${RECORD}`),
    execSpec: { interactive: false },
    expected: admin,
  },
  {
    name: 'interactiveMode Always with no terminal',
    user: plugin(ADMIN, { interactiveMode: 'Always' }),
    expected: /not a terminal/,
  },
  {
    name: 'v1beta1 with no interactiveMode',
    user: plugin(reply({ token: 'admin' }, `${V1}beta1`), { apiVersion: `${V1}beta1`, interactiveMode: undefined }),
    expected: admin,
  },
  {
    name: "a plugin's environment",
    user: plugin(`[ "$A$B" = 13 ] && ${ADMIN}`, { env: [{ name: 'B', value: '3' }] }),
    env: { A: '1', B: '2' },
    expected: admin,
  },
  {
    name: 'provideClusterInfo',
    cluster: {
      'tls-server-name': HIDDEN_NAME,
      'proxy-url': PROXY,
      'disable-compression': true,
      extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }],
    },
    user: plugin(RECORD, { provideClusterInfo: true }),
    execSpec: {
      interactive: false,
      cluster: {
        server: 'https://127.0.0.1:@https@',
        'tls-server-name': HIDDEN_NAME,
        'certificate-authority-data': '@root@',
        'proxy-url': PROXY,
        'disable-compression': true,
        config: { audience: 'a' },
      },
    },
    expected: via('http 127.0.0.1'),
  },
  {
    name: 'a 401 runs the plugin again',
    user: plugin(`if [ -e @dir@/ran ]; then ${ADMIN}; else touch @dir@/ran; ${reply({ token: 'revoked' })}; fi`),
    kubectlRuns: 2,
    expected: admin,
  },
  {
    name: "a plugin's client certificate",
    user: plugin('', { command: process.execPath, args: ['@dir@/plugin.cjs'] }),
    files: {
      'plugin.cjs': `const read = (name) => require('fs').readFileSync(__dirname + name, 'utf8');
        const status = { clientCertificateData: read('/client.pem'), clientKeyData: read('/key.pem') };
        console.log(JSON.stringify({ apiVersion: '${V1}', kind: 'ExecCredential', status }));`,
    },
    expected: { certificate: 'ann' },
  },
  { name: 'a plugin that fails', user: plugin(`${ADMIN}; exit 3`), expected: /exit code 3/ },
  { name: 'a plugin that prints no JSON', user: plugin('echo s3cret'), expected: /not an ExecCredential in JSON$/ },
  { name: 'a plugin that gives nothing', user: plugin(reply({})), expected: /neither a token nor/ },
  { name: 'a plugin of another version', user: plugin(reply({ token: 'admin' }, `${V1}beta1`)), expected: /asks for/ },
  {
    name: 'installHint',
    user: plugin('', { command: './gone', installHint: 'Ask IT.' }),
    expected: /not installed\. Ask IT\./,
  },
  { name: 'a current OIDC token', user: oidc(4e9), expected: { authorization: `Bearer ${idToken(4e9)}` } },
  { name: 'an expired OIDC token', user: oidc(1), expected: /expired.*run "kubectl get --raw \/version"/ },
  { name: 'a removed auth-provider', user: { 'auth-provider': { name: 'gcp' } }, expected: /use a credential plugin/ },
];

const PROXIES: KubeconfigCase[] = [
  {
    name: 'HTTPS_PROXY',
    cluster: hidden,
    env: { HTTPS_PROXY: PROXY },
    flags: [],
    expected: via(`http ${HIDDEN_NAME}`),
  },
  {
    name: 'https_proxy with no scheme',
    cluster: hidden,
    env: { https_proxy: '127.0.0.1:@httpProxy@' },
    expected: via(`http ${HIDDEN_NAME}`),
  },
  {
    name: 'HTTP_PROXY for an http:// server',
    cluster: { server: `http://${HIDDEN_NAME}:@http@` },
    env: { HTTP_PROXY: PROXY },
    expected: { proxy: `http ${HIDDEN_NAME}` },
  },
  {
    name: 'HTTP_PROXY and ALL_PROXY for an https:// server',
    cluster: anyAddress,
    env: { HTTP_PROXY: PROXY, ALL_PROXY: PROXY },
    expected: admin,
  },
  { name: 'HTTPS_PROXY for loopback', env: { HTTPS_PROXY: PROXY }, expected: admin },
  ...['*', ANY_ADDRESS, `a.test, ${ANY_ADDRESS}:@https@`, `${ANY_ADDRESS}/8`].map((NO_PROXY) => ({
    name: `NO_PROXY=${NO_PROXY} applies`,
    cluster: anyAddress,
    env: { HTTPS_PROXY: PROXY, NO_PROXY },
    expected: admin,
  })),
  ...['luster.test', `.${HIDDEN_NAME}`, `${HIDDEN_NAME}:1`, '0.0.0.0/0'].map((NO_PROXY) => ({
    name: `NO_PROXY=${NO_PROXY} does not apply`,
    cluster: hidden,
    env: { HTTPS_PROXY: PROXY, NO_PROXY },
    expected: via(`http ${HIDDEN_NAME}`),
  })),
  {
    name: 'proxy-url wins over the environment',
    cluster: { 'proxy-url': PROXY },
    env: { HTTPS_PROXY: 'socks5://127.0.0.1:@socksProxy@', NO_PROXY: '*' },
    expected: via('http 127.0.0.1'),
  },
  ...['http', 'https', 'socks5'].flatMap((scheme) => {
    const host = `127.0.0.1:@${scheme.replace('5', '')}Proxy@`;
    return [
      {
        name: `proxy-url ${scheme}://`,
        cluster: { ...hidden, 'proxy-url': `${scheme}://${host}` },
        expected: via(`${scheme} ${HIDDEN_NAME}`),
      },
      {
        name: `proxy-url ${scheme}:// with a password`,
        cluster: { ...hidden, 'proxy-url': `${scheme}://ann:p%40ss@${host}` },
        expected: via(`${scheme} ${HIDDEN_NAME} ann:p@ss`),
      },
    ];
  }),
  {
    name: 'a proxy, an intermediate CA and a client certificate',
    cluster: { ...hidden, 'proxy-url': PROXY, 'certificate-authority': 'intermediate.pem' },
    user: clientCertificate,
    expected: { certificate: 'ann', proxy: `http ${HIDDEN_NAME}` },
  },
  {
    name: 'a proxy to an address',
    cluster: { server: `https://${HIDDEN_ADDRESS}:@https@`, 'proxy-url': 'http://localhost:@httpProxy@' },
    expected: via(`http ${HIDDEN_ADDRESS}`),
  },
  {
    name: 'a proxy to an address that the certificate lacks',
    cluster: { server: 'https://192.0.2.8:@https@', 'proxy-url': PROXY },
    expected: /certificate/,
  },
  {
    name: 'a proxy that refuses',
    cluster: { ...hidden, 'proxy-url': 'http://banned:s3cret@127.0.0.1:@httpProxy@' },
    expected: /through the proxy http:\/\/127\.0\.0\.1:\d+: .*403/,
  },
  {
    name: 'proxy-url of an unknown scheme',
    cluster: { 'proxy-url': 'ftp://127.0.0.1:@httpProxy@' },
    expected: /proxy-url must be a URL/,
  },
];

const ann = { token: 'admin', as: 'ann', 'as-groups': ['a', 'b'] };
const as = (impersonate: Record<string, string[]>): Seen => ({ ...admin, impersonate });
const plain = { server: 'http://127.0.0.1:@http@' };

const IDENTITY: KubeconfigCase[] = [
  {
    name: 'impersonation over http://',
    cluster: plain,
    user: ann,
    expected: { impersonate: { user: ['ann'], group: ['a', 'b'] } },
  },
  {
    name: 'a token over http:// with insecure-skip-tls-verify',
    cluster: { ...plain, ...noCa, 'insecure-skip-tls-verify': true },
    expected: {},
  },
  { name: 'a plugin over http://', cluster: plain, user: plugin('exit 1'), expected: {} },
  {
    name: 'as-uid and as-user-extra',
    user: { token: 'admin', as: 'Zoë 李', 'as-uid': '7', 'as-user-extra': { 'a.test/b (c) 100%': ['x', 'y'] } },
    expected: as({ user: ['Zoë 李'], uid: ['7'], 'extra-a.test/b (c) 100%': ['x', 'y'] }),
  },
  {
    name: 'a context whose user is missing',
    text: JSON.stringify({
      'current-context': 'c',
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'gone' } }],
      clusters: [{ name: 'c', cluster: { server: 'http://127.0.0.1:@http@' } }],
    }),
    expected: {},
  },
  { name: 'groups with no user', user: { token: 'admin', 'as-groups': ['a'] }, expected: /needs a user/ },
  { name: 'a line break in a user', user: { token: 'admin', as: 'a\nb' }, expected: /control character/ },
  {
    name: '--as keeps as-groups',
    user: ann,
    flags: ['--as', 'bob'],
    expected: as({ user: ['bob'], group: ['a', 'b'] }),
  },
  {
    name: '--as-group replaces as-groups',
    user: ann,
    flags: ['--as-group', 'c,d', '--as-group', 'e'],
    expected: as({ user: ['ann'], group: ['c,d', 'e'] }),
  },
  { name: 'a token wins over exec', user: { token: 'admin', ...plugin('exit 1') }, expected: admin },
  {
    name: 'a client certificate wins over exec',
    user: { ...clientCertificate, ...plugin('exit 1') },
    expected: { certificate: 'ann' },
  },
  {
    name: 'a password wins over exec',
    user: { username: 'a', password: 'b', ...plugin('exit 1') },
    expected: { authorization: 'Basic YTpi' },
  },
  {
    name: 'tokenFile wins over token',
    user: { token: 'old', tokenFile: 'token' },
    files: { token: 'admin\n' },
    expected: admin,
  },
  { name: 'a token beside a missing tokenFile', user: { token: 'admin', tokenFile: 'gone' }, expected: admin },
];

const YAML = `apiVersion: v1
kind: Config
current-context: c
contexts: [{ name: c, context: { cluster: c, user: u } }]
clusters:
  - name: c
    cluster:
      server: https://127.0.0.1:@https@
      certificate-authority: root.pem
users:
  - name: u
    user:
      token: admin
`;

const TEXT: KubeconfigCase[] = [
  { name: 'a repeated key', text: `${YAML.replace('token: admin', 'token: old\n      token: admin')}apiVersion: v1\n` },
  { name: 'a merge key', text: `base: &base { token: admin }\n${YAML.replace(/token: admin\n$/, '<<: *base\n')}` },
  { name: 'a trailing ---', text: `${YAML}---\n` },
  { name: 'a BOM', text: `\ufeff${YAML}` },
  { name: 'CRLF', text: YAML.replaceAll('\n', '\r\n') },
  { name: 'UTF-16', text: `\ufeff${YAML}`, encoding: 'utf16le' as const },
  { name: 'JSON', user: { token: 'admin' } },
  {
    name: 'null fields',
    cluster: { 'proxy-url': null, extensions: null },
    user: { token: 'admin', exec: null, 'auth-provider': null, as: null, 'as-groups': null, 'as-user-extra': null },
  },
  {
    name: 'null fields of a plugin',
    user: plugin(ADMIN, { env: [{ name: 'A', value: null }], installHint: null, provideClusterInfo: null }),
  },
  {
    name: 'null entries',
    text: YAML.replace('contexts: [', 'contexts: [{ name: x, context: null }, ')
      .replace('clusters:\n', 'clusters:\n  - name: x\n    cluster:\n')
      .replace('users:\n', 'users:\n  - null\n  - name: x\n    user:\n'),
  },
].map((row) => ({ ...row, expected: admin }));

export const KUBECONFIG_CASES: Record<string, readonly KubeconfigCase[]> = {
  trust: TRUST,
  'credential plugins': PLUGINS,
  proxies: PROXIES,
  identity: IDENTITY,
  text: TEXT,
};
