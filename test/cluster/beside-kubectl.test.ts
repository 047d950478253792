/** Each kubeconfig and each file goes through the real kubectl and through Chaperone, and the two must agree. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, inject, it } from 'vitest';
import { run } from '../../dev/control-plane/process.js';
import { nodeArguments, PROJECT_ROOT } from '../../dev/control-plane/replica.js';
import { readManifests } from '../../src/files/manifests.js';
import { KubeClient } from '../../src/kube/client.js';
import { connect } from '../../src/kube/connection.js';
import { InputError, messageOf } from '../../src/model/errors.js';
import { describeCluster, outputOf } from '../support/cluster.js';
import { makePki, startRig, type Pki, type Rig } from '../support/connection-rig.js';
import { kubeconfigFor } from '../support/fault-proxy.js';
import { FILE_CASES } from '../support/file-cases.js';
import { KUBECONFIG_CASES, type KubeconfigCase } from '../support/kubeconfig-cases.js';
import { folderWith, writeFiles } from '../support/temporary-folder.js';

const binaries = inject('binaries');
let pki: Pki;

/** Runs one client, and returns its standard error or its error's message. */
type Client = (row: KubeconfigCase, kubeconfig: string, env: NodeJS.ProcessEnv) => Promise<string>;

const kubectl: Client = async (row, kubeconfig, env) => {
  const args = ['get', '--raw', '/version', '--kubeconfig', kubeconfig, ...(row.flags ?? [])];
  let stderr = '';
  for (let i = 0; i < (row.kubectlRuns ?? 1); i++) ({ stderr } = await run(binaries?.kubectl ?? '', args, { env }));
  return stderr;
};

const chaperone: Client = async (row, kubeconfig, env) => {
  if (row.flags) {
    const args = nodeArguments(['drain-check', '--kubeconfig', kubeconfig, ...row.flags]);
    return (await run(process.execPath, args, { env, cwd: PROJECT_ROOT })).stderr;
  }
  try {
    const client = new KubeClient(await connect({ kubeconfig, env }));
    await client.request('GET', '/version').finally(() => client.close());
    return '';
  } catch (error) {
    return messageOf(error);
  }
};

/** Each client gets a folder of its own, and an environment without this machine's proxies and certificates. */
async function expectOutcome(client: Client, row: KubeconfigCase, rig: Rig): Promise<string> {
  const dir = folderWith(Object.fromEntries(Object.entries(pki).map(([name, pem]) => [`${name}.pem`, pem])));
  const values: Record<string, string | number> = { ...rig.ports, dir, root: btoa(pki.root) };
  const fill = <T>(value: T): T =>
    JSON.parse(JSON.stringify(value).replace(/@(\w+)@/g, (whole, name: string) => String(values[name] ?? whole)));
  const cluster = { server: 'https://127.0.0.1:@https@', 'certificate-authority': 'root.pem', ...row.cluster };
  const text = row.text ?? JSON.stringify(kubeconfigFor(cluster, row.user ?? { token: 'admin' }));
  writeFiles(dir, row.files ?? {});
  writeFileSync(join(dir, 'config'), fill(text), row.encoding);

  const said = await client(row, join(dir, 'config'), { PATH: process.env.PATH, HOME: dir, ...fill(row.env ?? {}) });
  const who = `${client.name} said: ${said}`;
  expect(rig.take(), who).toEqual(row.expected instanceof RegExp ? undefined : row.expected);
  if (row.stderr) expect(said, who).toContain(row.stderr);
  if (row.execSpec)
    expect(JSON.parse(readFileSync(join(dir, 'exec-info'), 'utf8')).spec, who).toEqual(fill(row.execSpec));
  return said;
}

describe.skipIf(binaries === null).each(Object.entries(KUBECONFIG_CASES))('beside kubectl: %s', (_, rows) => {
  beforeAll(() => {
    pki ??= makePki();
  });

  it.each(rows.map((row) => [row.name, row] as const))('%s', async (_, row) => {
    const rig = await startRig(pki);
    await expectOutcome(kubectl, row, rig);
    const said = await expectOutcome(chaperone, row, rig);
    if (row.expected instanceof RegExp) expect(said).toMatch(row.expected);
    expect(said).not.toContain('s3cret');
  });
});

const COMMANDS = { parser: ['annotate', '--local', 'unused-'], server: ['create', '--dry-run=server'] };

/** The API server adds fields of its own, and `annotate` an empty map, so only what the file sets is compared. */
function comparable({ metadata: { name, labels, annotations = {} }, spec }: any) {
  return { name, labels, annotations, spec };
}

describeCluster('beside kubectl: files', { chaperone: false }, (cluster) => {
  it.each(FILE_CASES)('agrees on $name', async ({ content, judge, refusal }) => {
    const file = join(folderWith({}), 'case.yaml');
    writeFileSync(file, content);
    const theirs = await cluster.kubectl([...COMMANDS[judge], '-f', file, '-o', 'json']);
    const ours = readManifests([file]);

    if (refusal) {
      await expect(ours).rejects.toThrow(InputError);
      await expect(ours).rejects.toThrow(file + refusal.chaperone);
      expect(theirs.stderr).toContain(refusal.kubectl);
    } else {
      const objects = (await ours).map(({ object }) => comparable(object));
      // kubectl prints one indented object after another.
      const printed = outputOf(theirs).split(/^(?=\{)/m);
      expect(objects).toEqual(printed.map((json) => comparable(JSON.parse(json))));
    }
  });
});
