import { expect, it } from 'vitest';
import { CONFIG_MAPS, scriptedServer } from '../../support/scripted-server.js';

const MIB = 2 ** 20;
const repeated = (count: number, bytes: number): number[] => Array<number>(count).fill(bytes);

/** Lists objects of these sizes, checks that each arrives once and in order, and returns the sizes in each page. */
async function pagesOf(sizes: number[]): Promise<{ pages: number[][]; requests: number }> {
  const { client, requests } = await scriptedServer(({ query }) => {
    const start = Number(query.continue ?? 0);
    const end = start + Number(query.limit);
    return {
      metadata: { continue: end < sizes.length ? String(end) : '' },
      items: sizes
        .slice(start, end)
        .map((size, at) => ({ metadata: { name: `${start + at}` }, data: 'x'.repeat(size) })),
    };
  });
  const pages: number[][] = [];
  const names: unknown[] = [];
  for await (const { items } of client.pages({ resource: CONFIG_MAPS })) {
    pages.push(items.map(({ data }) => String(data).length));
    names.push(...items.map(({ metadata }) => metadata.name));
  }
  expect(names).toEqual(sizes.map((_, index) => String(index)));
  return { pages, requests: requests.length };
}

it('lists small objects 200 at a time', async () => {
  const { pages, requests } = await pagesOf(repeated(600, 8000));
  expect(pages.map(({ length }) => length)).toEqual([200, 200, 200]);
  expect(requests).toBe(3);
});

it.each([
  ['from the first page', repeated(14, MIB)],
  ['after small objects', [...repeated(450, 10), ...repeated(14, MIB)]],
])('keeps pages of large objects under 4 MiB %s', async (_, sizes) => {
  const { pages } = await pagesOf(sizes);
  for (const page of pages) expect(page.reduce((sum, size) => sum + size)).toBeLessThan(4 * MIB);
});

it('takes an object that is larger than a page by itself, and then returns to long pages', async () => {
  const { pages } = await pagesOf([5 * MIB, ...repeated(800, 10)]);
  expect(pages[0]).toEqual([5 * MIB]);
  expect(pages.at(-2)).toHaveLength(200);
});
