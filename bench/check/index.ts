/** Wall time of `chaperone check` on one YAML file, from spawn to exit. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { configMap, deployment, policy, runChaperone, statefulSet, type Json } from '../../dev/control-plane/index.js';
import { readBaseline, writeBaseline, type CheckResult } from '../../src/index.js';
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

/** The file's own findings, and an entry for another key of nine in ten of its objects, which the check must call fixed. */
async function baselineFor(file: string, objects: readonly Json[]): Promise<string> {
  const path = `${file}.jsonl`;
  await runChaperone(['check', '-f', file, '--write-baseline', path], { built: true });
  const found = await readBaseline(path);
  const fixed = objects.slice(found.length).map(({ kind, metadata }) => ({
    object: `${kind}/${metadata.namespace}/${metadata.name}`,
    by: 'ClusterMetadataPolicy/billing',
    reason: 'MissingRequired',
    key: 'owner',
  }));
  await writeBaseline(path, [...found, ...fixed]);
  return path;
}

async function secondsOf(file: string, manifests: number, baselineFile?: string): Promise<number> {
  const began = performance.now();
  const flags = baselineFile === undefined ? [] : ['--baseline', baselineFile];
  const { stdout, stderr } = await runChaperone(['check', '-f', file, '-o', 'json', ...flags], { built: true });
  const seconds = (performance.now() - began) / 1000;
  const { findings: unlisted = [], baseline } = JSON.parse(stdout || '{}') as Partial<CheckResult>;
  const findings = baseline?.accepted ?? unlisted;
  if (baseline && (unlisted.length > 0 || baseline.fixed.length !== manifests - findings.length))
    throw new Error(`check gave ${unlisted.length} new findings and ${baseline.fixed.length} fixed ones`);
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
      const objects = Array.from({ length: size / 2 }, (_, index) => application(index)).flat();
      writeFileSync(file, [...POLICIES, ...objects].map((object) => stringify(object)).join('---\n'));
      const samples: number[] = [];
      while (samples.length < (quick || size > 5000 ? 1 : 3)) samples.push(await secondsOf(file, size));
      const target = size === 5000 ? { atMost: 5 } : undefined;
      figures.push({ id: `check.${size}`, label, value: median(samples), unit: 's', target });
      if (size !== 5000) continue;
      const baseline = await baselineFor(file, objects);
      const again: number[] = [];
      while (again.length < samples.length) again.push(await secondsOf(file, size, baseline));
      const withBaseline = `${label}, with a baseline of as many entries`;
      figures.push({ id: 'check.baseline', label: withBaseline, value: median(again), unit: 's', target });
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
  return figures;
};
