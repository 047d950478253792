/** Resident memory and start-up time on a cluster at the limits of Kubernetes, and on a tenth of it. */
import { percentile, type Figure, type Suite } from '../suite.js';
import type { Size } from './cluster.js';
import { measure, type Measurement } from './measure.js';
import { REPLICAS } from './objects.js';

const LARGEST: Size = { deployments: 10_000, nodes: 5000, namespaces: 500 };
const GROWTH = 10;

function shrunk({ deployments, nodes, namespaces }: Size): Size {
  return { deployments: deployments / GROWTH, nodes: nodes / GROWTH, namespaces: namespaces / GROWTH };
}

function podsIn({ deployments }: Size): string {
  return `${(deployments * REPLICAS).toLocaleString('en')} pods`;
}

function figuresOf(name: 'small' | 'large', size: Size, measured: Measurement): Figure[] {
  const figure = (id: string, label: string, value: number, unit: string, atMost?: number): Figure => ({
    id: `memory.${name}.${id}`,
    label: `${podsIn(size)}: ${label}`,
    value,
    unit,
    ...(name === 'large' && atMost !== undefined && { target: { atMost } }),
  });
  return [
    figure('leader', 'leader, all planned', measured.leaderMib, 'MiB', 224),
    figure('leader-peak', 'leader, peak', measured.leaderPeakMib, 'MiB'),
    figure('follower', 'non-leader', measured.followerMib, 'MiB', 180),
    figure('follower-peak', 'non-leader, peak', measured.followerPeakMib, 'MiB', 180),
    figure('ready', 'time to ready', measured.readySeconds, 's'),
    figure('planned', 'time to plan every object', measured.plannedSeconds, 's', 20),
    figure('review-p50', 'a review meanwhile, p50', percentile(measured.reviewsMs, 0.5), 'ms'),
    figure('review-max', 'a review meanwhile, slowest', percentile(measured.reviewsMs, 1), 'ms', 100),
    figure('lease-gap', 'longest gap between Lease renewals', measured.longestLeaseGapMs / 1000, 's'),
  ];
}

export const run: Suite = async ({ quick, progress }) => {
  const largeSize = quick ? shrunk(LARGEST) : LARGEST;
  const smallSize = shrunk(largeSize);
  const measureAt = (size: Size): Promise<Measurement> => {
    progress(`${podsIn(size)}, namespaces: ${size.namespaces}`);
    return measure(size);
  };
  const small = await measureAt(smallSize);
  const large = await measureAt(largeSize);
  const growth = (id: string, label: string, field: 'leaderMib' | 'readySeconds' | 'plannedSeconds'): Figure => ({
    id: `memory.growth.${id}`,
    label: `${GROWTH} times the objects: ${label}`,
    value: large[field] / small[field],
    unit: 'times',
    target: { atMost: GROWTH },
  });
  return [
    ...figuresOf('small', smallSize, small),
    ...figuresOf('large', largeSize, large),
    growth('leader', "leader's memory", 'leaderMib'),
    growth('ready', 'time to ready', 'readySeconds'),
    growth('planned', 'time to plan every object', 'plannedSeconds'),
  ];
};
