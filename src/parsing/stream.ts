/** From the text of a file to its documents: YAML between `---` lines, or JSON objects one after another. */

import type { FieldPath } from '../model/faults.js';
import { parseJson } from '../model/json.js';
import { scanJson } from './json-scan.js';
import { MAX_ALIAS_BYTES, MAX_DEPTH, MAX_YAML_DOCUMENTS, TOO_DEEP } from './limits.js';
import { ParseFault } from './parse-fault.js';
import { countLines } from './text.js';
import { lineIn, parseYaml, type AliasBudget, type Place } from './yaml.js';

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

/** Empty documents are left out. A fault in one document does not hide the next. */
export function* parseStream(text: string, exactKeys = false): Generator<ParsedDocument | ParseFault> {
  const budget = { bytes: MAX_ALIAS_BYTES };
  const sections = [...sectionsOf(text)];
  const excess = sections[MAX_YAML_DOCUMENTS];
  if (excess) {
    yield new ParseFault(excess.line, `more than ${MAX_YAML_DOCUMENTS} documents in one file`);
    return;
  }
  for (const section of sections) {
    try {
      yield* parseSection(section, budget, exactKeys);
    } catch (error) {
      if (!(error instanceof ParseFault)) throw error;
      yield error;
    }
  }
}

/** kubectl cuts at every line that starts with `---`, before it parses anything. */
function* sectionsOf(text: string): Generator<Section> {
  let line = 1;
  for (const part of text.split(/(?<=\n)(?=---)/, MAX_YAML_DOCUMENTS + 1)) {
    yield { text: part, line };
    line += countLines(part);
  }
}

function* parseSection(section: Section, budget: AliasBudget, exactKeys: boolean): Generator<ParsedDocument> {
  const separator = /^---[^\n]*/.exec(section.text)?.[0] ?? '';
  if (!/^(?:---[ \t]*(?:#|$)|$)/.test(separator)) throw new ParseFault(section.line, 'only a comment may follow "---"');
  const body = { text: section.text.slice(separator.length), line: section.line };

  const objects = jsonObjectsOf(body, exactKeys);
  if (objects) {
    yield* objects;
    return;
  }
  const root = parseYaml(body.text, body.line, budget, exactKeys);
  if (root.value !== null) yield { value: root.value, lineOf: (path) => lineIn(root, path) };
}

/** Undefined unless the section is JSON from its start. YAML's flow style begins with a brace too. */
function jsonObjectsOf({ text, line: firstLine }: Section, exactKeys: boolean): ParsedDocument[] | undefined {
  if (!text.trimStart().startsWith('{')) return undefined;
  const documents: ParsedDocument[] = [];
  const bytes = Buffer.from(text);
  let line = firstLine;
  for (let start = 0; start < bytes.length;) {
    if (BLANKS.includes(bytes[start])) {
      if (bytes[start++] === NEWLINE) line++;
      continue;
    }
    const isMap = bytes[start] === OPEN_MAP;
    const { end = bytes.length, depth } = isMap ? scanJson(bytes, start, MAX_DEPTH) : { end: start, depth: 0 };
    if (depth > MAX_DEPTH) throw new ParseFault(line, TOO_DEEP);
    const source = bytes.toString('utf8', start, end);
    const value = parseJson(source);
    if (value === undefined) {
      if (documents.length > 1 || (documents.length === 1 && isMap))
        throw new ParseFault(line, 'what starts here is not a valid JSON object');
      return undefined;
    }
    documents.push({ value, lineOf: lazyLines({ text: source, line }) });
    // JSON.parse keeps the last of a repeated key, and says nothing.
    if (exactKeys) parseYaml(source, line, { bytes: 0 }, true);
    line += countLines(source);
    start = end;
  }
  return documents;
}

/** JSON.parse is far faster than the YAML parser but keeps no positions, so those are found when first asked for. */
function lazyLines({ text, line }: Section): ParsedDocument['lineOf'] {
  let place: Place | undefined;
  const findPlaces = (): Place => {
    try {
      return parseYaml(text, line, { bytes: 0 });
    } catch (error) {
      if (error instanceof ParseFault) return { line };
      throw error;
    }
  };
  return (path) => (path.length === 0 ? line : lineIn((place ??= findPlaces()), path));
}
