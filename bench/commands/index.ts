/** The processor time, memory and requests of the commands that plan a cluster's objects, and of `readCluster`. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { configMap } from '../../dev/control-plane/builders.js';
import { PROJECT_ROOT } from '../../dev/control-plane/replica.js';
import { measureScript, withApiServer, type Served } from '../drain-check/measure.js';
import type { Figure, Suite } from '../suite.js';
import { namespaceOf, policy, type Shape } from './cluster.js';

interface Case {
  readonly id: string;
  readonly label: string;
  /** For Node. */
  readonly args: readonly string[];
  /** What a right answer ends with. */
  readonly ending: string;
}

const SHAPES: [id: string, shape: Required<Pick<Shape, 'replicas'>> & Shape][] = [
  ['pods', { deployments: 3000, replicas: 15, namespaces: 50 }],
  ['namespaces', { deployments: 2000, replicas: 2, namespaces: 2000, hasPolicies: true }],
];

async function casesOf(shape: Shape, pods: number, { server, kubeconfig, folder }: Served): Promise<Case[]> {
  const namespaces = Array.from({ length: shape.namespaces }, (_, index) => namespaceOf(index, shape));
  const fileOf = async (name: string, make: (namespace: string) => object): Promise<string> => {
    const path = join(folder, name);
    await writeFile(path, JSON.stringify({ apiVersion: 'v1', kind: 'List', items: namespaces.map(make) }));
    return path;
  };
  const spec = { match: { kinds: ['Pod'] }, labels: { tier: 'web' } };
  const policies = await fileOf('policies.json', (namespace) => policy('MetadataPolicy', 'new', spec, namespace));
  const manifests = await fileOf('manifests.json', (namespace) => configMap(namespace, 'new'));
  const command = (id: string, label: string, ending: string, ...more: string[]): Case => {
    const args = [join(PROJECT_ROOT, 'dist/cli.js'), ...label.split(' '), ...more, '--kubeconfig', kubeconfig];
    return { id, label, args, ending };
  };
  const library = [join(PROJECT_ROOT, 'bench/commands/library.js'), server];
  return [
    command('check', 'check --cluster', 'no findings.'),
    command('check-files', 'check --cluster -f', 'no findings.', manifests),
    command('preview', 'preview --cluster -f', `: ${pods} to change.`, policies),
    command('undo', 'undo --dry-run', 'nothing was changed.'),
    { id: 'library', label: 'readCluster', args: library, ending: String(pods) },
  ];
}

export const run: Suite = async ({ quick, progress }) => {
  const figures: Figure[] = [];
  for (const [name, full] of SHAPES) {
    const shape = quick ? { ...full, deployments: full.deployments / 10, namespaces: full.namespaces / 10 } : full;
    const pods = shape.deployments * shape.replicas;
    const size = `${pods.toLocaleString('en')} pods in ${shape.namespaces.toLocaleString('en')} namespaces`;
    await withApiServer('bench/commands/api-server.ts', shape, async (served) => {
      const countRequests = async (): Promise<number> =>
        Number(await (await fetch(`${served.server}/requests`)).text());
      for (const each of await casesOf(shape, pods, served)) {
        const [id, label] = [`commands.${name}.${each.id}`, `${each.label}, ${size}`];
        progress(label);
        const before = await countRequests();
        const { report, cpuSeconds, peakMib } = await measureScript(each.args, (text) => text.trimEnd());
        if (!report.endsWith(each.ending))
          throw new Error(`${label} should end with "${each.ending}", not "${report.slice(-200)}"`);
        const requests = (await countRequests()) - before;
        figures.push(
          { id: `${id}.cpu`, label: `${label}: processor time`, value: cpuSeconds, unit: 's' },
          { id: `${id}.peak`, label: `${label}: peak memory`, value: peakMib, unit: 'MiB', target: { atMost: 750 } },
          { id: `${id}.requests`, label: `${label}: requests`, value: requests, unit: '' },
        );
      }
    });
  }
  return figures;
};
