/** The time and memory that `report` takes for a cluster at the limits of Kubernetes, in several shapes. */
import type { CoverageReport } from '../../src/analysis/report/report.js';
import { measure } from '../drain-check/measure.js';
import type { Figure, Suite } from '../suite.js';
import { isFailing, type Shape } from './cluster.js';

const LARGE = { deployments: 10_000, replicas: 15, namespaces: 500 };
const SHAPES: [id: string, label: string, shape: Shape][] = [
  ['large', 'in 500 namespaces', LARGE],
  ['one-namespace', 'in one namespace', { ...LARGE, namespaces: 1 }],
  ['bare', 'with no controller', { ...LARGE, isBare: true }],
  ['annotated', 'with 250 KiB of annotations', { deployments: 200, replicas: 15, namespaces: 10, padding: 256_000 }],
];

function check({ complete, coverage }: CoverageReport, { deployments, replicas, isBare }: Shape): void {
  const rows = coverage.filter(({ key }) => key === 'cost-center');
  const sum = (count: (row: (typeof rows)[number]) => number): number => rows.reduce((all, row) => all + count(row), 0);
  const found = [complete, sum((row) => row.judged), sum((row) => row.failing), sum((row) => row.pods.compliant)];
  const bad = Array.from({ length: deployments }, (_, index) => index).filter(isFailing).length;
  const each = isBare ? replicas : 1;
  // The first workload is exempt.
  const expected = [true, deployments * each, (bad - 1) * each, (deployments - bad) * replicas];
  if (found.join() !== expected.join())
    throw new Error(`complete, judged, failing and compliant pods should be ${expected.join()}, not ${found.join()}`);
}

export const run: Suite = async ({ quick, progress }) => {
  const figures: Figure[] = [];
  for (const [name, words, full] of SHAPES) {
    const shape = quick ? { ...full, deployments: full.deployments / 10 } : full;
    const label = `${(shape.deployments * shape.replicas).toLocaleString('en')} pods ${words}`;
    progress(label);
    const measured = await measure<CoverageReport>(['report'], shape, 'bench/report/api-server.ts');
    check(measured.report, shape);
    const id = `report.${name}`;
    figures.push(
      { id: `${id}.time`, label: `${label}: time`, value: measured.seconds, unit: 's', target: { atMost: 30 } },
      { id: `${id}.cpu`, label: `${label}: processor time`, value: measured.cpuSeconds, unit: 's' },
      {
        id: `${id}.peak`,
        label: `${label}: peak memory`,
        value: measured.peakMib,
        unit: 'MiB',
        target: { atMost: 400 },
      },
    );
  }
  return figures;
};
