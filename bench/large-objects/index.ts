/** Memory and the slowest review while the caches list large objects that no policy reads, and once one does. */
import { percentile, type Figure, type Suite } from '../suite.js';
import { SHAPES, type Shape } from './bulk.js';
import { countReads, measure, measureWhole, type Phase } from './measure.js';
import type { Size } from './objects.js';

const SIZES: Record<string, Size> = {
  small: { configMaps: 250, deployments: 40 },
  large: { configMaps: 2500, deployments: 400 },
};

const READING_SECONDS = 3;
/** The rate limit starts with two seconds' worth of reads, and one more may fall while they are being counted. */
const MAX_READS = 2 + READING_SECONDS + 1;

const largeValues: Suite = async ({ quick, progress }) => {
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

const bulk: Suite = async ({ quick, progress }) => {
  const count = quick ? 100 : 1000;
  const figures: Figure[] = [];
  for (const shape of Object.keys(SHAPES) as Shape[]) {
    const objects = `${count.toLocaleString('en')} objects with 250 KB in ${SHAPES[shape].label}`;
    progress(objects);
    const { peakMib, seconds } = await measureWhole({ configMaps: 0, deployments: 0, bulky: { shape, count } });
    const id = `large-objects.${shape}`;
    figures.push(
      { id: `${id}.peak`, label: `${objects}: leader's peak`, value: peakMib, unit: 'MiB', target: { atMost: 200 } },
      { id: `${id}.time`, label: `${objects}: time to judge them`, value: seconds, unit: 's' },
    );
  }
  return figures;
};

const readRate: Suite = async ({ quick, progress }) => {
  const label = `live reads in ${READING_SECONDS} s under --write-rate 1`;
  progress(label);
  const value = await countReads({ configMaps: quick ? 100 : 1000, deployments: 0 }, READING_SECONDS);
  return [{ id: 'large-objects.reads', label, value, unit: 'reads', target: { atMost: MAX_READS } }];
};

export const run: Suite = async (options) => [
  ...(await largeValues(options)),
  ...(await bulk(options)),
  ...(await readRate(options)),
];
