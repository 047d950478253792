import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, inject, it } from 'vitest';
import { configMap, nodeArguments, policy, run } from '../support/cluster.js';
import { folderWith } from '../support/temporary-folder.js';

const binaries = inject('binaries');
const team = policy('MetadataPolicy', 'team', { match: { kinds: ['ConfigMap'] }, labels: { team: 'a' } }, 'shop');
const overlay = {
  'my app/kustomization.yaml': 'namespace: shop\nnamePrefix: prod-\nresources: [map.json]\n',
  'my app/map.json': JSON.stringify(configMap('default', 'settings')),
  'team.json': JSON.stringify(team),
};

function preview(args: string[], PATH = dirname(binaries!.kubectl)) {
  return run(process.execPath, nodeArguments(['preview', ...args]), { env: { PATH } });
}

describe.skipIf(!binaries)('kustomizations and charts', () => {
  it('reads what kubectl builds, together with -f', async () => {
    const folder = folderWith(overlay);
    const { code, stdout } = await preview(['-k', join(folder, 'my app'), '-f', join(folder, 'team.json')]);
    expect(stdout).toMatch(/^ConfigMap\/prod-settings in shop\n.*\n\+ {3}team: a/);
    expect(code).toBe(0);
  });

  it("passes on kubectl's complaint, and says when kubectl is missing", async () => {
    const folder = folderWith({ 'kustomization.yaml': 'resources: [absent.yaml]\n' });
    const [broken, missing] = await Promise.all([preview(['-k', folder]), preview(['-k', folder], folder)]);
    expect(broken).toMatchObject({ code: 2, stderr: expect.stringContaining('absent.yaml') });
    expect(missing).toMatchObject({ code: 2, stderr: expect.stringContaining('-k needs kubectl on the PATH') });
  });

  it('passes kustomize its flags, and names the one that a chart needs', async () => {
    const folder = folderWith({
      'app/kustomization.yaml': 'helmCharts: [{name: shop, releaseName: shop}]\n',
      'app/charts/shop/Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n',
      'app/charts/shop/values.yaml': 'replicas: 2\n',
      'app/charts/shop/templates/map.yaml': JSON.stringify(configMap('shop', 'charted')),
      'team.json': JSON.stringify(team),
    });
    // kustomize takes only Helm 3, so this stand-in gives that version and leaves the rest to the real one.
    const helm = join(folder, 'helm3');
    const script = `#!/bin/sh\n[ "$1" = version ] && echo v3.0.0 || exec "${binaries!.helm}" "$@"\n`;
    writeFileSync(helm, script, { mode: 0o755 });
    const build = (...flags: string[]) =>
      preview([
        '-k',
        join(folder, 'app'),
        '-f',
        join(folder, 'team.json'),
        ...flags.flatMap((flag) => ['--kustomize-flag', flag]),
      ]);
    const [built, bare, diverted] = await Promise.all([
      build('--enable-helm', `--helm-command=${helm}`),
      build(),
      build(`--output=${folder}/out.yaml`),
    ]);
    expect(built).toMatchObject({ code: 0, stdout: expect.stringContaining('ConfigMap/charted in shop') });
    expect(bare).toMatchObject({ code: 2, stderr: expect.stringContaining('pass --kustomize-flag=--enable-helm') });
    expect(diverted).toMatchObject({ code: 2, stderr: expect.stringContaining('must go to standard output') });
  });

  it('gives only a hint for a folder that must be built', async () => {
    const folder = folderWith({
      ...overlay,
      'chart/Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n',
      'chart/values.yaml': 'replicas: 2\n',
    });
    const [kustomization, chart] = await Promise.all(
      ['my app', 'chart'].map((name) => preview(['-f', join(folder, name)])),
    );
    expect(kustomization).toMatchObject({
      code: 2,
      stderr: `error: ${folder}/my app/kustomization.yaml: this is a kustomization, not an object; use -k '${folder}/my app' in place of -f\n`,
    });
    expect(chart?.stderr).toBe(
      `error: ${folder}/chart/Chart.yaml: this is a Helm chart, not an object; pipe "helm template ${folder}/chart" into -f -\n`,
    );
  });

  it("reads Flux's Kustomization as the object that it is", async () => {
    const flux = { apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization', metadata: { name: 'apps' } };
    const folder = folderWith({ 'kustomization.yaml': JSON.stringify(flux) });
    expect(await preview(['-f', folder])).toMatchObject({ code: 0, stdout: '1 object: nothing to change.\n' });
  });
});
