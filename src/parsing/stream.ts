/** From the text of a file to its documents: YAML between `---` lines, or JSON objects one after another. */

import { InputError } from '../model/errors.js';
import type { FieldPath } from '../model/faults.js';
import { parseJson } from '../model/json.js';
import { FileBudget } from './budget.js';
import { scanJson, type JsonExtent } from './json-scan.js';
import { MAX_DEPTH, MAX_DOCUMENTS, MAX_ENTRIES, MAX_YAML_NODES, TOO_DEEP } from './limits.js';
import { ParseFault } from './parse-fault.js';
import { countLines } from './text.js';
import { lineIn, parseYaml, type Place } from './yaml.js';

export interface ParsedDocument {
  readonly value: unknown;
  readonly lineOf: (path: FieldPath) => number;
}

interface Section {
  readonly text: string;
  readonly line: number;
}

const [SPACE, TAB, NEWLINE, OPEN_MAP] = Buffer.from(' \t\n{');
const BLANKS = [SPACE, TAB, NEWLINE];

/** Empty documents are left out. A fault in one document does not hide the next, unless the file is past a limit. */
export function* parseStream(text: string, exactKeys = false): Generator<ParsedDocument | ParseFault> {
  const budget = new FileBudget();
  try {
    const sections = [...sectionsOf(text, budget)];
    for (const section of sections) {
      try {
        yield* parseSection(section, budget, exactKeys);
      } catch (error) {
        if (!(error instanceof ParseFault) || budget.isExceeded) throw error;
        yield error;
      }
    }
  } catch (error) {
    if (!(error instanceof ParseFault)) throw error;
    yield error;
  }
}

/** kubectl cuts at every line that starts with `---`, before it parses anything. */
function* sectionsOf(text: string, budget: FileBudget): Generator<Section> {
  let line = 1;
  for (const part of text.split(/(?<=\n)(?=---)/, MAX_DOCUMENTS + 1)) {
    budget.spend('documents', 1, line);
    yield { text: part, line };
    line += countLines(part);
  }
}

function* parseSection(section: Section, budget: FileBudget, exactKeys: boolean): Generator<ParsedDocument> {
  const separator = /^---[^\n]*/.exec(section.text)?.[0] ?? '';
  if (!/^(?:---[ \t]*(?:#|$)|$)/.test(separator)) throw new ParseFault(section.line, 'only a comment may follow "---"');
  const body = { text: section.text.slice(separator.length), line: section.line };

  const objects = jsonObjectsOf(body, budget, exactKeys);
  if (objects) {
    yield* objects;
    return;
  }
  const root = parseYaml(body.text, body.line, budget, exactKeys);
  // The line of a value takes more memory than the value, so lines are kept for only the first part of a large file.
  const lineOf = budget.spent.yamlNodes <= MAX_YAML_NODES ? linesIn(root) : lazyLines(body, root.line);
  if (root.value !== null) yield { value: root.value, lineOf };
}

/** Undefined unless the section is JSON from its start. YAML's flow style begins with a brace too. */
function jsonObjectsOf(section: Section, budget: FileBudget, exactKeys: boolean): ParsedDocument[] | undefined {
  if (!section.text.trimStart().startsWith('{')) return undefined;
  const documents: ParsedDocument[] = [];
  const bytes = Buffer.from(section.text);
  let { line } = section;
  for (let start = 0; start < bytes.length;) {
    if (BLANKS.includes(bytes[start])) {
      if (bytes[start++] === NEWLINE) line++;
      continue;
    }
    const isMap = bytes[start] === OPEN_MAP;
    const { end = bytes.length, values } = isMap
      ? scanWithinLimits(bytes, start, line, budget)
      : { end: start, values: 0 };
    const source = bytes.toString('utf8', start, end);
    const value = parseJson(source);
    if (value === undefined) {
      if (documents.length > 1 || (documents.length === 1 && isMap))
        throw new ParseFault(line, 'what starts here is not a valid JSON object');
      return undefined;
    }
    // The section has been counted as one document already.
    if (documents.length > 0) budget.spend('documents', 1, line);
    // The YAML parser finds the lines, and it would give up on so many values.
    documents.push({
      value,
      lineOf: values > MAX_YAML_NODES ? linesIn({ line }) : lazyLines({ text: source, line }, line),
    });
    // JSON.parse keeps the last of a repeated key, and says nothing.
    if (exactKeys) parseYaml(source, line, new FileBudget(), true);
    line += countLines(source);
    start = end;
  }
  return documents;
}

/** `JSON.parse` cannot be stopped once it runs, so the limits are checked on the bytes first. */
function scanWithinLimits(bytes: Buffer, start: number, line: number, budget: FileBudget): JsonExtent {
  const extent = scanJson(bytes, start, MAX_DEPTH);
  const { depth, values, widest } = extent;
  if (depth > MAX_DEPTH) throw new ParseFault(line, TOO_DEEP);
  budget.spend('jsonValues', values, line);
  if (widest > MAX_ENTRIES) throw new ParseFault(line, `a map or list has more than ${MAX_ENTRIES} entries`);
  return extent;
}

/** One line of a file that has a JSON value on each, or undefined if it is not JSON. `place` is its `file:line`. */
export function parseJsonLine(text: string, place: string, budget = new FileBudget()): unknown {
  try {
    scanWithinLimits(Buffer.from(text), 0, 1, budget);
  } catch (error) {
    throw error instanceof ParseFault ? new InputError(`${place}: ${error.message}`) : error;
  }
  return parseJson(text);
}

function linesIn(root: Place): ParsedDocument['lineOf'] {
  return (path) => lineIn(root, path);
}

/** Finds the lines when one is first asked for. JSON.parse is far faster than the YAML parser, but keeps none. */
function lazyLines({ text, line }: Section, rootLine: number): ParsedDocument['lineOf'] {
  let place: Place | undefined;
  const findPlaces = (): Place => {
    try {
      return parseYaml(text, line, new FileBudget());
    } catch (error) {
      if (error instanceof ParseFault) return { line: rootLine };
      throw error;
    }
  };
  return (path) => (path.length === 0 ? rootLine : lineIn((place ??= findPlaces()), path));
}
