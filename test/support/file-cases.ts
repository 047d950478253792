/** Files that kubectl and Chaperone must both read, to the same objects, or both refuse. */

export interface FileCase {
  readonly name: string;
  readonly content: string | Buffer;
  /** Who decides on kubectl's side: its own parser, or the API server in a dry run. */
  readonly judge: 'parser' | 'server';
  /** Given if both refuse the file: a part of what each one says. */
  readonly refusal?: { readonly kubectl: string; readonly chaperone: string };
}

const widget = (spec: string): string =>
  `apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  ${spec}\n`;
const configMap = (metadata: string): string => `apiVersion: v1\nkind: ConfigMap\nmetadata: ${metadata}\n`;

const WINDOWS = `\ufeff${widget('a: é𝄞\n  b: |\n    c')}`.replaceAll('\n', '\r\n');
const JSON_WIDGET = JSON.stringify({ apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'a' }, spec: 1 });

const READ: Record<string, string | Buffer> = {
  'booleans and nulls': widget('[y, Y, yEs, yes, n, on, Off, ~, Null, nULL, "yes", =, <<]'),
  integers: widget('[0755, 0o17, 0O17, 089, 00, 0x1F, -0X1f, 0b11, -0b11, 1_000, 1__0, _1, +1, 0x]'),
  floats: widget('[1e3, 1E+3, .5, ._5, .5_0, 1., 1.0, -.5, +.5e1, 1e999, 1.2.3, 12345678901234567890]'),
  'times and dates': widget('[1:30, 2001-01-01, 2001-01-01T00:00:00Z]'),
  'standard tags': widget('[!!str 1, !!int "3", !!float 1, ! 12, !!null "", !!bool "yes"]'),
  'other tags': widget('[!!binary aGk=, !Ref 12, !Sub [a], !!set {a}, !!omap [a: 1], !!timestamp 2001-01-01]'),
  'keys that are not strings': widget('{1: a, y: b, 0x10: c, 1.50: d, 100000.0: i, 2001-01-01: j}'),
  'keys with no value': widget('{a, b: 1, c: , d}'),
  'explicit keys': widget('? a\n  : 1\n  ? b # c: d\n  : 2\n  ? e\n  f: 3'),
  'repeated keys': widget('a: {b: 1}\n  c: {d: 1, d: 2}\n  a: {e: 2}'),
  'merge keys': widget('[&b {a: 1, c: 1}, {a: 0, <<: *b, c: 2}, {<<: [{a: 3}, *b]}, {"<<": *b}, &b 2, *b]'),
  'merge keys in block style': widget('a: &a\n    b: 1\n    c: 1\n  d:\n    b: 0\n    <<: *a\n    c: 2'),
  "JavaScript's own keys": widget('{__proto__: {a: 1}, constructor: 2}'),
  'scalars of several lines': widget(
    'a: >-\n    b\n    c\n\n    d\n  e: |+\n    f\n\n  g: "h\\x41\\u00e9"#i\n  j: [\n    k,\n  ]\n  l:',
  ),
  'single quotes continued with little indentation': widget('a: \'[\n    { "name": "second" }\n  ]\'\n  b: 1'),
  'double quotes continued with no indentation': widget('a: "b\nc\\\nd"\n  e: 1'),
  'brackets continued with no indentation': widget('a: [\nb,\n{c: 1,\nd: 2}\n]'),
  'empty documents': `---\n# c\n---\n${widget('1')}...\n--- # c\n${widget('2')}---\n`,
  'JSON objects one after another': `${JSON_WIDGET}\n${JSON_WIDGET}`,
  'UTF-8 with a byte-order mark and CRLF': WINDOWS,
  'UTF-16LE': Buffer.from(WINDOWS, 'utf16le'),
  'UTF-16BE': Buffer.from(WINDOWS, 'utf16le').swap16(),
};

const UNREADABLE = ['{~: a}', '{[a]: b}', '.inf', '{<<: 1}', '&a [*a]', '*a', '!!int a', 'a\u0001', 'a\n--- b', '"a'];

const DECODED = [
  '{name: a, labels: null, annotations: null}',
  '{name: a, labels: {b: null, c: "1.0"}, annotations: {A/b: ~}}',
];

const INVALID = [
  '{}',
  '{name: a, labels: {b: yes}}',
  '{name: a, labels: {b: 1.0}}',
  '{name: a, labels: {A/b: c}}',
  '{name: a, annotations: {b: 1}}',
  '{name: a, ownerReferences: [{apiVersion: v1, kind: Pod, name: b}]}',
];

export const FILE_CASES: readonly FileCase[] = [
  ...Object.entries(READ).map(([name, content]): FileCase => ({ name, content, judge: 'parser' })),
  ...UNREADABLE.map((spec): FileCase => ({
    name: `the spec ${JSON.stringify(spec)}`,
    content: widget(spec),
    judge: 'parser',
    refusal: { kubectl: 'error parsing', chaperone: `:${4 + spec.split('\n').length}: ` },
  })),
  ...DECODED.map((metadata): FileCase => ({
    name: `the metadata ${metadata}`,
    content: configMap(metadata),
    judge: 'server',
  })),
  ...INVALID.map((metadata): FileCase => ({
    name: `the metadata ${metadata}`,
    content: configMap(metadata),
    judge: 'server',
    refusal: { kubectl: 'metadata', chaperone: ':3: metadata' },
  })),
];
