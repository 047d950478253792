/** Each function checks the answer of one run, and returns its processor time in seconds. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Json } from '../../dev/control-plane/builders.js';
import { temporaryFolder } from '../../dev/control-plane/process.js';
import { PROJECT_ROOT } from '../../dev/control-plane/replica.js';
import type { DrainReport, UpgradeReport } from '../../src/analysis/drain-check/report.js';
import type { CheckResult } from '../../src/index.js';
import { checkVerdicts, isBlocking, type Shape } from '../drain-check/layout.js';
import { measure, measureScript, type Measured } from '../drain-check/measure.js';
import { measure as measureLeader } from '../memory/measure.js';
import * as drains from './drains.js';
import * as policies from './policies.js';
import * as workloads from './workloads.js';
import type { Workloads } from './workloads.js';

function checked({ report, cpuSeconds }: Measured<CheckResult>, expected: readonly string[]): number {
  const found = report.findings.map(({ reason, object }) => `${reason} ${object}`);
  if (found.toSorted().join() !== expected.toSorted().join())
    throw new Error(
      `check should give ${expected.length} findings, not these ${found.length}: ${found.slice(0, 5).join()}`,
    );
  return cpuSeconds;
}

/** The file is JSON, since parsing YAML would hide much of the time that selectors take. */
async function onFile<Report = CheckResult>(
  objects: readonly Json[],
  script: string,
  ...args: string[]
): Promise<Measured<Report>> {
  const folder = await temporaryFolder();
  try {
    const file = join(folder.path, 'objects.json');
    await writeFile(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
    return await measureScript([join(PROJECT_ROOT, script), ...args, file]);
  } finally {
    await folder.remove();
  }
}

const CLI = 'dist/cli.js';
const CHECK = [CLI, 'check', '-o', 'json', '-f'] as const;

export async function checkFiles(size: Workloads): Promise<number> {
  return checked(await onFile(workloads.objectsOf(size), ...CHECK), workloads.expectedFindings(size));
}

export async function checkPolicies(tenants: number): Promise<number> {
  return checked(await onFile(policies.objectsOf(tenants), ...CHECK), policies.expectedFindings(tenants));
}

export async function checkCluster(size: Workloads): Promise<number> {
  const measured = await measure<CheckResult>(['check', '--cluster'], size, 'bench/selectors/api-server.ts');
  return checked(measured, workloads.expectedFindings(size));
}

export async function library(size: Workloads): Promise<number> {
  const measured = await onFile(workloads.objectsOf(size), 'bench/selectors/library.js');
  return checked(measured, workloads.expectedFindings(size));
}

export async function leader(size: Workloads): Promise<number> {
  return (await measureLeader({ ...size, nodes: 10, namespaces: 1 })).cpuSeconds;
}

function shapeOf(size: Workloads): Shape {
  return { ...size, replicas: 2, nodes: size.deployments / 10 };
}

const REHEARSAL = ['--complete', '-o', 'json', '-f'];

export async function drainCheck(size: Workloads): Promise<number> {
  const shape = shapeOf(size);
  const { report, cpuSeconds } = await onFile<DrainReport>(drains.objectsOf(shape), CLI, 'drain-check', ...REHEARSAL);
  checkVerdicts(report, shape);
  return cpuSeconds;
}

export async function upgradeCheck(size: Workloads): Promise<number> {
  const shape = shapeOf(size);
  const { report, cpuSeconds } = await onFile<UpgradeReport>(
    drains.objectsOf(shape),
    CLI,
    'upgrade-check',
    ...REHEARSAL,
  );
  const found = report.findings.filter(({ reason }) => reason === 'BlockingBudget').map(({ workload }) => workload);
  const all = Array.from({ length: size.deployments }, (_, index) => index);
  const expected = all.filter((index) => isBlocking(index, shape)).map((index) => `Deployment/team/app-${index}`);
  if (found.toSorted().join() !== expected.toSorted().join())
    throw new Error(`upgrade-check should find ${expected.length} blocked workloads, not ${found.join()}`);
  return cpuSeconds;
}
