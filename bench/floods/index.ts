/** One tenant's flood of large reviews or of conflicts, at a tenth and at the full size, on the real control plane. */
import { installChaperone, startControlPlane } from '../../dev/control-plane/index.js';
import type { Figure, Suite } from '../suite.js';
import { floodWithConflicts } from './conflicts.js';
import { floodWithReviews } from './reviews.js';

const REVIEWS = [20, 200];
const CONFLICTS = [250, 2500];

export const run: Suite = async ({ quick, progress }) => {
  const sizes = (all: number[]): number[] => (quick ? all.slice(0, 1) : all);
  const figures: Figure[] = [];
  const plane = await startControlPlane();
  try {
    const chaperone = await installChaperone(plane, { built: true });
    try {
      for (const count of sizes(REVIEWS)) {
        for (const framing of ['sized', 'chunked'] as const) {
          progress(`${count} ${framing} reviews of 7 MiB`);
          figures.push(...(await floodWithReviews({ plane, chaperone }, count, framing)));
        }
      }
      for (const count of sizes(CONFLICTS)) {
        progress(`${count} conflicts`);
        figures.push(...(await floodWithConflicts({ plane, chaperone }, count)));
      }
    } finally {
      await chaperone.close();
    }
  } finally {
    await plane.stop();
  }
  return figures;
};
