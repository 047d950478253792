/** The package as a user gets it: installed outside the checkout, with production dependencies only. */
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, expect, inject, it } from 'vitest';
import {
  configMap,
  describeCluster,
  eventually,
  reservePort,
  outputOf,
  PROJECT_ROOT,
  run,
  startProcess,
  temporaryFolder,
} from '../support/cluster.js';

const SOURCES = [
  'package.json',
  'package-lock.json',
  'tsconfig.json',
  '.gitignore',
  'LICENSE',
  'README.md',
  'src',
  'dev/prepare.js',
  'examples',
  'manifests',
];
const INSTALL = ['install', '--prefer-offline', '--no-audit', '--no-fund', '--allow-git=all'];
const SLOW = 300_000;

const CONSUMER = `
import { check, preview, type ClusterMetadataPolicy, type Finding, type Policy } from 'kube-chaperone';
const policy: ClusterMetadataPolicy = {
  apiVersion: 'chaperone.dev/v1alpha1',
  kind: 'ClusterMetadataPolicy',
  metadata: { name: 'billing' },
  spec: { match: { kinds: ['ConfigMap'] }, require: { labels: [{ key: 'team' }] } },
};
// @ts-expect-error The types come from the schemas, which have no such mode.
export const wrong: Policy = { ...policy, spec: { ...policy.spec, mode: 'Enforced' } };
const input = [policy, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'plain' } }];
const findings: Finding[] = (await check(input)).findings;
console.log(findings[0]?.reason, String((await preview(input)).objects.length));
`;

describeCluster('the package', { chaperone: false }, (cluster) => {
  let folder: Awaited<ReturnType<typeof temporaryFolder>>;
  let source: string;
  const inFolder = async (cwd: string, command: string, ...args: string[]) =>
    outputOf(await run(command, args, { cwd }));

  beforeAll(async () => {
    folder = await temporaryFolder();
    source = join(folder.path, 'source');
    for (const name of SOURCES) cpSync(join(PROJECT_ROOT, name), join(source, name), { recursive: true });
    await inFolder(source, 'git', 'init', '--quiet');
    await inFolder(source, 'git', 'add', '.');
    await inFolder(
      source,
      'git',
      '-c',
      'user.name=test',
      '-c',
      'user.email=test@example.com',
      'commit',
      '--quiet',
      '--no-gpg-sign',
      '-m',
      'Package',
    );
    await cluster.api.create(configMap('default', 'plain'));
  });
  afterAll(() => folder?.remove());

  async function freshClone(name: string): Promise<string> {
    await inFolder(folder.path, 'git', 'clone', '--quiet', source, name);
    return join(folder.path, name);
  }

  async function expectToServe(command: string, args: string[], examples: string): Promise<void> {
    const opsPort = await reservePort();
    const flags = ['--from', examples, '--port=0', `--ops-port=${opsPort}`];
    const server = startProcess(command, [...args, 'serve', ...flags], { cwd: folder.path });
    try {
      await eventually(async () => expect((await fetch(`http://127.0.0.1:${opsPort}/readyz`)).status).toBe(200));
    } finally {
      await server.stop();
    }
  }

  const origins = {
    'npm pack in a fresh clone': async () => {
      const clone = await freshClone('packed');
      return join(clone, (await inFolder(clone, 'npm', 'pack', '--silent')).trim());
    },
    'a git URL': async () => `git+file://${source}`,
  };

  async function expectLibrary(home: string, examples: string): Promise<void> {
    cpSync(examples, join(home, 'policies'), { recursive: true });
    const example = ['--test', '--test-reporter=tap', 'policies/testing/policy.test.mjs'];
    expect(await inFolder(home, process.execPath, ...example)).toContain('# pass 3');

    writeFileSync(join(home, 'consumer.mts'), CONSUMER);
    const tsc = join(PROJECT_ROOT, 'node_modules', 'typescript', 'bin', 'tsc');
    await inFolder(home, process.execPath, tsc, '--strict', '--module', 'nodenext', '--skipLibCheck', 'consumer.mts');
    expect(await inFolder(home, process.execPath, 'consumer.mjs')).toBe('MissingRequired 1\n');

    const { resolve } = createRequire(join(home, 'package.json'));
    expect(() => resolve('kube-chaperone/dist/model/keys.js')).toThrow('is not defined by "exports"');
  }

  it.each(Object.entries(origins))(
    'previews, serves, explains and is a library when installed from %s',
    { timeout: SLOW },
    async (name, origin) => {
      const home = join(folder.path, name.replaceAll(' ', '-'));
      mkdirSync(home);
      writeFileSync(join(home, 'package.json'), '{}');
      await inFolder(home, 'npm', ...INSTALL, await origin());
      const bin = join(home, 'node_modules', '.bin');
      const examples = join(home, 'node_modules', 'kube-chaperone', 'examples');

      expect(await inFolder(home, join(bin, 'chaperone'), 'preview', '-f', examples)).toContain(
        'web-deployment-chaperone',
      );

      await expectLibrary(home, examples);

      await expectToServe(join(bin, 'chaperone'), [], examples);

      const env = {
        ...process.env,
        PATH: `${bin}${delimiter}${process.env.PATH}`,
        KUBECONFIG: cluster.plane.kubeconfig,
      };
      const explained = await run(inject('binaries')!.kubectl, ['chaperone', 'explain', 'cm/plain', '-n', 'default'], {
        cwd: home,
        env,
      });
      expect(outputOf(explained)).toContain('plain');
    },
  );

  it('is a command when installed globally from a git URL', { timeout: SLOW }, async () => {
    const prefix = join(folder.path, 'global');
    await inFolder(folder.path, 'npm', ...INSTALL, '--global', '--prefix', prefix, `git+file://${source}`);
    await inFolder(folder.path, 'npm', 'ls', '--all', '--global', '--prefix', prefix);
    const examples = join(prefix, 'lib', 'node_modules', 'kube-chaperone', 'examples');
    await expectToServe(join(prefix, 'bin', 'chaperone'), [], examples);
  });

  it("serves without client-node after the Dockerfile's commands", { timeout: SLOW }, async () => {
    const app = await freshClone('image');
    const commands = [...readFileSync(join(PROJECT_ROOT, 'Dockerfile'), 'utf8').matchAll(/^RUN (.*)$/gm)];
    for (const [, command] of commands) await inFolder(app, 'sh', '-c', command!);
    const isKept = (name: string) => existsSync(join(app, 'node_modules', name));
    expect(['@kubernetes/client-node', 'typescript', 'express'].filter(isKept)).toEqual(['express']);
    await expectToServe(process.execPath, [join(app, 'dist', 'cli.js')], join(app, 'examples'));
  });
});
