/** From one YAML document to the JSON value that kubectl would send, and the line of each part. */

import { isAlias, isScalar, isSeq, type Alias, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import type { FieldPath } from '../model/faults.js';
import { isMap, nestsDeeperThan } from '../model/json.js';
import { quote } from '../model/syntax.js';
import { ParseFault } from './faults.js';
import { inMebibytes, MAX_ALIAS_BYTES, MAX_DEPTH, TOO_DEEP } from './limits.js';
import { keyText, resolvePlain, resolveTagged, type ScalarValue } from './scalars.js';
import { parseSyntax, type SyntaxTree } from './yaml-syntax.js';

export interface Place {
  readonly line: number;
  readonly children?: ReadonlyMap<string | number, Place> | undefined;
}

export interface PlacedValue {
  readonly value: unknown;
  readonly place: Place;
}

/** Shared by the documents of a file. */
export interface AliasBudget {
  bytes: number;
}

export function parseYaml(text: string, firstLine: number, budget: AliasBudget, exactKeys = false): PlacedValue {
  const { root, lineAt } = parseSyntax(text, firstLine);
  return new Converter(lineAt, budget, exactKeys).convert(root, 0, firstLine);
}

/** The line of the field, or of its nearest ancestor. */
export function lineIn(root: Place, path: FieldPath): number {
  let place = root;
  for (const step of path) {
    const child = place.children?.get(step);
    if (!child) break;
    place = child;
  }
  return place.line;
}

const UNFINISHED = Symbol('an anchor whose value is still being read');

class Converter {
  private readonly anchors = new Map<string, PlacedValue | typeof UNFINISHED>();

  constructor(
    private readonly lineAt: SyntaxTree['lineAt'],
    private readonly budget: AliasBudget,
    private readonly exactKeys: boolean,
  ) {}

  convert(node: ParsedNode | null, depth: number, parentLine: number): PlacedValue {
    if (node === null) return { value: null, place: { line: parentLine } };
    const line = this.lineAt(node.range[0]);
    if (isAlias(node)) return this.expand(node, depth, line);
    if (node.anchor) this.anchors.set(node.anchor, UNFINISHED);
    let result: PlacedValue;
    if (isScalar(node)) result = { value: jsonScalar(node, line), place: { line } };
    else if (depth >= MAX_DEPTH) throw new ParseFault(line, TOO_DEEP);
    else result = isSeq(node) ? this.sequence(node.items, depth, line) : this.mapping(node, depth, line);
    if (node.anchor) this.anchors.set(node.anchor, result);
    return result;
  }

  private expand(alias: Alias, depth: number, line: number): PlacedValue {
    const target = this.anchors.get(alias.source);
    if (target === undefined) throw new ParseFault(line, `no anchor ${quote(alias.source)} earlier in this document`);
    if (target === UNFINISHED) throw new ParseFault(line, `the anchor ${quote(alias.source)} contains itself`);
    if (nestsDeeperThan(target.value, MAX_DEPTH - depth)) throw new ParseFault(line, TOO_DEEP);
    const json = JSON.stringify(target.value);
    this.budget.bytes -= json.length;
    if (this.budget.bytes < 0) {
      throw new ParseFault(line, `aliases expand to more than the limit of ${inMebibytes(MAX_ALIAS_BYTES)}`);
    }
    return { value: JSON.parse(json), place: { line, children: target.place.children } };
  }

  private sequence(nodes: readonly ParsedNode[], depth: number, line: number): PlacedValue {
    const items = nodes.map((node) => this.convert(node, depth + 1, line));
    const children = new Map(items.map(({ place }, index) => [index, place]));
    return { value: items.map(({ value }) => value), place: { line, children } };
  }

  /** Whatever comes last wins, be it a repeated key or a merge. */
  private mapping(node: YAMLMap.Parsed, depth: number, line: number): PlacedValue {
    const values = new Map<string, unknown>();
    const children = new Map<string, Place>();
    const written = new Set<string>();
    for (const pair of node.items) {
      const keyLine = this.lineAt(pair.key.range[0]);
      const key = isMergeKey(pair.key) ? undefined : this.key(pair.key, depth, keyLine);
      if (this.exactKeys && key !== undefined) {
        checkExactKey(pair.key, key, written, keyLine);
        written.add(key);
      }
      const { value, place } = this.convert(pair.value, depth + 1, keyLine);
      const entries =
        key === undefined
          ? mergedEntries({ value, place }, keyLine)
          : [[key, { value, place: { line: keyLine, children: place.children } }] as const];
      for (const [name, entry] of entries) {
        values.set(name, entry.value);
        children.set(name, entry.place);
      }
    }
    // Unlike assignment, fromEntries makes `__proto__` an own key.
    return { value: Object.fromEntries(values), place: { line, children } };
  }

  private key(node: ParsedNode, depth: number, line: number): string {
    const key =
      isScalar(node) && !node.anchor
        ? scalarOf(node, line)
        : (this.convert(node, depth + 1, line).value as ScalarValue);
    if (key === null) throw new ParseFault(line, 'a key is empty or null; quote it');
    if (typeof key === 'object') throw new ParseFault(line, 'a key is a map or list; is this an unrendered template?');
    return keyText(key);
  }
}

function checkExactKey(node: ParsedNode, key: string, earlier: ReadonlySet<string>, line: number): void {
  if (isScalar(node) && node.source !== key) {
    throw new ParseFault(line, `the key ${quote(node.source)} is read as ${quote(key)}; quote it`);
  }
  if (earlier.has(key)) throw new ParseFault(line, `the key ${quote(key)} is given twice`);
}

function isMergeKey(node: ParsedNode): boolean {
  if (!isScalar(node) || node.value !== '<<') return false;
  return node.tag === undefined ? node.type === 'PLAIN' : node.tag === 'tag:yaml.org,2002:merge';
}

/** In a list of maps to merge, the first wins. */
function mergedEntries({ value, place }: PlacedValue, line: number): (readonly [string, PlacedValue])[] {
  const sources: PlacedValue[] = Array.isArray(value)
    ? value.map((item: unknown, index) => ({ value: item, place: place.children?.get(index) ?? place }))
    : [{ value, place }];
  return sources.reverse().flatMap((source) => {
    if (!isMap(source.value)) throw new ParseFault(line, '"<<" needs a map or a list of maps');
    return Object.entries(source.value).map(
      ([key, child]) => [key, { value: child, place: source.place.children?.get(key) ?? source.place }] as const,
    );
  });
}

function scalarOf(node: Scalar.Parsed, line: number): ScalarValue {
  if (node.tag === undefined) return node.type === 'PLAIN' ? resolvePlain(node.source) : node.source;
  const value = resolveTagged(node.tag, node.source);
  if (value === undefined) throw new ParseFault(line, `${quote(node.source)} is not a ${node.tag}`);
  return value;
}

function jsonScalar(node: Scalar.Parsed, line: number): unknown {
  const value = scalarOf(node, line);
  if (typeof value === 'number' && !Number.isFinite(value)) {
    throw new ParseFault(line, `${node.source} is not a number that JSON can hold; quote it`);
  }
  return typeof value === 'bigint' ? Number(value) : value;
}
