import { beforeAll, expect, it } from 'vitest';
import type { Finding } from '../../src/index.js';
import { troubled } from '../support/checking.js';
import { describeCluster, eventually, runChaperone } from '../support/cluster.js';

describeCluster('check', {}, (cluster) => {
  let namespace: string;
  let onFiles: Finding[];
  const live = (kubeconfig: string, ...args: string[]) =>
    runChaperone(['check', '--cluster', '--kubeconfig', kubeconfig, '-o', 'json', ...args]);

  beforeAll(async () => {
    namespace = await cluster.namespace();
    const objects = troubled(namespace);
    // The webhook would refuse this annotation, so that Deployment is left to the unit test.
    const stored = objects.filter(({ metadata }) => metadata.name !== 'odd');
    const policies = stored.filter(({ apiVersion }) => apiVersion.startsWith('chaperone.dev/'));
    await cluster.api.apply(stored.filter((object) => !policies.includes(object)));
    await cluster.api.apply(policies);
    const pods = () => cluster.kubectl(['get', 'pods', '-n', namespace, '-l', 'team', '-o', 'name']);
    await eventually(async () => expect(JSON.stringify(await pods()).match(/pod\//g)).toHaveLength(10));
    const stdin = stored.map((object) => JSON.stringify(object)).join('\n');
    const { stdout } = await runChaperone(['check', '-f', '-', '-o', 'json'], { stdin });
    onFiles = JSON.parse(stdout).findings.map((finding: Finding) => ({ ...finding, source: undefined }));
  });

  it('finds in the cluster what it finds in the files', async () => {
    const { code, stdout } = await live(cluster.plane.kubeconfig);
    expect(onFiles).toHaveLength(8);
    expect(JSON.parse(stdout).findings).toEqual(onFiles);
    expect(code).toBe(1);
  });

  it('narrows to one namespace, which must exist', async () => {
    const [own, other, missing] = await Promise.all(
      [namespace, 'default', 'nowhere'].map((name) => live(cluster.plane.kubeconfig, '-n', name)),
    );
    expect(JSON.parse(own!.stdout).findings).toEqual(onFiles.filter(({ object }) => object.includes(`/${namespace}/`)));
    expect([other!.code, JSON.parse(other!.stdout)]).toEqual([0, { findings: [] }]);
    expect([missing!.code, missing!.stderr]).toEqual([2, expect.stringContaining('nowhere does not exist')]);
  });

  it('says what it may not read, and fails', async () => {
    const account = { kind: 'ServiceAccount', name: 'default', namespace };
    const { token } = (await cluster.api.raw.post(account, 'token', { spec: {} })).body.status;
    const { code, stdout } = await live(await cluster.plane.writeKubeconfig({ token }), '-n', namespace);
    const unread = JSON.parse(stdout).findings.map(({ reason, object }: Finding) => `${reason} ${object}`);
    expect(unread).toEqual(expect.arrayContaining(['Unreadable Pod', 'Unreadable ClusterMetadataPolicy']));
    expect(code).toBe(1);
  });
});
