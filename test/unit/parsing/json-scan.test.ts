import fc from 'fast-check';
import { expect, it } from 'vitest';
import { scanJson } from '../../../src/parsing/json-scan.js';
import { ParseFault } from '../../../src/parsing/parse-fault.js';
import { parseStream } from '../../../src/parsing/stream.js';

/** Text that a scanner could take for structure, and characters of two to four bytes. */
const text = fc.string({ unit: fc.constantFrom(...'"\\{}[],: \naé€😀Ģ') });
const { list, map } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 5 }, fc.oneof(text, fc.integer(), fc.constant(null)), tie('list'), tie('map')),
  list: fc.array(tie('value'), { maxLength: 4 }),
  map: fc.dictionary(text, tie('value'), { maxKeys: 4 }),
}));
const written = (values: fc.Arbitrary<unknown>) =>
  fc
    .tuple(values, fc.constantFrom('', '  ', '\t'), fc.constantFrom('', ' \n'))
    .map(
      ([value, indent, gap]) =>
        JSON.stringify(value, undefined, indent).replace(/(?<=[[{])(?=[\]}],?$)/gm, gap.slice(0, 1)) + gap,
    );
const json = written(fc.oneof(list, map)).map((each) => each.trimEnd());

function measure(value: unknown): { depth: number; values: number; widest: number } {
  if (typeof value !== 'object' || value === null) return { depth: 0, values: 0, widest: 0 };
  const entries = Object.values(value).map(measure);
  return {
    depth: 1 + Math.max(0, ...entries.map(({ depth }) => depth)),
    values: entries.reduce((sum, { values }) => sum + 1 + values, 0),
    widest: Math.max(entries.length, ...entries.map(({ widest }) => widest)),
  };
}

it('finds the end, the depth and the counts that JSON.parse does, whatever is around them', () => {
  fc.assert(
    fc.property(text, json, text, (before, source, after) => {
      expect(scanJson(Buffer.from(before + source + after), Buffer.byteLength(before))).toEqual({
        end: Buffer.byteLength(before + source),
        ...measure(JSON.parse(source)),
      });
    }),
    { numRuns: 500 },
  );
});

it('finds no end in JSON that is cut short', () => {
  fc.assert(
    fc.property(json, fc.nat(), (source, cut) => {
      const bytes = Buffer.from(source);
      expect(scanJson(bytes.subarray(0, cut % bytes.length)).end).toBeUndefined();
    }),
  );
});

it('stops at the first level past the limit', () => {
  fc.assert(
    fc.property(json, fc.nat(5), (source, maxDepth) => {
      const { depth } = measure(JSON.parse(source));
      const expected = depth > maxDepth ? { end: undefined, depth: maxDepth + 1 } : { depth };
      expect(scanJson(Buffer.from(source), 0, maxDepth)).toMatchObject(expected);
    }),
  );
});

it('splits JSON objects that follow each other into what JSON.parse makes of each', () => {
  fc.assert(
    fc.property(fc.array(written(map)), (sources) => {
      const parsed = [...parseStream(sources.join(''))].map((each) => (each instanceof ParseFault ? each : each.value));
      expect(parsed).toEqual(sources.map((source) => JSON.parse(source)));
    }),
  );
});
