/** The time and memory that `drain-check` takes for every node of a cluster at the limits of Kubernetes. */
import type { DrainReport } from '../../src/analysis/drain-check/report.js';
import type { Figure, Suite } from '../suite.js';
import { checkVerdicts, labelOf, type Shape } from './layout.js';
import { measure, type Measured } from './measure.js';

const SHAPES = {
  small: { deployments: 1000, replicas: 15, nodes: 500 },
  large: { deployments: 10_000, replicas: 15, nodes: 5000 },
} satisfies Record<string, Shape>;

const LARGE_PODS = { deployments: 40, replicas: 15, nodes: 20, podPadding: 1e6 };

async function measureChecked(shape: Shape): Promise<Measured<DrainReport>> {
  const measured = await measure<DrainReport>(['drain-check'], shape);
  checkVerdicts(measured.report, shape);
  return measured;
}

export const run: Suite = async ({ quick, progress }) => {
  const figures: Figure[] = [];
  for (const name of quick ? (['small'] as const) : (['small', 'large'] as const)) {
    const shape = SHAPES[name];
    const label = labelOf(shape);
    progress(label);
    const { seconds, cpuSeconds, peakMib } = await measureChecked(shape);
    const target = (atMost: number): Pick<Figure, 'target'> => (name === 'large' ? { target: { atMost } } : {});
    figures.push(
      { id: `drain-check.${name}.time`, label: `${label}: time`, value: seconds, unit: 's', ...target(60) },
      { id: `drain-check.${name}.cpu`, label: `${label}: processor time`, value: cpuSeconds, unit: 's' },
      { id: `drain-check.${name}.peak`, label: `${label}: peak memory`, value: peakMib, unit: 'MiB', ...target(500) },
    );
  }
  progress('600 pods of 1 MB');
  const { peakMib: value } = await measureChecked(LARGE_PODS);
  const label = '600 pods of 1 MB: peak memory';
  return [...figures, { id: 'drain-check.large-pods.peak', label, value, unit: 'MiB', target: { atMost: 300 } }];
};
