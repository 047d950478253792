import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { readManifests } from '../../src/files/manifests.js';
import { InputError } from '../../src/model/errors.js';
import { describeCluster, outputOf } from '../support/cluster.js';

const read = (text: string) => readManifests(['-'], { stdin: Readable.from([text]) });
const widget = (spec: string) => `apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  ${spec}\n`;
const configMap = (metadata: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata: ${metadata}\n`;

describeCluster('reading files beside kubectl', { chaperone: false }, ({ kubectl }) => {
  const parse = (stdin: string) => kubectl(['annotate', '--local', '-f', '-', 'unused-', '-o', 'json'], { stdin });
  const create = (stdin: string) => kubectl(['create', '--dry-run=server', '-f', '-', '-o', 'json'], { stdin });

  it.each([
    '[y, Y, yEs, n, on, Off, ~, Null, nULL, "yes", =, <<]',
    '[0755, 0o17, 0O17, 089, 00, 0x1F, -0X1f, 0b11, -0b11, 1_000, 1__0, _1, +1, 0x, 0x1ffffffffffffffffff]',
    '[1e3, 1E+3, .5, ._5, .5_0, 1., 1.0, -.5, +.5e1, 1e999, 1.2.3, 12345678901234567890]',
    '[1:30, 2001-01-01, 2001-01-01T00:00:00Z, !!timestamp 2001-01-01]',
    '[!!str 1, !!int "3", !!float 1, !!binary aGk=, !foo 12, ! 12, !!null "", !!bool "yes", !!set {a}, !!omap [a: 1]]',
    '{1: a, y: b, 0x10: c, 1.50: d, 1e6: e, 3.14159265358979: f, .inf: g, 0.00001: h, 100000.0: i, 2001-01-01: j}',
    '[{a: 1, a: 2}, &b {a: 1, c: 1}, {a: 0, <<: *b, c: 2}, {<<: [{a: 3}, *b]}, {"<<": *b}, &b 2, *b]',
    '{__proto__: {a: 1}, constructor: 2}',
    'a: >-\n    b\n    c\n\n    d\n  e: |+\n    f\n\n  g: "h\\x41\\u00e9"#i\n  j: [\n    k,\n  ]\n  l:',
  ])('gives the same values for %j', async (spec) => {
    const [manifest] = await read(widget(spec));
    const expected = JSON.parse(outputOf(await parse(widget(spec)))).spec;
    expect(manifest?.object.spec).toEqual(expected);
  });

  it.each(['{~: a}', '{[a]: b}', '.inf', '{<<: 1}', '&a [*a]', '*a', '!!int a', 'a\u0001', 'a\n--- b'])(
    'refuses %j too',
    async (spec) => {
      expect((await parse(widget(spec))).stderr).toContain('error parsing');
      await expect(read(widget(spec))).rejects.toThrow(InputError);
    },
  );

  it.each([
    '{name: a, labels: null, annotations: null}',
    '{name: a, labels: {b: null, c: "1.0"}, annotations: {A/b: ~}}',
  ])('decodes %s as the API server does', async (metadata) => {
    const { labels, annotations } = JSON.parse(outputOf(await create(configMap(metadata)))).metadata;
    const [manifest] = await read(configMap(metadata));
    expect(manifest?.object.metadata).toEqual({ name: 'a', labels, annotations });
  });

  it.each([
    '{}',
    '{name: a, labels: {b: yes}}',
    '{name: a, labels: {b: 1.0}}',
    '{name: a, labels: {A/b: c}}',
    '{name: a, annotations: {b: 1}}',
    '{name: a, ownerReferences: [{apiVersion: v1, kind: Pod, name: b}]}',
  ])('refuses %s as the API server does', async (metadata) => {
    expect((await create(configMap(metadata))).stderr).toContain('metadata');
    await expect(read(configMap(metadata))).rejects.toThrow('<stdin>:3: metadata');
  });
});
