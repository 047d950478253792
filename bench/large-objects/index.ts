/** Memory and the slowest review while the caches list large objects that no policy reads, and once one does. */
import { percentile, type Figure, type Suite } from '../suite.js';
import { measure, type Phase } from './measure.js';
import type { Size } from './objects.js';

const SIZES: Record<string, Size> = {
  small: { configMaps: 250, deployments: 40 },
  large: { configMaps: 2500, deployments: 400 },
};

export const run: Suite = async ({ quick, progress }) => {
  const figures: Figure[] = [];
  for (const [name, size] of Object.entries(SIZES).slice(0, quick ? 1 : undefined)) {
    const objects = `${size.configMaps.toLocaleString('en')} ConfigMaps of 250 KiB, ${size.deployments} Deployments of 1 MB`;
    progress(objects);
    const { listing, reading, pages } = await measure(size);
    const figure = (id: string, label: string, value: number, unit: string, atMost?: number): Figure => ({
      id: `large-objects.${name}.${id}`,
      label: `${objects}: ${label}`,
      value,
      unit,
      ...(atMost !== undefined && { target: { atMost } }),
    });
    const figuresOf = (id: string, when: string, { peakMib, seconds, reviewsMs }: Phase): Figure[] => [
      figure(`${id}.peak`, `${when}, leader's peak`, peakMib, 'MiB', 400),
      figure(`${id}.time`, `${when}, time`, seconds, 's'),
      figure(`${id}.review-max`, `${when}, slowest review`, percentile(reviewsMs, 1), 'ms', 100),
    ];
    figures.push(
      ...figuresOf('listing', 'no policy', listing),
      figure('pages', 'list requests', pages, 'requests'),
      ...figuresOf('reading', 'a policy reads them all', reading),
    );
  }
  return figures;
};
