/** Processor time and the slowest review when one dimension of a cluster grows tenfold. */
import type { Size } from '../memory/cluster.js';
import { measure } from '../memory/measure.js';
import { percentile, type Figure, type Suite } from '../suite.js';

interface Case {
  readonly id: string;
  readonly noun: string;
  readonly smaller: number;
  /** How many times the processor time may grow. */
  readonly atMost: number;
  readonly size: (count: number) => Size;
}

const CASES: readonly Case[] = [
  {
    id: 'labels',
    noun: 'labels written to 1,500 pods',
    smaller: 20,
    atMost: 10,
    size: (labels) => ({ deployments: 100, nodes: 10, namespaces: 10, labels, backfill: true }),
  },
  {
    id: 'policies',
    noun: 'policies over 15,000 pods',
    smaller: 100,
    atMost: 2,
    size: (namespaces) => ({ deployments: 1000, nodes: 10, namespaces, policyForEachNamespace: true }),
  },
  {
    id: 'workloads',
    noun: 'Deployments in one namespace given budgets',
    smaller: 200,
    atMost: 12,
    size: (deployments) => ({ deployments, nodes: 10, namespaces: 1, backfill: true }),
  },
];

export const run: Suite = async ({ quick, progress }) => {
  const figures: Figure[] = [];
  for (const { id, noun, smaller, atMost, size } of CASES) {
    const seconds: number[] = [];
    for (const count of quick ? [smaller / 10, smaller] : [smaller, smaller * 10]) {
      const label = `${count.toLocaleString('en')} ${noun}`;
      progress(label);
      const { cpuSeconds, reviewsMs } = await measure(size(count));
      seconds.push(cpuSeconds);
      figures.push(
        { id: `scale.${id}.${count}.cpu`, label: `${label}: processor time`, value: cpuSeconds, unit: 's' },
        {
          id: `scale.${id}.${count}.review-max`,
          label: `${label}: slowest review`,
          value: percentile(reviewsMs, 1),
          unit: 'ms',
          target: { atMost: 100 },
        },
      );
    }
    const [before = NaN, after = NaN] = seconds;
    figures.push({
      id: `scale.${id}.growth`,
      label: `Ten times the ${id}`,
      value: after / before,
      unit: 'times',
      target: { atMost },
    });
  }
  return figures;
};
