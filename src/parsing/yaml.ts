/** From one YAML document to the JSON value that kubectl would send, and the line of each part. */

import { load, YAMLException, type EventType, type LoadOptions, type State } from 'js-yaml';
import type { FieldPath } from '../model/faults.js';
import { isMap } from '../model/json.js';
import { quote } from '../model/syntax.js';
import type { FileBudget } from './budget.js';
import { MAX_DEPTH, MAX_YAML_ESCAPES, MAX_YAML_NODES, TOO_DEEP } from './limits.js';
import { ParseFault } from './parse-fault.js';
import { KUBECTL_SCHEMA, MERGE_TAG } from './scalars.js';
import { countLines, countOf } from './text.js';

export interface Place {
  readonly line: number;
  readonly children?: ReadonlyMap<string | number, Place> | undefined;
}

export interface PlacedValue extends Place {
  readonly value: unknown;
}

const CONTROL_CHARACTER = /[^\P{Cc}\t\n\x85]/u;
const MAX_MESSAGE_LENGTH = 200;

export function parseYaml(text: string, firstLine: number, budget: FileBudget, exactKeys = false): PlacedValue {
  const control = text.search(CONTROL_CHARACTER);
  if (control >= 0) {
    throw new ParseFault(firstLine + countLines(text.slice(0, control)), 'control characters are not allowed');
  }
  budget.spend('escapes', escapesIn(text), firstLine);
  const listener = new NodeListener(firstLine, budget, exactKeys);
  const options: LoadOptions & { maxDepth: number; maxTotalMergeKeys: number } = {
    schema: KUBECTL_SCHEMA,
    // This lets the last of a repeated key win, as in kubectl.
    json: true,
    // The listener bounds the depth, and also counts what aliases add to it.
    maxDepth: Infinity,
    maxTotalMergeKeys: MAX_YAML_NODES,
    listener: (event, state) => listener.on(event, state),
  };
  try {
    load(text, options);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // An unclosed quote or bracket is noticed at the end of the text, but the line that opened it is the one to fix.
    const { mark } = error;
    const line = (mark.position >= text.length ? listener.openLine : undefined) ?? firstLine + mark.line;
    throw new ParseFault(line, reasonFor(error, text) + pasteHint(text));
  }
  return listener.root ?? { value: null, line: firstLine };
}

/** It may count too many, since only the parser knows what is inside quotes. An escaped backslash counts twice. */
function escapesIn(text: string): number {
  return countOf('\\', text, MAX_YAML_ESCAPES + 1) + countOf("''", text, MAX_YAML_ESCAPES + 1);
}

/** YAML reads an unquoted password that starts with `*` or `!` as an alias or a tag, and js-yaml's message repeats it. */
function reasonFor({ reason }: YAMLException, text: string): string {
  const mayShowSecret = /\b(alias|tag)\b/.test(reason) && /\bkind["']?\s*:\s*["']?Secret/.test(text);
  return mayShowSecret
    ? 'an alias or a tag cannot be read; quote a value that starts with "*" or "!"'
    : reason.slice(0, MAX_MESSAGE_LENGTH);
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

/** What pasting from a web page leaves behind, and the parser's message does not name. */
function pasteHint(text: string): string {
  if (/^```/m.test(text)) return '; remove the Markdown fence (```)';
  return text.includes('\u00a0') ? '; the document holds a no-break space (U+00A0), which is no space to YAML' : '';
}

interface Node extends PlacedValue {
  /** The levels of maps and lists in the value. */
  readonly height: number;
  readonly tag: string | null;
  readonly start: number;
  readonly end: number;
}

/** js-yaml builds no syntax tree, but reports the start and the end of each node. That gives lines, and enforces limits. */
class NodeListener {
  root: Node | undefined;
  private readonly open: { line: number; start: number; nodes: Node[] }[] = [];
  private readonly collections = new Map<unknown, Node>();
  private count = 0;

  constructor(
    private readonly firstLine: number,
    private readonly budget: FileBudget,
    private readonly exactKeys: boolean,
  ) {}

  get openLine(): number | undefined {
    return this.open.at(-1)?.line;
  }

  on(event: EventType, state: State): void {
    const closed = event === 'close' ? this.open.pop() : undefined;
    if (closed) {
      const node = this.nodeOf(state, closed.line, closed.start, closed.nodes);
      if (this.open.length === 0) this.root = node;
      this.open.at(-1)?.nodes.push(node);
      return;
    }
    const line = this.firstLine + state.line;
    if (this.root) throw new ParseFault(line, 'kubectl ignores what follows "..."; put "---" before it');
    // Besides the collections, a scalar and one attempt to read a key can be open.
    if (this.open.length > MAX_DEPTH + 2) throw new ParseFault(line, TOO_DEEP);
    this.open.push({ line, start: state.position, nodes: [] });
  }

  private nodeOf(state: State, line: number, start: number, nodes: readonly Node[]): Node {
    const value: unknown = state.result;
    // Where a map could start, the parser first reads a node as its key. If no colon follows, that node is reported twice.
    if (nodes.length === 1 && nodes[0] && nodes[0].value === value) return nodes[0];
    this.budget.spend('yamlNodes', 1, line);
    if (++this.count > MAX_YAML_NODES) {
      throw new ParseFault(line, `more than ${MAX_YAML_NODES} keys and values in one document; split it, or use JSON`);
    }
    const { tag, position: end } = state as State & { tag: string | null };
    const leaf: Node = { value, line, children: undefined, height: 0, tag, start, end };
    if (Number.isNaN(value)) {
      throw new ParseFault(line, `${sourceOf(leaf, state)} is not a number that JSON can hold; quote it`);
    }
    // Only an alias has a value but neither a kind nor a tag.
    if (!state.kind && tag === null && value !== null) return this.expand(leaf, state);
    if (typeof value !== 'object' || value === null) return leaf;

    const height = 1 + nodes.reduce((highest, node) => Math.max(highest, node.height), 0);
    if (height > MAX_DEPTH) throw new ParseFault(line, TOO_DEEP);
    const children = nodes.length === 0 ? undefined : this.placesIn(value, nodes, state);
    const node: Node = { value, line, children, height, tag, start, end };
    this.collections.set(value, node);
    return node;
  }

  /** Charges the alias to the budget, and hands the parser a copy, so that no two fields share an object. */
  private expand(alias: Node, state: State): Node {
    const target = typeof alias.value === 'object' ? this.collections.get(alias.value) : alias;
    if (!target) throw new ParseFault(alias.line, 'an anchor contains itself');
    const json = JSON.stringify(alias.value);
    this.budget.spend('aliasBytes', json.length, alias.line);
    const value: unknown = JSON.parse(json);
    state.result = value;
    return { ...alias, value, children: target.children, height: target.height };
  }

  private placesIn(value: object, nodes: readonly Node[], state: State): Place['children'] {
    return isMap(value) ? this.placeKeys(value, nodes, state) : placeItems(value as unknown[], nodes);
  }

  private placeKeys(map: Record<string, unknown>, nodes: readonly Node[], state: State): Place['children'] {
    const places = new Map<string, Place>();
    const written = new Set<string>();
    for (const [key, node] of pairsOf(nodes, state.input)) {
      // In js-yaml a merge never replaces a key. In kubectl whatever comes last wins, so each pair is set again in order.
      if (key.tag === MERGE_TAG) {
        for (const [name, value, place] of mergedEntries(node)) {
          map[name] = value;
          places.set(name, place);
        }
        continue;
      }
      const name = keyName(key);
      if (this.exactKeys) checkExactKey(key, name, written, state);
      if (Object.hasOwn(map, name)) map[name] = node.value;
      places.set(name, { line: key.line, children: node.children });
    }
    return places;
  }
}

const COLON_OUTSIDE_COMMENT = /^[^#\n]*:/m;

/** The parser reports no node for a missing value, as in `{a, b}`, and an empty one where it looked for a key in vain. */
function* pairsOf(nodes: readonly Node[], input: string): Generator<[Node, PlacedValue]> {
  for (let index = 0, key = nodes[0]; key; key = nodes[++index]) {
    const next = nodes[index + 1];
    const node = next && COLON_OUTSIDE_COMMENT.test(input.slice(key.end, next.start)) ? next : undefined;
    if (node) index++;
    if (node || key.value !== null) yield [key, node ?? { value: null, line: key.line }];
  }
}

/** The parser reports no node for a dash with nothing after it. */
function placeItems(items: readonly unknown[], nodes: readonly Node[]): Place['children'] {
  const places = new Map<number, Place>();
  items.forEach((item, index) => {
    const node = nodes[places.size];
    if (node && node.value === item) places.set(index, node);
  });
  return places;
}

/** In a list of maps to merge, the first wins, so it comes last. */
function* mergedEntries(node: PlacedValue): Generator<[string, unknown, Place]> {
  const sources: unknown[] = Array.isArray(node.value) ? node.value : [node.value];
  for (const [index, source] of [...sources.entries()].reverse()) {
    if (!isMap(source)) throw new ParseFault(node.line, '"<<" needs a map or a list of maps');
    const place = node.children?.get(index) ?? node;
    for (const [name, value] of Object.entries(source)) yield [name, value, place.children?.get(name) ?? place];
  }
}

/** JSON has only string keys, so `on:` is `"true"` and `0x10:` is `"16"`. */
function keyName({ value, line }: Node): string {
  if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (value === null) throw new ParseFault(line, 'a key is empty or null; quote it');
  throw new ParseFault(line, 'a key is a map or list; is this an unrendered template?');
}

function checkExactKey(key: Node, name: string, written: Set<string>, state: State): void {
  const source = typeof key.value === 'string' ? name : sourceOf(key, state);
  if (source !== name) throw new ParseFault(key.line, `the key ${quote(source)} is read as ${quote(name)}; quote it`);
  if (written.has(name)) throw new ParseFault(key.line, `the key ${quote(name)} is given twice`);
  written.add(name);
}

function sourceOf({ start, end }: Node, state: State): string {
  return state.input.slice(start, end).trim();
}
