import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readDocuments } from '../../../src/files/documents.js';
import { InputError } from '../../../src/model/errors.js';
import { folderWith } from '../../support/temporary-folder.js';

const read = (content: string | Buffer) => readDocuments(['-'], { stdin: Readable.from([content]) });
const values = async (content: string | Buffer) => (await read(content)).map(({ value }) => value);

describe('documents', () => {
  it('skips those that are empty, null or only comments', async () => {
    expect(await values('')).toEqual([]);
    expect(await values('---\n# c\n--- # c\na: 1\n...\n---\nnull\n---\n- b\n---')).toEqual([{ a: 1 }, ['b']]);
  });

  it('reads JSON objects one after another, and YAML that starts like JSON', async () => {
    expect(await values('{"a":"}\\""}{"b":[2]}\n\t{"c":3}\n---\n{d: yes}\n---\n{"e":1} # c')).toEqual([
      { a: '}"' },
      { b: [2] },
      { c: 3 },
      { d: true },
      { e: 1 },
    ]);
  });

  const text = 'a: é𝄞\r\nb: |\r\n  x\r\n---\r\nc: 1\r\n';
  it.each([
    ['CRLF', Buffer.from(text)],
    ['a byte-order mark', Buffer.from(`\ufeff${text}`)],
    ['UTF-16LE', Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['UTF-16BE', Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
  ])('reads %s', async (_, content) => {
    const documents = await read(content);
    expect(documents.map(({ value }) => value)).toEqual([{ a: 'é𝄞', b: 'x\n' }, { c: 1 }]);
    expect(documents[1]?.source).toBe('<stdin>:5');
  });

  it.each([
    'a: &a {__proto__: {x: 1}, constructor: 2}\nb: {<<: *a}',
    '{"b": {"__proto__": {"x": 1}, "constructor": 2}}',
  ])('treats __proto__ and constructor as ordinary keys in %j', async (content) => {
    const [{ b }] = (await values(content)) as any;
    expect(JSON.stringify(b)).toBe('{"__proto__":{"x":1},"constructor":2}');
    expect(Object.getPrototypeOf(b)).toBe(Object.prototype);
  });

  it('gives each alias a copy of its own', async () => {
    const [{ a, b }] = (await values('a: &a {x: [1]}\nb: *a')) as any;
    expect(b).toEqual(a);
    expect(b.x).not.toBe(a.x);
  });

  it('reads any JSON object alike as JSON and as YAML', async () => {
    const objects = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 }));
    const property = fc.asyncProperty(objects, async (object) => {
      const json = JSON.stringify(object, null, 1);
      expect(await values(`${json}\n---\n# YAML\n${json}`)).toEqual([JSON.parse(json), JSON.parse(json)]);
    });
    await fc.assert(property, { seed: 1 });
  });

  it('gives values or an InputError for any soup of YAML punctuation', async () => {
    const pieces = [...'{}[],:?-|>"\'#%!\t\n\\ a1', '\n  ', ': ', '- ', '&a ', '*a ', '<<: ', '\n---\n', '\n...\n'];
    const property = fc.asyncProperty(fc.array(fc.constantFrom(...pieces), { maxLength: 12 }), async (soup) => {
      const result = await read(soup.join('')).catch((error: unknown) => error);
      expect(Array.isArray(result) || result instanceof InputError, String(result)).toBe(true);
    });
    await fc.assert(property, { seed: 1, numRuns: 3000 });
  });
});

describe('locate', () => {
  it('gives the line of a field, or of its nearest ancestor', async () => {
    const [, document] = await read('a: 1\n---\n# c\nbase: &b\n  x: 1\nlist:\n  - p\n  - <<: *b\n    on: 2\n');
    expect(document?.source).toBe('<stdin>:4');
    expect(document?.locate(['list'])).toBe('<stdin>:6');
    expect(document?.locate(['list', 1, 'true'])).toBe('<stdin>:9');
    expect(document?.locate(['list', 1, 'x'])).toBe('<stdin>:5');
    expect(document?.locate(['list', 1, 'missing', 'deeper'])).toBe('<stdin>:8');
  });

  it('keeps its place after empty items, keys with no value and anchors', async () => {
    const [document] = await read('a:\n-\n- &x b\n- {c,\n  d: 1}\n- *x\ne: &y\n  f: 1\ng: *y\n');
    const paths = [['a', 1], ['a', 2, 'd'], ['a', 3], ['g'], ['g', 'f']];
    expect(paths.map((path) => document?.locate(path))).toEqual([3, 5, 6, 9, 8].map((line) => `<stdin>:${line}`));
  });

  it('works inside concatenated JSON', async () => {
    const [, document] = await read('{\n"a": 1\n}\n\n{\n\t"b": [\n\t\t1,\n\t\t2\n\t]\n}');
    expect(document?.source).toBe('<stdin>:5');
    expect(document?.locate(['b', 1])).toBe('<stdin>:8');
  });
});

describe('refusals', () => {
  it.each([
    ['a: 1\n b: 2', /^<stdin>:2: bad indentation/],
    ['a:\n\tb: 2', /^<stdin>:2: tab characters/],
    ['a: 1\nb: "c\nd: 2\n', /^<stdin>:2: .*double quoted/],
    ['a: 1\n--- {b: 1}', /^<stdin>:2: only a comment/],
    ['a: 1\n...\nb: 1', /^<stdin>:3: kubectl ignores/],
    ['a: 1\nb: {{ .Values.b }}', /^<stdin>:2: .*unrendered template/],
    ['a: &a 1\n---\nb: *a', /^<stdin>:3: unidentified alias "a"/],
    ['a: 1\nb: \u0000', /^<stdin>:2: control characters/],
    ['{"a":1}\n{"b":', /^<stdin>:2: .*not a valid JSON object/],
  ])('names the line in %j', async (content, message) => {
    await expect(read(content)).rejects.toThrow(message);
  });

  it('lists the faults of every document and path, with no terminal escape', async () => {
    const folder = folderWith({ 'a.yaml': 'a: *x\n---\nb: .inf\n', 'empty/notes.txt': '' });
    const paths = [join(folder, 'a.yaml'), join(folder, '\u001b[2J'), join(folder, 'empty')];
    const error = await readDocuments(paths).catch((caught) => caught);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message.replaceAll(`${folder}/`, '').split('\n')).toEqual([
      'a.yaml:1: unidentified alias "x"',
      'a.yaml:3: .inf is not a number that JSON can hold; quote it',
      '\\x1b[2J: no such file or folder',
      'empty: the folder has no file ending in .yaml, .yml, .json',
    ]);
  });

  it('refuses standard input twice', async () => {
    await expect(readDocuments(['-', '-'], { stdin: Readable.from([]) })).rejects.toThrow('only once');
  });
});

describe('limits', () => {
  const nested = (depth: number, inner = '1') => `${'['.repeat(depth)}${inner}${']'.repeat(depth)}`;

  it('stops reading an endless stream', async () => {
    const chunk = Buffer.alloc(1 << 20, 'a');
    const stdin = new Readable({ read: () => void stdin.push(chunk) });
    await expect(readDocuments(['-'], { stdin })).rejects.toThrow('<stdin>: larger than the limit of 64 MiB');
  });

  it.each([
    ['flow YAML', (depth: number) => nested(depth)],
    ['block YAML', (depth: number) => `${'- '.repeat(depth)}1`],
    ['JSON', (depth: number) => `{"a":${nested(depth - 1)}}`],
  ])('takes %s 200 deep and no deeper', async (_, content) => {
    expect(await read(content(200))).toHaveLength(1);
    await expect(read(content(201))).rejects.toThrow('nested more than 200');
    await expect(read(content(100_000))).rejects.toThrow('nested more than 200');
  });

  it('refuses more than 100,000 documents', async () => {
    await expect(read('---\n'.repeat(100_001))).rejects.toThrow('<stdin>:100001: more than 100000 documents');
  });

  it('refuses a YAML document of more than a million values', async () => {
    await expect(read(`[${'a,'.repeat(1_000_001)}]`)).rejects.toThrow('<stdin>:1: more than 1000000 keys and values');
  });

  it('counts the depth that aliases add', async () => {
    await expect(read(`a: &a ${nested(150)}\nb: ${nested(150, '*a')}`)).rejects.toThrow('<stdin>:2: nested more');
  });

  it('takes thousands of aliases, but not a billion laughs', async () => {
    expect(await read(`a: &a {team: payments}\nb:\n${'- *a\n'.repeat(5000)}`)).toHaveLength(1);
    const levels = Array.from({ length: 9 }, (_, i) => `l${i + 1}: &l${i + 1} [${`*l${i},`.repeat(10)}]`);
    await expect(read(['l0: &l0 lol', ...levels].join('\n'))).rejects.toThrow('aliases expand to more than');
  });
});

describe('folders', () => {
  const files = { 'b.yml': 'b', 'a.json': '"a"', 'c.yaml': 'c', 'notes.txt': 'txt', 'bb/d.yaml': 'd' };
  const valuesAt = async (path: string, recursive = false) =>
    (await readDocuments([path], { recursive })).map(({ value }) => value);

  it('gives the manifests in order of name, and descends only when asked', async () => {
    const folder = folderWith(files);
    expect(await valuesAt(folder)).toEqual(['a', 'b', 'c']);
    expect(await valuesAt(folder, true)).toEqual(['a', 'b', 'd', 'c']);
    expect(await valuesAt(join(folder, 'notes.txt'))).toEqual(['txt']);
  });

  it('reads a mounted ConfigMap once', async () => {
    const folder = folderWith({ '..2030_01_01/a.yaml': 'a' });
    symlinkSync('..2030_01_01', join(folder, '..data'));
    symlinkSync('..data/a.yaml', join(folder, 'a.yaml'));
    expect(await valuesAt(folder, true)).toEqual(['a']);
  });
});
