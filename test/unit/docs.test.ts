import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT_ROOT } from '../../dev/control-plane/replica.js';
import { referencePages } from '../../dev/generate/reference.js';

const read = (path: string) => readFileSync(join(PROJECT_ROOT, path), 'utf8');
const filesIn = (folder: string, name: RegExp) =>
  readdirSync(join(PROJECT_ROOT, folder), { recursive: true, encoding: 'utf8' })
    .filter((each) => name.test(each))
    .map((each) => join(folder, each));

const PAGES = filesIn('docs', /\.md$/);

/** The anchors that GitHub gives a page's headings. A comment in a code block also starts with `#`, and gets none. */
function anchorsOf(page: string): string[] {
  const prose = read(page).replace(/^ *```.*?^ *```$/gms, '');
  return [...prose.matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

/** `target` is a path from the project's root, with or without an anchor. */
function exists(target: string): boolean {
  const [path, anchor] = target.split('#') as [string, string?];
  return existsSync(join(PROJECT_ROOT, path)) && (anchor === undefined || anchorsOf(path).includes(anchor));
}

it('has reference pages that match the code (npm run generate)', async () => {
  for (const [path, text] of await referencePages()) expect(readFileSync(path, 'utf8')).toBe(text);
});

it('explains every reason that a skip can have', () => {
  const source = filesIn('src', /\.ts$/).map(read).join('\n');
  const reasons = [...source.matchAll(/\b(?:conflict|blocked|note|say|report)\(\s*'([A-Z]\w+)'/g)].map(
    ([, reason]) => reason,
  );
  const manual = ['status', 'check', 'drain-check'].map((page) => read(`docs/${page}.md`)).join('\n');
  expect(reasons).toContain('KeptExisting');
  expect(reasons.filter((reason) => !manual.includes(`\`${reason}\``))).toEqual([]);
});

it('lists every page in the README', () => {
  expect(PAGES.filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});

it('links to no missing file or heading', () => {
  const pages = ['README.md', 'CHANGELOG.md', 'certs/README.md', 'test/fixtures/README.md', ...PAGES];
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)]
      .filter(([, link]) => !exists(link!.startsWith('#') ? page + link : join(dirname(page), link!)))
      .map(([, link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

it('has each page and heading that a comment, a message or a manifest names', () => {
  const files = ['src', 'manifests', 'dev'].flatMap((folder) => filesIn(folder, /\.(ts|yaml|json|tpl|txt)$/));
  const mentions = files.flatMap((file) =>
    [...read(file).matchAll(/\bdocs\/[\w-]+\.md(?:#[\w-]+)?/g)].map(([target]) => ({ file, target })),
  );
  expect(mentions).not.toEqual([]);
  expect(mentions.filter(({ target }) => !exists(target))).toEqual([]);
});
