/** Wall time of `chaperone check` on one YAML file, from spawn to exit. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { configMap, deployment, policy, runChaperone, statefulSet, type Json } from '../../dev/control-plane/index.js';
import type { Finding } from '../../src/index.js';
import { median, type Figure, type Suite } from '../suite.js';

const NAMESPACES = ['team-a', 'team-b', 'team-c'];
const WORKLOADS = ['Deployment', 'StatefulSet'];

const POLICIES = [
  policy('ClusterMetadataPolicy', 'defaults', {
    match: { kinds: [...WORKLOADS, 'Pod', 'ConfigMap'], namespaces: ['team-*'] },
    labels: { environment: 'production' },
    labelsFrom: [{ key: 'team', namespaceLabel: 'kubernetes.io/metadata.name' }],
  }),
  policy('ClusterMetadataPolicy', 'billing', {
    match: { kinds: ['Pod'] },
    require: { labels: [{ key: 'team' }, { key: 'cost-center', values: ['cc-*'] }], action: 'Deny' },
  }),
  policy('ClusterDisruptionPolicy', 'budgets', { match: { kinds: WORKLOADS } }),
];

/** Two manifests. Of every ten workloads, one lacks a label and one has a budget that blocks. */
function application(index: number): Json[] {
  const [namespace, name] = [NAMESPACES[index % NAMESPACES.length] ?? '', `app-${index}`];
  const podLabels = index % 10 === 0 ? undefined : { 'cost-center': 'cc-1' };
  const budget = {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { namespace, name },
    spec: { minAvailable: 3, selector: { matchLabels: { app: name } } },
  };
  return [
    (index % 4 === 0 ? statefulSet : deployment)(namespace, name, { replicas: 3, podLabels }),
    index % 10 === 1 ? budget : configMap(namespace, name),
  ];
}

async function secondsOf(file: string, manifests: number): Promise<number> {
  const began = performance.now();
  const { stdout, stderr } = await runChaperone(['check', '-f', file, '-o', 'json'], { built: true });
  const seconds = (performance.now() - began) / 1000;
  const { findings = [] } = JSON.parse(stdout || '{}') as { findings?: Finding[] };
  const counts = ['MissingRequired', 'BlockingBudget'].map((each) => findings.filter(({ reason }) => reason === each));
  if (findings.length !== manifests / 10 || counts.some(({ length }) => length !== manifests / 20))
    throw new Error(`check gave the wrong findings (${findings.length}):\n${stderr}`);
  return seconds;
}

export const run: Suite = async ({ quick, progress }) => {
  const folder = mkdtempSync(join(tmpdir(), 'chaperone-bench-'));
  const figures: Figure[] = [];
  try {
    for (const size of quick ? [5000] : [5000, 20_000]) {
      const label = `${size.toLocaleString('en')} manifests`;
      progress(label);
      const file = join(folder, `${size}.yaml`);
      const objects = [...POLICIES, ...Array.from({ length: size / 2 }, (_, index) => application(index)).flat()];
      writeFileSync(file, objects.map((object) => stringify(object)).join('---\n'));
      const samples: number[] = [];
      while (samples.length < (quick || size > 5000 ? 1 : 3)) samples.push(await secondsOf(file, size));
      const target = size === 5000 ? { atMost: 5 } : undefined;
      figures.push({ id: `check.${size}`, label, value: median(samples), unit: 's', target });
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
  return figures;
};
